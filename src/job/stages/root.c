/* The two roots of a job: the profile's base, and on top of it the recipe's dependencies. */
#include "job/stages/stages.h"

#include "job/ccache.h"
#include "job/resume.h"
#include "job/sources/sources.h"
#include "root/root.h"

static bool note_root(Job *job, const Root *root)
{
	if (!root)
		return false;
	record_installed_set(job->record, json_incref(root->installed));
	record_layers_set(job->record, document_new_strings((const char *const *)root->keys));
	return true;
}

/* A replay of a .BUILDINFO knows its packages by name and version only. */
static bool pin_named_packages(Job *job, GError **error)
{
	json_t *named = request_pinned_named(job->request);
	RootSource source = job_root_source(job);

	if (!named || job->pinned)
		return true;
	source.install = request_install(job->request);
	job->pinned = named_packages_provide(&source, named, request_allows_drift(job->request), error);
	document_each(package, job->pinned) {
		json_object_del(package, "signature");
		json_object_set_new(package, "base", json_true());
	}
	return job->pinned != NULL;
}

bool stage_base(Job *job, GError **error)
{
	RootSource source = job_root_source(job);
	g_auto(GStrv) names = profile_base(job->profile);
	g_autoptr(json_t) pinned = json_array();

	reporter_step(job->reporter, "Preparing the base root of %s...", job->profile->name);
	if (!pin_named_packages(job, error))
		return false;
	packages_each(package, job->pinned)
		if (package.is_base)
			json_array_append(pinned, package.document);
	if (json_array_size(pinned))
		job->base = root_from_packages(&source, NULL, pinned, error);
	else
		job->base = root_assemble(&source, NULL, (const char *const *)names, error);
	/* The next stage would do this too, and be charged with its time. */
	return note_root(job, job->base) && job_prepare_twins(job, job->base, error);
}

/* As for makepkg, a split package's own depends are not needed to build it. */
static GStrv list_dependencies(const Job *job)
{
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();

	for (const char *const *key = STRINGS("depends", "makedepends", "checkdepends"); *key; key++) {
		g_auto(GStrv) values = srcinfo_values(job->srcinfo, NULL, *key, job->profile->arch);
		if (!g_str_equal(*key, "checkdepends") || !job->options.nocheck)
			g_strv_builder_addv(names, (const char **)values);
	}
	if (job->options.ccache)
		g_strv_builder_add(names, CCACHE_PACKAGE);
	return g_strv_builder_end(names);
}

/* `dependencies` is NULL for a shell, which gets the root that its job had. */
static Root *root_of_pinned(const Job *job, const RootSource *source, const char *const *dependencies,
			    GError **error)
{
	g_autoptr(json_t) packages = dependencies && resume_source(job)
					     ? resume_packages(job, source, job->pinned, dependencies, error)
					     : json_incref(job->pinned);

	return packages ? root_from_packages(source, job->base, packages, error) : NULL;
}

bool stage_root(Job *job, GError **error)
{
	RootSource source = job_root_source(job);
	g_auto(GStrv) names = job->srcinfo ? list_dependencies(job) : NULL;
	bool is_pinned = !names || json_array_size(job->pinned);

	source.install = request_install(job->request);
	reporter_step(job->reporter, "Resolving dependencies...");
	if (is_pinned)
		job->root = root_of_pinned(job, &source, (const char *const *)names, error);
	else if (*names || json_array_size(source.install))
		job->root = root_assemble(&source, job->base, (const char *const *)names, error);
	else
		job->root = root_from_packages(&source, job->base, job->base->installed, error);
	/* One run should name all that is missing. */
	if (!job->root && names && error_cause(*error) == CAUSE_OFFLINE)
		sources_list_lacking(job, error);
	if (!note_root(job, job->root))
		return false;
	if (names)
		record_root_depends_set(job->record, document_new_strings((const char *const *)names));
	if (is_pinned)
		ccache_add_to_root(job);
	return true;
}

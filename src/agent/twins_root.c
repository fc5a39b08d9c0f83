/* The twin root: the host's builds of the packages that have twins. */
#include "agent/twins.h"

#include <string.h>

#include "base/digest.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/record.h"

static bool is_wanted(const Candidate *candidate, const Root *root)
{
	for (char **name = candidate->entry->packages; *name; name++)
		if (!root_package(root, *name))
			return false;
	return !candidate->refusal;
}

/* The counterparts of what `root` has, each with the version that it should be in. */
static json_t *wanted_versions(const Twins *twins, const Root *root)
{
	json_t *wanted = json_object();

	for (guint i = 0; i < twins->candidates->len; i++) {
		const Candidate *candidate = &g_array_index(twins->candidates, Candidate, i);
		const TwinEntry *entry = candidate->entry;
		for (int j = 0; entry->packages[j] && is_wanted(candidate, root); j++)
			json_object_set(wanted, entry->twin_packages[j],
					json_object_get(root_package(root, entry->packages[j]), "version"));
	}
	return wanted;
}

/* Why the twin root cannot stand in for the entry's packages, or NULL. */
static char *find_mismatch(const TwinEntry *entry, const Root *root, const Root *twin_root)
{
	for (int i = 0; entry->packages[i]; i++) {
		const char *version = document_text(root_package(root, entry->packages[i]), "version");
		const json_t *twin = root_package(twin_root, entry->twin_packages[i]);
		if (!twin)
			return g_strdup_printf("the twin root lacks %s", entry->twin_packages[i]);
		if (!twins_same_version(entry, version, document_text(twin, "version")))
			return g_strdup_printf("%s is %s in the root, but its twin is %s", entry->packages[i],
					       version, document_text(twin, "version"));
	}
	return NULL;
}

static bool all_match(const Twins *twins, const Root *root, const Root *twin_root)
{
	for (guint i = 0; i < twins->candidates->len; i++) {
		const Candidate *candidate = &g_array_index(twins->candidates, Candidate, i);
		g_autofree char *mismatch =
			is_wanted(candidate, root) ? find_mismatch(candidate->entry, root, twin_root) : NULL;
		if (mismatch)
			return false;
	}
	return true;
}

static char *memo_path(const Twins *twins, json_t *wanted, const Root *parent)
{
	g_autoptr(json_t) key =
		json_pack("[OOs]", twins->profile->document, wanted, parent ? parent->keys[0] : "");
	g_autofree char *digest = document_digest(key);
	g_autofree char *name = g_strconcat(digest, ".root", NULL);

	return paths_cache("twins", name, NULL);
}

static GStrv names_of(json_t *wanted)
{
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();

	for (void *at = json_object_iter(wanted); at; at = json_object_iter_next(wanted, at))
		g_strv_builder_add(names, json_object_iter_key(at));
	return g_strv_builder_end(names);
}

/* A set of packages that once matched in full is remembered. That spares the resolving, and keeps a
 * replay's twins when the mirror has moved on. */
static Root *provide(const Job *job, const Root *root, const Root *parent, GError **error)
{
	const Twins *twins = job->twins;
	RootSource source = { twins->profile, &job->identity, &job->features, .reporter = job->reporter };
	g_autoptr(json_t) wanted = wanted_versions(twins, root);
	g_autofree char *memo = memo_path(twins, wanted, parent);
	g_autoptr(json_t) packages = document_load(memo, RECORD_SIZE_LIMIT, NULL);
	Root *twin_root = packages ? root_from_packages(&source, parent, packages, NULL) : NULL;

	if (twin_root)
		return twin_root;
	g_auto(GStrv) names = names_of(wanted);
	g_autofree char *folder = g_path_get_dirname(memo);
	reporter_step(job->reporter, "Gathering twins from %s...", twins->profile->name);
	twin_root = root_assemble(&source, parent, (const char *const *)names, error);
	if (twin_root && all_match(twins, root, twin_root) && folder_make(folder, NULL))
		document_save(twin_root->installed, memo, NULL);
	return twin_root;
}

static bool wants_any(const Twins *twins, const Root *root)
{
	g_autoptr(json_t) wanted = wanted_versions(twins, root);

	return json_object_size(wanted) > 0;
}

/* Every recipe shares the layers of the base's twins. */
static Root *provide_stack(const Job *job, const Root *root, GError **error)
{
	if (!job->base || root == job->base || !wants_any(job->twins, job->base))
		return provide(job, root, NULL, error);
	g_autoptr(Root) base = provide(job, job->base, NULL, error);
	return base ? provide(job, root, base, error) : NULL;
}

static bool mentions(const char *message, const char *name)
{
	g_autofree char *escaped = g_regex_escape_string(name, -1);
	g_autofree char *pattern = g_strdup_printf("(?<![\\w+-])%s(?![\\w+-])", escaped);

	return g_regex_match_simple(pattern, message, 0, 0);
}

/* Refuses the candidates that a failure names; or all, if it names none. */
static void refuse_culprits(Twins *twins, const GError *fault)
{
	g_autofree char *cause = g_strndup(fault->message, strcspn(fault->message, "\n"));
	bool found = false;

	for (guint i = 0; i < twins->candidates->len && error_is(fault, ERROR_FAILED); i++) {
		Candidate *candidate = &g_array_index(twins->candidates, Candidate, i);
		for (char **name = candidate->entry->twin_packages; *name && !candidate->refusal; name++)
			if (mentions(cause, *name)) {
				twins_refuse(candidate, "%s cannot supply %s", twins->profile->name, *name);
				found = true;
			}
	}
	for (guint i = 0; i < twins->candidates->len && !found; i++)
		twins_refuse(&g_array_index(twins->candidates, Candidate, i), "no twin root: %s", cause);
}

void twins_assemble(Job *job, const Root *root)
{
	Twins *twins = job->twins;

	g_clear_pointer(&twins->root, root_free);
	while (!twins->root && wants_any(twins, root)) {
		g_autoptr(GError) fault = NULL;
		twins->root = provide_stack(job, root, &fault);
		if (!twins->root)
			refuse_culprits(twins, fault);
	}
	for (guint i = 0; i < twins->candidates->len; i++) {
		Candidate *candidate = &g_array_index(twins->candidates, Candidate, i);
		if (!candidate->refusal)
			candidate->refusal = find_mismatch(candidate->entry, root, twins->root);
	}
}

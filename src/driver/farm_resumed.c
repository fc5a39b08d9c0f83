/* The one way into a local repository that is not a step of a plan. */
#include "driver/farm.h"

#include "base/record.h"
#include "base/request.h"
#include "driver/survey_hosts.h"

/* A package that has changed since the job installed it gets no stamp, so the next plan finds the build
 * stale. */
static json_t *find_stamps(const char *folder, const char *arch, const json_t *record, GError **error)
{
	g_autoptr(LocalRepo) repo = local_repo_open(folder, arch, error);
	g_autoptr(GPtrArray) packages = g_ptr_array_new();

	if (!repo)
		return NULL;
	document_each(installed, json_object_get(record, "installed")) {
		const RepoPackage *package =
			package_set_find(local_repo_packages(repo), document_text(installed, "name"));

		if (package && g_str_equal(package->sha256, document_text(installed, "sha256")))
			g_ptr_array_add(packages, (void *)package);
	}
	return survey_stamps(repo, document_text(record, "name"), packages);
}

bool farm_add_resumed(const char *local_repo, const json_t *request, const json_t *record, const char *output,
		      GError **error)
{
	g_autoptr(Profile) profile = profile_from_document(json_object_get(request, "profile"), error);
	json_t *against = profile ? find_stamps(local_repo, profile->arch, record, error) : NULL;

	if (!against)
		return false;

	g_autofree char *inputs = survey_digest_inputs(request);
	g_autofree char *stem = job_id_stem(document_text(record, "job"));
	const json_t *recipe = json_object_get(record, "recipe");
	g_auto(GStrv) files = record_artifact_paths(record, output);
	g_autoptr(json_t) build =
		json_pack("{ss ss ss ss ss so sb sb sb}", "job", document_text(record, "job"), "version",
			  document_text(recipe, "version"), "inputs", inputs, "stamp", stem, "run", stem,
			  "against", against, "nocheck", document_flag(request_options(request), "nocheck"),
			  "stage0", profile_is_stage0(profile), "resumed", true);

	return local_repo_add(local_repo, document_text(recipe, "pkgbase"), (const char *const *)files, build,
			      error);
}

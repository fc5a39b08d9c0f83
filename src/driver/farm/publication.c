#include "driver/farm/publication.h"

#include "driver/farm/ingredients.h"
#include "driver/farm/survey/survey.h"
#include "driver/jobs/output.h"
#include "model/options.h"
#include "model/profile.h"
#include "model/record.h"
#include "model/request.h"

/* The repository may have changed while the job ran, so only a package that is still there speaks for itself.
 * For the others, the request says what was sent. */
static json_t *find_stamps(const LocalRepo *repo, const char *pkgbase, const json_t *record)
{
	json_t *stamps = json_object();
	g_autoptr(GPtrArray) packages = g_ptr_array_new();

	packages_each(installed, record_installed(record)) {
		const RepoPackage *package = package_set_find(local_repo_packages(repo), installed.name);

		if (package && g_str_equal(package->sha256, installed.sha256))
			g_ptr_array_add(packages, (void *)package);
	}
	json_object_update(stamps, request_farm_against(record_request(record)));
	json_object_update_new(stamps, survey_stamps(repo, pkgbase, packages));
	return stamps;
}

/* If the packages still need one of these, building them once more will not help. */
static json_t *list_outlived(const LocalRepo *repo, const PackageSet *upstream)
{
	g_autoptr(json_t) dropped = local_repo_dropped_sonames(repo, upstream);
	json_t *outlived = json_array_size(dropped) ? json_object() : NULL;

	document_each(loss, dropped)
		document_set_string(outlived, dropped_soname(loss), dropped_pkgbase(loss));
	return outlived;
}

static json_t *describe_build(const Publication *publication, const char *pkgbase, const json_t *record,
			      GError **error)
{
	const json_t *request = record_request(record);
	g_autoptr(Profile) profile = profile_from_document(request_profile(request), error);
	g_autoptr(LocalRepo) repo =
		profile ? local_repo_open(publication->repository, profile->arch, error) : NULL;

	if (!repo)
		return NULL;

	g_auto(Options) options = options_resolve(request);
	g_autofree char *stem = job_id_stem(record_job(record));
	const char *kept = publication->is_recheck ? built_stamp(local_repo_build(repo, pkgbase)) : NULL;

	return json_pack("{ss ss so ss ss ss* so sb sb sb sb so*}", "job", record_job(record), "version",
			 record_version(record), "used", ingredients_of_record(record), "stamp", kept ?: stem,
			 "run", publication->run ?: stem, "rebuild", publication->rebuild, "against",
			 find_stamps(repo, pkgbase, record), "nocheck", options.nocheck, "stage0",
			 profile_is_stage0(profile), "resumed", record_resumed_from(record) != NULL,
			 "unchanged", publication->is_unchanged, "outlived",
			 list_outlived(repo, publication->upstream));
}

bool publication_add(const Publication *publication, json_t *record, GError **error)
{
	const char *pkgbase = record_pkgbase(record);
	g_autoptr(json_t) build = describe_build(publication, pkgbase, record, error);
	g_auto(GStrv) files = output_packages(publication->output, record);

	/* If the output folder is the repository, the copies that waited aside can go now. */
	return build &&
	       local_repo_add(publication->repository, pkgbase, (const char *const *)files, build,
			      publication->sign_key, error) &&
	       output_settle(publication->output, record, NULL, NULL, error);
}

/* Notes of format 1 hold only a digest of a build's request. This finds out what such a build used. */
#include <sys/stat.h>

#include "base/child.h"
#include "driver/farm/ingredients.h"
#include "driver/farm/publication.h"
#include "driver/farm/survey/survey.h"
#include "driver/jobs/note.h"
#include "inspect/package_diff.h"
#include "model/record.h"
#include "model/request.h"
#include "recipe/buildinfo.h"
#include "store/tree.h"

static json_t *find_record(const Recipe *recipe, const char *id, const char *output, const char *repository)
{
	g_auto(Note) note = note_load(id);
	g_autoptr(json_t) stub = json_object();

	record_name_set(stub, srcinfo_pkgbase(recipe->srcinfo));
	record_job_set(stub, id);
	g_autofree char *name = record_file_name(stub, ".ferry.json");
	const char *const folders[] = { note.folders.output, output, repository, recipe->folder };
	json_t *record = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(folders) && !record; i++) {
		g_autofree char *path = folders[i] ? g_build_filename(folders[i], name, NULL) : NULL;

		record = path ? record_load(path, NULL) : NULL;
	}
	return record;
}

static bool is_newer(const char *folder, const char *name, const char *package)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	struct stat file, built;

	return stat(path, &file) == 0 && stat(package, &built) == 0 && file.st_mtime > built.st_mtime;
}

/* Without the record, today's ingredients count, but for what the package shows to have changed. */
static json_t *infer_from_package(const Recipe *recipe, const json_t *build, const char *package,
				  const char *ports)
{
	json_t *used = json_deep_copy(recipe->ingredients);
	json_t *files = json_object_get(used, "files");
	g_autofree char *text = package_read_member(package, ".BUILDINFO", BUILDINFO_SIZE_LIMIT, NULL);
	g_autoptr(json_t) info = text ? buildinfo_parse(text, NULL) : NULL;
	File pkgbuild = file_from_json(tree_find(request_recipe(recipe->request), "PKGBUILD"));
	bool is_same =
		pkgbuild.sha256 && g_str_equal(document_text(info, "pkgbuild_sha256sum"), pkgbuild.sha256);
	g_autofree char *port =
		ports ? g_build_filename(ports, srcinfo_pkgbase(recipe->srcinfo), NULL) : NULL;
	g_auto(GStrv) paths = document_sorted_keys(files);

	if (built_version(build))
		document_set_string(used, "version", built_version(build));
	for (char **path = paths; *path; path++) {
		bool is_dated =
			is_newer(recipe->folder, *path, package) || (port && is_newer(port, *path, package));

		if (g_str_equal(*path, "PKGBUILD") ? !is_same && is_dated : is_dated)
			document_set_string(files, *path, "");
	}
	return used;
}

static json_t *recall(const Survey *survey, const Recipe *recipe, const LocalRepo *repo, const json_t *build,
		      const char *output)
{
	g_auto(GStrv) names = document_sorted_keys(json_object_get(build, "packages"));
	g_autofree char *package = local_repo_path(repo, package_set_find(local_repo_packages(repo), *names));
	g_autofree char *repository = g_path_get_dirname(package);
	const char *id = built_job(build);
	g_autoptr(json_t) record = job_id_is_valid(id) ? find_record(recipe, id, output, repository) : NULL;

	return record ? ingredients_of_record(record)
		      : infer_from_package(recipe, build, package, survey->ports);
}

json_t *survey_recall(Survey *survey, const LocalRepo *repo, const char *output)
{
	json_t *amendments = json_object();

	for (guint i = 0; i < survey->recipes->len; i++) {
		Recipe *recipe = survey->recipes->pdata[i];
		const char *pkgbase = srcinfo_pkgbase(recipe->srcinfo);
		const json_t *build = local_repo_build(repo, pkgbase);

		if (!recipe->ingredients || recipe->fault || survey_used(repo, recipe) ||
		    !local_repo_holds_build(repo, build))
			continue;
		recipe->recalled = recall(survey, recipe, repo, build, output);
		json_object_set_new(amendments, pkgbase,
				    json_pack("{sO? sO}", "job", json_object_get(build, "job"), "used",
					      recipe->recalled));
	}
	return amendments;
}

const json_t *survey_used(const LocalRepo *repo, const Recipe *recipe)
{
	return built_used(local_repo_build(repo, srcinfo_pkgbase(recipe->srcinfo))) ?: recipe->recalled;
}

#include "driver/jobs/output.h"

#include <unistd.h>

#include "base/digest.h"
#include "base/files.h"
#include "model/record.h"
#include "repo/local_repo.h"
#include "repo/signing.h"

/* In a job's subfolder: signed files whose names its packages have taken. */
#define REPLACED_FOLDER "replaced"

static char *aside_path(const char *output, const json_t *record, const char *name)
{
	g_autofree char *own = record_file_name(record, "");

	return g_build_filename(output, own, name, NULL);
}

static char *make_aside_path(const char *output, const json_t *record, const char *name, GError **error)
{
	g_autofree char *folder = aside_path(output, record, NULL);

	return folder_make(folder, error) ? aside_path(output, record, name) : NULL;
}

char *output_path(const char *output, const json_t *record, const char *name)
{
	g_autofree char *aside = aside_path(output, record, name);

	return file_exists(aside) ? g_steal_pointer(&aside) : g_build_filename(output, name, NULL);
}

/* Keys never reach a build, so no signature that it leaves is one. */
static bool is_package(const File *artifact)
{
	return !g_str_has_suffix(artifact->name, ".sig");
}

GStrv output_packages(const char *output, const json_t *record)
{
	g_autoptr(GStrvBuilder) paths = g_strv_builder_new();

	files_each(artifact, record_artifacts(record)) {
		g_autofree char *path = output_path(output, record, artifact.name);

		if (is_package(&artifact))
			g_strv_builder_add(paths, path);
	}
	return g_strv_builder_end(paths);
}

static bool has_content(const char *path, const File *file)
{
	g_autofree char *found = file_size(path) == file->size ? digest_of_file(path, NULL) : NULL;

	return g_strcmp0(found, file->sha256) == 0;
}

static void remove_signature(const char *package)
{
	g_autofree char *signature = signature_path(package);

	unlink(signature);
}

char *output_package_landing(const char *output, const json_t *record, const File *artifact, GError **error)
{
	const char *name = artifact->name;
	g_autofree char *path = output_path(output, record, name);

	if (!is_package(artifact) || (file_exists(path) && !has_content(path, artifact)))
		return make_aside_path(output, record, name, error);
	if (!file_exists(path))
		remove_signature(path);
	return g_steal_pointer(&path);
}

/* Nobody has seen the packages of a resumed build come from a clean one. */
static bool has_good_packages(const json_t *record)
{
	return record_status(record) == STATUS_OK && !record_resumed_from(record);
}

/* Whether the records beside it know the file only from builds that were not good. */
static bool is_known_as_bad(const char *output, const json_t *record, const char *path)
{
	g_autofree char *prefix = g_strconcat(record_name(record), "-", NULL);
	g_autofree char *sha256 = digest_of_file(path, NULL);
	g_auto(GStrv) names = folder_list(output);
	bool is_known = false;

	for (char **name = names; sha256 && *name; name++) {
		if (!g_str_has_prefix(*name, prefix) || !g_str_has_suffix(*name, ".ferry.json"))
			continue;
		g_autofree char *file = g_build_filename(output, *name, NULL);
		g_autoptr(json_t) earlier = record_load(file, NULL);

		files_each(artifact, record_artifacts(earlier)) {
			if (!g_str_equal(artifact.sha256, sha256))
				continue;
			if (has_good_packages(earlier))
				return false;
			is_known = true;
		}
	}
	return is_known;
}

static bool may_replace(const char *output, const json_t *record, const char *path, const char *repository)
{
	/* There a file and its entry in the database change together. */
	if (repository && folder_is_same(output, repository))
		return false;
	if (local_repo_exists(output) && (signature_exists(path) || local_repo_is_signed(output)))
		return false;
	return has_good_packages(record) ||
	       (!local_repo_exists(output) && is_known_as_bad(output, record, path));
}

/* A signature never lies beside another file than its own. */
static bool move_with_signature(const char *from, const char *to, GError **error)
{
	g_autofree char *from_signature = signature_path(from);
	g_autofree char *to_signature = signature_path(to);

	unlink(to_signature);
	return file_rename(from, to, error) &&
	       (!file_exists(from_signature) || file_rename(from_signature, to_signature, error));
}

static bool keep_signed(const char *output, const json_t *record, const char *name, Reporter *reporter,
			GError **error)
{
	g_autofree char *path = g_build_filename(output, name, NULL);
	g_autofree char *folder = aside_path(output, record, REPLACED_FOLDER);
	g_autofree char *kept = g_build_filename(folder, name, NULL);

	if (!file_exists(path) || !signature_exists(path))
		return true;
	reporter_note(reporter, "The signed package of that name is now %s", kept);
	return folder_make(folder, error) && move_with_signature(path, kept, error);
}

static bool settle_package(const char *output, const json_t *record, const File *artifact,
			   const char *repository, Reporter *reporter, GError **error)
{
	const char *name = artifact->name;
	g_autofree char *aside = aside_path(output, record, name);
	g_autofree char *path = g_build_filename(output, name, NULL);

	if (!file_exists(aside) || !is_package(artifact))
		return true;
	if (has_content(path, artifact)) {
		remove_signature(aside);
		return folder_remove(aside, error);
	}
	if (file_exists(path) && !may_replace(output, record, path, repository))
		return true;
	return keep_signed(output, record, name, reporter, error) && move_with_signature(aside, path, error);
}

bool output_settle(const char *output, json_t *record, const char *repository, Reporter *reporter,
		   GError **error)
{
	g_autofree char *folder = aside_path(output, record, NULL);
	g_autofree char *own = record_file_name(record, "");
	bool is_taken_over = repository && folder_is_same(output, repository) && has_good_packages(record);

	files_each(artifact, record_artifacts(record)) {
		g_autofree char *aside = aside_path(output, record, artifact.name);

		if (!settle_package(output, record, &artifact, repository, reporter, error))
			return false;
		artifact_folder_set(artifact.document, file_exists(aside) && !is_taken_over ? own : NULL);
	}
	rmdir(folder);
	return true;
}

/* The names that makepkg's --log and namcap give, for this recipe and these packages. */
static bool is_own_step_log(const json_t *record, const char *name)
{
	g_autofree char *pkgbase = g_regex_escape_string(record_name(record), -1);
	g_autofree char *pattern = g_strdup_printf("^(%s-[^-]+-[0-9.]+-\\w+-(verify|pkgver|prepare|build|"
						   "check|package(_.+)?)|PKGBUILD-namcap)\\.log\\z",
						   pkgbase);

	files_each(artifact, record_artifacts(record)) {
		g_autofree char *namcap = g_strconcat(artifact.name, "-namcap.log", NULL);

		if (g_str_equal(name, namcap))
			return true;
	}
	return g_regex_match_simple(pattern, name, 0, 0);
}

char *output_step_log_landing(const char *folder, const json_t *record, const File *log, GError **error)
{
	const char *name = log->name;

	if (!record_is_step_log_name(name) || !digest_is_valid(log->sha256)) {
		error_set(error, ERROR_HOST, "the host offers a file that is no log");
		return NULL;
	}

	g_autofree char *path = g_build_filename(folder, name, NULL);
	/* A job's own log may be yet to come. */
	bool is_reserved = g_regex_match_simple("-[0-9]{8}-[0-9]{6}-[0-9a-f]{6}\\.log\\z", name, 0, 0);
	if (!is_reserved && (!file_exists(path) || is_own_step_log(record, name) || has_content(path, log)))
		return g_steal_pointer(&path);
	return make_aside_path(folder, record, name, error);
}

char *output_copy_package(const char *output, const char *pkgbase, const char *id, const char *package,
			  const char *sha256, GError **error)
{
	g_autofree char *name = g_path_get_basename(package);
	const File artifact = { .name = name, .sha256 = sha256, .size = file_size(package) };
	g_autoptr(json_t) record = json_object();

	record_name_set(record, pkgbase);
	record_job_set(record, id);
	record_status_set(record, STATUS_OK);
	json_array_append_new(record_artifacts_open(record), file_result_new(&artifact));
	g_autofree char *landing = output_package_landing(output, record, &artifact, error);
	g_autofree char *partial = g_strdup_printf("%s/.%08x.part", output, g_random_int());

	if (!landing || (!has_content(landing, &artifact) &&
			 !(file_copy(package, partial, 0644, error) && file_rename(partial, landing, error))))
		return NULL;
	return output_settle(output, record, NULL, NULL, error) ? output_path(output, record, name) : NULL;
}

const char *output_verify(const char *output, const json_t *record, const File *file)
{
	g_autofree char *path = output_path(output, record, file->name);
	g_autofree char *found =
		g_file_test(path, G_FILE_TEST_IS_REGULAR) ? digest_of_file(path, NULL) : NULL;

	return !found ? "missing" : g_strcmp0(found, file->sha256) == 0 ? "ok" : "altered";
}

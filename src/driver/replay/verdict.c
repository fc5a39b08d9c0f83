#include "driver/replay/verdict.h"

#include "base/digest.h"
#include "driver/jobs/output.h"
#include "driver/replay/same_error.h"
#include "inspect/package_diff.h"
#include "model/compare.h"
#include "model/record.h"
#include "recipe/buildinfo.h"

static json_t *verdict_new(const char *outcome)
{
	bool same = g_str_equal(outcome, "identical") || g_str_equal(outcome, "same-error") ||
		    g_str_equal(outcome, "same-buildinfo");

	return json_pack("{sb ss s[] s[]}", "same", same, "outcome", outcome, "packages", "drift");
}

/* Its `document` is NULL if there is none. */
static File find_artifact(const json_t *record, const char *prefix)
{
	files_each(artifact, record_artifacts(record))
		if (g_str_has_prefix(artifact.name, prefix))
			return artifact;
	return (File){ 0 };
}

static json_t *package_verdict(const char *name, const char *status)
{
	return json_pack("{ss ss}", "name", name, "status", status);
}

/* Without the original, `files` is absent. */
static json_t *list_differences(const char *original, const char *output, const json_t *replayed,
				const char *name)
{
	g_autofree char *path = output_path(output, replayed, name);
	json_t *verdict = package_verdict(name, "differs");

	json_object_set_new(verdict, "files", original ? package_diff(original, path, NULL) : NULL);
	return verdict;
}

/* Takes the packages' verdicts. */
static json_t *verdict_of_packages(json_t *packages)
{
	bool identical = true;

	document_each(package, packages)
		identical &= g_str_equal(document_text(package, "status"), "identical");
	json_t *verdict = verdict_new(identical ? "identical" : "packages-differ");
	json_object_set_new(verdict, "packages", packages);
	return verdict;
}

static json_t *compare_artifacts(PastBuild *past, const json_t *replayed, const char *output)
{
	json_t *packages = json_array();

	files_each(old, record_artifacts(past->record)) {
		const char *name = old.name;
		File new = find_artifact(replayed, name);
		if (!new.document || g_str_equal(old.sha256, new.sha256)) {
			json_array_append_new(packages,
					      package_verdict(name, new.document ? "identical" : "missing"));
			continue;
		}
		g_autofree char *original = past_build_result(past, &old);
		json_array_append_new(packages, list_differences(original, output, replayed, new.name));
	}
	files_each(new, record_artifacts(replayed))
		if (!find_artifact(past->record, new.name).document)
			json_array_append_new(packages, package_verdict(new.name, "new"));
	return verdict_of_packages(packages);
}

json_t *replay_verdict_of_record(PastBuild *past, const json_t *replayed, const char *output)
{
	const json_t *old = past->record;
	bool built = record_status(old) == STATUS_OK, builds = record_status(replayed) == STATUS_OK;
	g_autoptr(json_t) changes = compare_records(old, replayed);
	json_t *verdict;

	if (built && builds)
		verdict = compare_artifacts(past, replayed, output);
	else if (built || builds)
		verdict = verdict_new(builds ? "builds-now" : "fails-now");
	else
		verdict = verdict_new(compare_errors(old, replayed) ? "same-error" : "other-error");
	document_set_string(verdict, "of", record_job(old));
	/* A job that ended early has not noted all its inputs. */
	if (record_environment(old) && record_environment(replayed))
		json_object_set_new(verdict, "drift", compare_inputs_only(changes));
	return verdict;
}

static void split_buildinfo(const json_t *info, json_t *settings, json_t *packages)
{
	json_object_update(settings, (json_t *)info);
	json_object_del(settings, "installed");
	document_each(package, json_object_get(info, "installed"))
		json_object_set(packages, document_text(package, "name"),
				json_object_get(package, "version"));
}

static json_t *compare_buildinfo(const json_t *old, const char *path)
{
	g_autofree char *text = package_read_member(path, ".BUILDINFO", BUILDINFO_SIZE_LIMIT, NULL);
	g_autoptr(json_t) new = text ? buildinfo_parse(text, NULL) : NULL;
	g_autoptr(json_t) parts = json_pack("[{}{}{}{}]");
	json_t *changes = json_array();

	split_buildinfo(old, json_array_get(parts, 0), json_array_get(parts, 2));
	split_buildinfo(new, json_array_get(parts, 1), json_array_get(parts, 3));
	changes_add(changes, "buildinfo", json_array_get(parts, 0), json_array_get(parts, 1));
	changes_add(changes, "packages", json_array_get(parts, 2), json_array_get(parts, 3));
	return changes;
}

json_t *replay_verdict_of_package(const json_t *info, const char *package, const json_t *replayed,
				  const char *output)
{
	g_autofree char *prefix =
		g_strdup_printf("%s-%s-%s.pkg.tar", document_text(info, "pkgname"),
				document_text(info, "pkgver"), document_text(info, "pkgarch"));
	File artifact = find_artifact(replayed, prefix);

	if (record_status(replayed) != STATUS_OK)
		return verdict_new("fails-now");
	if (!artifact.document)
		return verdict_of_packages(json_pack("[o]", package_verdict(prefix, "missing")));

	const char *name = artifact.name;
	g_autofree char *path = output_path(output, replayed, name);
	g_autofree char *sha256 = package ? digest_of_file(package, NULL) : NULL;
	json_t *drift = compare_buildinfo(info, path), *verdict;
	if (!package)
		verdict = verdict_new(json_array_size(drift) ? "other-buildinfo" : "same-buildinfo");
	else if (g_strcmp0(sha256, artifact.sha256) == 0)
		verdict = verdict_of_packages(json_pack("[o]", package_verdict(name, "identical")));
	else
		verdict = verdict_of_packages(
			json_pack("[o]", list_differences(package, output, replayed, name)));
	json_object_set_new(verdict, "drift", drift);
	return verdict;
}

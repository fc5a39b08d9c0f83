#include "model/record.h"

#include <string.h>

#include "base/child.h"
#include "base/digest.h"
#include "base/files.h"
#include "model/request.h"

enum {
	JOB_NAME_LIMIT = 200 /* leaves room in a file name for the id and a suffix */
};

const char *const status_names[] = { "", "queued", "running", "ok", "failed", "cancelled", "lost", NULL };

char *record_now(void)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_utc();

	return g_date_time_format(now, "%Y-%m-%dT%H:%M:%SZ");
}

json_t *record_new(json_t *request)
{
	json_t *record = json_pack(
		"{si sO sO ss ss s[] s[] s[] s{} s{ssss} sn sO}", "format", RECORD_FORMAT, "job",
		json_object_get(request, "job"), "name", json_object_get(request, "name"), "status", "queued",
		"pkgferry", PKGFERRY_VERSION, "stages", "installed", "artifacts", "log", "gpu", "status",
		"skipped", "reason", "no test was run", "diagnosis", "request", request);
	g_autofree char *log = record_file_name(record, ".log");

	record_log_set(record, json_pack("{ss sn}", "name", log, "sha256"));
	return record;
}

bool record_is_finished(const json_t *record)
{
	return record_status(record) != STATUS_QUEUED && record_status(record) != STATUS_RUNNING;
}

void record_set_error(json_t *record, Status status, int exit_status, const char *cause, const char *message)
{
	record_status_set(record, status);
	record_error_set(record, json_pack("{si so ss*}", "status", exit_status, "message",
					   document_new_string(message), "cause", cause));
}

void record_reject_artifacts(json_t *record)
{
	document_each(artifact, record_artifacts(record))
		json_object_set_new(artifact, "rejected", json_true());
}

int record_exit_status(const json_t *record)
{
	int64_t status = document_integer(record_error(record), "status");

	if (record_status(record) == STATUS_LOST)
		return ERROR_HOST;
	if (record_status(record) == STATUS_FAILED)
		return status == ERROR_INPUT || status == ERROR_HOST ? (int)status : ERROR_FAILED;
	return record_status(record) == STATUS_CANCELLED ? ERROR_FAILED : 0;
}

double record_seconds(const json_t *record)
{
	double total = 0;

	document_each(stage, record_stages(record))
		total += json_number_value(json_object_get(stage, "seconds"));
	return total;
}

char *record_file_name(const json_t *record, const char *suffix)
{
	g_autofree char *stem = job_id_stem(record_job(record));

	return g_strconcat(record_name(record), "-", stem, suffix, NULL);
}

json_t *record_files(const json_t *record)
{
	json_t *files = json_array();

	json_array_append(files, record_log(record));
	json_array_extend(files, record_artifacts(record));
	json_array_extend(files, record_attachments(record));
	return files;
}

bool record_is_package_name(const char *name)
{
	return file_name_is_plain(name) &&
	       g_regex_match_simple("^[^.-].*\\.pkg\\.tar(\\.[A-Za-z0-9]+){0,2}\\z", name, 0, 0);
}

bool record_is_step_log_name(const char *name)
{
	return file_name_is_plain(name) && !strchr(".-", name[0]) && g_str_has_suffix(name, ".log");
}

bool record_is_job_name(const char *name)
{
	/* A leading dash would be an option to the user's next 'tar *'. */
	return file_name_is_plain(name) && !strchr(".-", name[0]) && strlen(name) <= JOB_NAME_LIMIT;
}

static bool damaged(const char *field, GError **error)
{
	return error_set(error, ERROR_INPUT, "the record is damaged: '%s' is missing or wrong", field);
}

/* A host names the files that a driver creates, so only the names of results are taken: never PKGBUILD. */
static bool check_names(const json_t *record, GError **error)
{
	g_autofree char *prefix = record_file_name(record, ".");
	g_autofree char *log = record_file_name(record, ".log");

	if (!file_name_is_plain(log) || !g_str_equal(record_log_name(record), log))
		return damaged("log.name", error);
	document_each(artifact, record_artifacts(record))
		if (!record_is_package_name(document_string(artifact, "name")))
			return damaged("artifacts[].name", error);
	document_each(attachment, record_attachments(record)) {
		const char *name = document_string(attachment, "name");
		if (!file_name_is_plain(name) || !g_str_has_prefix(name, prefix) || g_str_equal(name, log) ||
		    g_str_has_suffix(name, ".ferry.json"))
			return damaged("attachments[].name", error);
	}
	return true;
}

static bool check_digests(const json_t *record, GError **error)
{
	g_autoptr(json_t) files = record_files(record);

	document_each(package, record_installed(record))
		if (!document_string(package, "name") || !document_string(package, "version") ||
		    !digest_is_valid(document_string(package, "sha256")))
			return damaged("installed[]", error);
	if (!record_is_finished(record))
		return true;
	document_each(file, files)
		if (!digest_is_valid(document_string(file, "sha256")) ||
		    !json_is_integer(json_object_get(file, "size")) || document_integer(file, "size") < 0)
			return damaged("a file's sha256 or size", error);
	return true;
}

bool record_validate(const json_t *record, GError **error)
{
	int64_t format = document_integer(record, "format");

	if (format > RECORD_FORMAT)
		return error_set(error, ERROR_INPUT,
				 "the record has format %" G_GINT64_FORMAT
				 ", and this pkgferry reads up to %d\nUpgrade pkgferry.",
				 format, RECORD_FORMAT);
	if (format < 1)
		return damaged("format", error);
	if (!job_id_is_valid(document_string(record, "job")))
		return damaged("job", error);
	if (!record_is_job_name(document_string(record, "name")))
		return damaged("name", error);
	if (record_status(record) == STATUS_UNKNOWN)
		return damaged("status", error);
	for (const char *const *list = STRINGS("installed", "artifacts"); *list; list++)
		if (!json_is_array(json_object_get(record, *list)))
			return damaged(*list, error);
	return check_names(record, error) && check_digests(record, error);
}

bool record_recognise(const char *path, const char *head)
{
	head = text_after_mark(head);
	return g_str_has_suffix(path, ".json") || head[strspn(head, " \t\r\n")] == '{';
}

json_t *record_load(const char *path, GError **error)
{
	g_autoptr(json_t) record = document_load(path, RECORD_SIZE_LIMIT, error);

	if (record && !record_validate(record, error)) {
		g_prefix_error(error, "%s: ", path);
		return NULL;
	}
	return g_steal_pointer(&record);
}

void record_forget_outcome(json_t *record)
{
	json_object_del(record, "outcome");
}

json_t *record_without_secrets(const json_t *record, const Secrets *known)
{
	g_autoptr(json_t) rest = json_copy((json_t *)record);

	/* It is most of a record, which is saved at every stage, and it has no address. */
	if (record_installed(record))
		record_installed_set(rest, json_null());
	json_t *shown = secrets_hide_document(NULL, rest);
	record_installed_set(shown, json_incref(record_installed(record)));

	json_object_del(shown, "srcinfo");
	json_object_del(json_object_get(shown, "request"), "described");
	/* A replay needs these as they were given. */
	for (const char *const *key = STRINGS("options", "environment", "port"); *key; key++)
		json_object_set(json_object_get(shown, "request"), *key,
				json_object_get(record_request(record), *key));
	/* Only these quote the build. Elsewhere, text that equals a secret is a name or a digest. */
	for (const char *const *key = STRINGS("error", "diagnosis", "flags", "gpu"); *key; key++)
		if (json_object_get(shown, *key))
			json_object_set_new(shown, *key,
					    secrets_hide_document(known, json_object_get(shown, *key)));
	return shown;
}

json_t *record_hidden_parts(const json_t *record)
{
	g_autoptr(json_t) shown = record_without_secrets(record, NULL);
	json_t *parts = json_object(), *part;
	const char *key;

	json_object_foreach(record_request(record), key, part)
		if (!json_equal(part, json_object_get(record_request(shown), key)))
			json_object_set(parts, key, part);
	return parts;
}

void record_forget_makepkg_status(json_t *record)
{
	json_object_del(record, "makepkg_status");
}

#include "job/diagnosis.h"

#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/files.h"
#include "base/machine.h"
#include "diagnose/diagnose.h"
#include "job/folder.h"
#include "model/options.h"
#include "model/profile.h"
#include "store/store.h"

static Rules *load_rules(const json_t *request, GError **error)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	files_each(file, request_rules(request)) {
		g_autofree char *path = file.sha256 ? store_path(file.sha256) : NULL;
		if (path)
			g_strv_builder_add(builder, path);
	}
	g_auto(GStrv) paths = g_strv_builder_end(builder);
	return rules_load_files((const char *const *)paths, error);
}

static guint facts_of(const json_t *record, const Profile *profile)
{
	const char *host = host_facts_machine(record_host(record));
	guint facts = record_stage0(record) ? FACT_STAGE0 : 0;

	if (profile && *host)
		facts |= machine_is_native(profile->machine, host) ? FACT_NATIVE : FACT_EMULATED;
	if (record_network(record) && network_from_name(record_network(record)) >= NETWORK_ON)
		facts |= FACT_NETWORK;
	if (g_strcmp0(record_stage(record), "sources") == 0)
		facts |= FACT_FETCHING;
	return facts;
}

static GStrv list_flags(const json_t *record)
{
	g_autoptr(GString) all = g_string_new(NULL);
	const char *name;
	json_t *value;

	json_object_foreach(record_flags(record), name, value)
		g_string_append_printf(all, "%s ", json_string_value(value) ?: "");
	return g_strsplit_set(all->str, " \t\n", -1);
}

static GStrv list_sources_and_keys(const json_t *record, const Srcinfo *srcinfo)
{
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();
	g_auto(GStrv) keys = srcinfo ? srcinfo_values(srcinfo, NULL, "validpgpkeys", NULL) : NULL;

	files_each(source, record_sources(record))
		g_strv_builder_add(names, source.name);
	if (keys)
		g_strv_builder_addv(names, (const char **)keys);
	return g_strv_builder_end(names);
}

static json_t *read_log(const json_t *record, const Srcinfo *srcinfo, bool failed)
{
	g_autoptr(Profile) profile = profile_from_document(request_profile(record_request(record)), NULL);
	g_auto(GStrv) flags = list_flags(record), listed = list_sources_and_keys(record, srcinfo);
	KnownBuild known = { facts_of(record, profile), profile ? profile->machine->name : NULL,
			     (const char *const *)flags, (const char *const *)listed };
	g_autoptr(GError) fault = NULL;
	g_autofree char *path = job_folder_path(record_job(record), "log");
	g_autoptr(Rules) rules = load_rules(record_request(record), &fault);
	g_autoptr(LogReader) reader = rules ? log_reader_open(path, &fault) : NULL;

	if (reader)
		return diagnose_log(rules, reader, &known, failed);
	json_t *diagnosis = diagnosis_new(failed ? "failed" : "ok");
	if (failed)
		document_set_string(diagnosis, "cause", "unknown");
	diagnosis_add_warning(diagnosis, "log-not-read", fault->message);
	return diagnosis;
}

/* Keeps only what holds whatever the outcome. */
static json_t *without_errors(const json_t *found, const char *status)
{
	json_t *diagnosis = diagnosis_new(status);

	json_object_set(diagnosis, "warnings", json_object_get(found, "warnings"));
	json_object_set(diagnosis, "gpu_targets", json_object_get(found, "gpu_targets"));
	return diagnosis;
}

/* The cause that pkgferry knows better than the log, or NULL. */
static const char *own_cause(const json_t *record, const json_t *found)
{
	/* Without an error that a rule knows, the log's cause is only a guess from its stage. */
	const char *logs_cause =
		document_string(json_array_get(json_object_get(found, "errors"), 0), "cause") ?: "unknown";
	Status outcome = record_outcome(record);
	const char *cause = record_error_cause(record);

	/* A stage knows that a download failed, and the log says why. */
	if (g_strcmp0(cause, "download-failed") == 0 &&
	    g_strv_contains(STRINGS("network-closed", "download-404"), logs_cause))
		return NULL;
	if (cause)
		return g_str_equal(cause, logs_cause) ? NULL : cause;
	if (outcome != STATUS_FAILED)
		return outcome == STATUS_LOST ? "job-lost" : "job-cancelled";
	if (record_makepkg_status(record) || !g_str_equal(logs_cause, "unknown"))
		return NULL;
	return "stage-failed";
}

static json_t *from_error(const json_t *record, const json_t *found, const char *cause)
{
	json_t *diagnosis = without_errors(found, "failed");
	const char *message = record_error_message(record);
	/* A message gives the cause, perhaps some details, and last the next step. */
	const char *step = strrchr(message, '\n');
	g_autofree char *text = g_strndup(message, step ? (size_t)(step - message) : strlen(message));

	document_set_string(diagnosis, "cause", cause);
	json_object_set(diagnosis, "stage", json_object_get(found, "stage"));
	document_set_string(diagnosis, "text", g_strdelimit(text, "\n", ' '));
	document_set_string(diagnosis, "hint",
			    step ? step + 1 : "The log's last lines show what led to this.");
	return diagnosis;
}

json_t *job_diagnosis_new(const json_t *record, const Srcinfo *srcinfo)
{
	bool failed = record_outcome(record) != STATUS_OK;
	g_autoptr(json_t) found = read_log(record, srcinfo, failed);

	if (!failed)
		return without_errors(found, "ok");
	const char *cause = own_cause(record, found);
	json_t *diagnosis = cause ? from_error(record, found, cause) : json_incref(found);
	/* Within the build stage, makepkg's own name for the step says more. */
	if (g_strcmp0(record_stage(record), "build") != 0 || !document_string(diagnosis, "stage"))
		json_object_set_new(diagnosis, "stage", document_new_string(record_stage(record)));
	return diagnosis;
}

#define FLAGS_FILE "pkgferry-flags"
#define FAILURE_FILE "pkgferry-failure"

enum {
	EVIDENCE_LIMIT = 64 * 1024
};

/* The strings of a file that ends each with a NUL. */
static json_t *read_fields(const char *id, const char *name)
{
	g_autofree char *logdest = job_work_path(id, "logdest");
	g_auto(Fd) fd = file_open_beneath(logdest, name, NULL);
	g_autofree char *text = g_malloc(EVIDENCE_LIMIT);
	ssize_t size = fd < 0 ? 0 : read(fd, text, EVIDENCE_LIMIT);
	json_t *fields = json_array();

	for (const char *at = text, *end; size > 0 && (end = memchr(at, '\0', text + size - at));
	     at = end + 1)
		json_array_append_new(fields, document_new_string(at));
	return fields;
}

json_t *evidence_flags(const char *id)
{
	g_autoptr(json_t) fields = read_fields(id, FLAGS_FILE);
	json_t *flags = json_array_size(fields) ? json_object() : NULL;

	for (size_t i = 0; i + 1 < json_array_size(fields); i += 2)
		json_object_set(flags, json_string_value(json_array_get(fields, i)),
				json_array_get(fields, i + 1));
	return flags;
}

json_t *evidence_failure(const char *id)
{
	g_autoptr(json_t) fields = read_fields(id, FAILURE_FILE);

	return json_pack("{sO sO}", "folder", json_array_get(fields, 0), "text", json_array_get(fields, 1));
}

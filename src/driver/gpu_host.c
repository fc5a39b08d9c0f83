#include "driver/gpu_host.h"

#include <string.h>

#include "base/child.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/record.h"
#include "base/request.h"
#include "base/tree.h"
#include "driver/jobs.h"
#include "driver/submitted.h"
#include "root/packages.h"

enum {
	/* The digits that end a job's id. */
	ID_DIGITS = 6,
	NOTE_SIZE_LIMIT = 4096,
};

bool gpu_host_check(const char *name, const Profile *profile, GError **error)
{
	g_autoptr(Host) host = host_find(name, NULL, error);
	g_autoptr(Connection) connection = host ? connection_new(host, NULL) : NULL;
	const json_t *hello = connection ? connection_hello(connection, error) : NULL;
	const char *machine = document_text(json_object_get(hello, "host"), "machine");

	return hello && (machine_is_native(profile->machine, machine) ||
			 error_set(error, ERROR_INPUT,
				   "%s is %s, and cannot test packages for %s on its GPU\nGive --gpu-host a "
				   "host of that architecture.",
				   host_label(host), machine, profile->arch));
}

static char *note_path(const json_t *request_or_record)
{
	g_autofree char *stem = job_id_stem(document_text(request_or_record, "job"));

	return paths_state("gpu-hosts", stem, NULL);
}

bool gpu_host_expect(const json_t *request, GError **error)
{
	const char *name = document_string(request_options(request), "gpu_host");
	g_autofree char *path = note_path(request);
	g_autofree char *folder = g_path_get_dirname(path);

	return !name || !g_str_equal(document_text(request, "action"), "build") ||
	       (folder_make(folder, error) && file_write(path, name, -1, 0644, error));
}

/* Made from the build's, so that a driver that attaches again finds the test that is under way. */
static char *test_job_id(const json_t *record, const Host *host)
{
	g_autofree char *stem = job_id_stem(document_text(record, "job"));
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, stem, -1);

	memcpy(stem + strlen(stem) - ID_DIGITS, digest, ID_DIGITS);
	return g_strconcat(stem, host->name ? "@" : NULL, host->name, NULL);
}

static json_t *test_request(const json_t *record, const Host *host, const char *output, GError **error)
{
	const json_t *build = json_object_get(record, "request");
	g_autoptr(json_t) request = request_new("gpu-test", document_text(record, "name"), NULL);
	g_autofree char *id = test_job_id(record, host);
	json_t *inputs = json_object_get(request, "inputs");

	document_set_string(request, "job", id);
	for (const char *const *key = STRINGS("profile", "port", "environment"); *key; key++)
		json_object_set(request, *key, json_object_get(build, *key));
	for (const char *const *key = STRINGS("recipe", "port", "hooks", "rules", "repository"); *key; key++)
		json_object_set(inputs, *key, request_input(build, *key));
	json_object_set_new(inputs, "install", packages_given(build));
	for (const char *const *key =
		     STRINGS("gpu_targets", "require_gpu", "gpu_test_prefix", "gpu_test_timeout");
	     *key; key++)
		json_object_set(request_options(request), *key,
				json_object_get(request_options(build), *key));
	document_each(artifact, json_object_get(record, "artifacts")) {
		const char *name = document_text(artifact, "name");
		g_autofree char *path = g_build_filename(output, name, NULL);
		if (!g_str_has_suffix(name, ".sig") &&
		    !tree_add_file(document_array(inputs, "packages"), name, path, error))
			return NULL;
	}
	return g_steal_pointer(&request);
}

static json_t *run_test(const json_t *record, const char *name, const char *output, Reporter *reporter,
			GError **error)
{
	g_autoptr(Host) host = host_find(name, NULL, error);
	g_autoptr(json_t) request = host ? test_request(record, host, output, error) : NULL;
	g_autoptr(Connection) connection = request ? connection_new(host, reporter) : NULL;
	g_autoptr(json_t) submitted = connection ? jobs_submit(connection, request, error) : NULL;
	const char *id = document_text(request, "job");

	if (!submitted)
		return NULL;
	submitted_remember(id, host, output);
	reporter_step(reporter, "Started the GPU test %s on %s", id, host_label(host));
	return jobs_collect(connection, id, output, error);
}

static void fail(json_t *record, int exit_status, const char *cause, const char *message)
{
	record_set_error(record, "failed", exit_status, cause, message);
	document_set_string(record, "stage", "gpu-test");
	record_reject_artifacts(record);
}

static void take_outcome(json_t *record, const json_t *test)
{
	const json_t *fault = json_object_get(test, "error");

	json_object_update(document_object(record, "gpu"), json_object_get(test, "gpu"));
	document_set_string(document_object(record, "gpu"), "job", document_text(test, "job"));
	if (record_has_status(test, "ok"))
		return;
	fail(record, record_exit_status(test), document_string(fault, "cause"),
	     document_text(fault, "message"));
	json_object_set(record, "diagnosis", json_object_get(test, "diagnosis"));
}

bool gpu_host_test(json_t *record, const char *output, Reporter *reporter, GError **error)
{
	const json_t *options = request_options(json_object_get(record, "request"));
	g_autofree char *note = note_path(record);
	g_autofree char *name = file_read(note, NOTE_SIZE_LIMIT, NULL, NULL);
	json_t *result = json_object_get(record, "gpu");
	g_autoptr(GError) fault = NULL;

	if (!document_string(options, "gpu_host") || !record_has_status(record, "ok") ||
	    !document_flag(result, "wanted"))
		return true;
	g_autoptr(json_t) test = name ? run_test(record, name, output, reporter, &fault) : NULL;
	if (!name)
		error_set(&fault, ERROR_FAILED,
			  "only the machine that submitted this job starts its GPU test\nAttach to the job "
			  "from there.");
	if (test) {
		take_outcome(record, test);
		return true;
	}
	if (error_is(fault, ERROR_INTERRUPTED) || error_is(fault, ERROR_LINK)) {
		g_propagate_error(error, g_steal_pointer(&fault));
		return false;
	}
	g_autofree char *reason = g_strndup(fault->message, strcspn(fault->message, "\n"));
	document_set_string(result, "reason", reason);
	if (document_flag(options, "require_gpu"))
		fail(record, error_exit_status(fault), NULL, fault->message);
	else
		reporter_warn(reporter, "The GPU test was skipped: %s", reason);
	return true;
}

/* Hosts do not talk to each other. So for a GPU test on another host than the build's, the driver takes the
 * packages there, as a job with the action "gpu-test". */
#include "driver/jobs/delivery.h"

#include <string.h>

#include "driver/jobs/jobs.h"
#include "driver/jobs/note.h"
#include "driver/jobs/output.h"
#include "model/options.h"
#include "model/record.h"
#include "model/request.h"
#include "repo/signing.h"
#include "root/packages.h"
#include "store/tree.h"

enum {
	/* The digits that end a job's id. */
	ID_DIGITS = 6,
	/* Tests that one call starts, and that it looks at. */
	START_LIMIT = 2,
	TRY_LIMIT = 1000,
};

bool delivery_check_gpu_host(const char *name, const Profile *profile, GError **error)
{
	g_autoptr(Host) host = host_find(name, NULL, error);
	g_autoptr(Connection) connection = host ? connection_new(host, NULL) : NULL;
	const json_t *hello = connection ? connection_hello(connection, error) : NULL;
	const char *machine = host_facts_machine(hello_host(hello));

	return hello && (machine_is_native(profile->machine, machine) ||
			 error_set(error, ERROR_INPUT,
				   "%s is %s, and cannot test packages for %s on its GPU\nGive --gpu-host a "
				   "host of that architecture.",
				   host_label(host), machine, profile->arch));
}

/* Made from the build's, so that a driver that attaches again finds the test that is under way. */
static char *test_job_id(const json_t *record, const Host *host, int earlier_tries)
{
	g_autofree char *stem = job_id_stem(record_job(record));
	g_autofree char *seed =
		earlier_tries ? g_strdup_printf("%s %d", stem, earlier_tries) : g_strdup(stem);
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, seed, -1);

	memcpy(stem + strlen(stem) - ID_DIGITS, digest, ID_DIGITS);
	return host_job_id(host, stem);
}

static json_t *test_request(const json_t *record, const char *output, GError **error)
{
	const json_t *build = record_request(record);
	g_autoptr(json_t) request = request_new(ACTION_GPU_TEST, record_name(record), NULL);

	request_profile_set(request, json_incref(request_profile(build)));
	request_port_settings_set(request, json_incref(request_port_settings(build)));
	json_object_update(request_environment_open(request), request_environment(build));
	request_recipe_set(request, json_incref(request_recipe(build)));
	request_port_set(request, json_incref(request_port(build)));
	request_hooks_set(request, json_incref(request_hooks(build)));
	request_rules_set(request, json_incref(request_rules(build)));
	request_repository_set(request, json_incref(record_local_repository(record)));
	request_install_set(request, packages_given(build));
	request_options_set(request, options_with(request_options(build), OPTION_GPU_TEST));

	g_auto(GStrv) packages = output_packages(output, record);
	for (char **path = packages; *path; path++) {
		g_autofree char *name = g_path_get_basename(*path);

		if (!tree_add_file(request_packages_open(request), name, *path, error))
			return NULL;
	}
	return g_steal_pointer(&request);
}

/* A test that was lost, cancelled or stopped by its host says nothing about the packages. */
static bool has_verdict(const json_t *test)
{
	return record_status(test) != STATUS_CANCELLED && record_exit_status(test) != ERROR_HOST;
}

static json_t *follow_test(Connection *connection, const json_t *request, const char *output, GError **error)
{
	const char *id = request_job(request);
	const Host *host = connection_host(connection);

	reporter_step(connection_reporter(connection), "Started the GPU test %s on %s", id, host_label(host));
	if (!note_create(request, host, &(JobFolders){ output }, false, error))
		return NULL;

	g_autoptr(json_t) test = jobs_collect(connection, id, output, error);
	return test && jobs_save_record(test, output, error) ? g_steal_pointer(&test) : NULL;
}

/* Passes over earlier tests that ended without a verdict, and starts a lost one once more. */
static json_t *run_test(const json_t *record, const char *name, const char *output, Reporter *reporter,
			GError **error)
{
	g_autoptr(Host) host = host_find(name, NULL, error);
	g_autoptr(json_t) request = host ? test_request(record, output, error) : NULL;
	g_autoptr(Connection) connection = request ? connection_new(host, reporter) : NULL;

	for (int tries = 0, started = 0; connection; tries++) {
		g_autofree char *id = test_job_id(record, host, tries);

		request_job_set(request, id);
		g_autoptr(json_t) submitted = jobs_submit(connection, request, error);
		g_autoptr(json_t) found = submitted ? jobs_record(connection, id, error) : NULL;
		g_auto(Note) followed = note_load(id);
		if (!found)
			break;
		if (followed.job && record_is_finished(found) && !has_verdict(found) && tries < TRY_LIMIT)
			continue;

		g_autoptr(json_t) test = follow_test(connection, request, output, error);
		if (!test || record_status(test) != STATUS_LOST || ++started == START_LIMIT)
			return g_steal_pointer(&test);
		reporter_warn(reporter, "The GPU test %s was lost, and starts again", id);
	}
	return NULL;
}

static void fail(json_t *record, int exit_status, const char *cause, const char *message)
{
	record_set_error(record, STATUS_FAILED, exit_status, cause, message);
	record_stage_set(record, "gpu-test");
	record_reject_artifacts(record);
}

static void take_outcome(json_t *record, const json_t *test)
{
	json_object_update(record_gpu_open(record), record_gpu(test));
	record_gpu_job_set(record, record_job(test));
	if (record_status(test) == STATUS_OK)
		return;
	fail(record, record_exit_status(test), record_error_cause(test), record_error_message(test));
	if (record_diagnosis(test))
		record_diagnosis_set(record, json_incref(record_diagnosis(test)));
}

/* If the record's build is good and left its test to another host, runs it on the packages in `output` and
 * puts the outcome into the record. `name` is that host as the job's note has it, or NULL. Repeating this
 * follows the same test, or starts one anew in place of one that came to no verdict; until then that is an
 * error. */
static bool gpu_host_test(json_t *record, const char *name, const char *output, Reporter *reporter,
			  GError **error)
{
	g_auto(Options) options = options_resolve(record_request(record));
	g_autoptr(GError) fault = NULL;

	if (!options.gpu_host || record_status(record) != STATUS_OK || !record_gpu_is_wanted(record))
		return true;

	g_autoptr(json_t) test = name ? run_test(record, name, output, reporter, &fault) : NULL;
	if (!name)
		error_set(&fault, ERROR_FAILED,
			  "only the machine that submitted this job starts its GPU test\nAttach to the job "
			  "from there.");
	if (test && !has_verdict(test))
		return error_set(error, ERROR_HOST, "the GPU test %s came to no verdict: %s",
				 record_job(test), record_error_message(test));
	if (test) {
		take_outcome(record, test);
		return true;
	}
	if (error_is(fault, ERROR_INTERRUPTED) || error_is(fault, ERROR_LINK) ||
	    (name && options.require_gpu)) {
		g_propagate_error(error, g_steal_pointer(&fault));
		return false;
	}

	g_autofree char *reason = g_strndup(fault->message, error_summary_length(fault->message));
	record_gpu_reason_set(record, reason);
	if (options.require_gpu)
		fail(record, error_exit_status(fault), NULL, fault->message);
	else
		reporter_warn(reporter, "The GPU test was skipped: %s", reason);
	return true;
}

static bool sign_packages(const json_t *record, const char *output, const char *key, Reporter *reporter,
			  GError **error)
{
	g_auto(GStrv) packages = output_packages(output, record);

	for (char **package = packages; key && record_status(record) == STATUS_OK && *package; package++) {
		g_autofree char *name = g_path_get_basename(*package);

		reporter_step(reporter, "Signing %s...", name);
		if (!signing_ensure(*package, key, error))
			return false;
	}
	return true;
}

json_t *delivery_run(Connection *connection, const char *id, const Delivery *delivery, GError **error)
{
	Reporter *reporter = connection_reporter(connection);
	const char *output = delivery->output;
	g_auto(Note) note = note_load(id);
	g_autoptr(json_t) record = jobs_collect(connection, id, output, error);

	if (!record || !gpu_host_test(record, note.gpu_host, output, reporter, error) ||
	    !output_settle(output, record, delivery->repository, reporter, error) ||
	    !jobs_save_record(record, output, error) ||
	    !sign_packages(record, output, delivery->sign_key ?: note.sign_key, reporter, error))
		return NULL;
	/* If the host does not hear this, its gc only keeps the packages for longer. */
	if (json_array_size(record_artifacts(record)))
		json_decref(connection_call(connection, call_new(CALL_FETCHED, id), NULL));
	return g_steal_pointer(&record);
}

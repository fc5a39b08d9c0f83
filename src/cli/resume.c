#include "cli/resume.h"

#include "base/record.h"
#include "base/request.h"
#include "cli/session.h"
#include "driver/build_request.h"
#include "driver/farm.h"
#include "driver/jobs.h"
#include "driver/submitted.h"

static bool check_resumable(const BuildOptions *options, const json_t *earlier, GError **error)
{
	const char *id = document_text(earlier, "job");

	if (g_strv_length(options->operands) > 1 || options->install)
		return error_set(error, ERROR_INPUT,
				 "--resume takes one recipe, and keeps the packages of its job\nLeave out "
				 "the other folders and -I.");
	if (!record_is_finished(earlier))
		return error_set(error, ERROR_INPUT,
				 "job %s is still running\nWait for it with 'pkgferry attach', or cancel it.",
				 id);
	if (record_has_status(earlier, "ok"))
		return error_set(error, ERROR_INPUT,
				 "job %s succeeded, so its build tree is gone\nBuild without --resume.", id);
	/* The build stage notes the environment as it starts makepkg. */
	if (!json_object_get(earlier, "environment"))
		return error_set(error, ERROR_INPUT,
				 "job %s ended before its build began\nBuild without --resume.", id);
	return true;
}

static json_t *make_request(Session *session, const BuildOptions *options, const json_t *earlier,
			    const char *folder, const char *ports, GError **error)
{
	const json_t *old_request = json_object_get(earlier, "request");
	g_autoptr(Profile) profile = profile_from_document(json_object_get(old_request, "profile"), error);
	g_autoptr(json_t) merged = json_deep_copy(request_options(old_request));

	if (!profile)
		return NULL;
	/* What the driver itself does is for the user to say, not for a record from the host. */
	json_object_del(merged, "sign");
	json_object_del(merged, "gpu_host");
	json_object_update(merged, options->options);
	json_t *request = build_request_new(&(BuildSettings){ profile, ports, .options = merged }, folder,
					    "build", session->connection, error);
	if (!request)
		return NULL;
	json_object_set(request, "resume", json_object_get(earlier, "job"));
	json_object_set(document_object(request, "pinned"), "installed",
			json_object_get(earlier, "installed"));
	/* Another time would change every file that holds it. */
	json_object_set(json_object_get(request, "environment"), "SOURCE_DATE_EPOCH",
			json_object_get(json_object_get(old_request, "environment"), "SOURCE_DATE_EPOCH"));
	return request;
}

static bool publish(const Resume *resume, const json_t *request, const json_t *record, const char *output,
		    Reporter *reporter, GError **error)
{
	if (!resume->local_repo || !record_has_status(record, "ok"))
		return true;
	if (!resume->add_to_repo) {
		reporter_warn(reporter,
			      "A resumed build stays out of %s. Build it from clean, or give --add-resumed.",
			      resume->local_repo);
		return true;
	}
	return farm_add_resumed(resume->local_repo, request, record, output, error);
}

int resume_build(const BuildOptions *options, const Resume *resume, GError **error)
{
	const char *id = resume->job;
	g_autoptr(Session) session =
		session_new(submitted_host(id, options->agent_path, error), options->json || options->detach);
	g_autoptr(json_t) earlier = session ? jobs_record(session->connection, id, error) : NULL;

	if (!earlier || !check_resumable(options, earlier, error))
		return ERROR_INPUT;
	session->json = options->json;
	g_autofree char *folder =
		*options->operands ? g_strdup(*options->operands) : submitted_recall(id, "recipe");
	g_autofree char *ports = options->ports ? g_strdup(options->ports) : submitted_recall(id, "ports");
	g_autofree char *chosen =
		options->output ? g_strdup(options->output) : submitted_recall(id, "output");
	const char *recipe = folder ? folder : ".";
	g_autoptr(json_t) request = make_request(session, options, earlier, recipe, ports, error);
	g_autofree char *output = request ? build_options_output(chosen, recipe, error) : NULL;
	if (!output)
		return ERROR_INPUT;
	submitted_note(document_text(request, "job"), "recipe", recipe);
	submitted_note(document_text(request, "job"), "ports", ports);
	json_t *record = session_run(session, request, output, options->detach, error);
	g_autoptr(json_t) records = json_pack("[o]", record);

	if (!records || !publish(resume, request, record, output, console_reporter(session->console), error))
		return ERROR_HOST;
	return session_conclude(options->json, records);
}

#include "cli/commands/resume.h"

#include "cli/session.h"
#include "driver/farm/publication.h"
#include "driver/jobs/jobs.h"
#include "driver/jobs/note.h"
#include "driver/request/build_request.h"
#include "model/options.h"
#include "model/record.h"
#include "model/request.h"
#include "repo/local_repo.h"
#include "repo/signing.h"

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
	if (record_status(earlier) == STATUS_OK)
		return error_set(error, ERROR_INPUT,
				 "job %s succeeded, so its build tree is gone\nBuild without --resume.", id);
	/* The build stage notes the environment as it starts makepkg. */
	if (!json_object_get(earlier, "environment"))
		return error_set(error, ERROR_INPUT,
				 "job %s ended before its build began\nBuild without --resume.", id);
	return true;
}

static json_t *make_request(Session *session, const BuildOptions *options, const json_t *earlier,
			    const Note *note, const char *folder, const char *ports, GError **error)
{
	const json_t *old_request = json_object_get(earlier, "request");
	g_autoptr(Profile) profile = profile_from_document(request_profile(old_request), error);
	g_autoptr(json_t) merged = options_with(request_options(old_request), OPTION_INHERITED);

	if (!profile)
		return NULL;
	const json_t *noted = note_options(note, old_request);
	g_autoptr(json_t) recorded = options_with(merged, OPTION_NOTED);
	g_autoptr(json_t) vouched = json_deep_copy(noted);

	/* The job runs on the host that wrote them, but a replay elsewhere must not take them for the user's.
	 */
	json_object_update(vouched, recorded);
	session->has_foreign_options = !json_equal(vouched, noted);
	json_object_update(merged, options->options);
	json_t *request = build_request_new(&(BuildSettings){ profile, ports, .options = merged }, folder,
					    session->connection, error);
	if (!request)
		return NULL;
	json_object_set(request, "resume", json_object_get(earlier, "job"));
	json_object_set(request_pinned_open(request), "installed", json_object_get(earlier, "installed"));
	/* Another time would change every file that holds it. */
	json_object_set(request_environment(request), "SOURCE_DATE_EPOCH",
			json_object_get(request_environment(old_request), "SOURCE_DATE_EPOCH"));
	return request;
}

/* The job's packages are pinned, so the repository matters only to dependencies that the recipe has gained.
 */
static bool offer_repository(Session *session, const char *folder, const json_t *earlier, json_t *request,
			     GError **error)
{
	g_autoptr(json_t) described = build_request_describe(request, session->connection, error);
	g_auto(GStrv) known = document_strings(json_object_get(earlier, "root_depends"));
	g_autoptr(GPtrArray) gained = g_ptr_array_new();

	document_each(dependency, json_object_get(json_object_get(described, "recipe"), "depends"))
		if (json_is_string(dependency) &&
		    !g_strv_contains((const char *const *)known, json_string_value(dependency)))
			g_ptr_array_add(gained, (char *)json_string_value(dependency));
	if (!gained->len)
		return described != NULL;
	g_autoptr(Profile) profile = profile_from_document(request_profile(request), error);
	g_autoptr(LocalRepo) repo = profile ? local_repo_open(folder, profile->arch, error) : NULL;
	g_autoptr(GPtrArray) packages =
		repo ? package_set_closure(local_repo_packages(repo), NULL, gained) : NULL;

	return packages && json_object_set_new(request_inputs_open(request), "repository",
					       local_repo_export(repo, packages, error)) == 0;
}

static bool publish(const Resume *resume, const Options *given, json_t *record, const char *output,
		    Reporter *reporter, GError **error)
{
	if (!resume->local_repo || record_status(record) != STATUS_OK)
		return true;
	if (!resume->add_to_repo) {
		reporter_warn(reporter,
			      "A resumed build stays out of %s. Build it from clean, or give --add-resumed.",
			      resume->local_repo);
		return true;
	}
	return publication_add(
		&(Publication){ resume->local_repo, output, given->sign ? signing_chosen_key() : NULL },
		record, error);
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
	g_auto(Note) note = note_load(id);
	const char *recipe = *options->operands ?: note.folders.recipe ?: ".";
	const char *ports = options->ports ?: note.folders.ports;
	g_autoptr(json_t) request = make_request(session, options, earlier, &note, recipe, ports, error);
	g_autofree char *output =
		request ? build_options_output(options->output ?: note.folders.output, recipe, error) : NULL;
	if (!output ||
	    (resume->local_repo && !offer_repository(session, resume->local_repo, earlier, request, error)))
		return ERROR_INPUT;

	session->repository = resume->add_to_repo ? resume->local_repo : NULL;
	if (session->repository && !options->given.sign &&
	    !local_repo_refuse_unsigned(session->repository, error))
		return ERROR_INPUT;
	build_request_avoid_published(request, session->repository ?: output);
	json_t *record =
		session_run(session, request, &(JobFolders){ output, recipe, ports }, options->detach, error);
	g_autoptr(json_t) records = json_pack("[o]", record);

	if (!records ||
	    !publish(resume, &options->given, record, output, console_reporter(session->console), error))
		return ERROR_HOST;
	return session_conclude(options->json, records);
}

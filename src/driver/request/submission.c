#include "driver/request/submission.h"

#include "driver/farm/publication.h"
#include "driver/jobs/jobs.h"
#include "driver/jobs/note.h"
#include "model/record.h"
#include "model/request.h"
#include "port/lists.h"
#include "port/port_patch.h"
#include "repo/local_repo.h"
#include "repo/signing.h"
#include "store/tree.h"

void submission_clear(Submission *submission)
{
	json_decref(submission->request);
	g_free(submission->output);
	g_free(submission->recipe);
	g_free(submission->ports);
}

static bool prepare_clean(Submission *submission, const BuildOptions *options, Connection *connection,
			  GError **error)
{
	g_autoptr(Profile) profile = build_options_profile(options, connection, error);
	const BuildSettings settings = build_options_settings(options, profile);

	submission->recipe = g_strdup(*options->operands ?: ".");
	submission->ports = g_strdup(options->ports);
	if (!profile ||
	    !(submission->request = build_request_new(&settings, submission->recipe, connection, error)))
		return false;

	const char *pkgbase = request_name(submission->request);
	port_warn_of_misnamed(profile, options->ports, pkgbase, connection_reporter(connection));
	return port_blacklist_admits(options->ports, pkgbase, error) &&
	       (submission->output = build_options_make_output(options->output, submission->recipe, error));
}

static bool check_resumable(const BuildOptions *options, const json_t *earlier, GError **error)
{
	const char *id = record_job(earlier);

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
	if (!record_environment(earlier))
		return error_set(error, ERROR_INPUT,
				 "job %s ended before its build began\nBuild without --resume.", id);
	return true;
}

static bool request_resumption(Submission *submission, const BuildOptions *options, const json_t *earlier,
			       const Note *note, Connection *connection, GError **error)
{
	const json_t *old_request = record_request(earlier);
	g_autoptr(Profile) profile = profile_from_document(request_profile(old_request), error);
	g_autoptr(json_t) merged = options_with(request_options(old_request), OPTION_INHERITED);

	if (!profile)
		return false;
	const json_t *noted = note_options(note, old_request);
	g_autoptr(json_t) recorded = options_with(merged, OPTION_NOTED);
	g_autoptr(json_t) vouched = json_deep_copy(noted);

	/* The job runs on the host that wrote them, but a replay elsewhere must not take them for the user's.
	 */
	json_object_update(vouched, recorded);
	submission->has_foreign_options = !json_equal(vouched, noted);
	json_object_update(merged, options->options);
	json_t *request = submission->request =
		build_request_new(&(BuildSettings){ profile, submission->ports, .options = merged },
				  submission->recipe, connection, error);
	if (!request)
		return false;
	request_resume_set(request, record_job(earlier));
	request_pinned_installed_set(request, json_incref(record_installed(earlier)));
	if (!options->local_repo)
		tree_overlay(request_install_open(request), record_gpu_load_packages(earlier));
	/* Another time would change every file that holds it. */
	if (request_source_date(old_request))
		request_source_date_set(request, request_source_date(old_request));
	return true;
}

/* The job's packages are pinned, so the repository matters only to dependencies that the recipe has gained,
 * and to the GPU tests. */
static bool offer_repository(Connection *connection, const char *folder, const json_t *earlier,
			     json_t *request, GError **error)
{
	g_autoptr(json_t) described = build_request_describe(request, connection, error);
	g_auto(GStrv) known = document_strings(record_root_depends(earlier));
	g_autoptr(GPtrArray) gained = g_ptr_array_new_with_free_func(g_free);

	document_each(dependency, record_depends(described))
		if (json_is_string(dependency) &&
		    !g_strv_contains((const char *const *)known, json_string_value(dependency)))
			g_ptr_array_add(gained, g_strdup(json_string_value(dependency)));
	build_request_add_test_needs(request, gained);
	if (!described || !gained->len)
		return described != NULL;
	g_autoptr(Profile) profile = profile_from_document(request_profile(request), error);
	g_autoptr(LocalRepo) repo = profile ? local_repo_open(folder, profile->arch, error) : NULL;
	g_autoptr(GPtrArray) packages =
		repo ? package_set_closure(local_repo_packages(repo), NULL, gained) : NULL;
	json_t *tree = packages ? local_repo_export(repo, packages, error) : NULL;

	request_repository_set(request, tree);
	return tree != NULL;
}

static bool prepare_resumed(Submission *submission, const BuildOptions *options, Connection *connection,
			    GError **error)
{
	g_autoptr(json_t) earlier = jobs_record(connection, options->resume, error);

	if (!earlier || !check_resumable(options, earlier, error))
		return false;
	g_auto(Note) note = note_load(options->resume);
	submission->recipe = g_strdup(*options->operands ?: note.folders.recipe ?: ".");
	submission->ports = g_strdup(options->ports ?: note.folders.ports);
	submission->repository = options->add_resumed ? options->local_repo : NULL;
	if (!request_resumption(submission, options, earlier, &note, connection, error))
		return false;
	submission->output =
		build_options_make_output(options->output ?: note.folders.output, submission->recipe, error);
	if (!submission->output ||
	    (options->local_repo &&
	     !offer_repository(connection, options->local_repo, earlier, submission->request, error)))
		return false;
	return !submission->repository || options->given.sign ||
	       local_repo_refuse_unsigned(submission->repository, error);
}

bool submission_prepare(Submission *submission, const BuildOptions *options, Connection *connection,
			GError **error)
{
	if (!(options->resume ? prepare_resumed : prepare_clean)(submission, options, connection, error))
		return false;
	build_request_avoid_published(submission->request, submission->repository ?: submission->output);
	return true;
}

json_t *submission_start(const Submission *submission, Connection *connection, GError **error)
{
	const JobFolders folders = { submission->output, submission->recipe, submission->ports };

	if (!note_create(submission->request, connection_host(connection), &folders,
			 !submission->has_foreign_options, error))
		return NULL;
	return jobs_submit(connection, submission->request, error);
}

bool submission_publish(const Submission *submission, const BuildOptions *options, json_t *record,
			Reporter *reporter, GError **error)
{
	const char *key = options->given.sign ? signing_chosen_key() : NULL;

	if (!options->local_repo || record_status(record) != STATUS_OK)
		return true;
	if (submission->repository)
		return publication_add(&(Publication){ submission->repository, submission->output, key },
				       record, error);
	reporter_warn(reporter,
		      "A resumed build stays out of %s. Build it from clean, or give --add-resumed.",
		      options->local_repo);
	return true;
}

#include "cli/commands.h"

#include "cli/commands/build_farm.h"
#include "cli/commands/resume.h"
#include "cli/session.h"

static json_t *build_one(Session *session, const BuildOptions *options, const Profile *profile,
			 const char *folder, GError **error)
{
	const BuildSettings settings = build_options_settings(options, profile);
	g_autoptr(json_t) request = build_request_new(&settings, folder, session->connection, error);
	g_autofree char *output = request ? build_options_output(options->output, folder, error) : NULL;

	if (!output)
		return NULL;
	build_request_avoid_published(request, output);
	return session_run(session, request, &(JobFolders){ output, folder, options->ports }, options->detach,
			   error);
}

int cmd_build(char **argv, GError **error)
{
	static const Usage usage = {
		"[DIR...] [-- MAKEPKG-ARGS]",
		"Builds the recipe in each folder in a clean root, in the order of their dependencies.", 0, -1
	};
	g_auto(FarmFlags) farm = { 0 };
	g_autofree char *resume = NULL;
	gboolean add_resumed = FALSE;
	const GOptionEntry entries[] = {
		TEXT_OPTION("resume", 0, resume, "Go on in the root and the build tree of a failed job",
			    "JOB"),
		FLAG_OPTION("add-resumed", 0, add_resumed, "Add the packages of --resume to --local-repo"),
		FARM_OPTIONS(farm),
		{ NULL },
	};
	g_autoptr(BuildOptions) options = build_options_parse(argv, &usage, entries, error);

	if (!options)
		return ERROR_INPUT;
	if (add_resumed && (!resume || !farm.local_repo || options->detach))
		return error_set(error, ERROR_INPUT,
				 "--add-resumed needs --resume and --local-repo, and has to wait for the "
				 "job\nGive both, and leave out --detach.");
	if (resume)
		return resume_build(options, &(Resume){ resume, farm.local_repo, add_resumed }, error);
	if (build_farm_is_wanted(options, &farm))
		return build_farm(options, &farm, error);

	/* With --detach standard output holds the id alone, whatever a describe job prints. */
	g_autoptr(Session) session =
		session_new(host_find(options->hosts ? *options->hosts : NULL, options->agent_path, error),
			    options->json || options->detach);
	g_autoptr(Profile) profile =
		session ? build_options_profile(options, session->connection, error) : NULL;
	g_autoptr(json_t) records = json_array();

	if (!profile)
		return ERROR_INPUT;
	session->json = options->json;
	const char *folder = *options->operands ? *options->operands : ".";
	if (json_array_append_new(records, build_one(session, options, profile, folder, error)) != 0)
		return ERROR_HOST;
	return session_conclude(options->json, records);
}

#include "cli/commands.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/build_options.h"
#include "cli/session.h"
#include "cli/view/print.h"
#include "cli/view/replay.h"
#include "driver/replay/bundle.h"
#include "driver/replay/request.h"
#include "driver/replay/verdict.h"
#include "driver/request/build_request.h"
#include "inspect/package_diff.h"
#include "model/record.h"
#include "model/request.h"
#include "recipe/buildinfo.h"
#include "store/store.h"

enum {
	HEAD_SIZE = 512
};

typedef struct {
	BuildOptions *options;
	gboolean allow_drift, shell;
	Session *session;

	/* One of these two says what is replayed. */
	PastBuild *past;
	json_t *buildinfo;
	char *package; /* the file that `buildinfo` came from, or NULL */
} Replay;

static void replay_clear(Replay *replay)
{
	g_clear_pointer(&replay->past, past_build_free);
	g_clear_pointer(&replay->session, session_free);
	g_clear_pointer(&replay->options, build_options_free);
	json_decref(replay->buildinfo);
	g_free(replay->package);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Replay, replay_clear)

static bool parse(char **argv, Replay *replay, GError **error)
{
	static const Usage usage = {
		"RECORD|BUNDLE|PACKAGE|BUILDINFO [DIR]",
		"Builds again with the very packages, sources and settings of an earlier build, and "
		"compares.\n"
		"DIR is the recipe of a package, or a folder in which to look for a record's files.\n"
		"Results go to a new folder replay-JOB, unless -o is given.",
		1, 2
	};
	const GOptionEntry entries[] = {
		FLAG_OPTION("allow-drift", 0, replay->allow_drift,
			    "Take today's packages and sources where the old are gone"),
		FLAG_OPTION("shell", 0, replay->shell, "If the build fails, open a shell in its tree"),
		{ NULL },
	};
	const BuildOptions *options = replay->options = build_options_parse(argv, &usage, entries, error);

	if (!options)
		return false;
	if (options->hosts && options->hosts[1])
		return error_set(error, ERROR_INPUT, "a replay runs on one host\nGive -H once.");
	if (replay->shell && (options->json || options->detach))
		return error_set(error, ERROR_INPUT,
				 "--shell waits for a person\nLeave out --json and --detach.");
	return !options->operands[1] || g_file_test(options->operands[1], G_FILE_TEST_IS_DIR) ||
	       error_set(error, ERROR_INPUT, "there is no folder %s", options->operands[1]);
}

static bool load_buildinfo(Replay *replay, const char *path, bool is_text, GError **error)
{
	g_autoptr(GError) fault = NULL;
	g_autofree char *text =
		is_text ? file_read(path, BUILDINFO_SIZE_LIMIT, NULL, &fault)
			: package_read_member(path, ".BUILDINFO", BUILDINFO_SIZE_LIMIT, &fault);

	if (!text)
		return error_set(error, ERROR_INPUT,
				 "%s is damaged, or is not a record, a bundle, a package or a .BUILDINFO\n%s",
				 path, fault->message);
	replay->package = is_text ? NULL : g_strdup(path);
	replay->buildinfo = buildinfo_parse(text, error);
	if (!replay->buildinfo)
		g_prefix_error(error, "%s: ", path);
	return replay->buildinfo != NULL;
}

static bool load(Replay *replay, const char *path, GError **error)
{
	Reporter *reporter = console_reporter(replay->session->console);
	g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
	char head[HEAD_SIZE + 1] = "";
	ssize_t size = fd < 0 ? -1 : read(fd, head, HEAD_SIZE);

	if (size < 0)
		return error_set_errno(error, ERROR_INPUT, "cannot read %s", path);
	if (!record_recognise(path, head) && !replay_bundle_recognise(path))
		return load_buildinfo(replay, path, strstr(head, "pkgname") != NULL, error);
	replay->past = replay_bundle_or_record(path, reporter, error);
	return replay->past != NULL;
}

static void look_in(PastBuild *past, const char *folder)
{
	if (folder && *folder)
		g_ptr_array_add(past->folders, g_strdup(folder));
}

static json_t *request_of_record(const Replay *replay, GError **error)
{
	const BuildOptions *options = replay->options;
	const json_t *recorded = request_profile(record_request(replay->past->record));
	const char *arch =
		document_text(json_object_get(json_object_get(recorded, "settings"), "profile"), "Arch");
	/* Loading a profile stores its files, of which the record may need some. */
	g_autoptr(Profile) profile = profile_load(options->profile ?: document_text(recorded, "name"),
						  options->profile ? error : NULL);

	if (options->profile && !profile)
		return NULL;
	const char *asked = options->profile ? profile->arch : options->arch;
	if (asked && machine_find(asked) != machine_find(arch)) {
		error_set(error, ERROR_INPUT,
			  "the record is of a build for %s, not for %s\nLeave out -a and -p.", arch, asked);
		return NULL;
	}
	look_in(replay->past, options->operands[1]);
	look_in(replay->past, options->ports);
	look_in(replay->past, g_getenv("SRCDEST"));
	for (char **file = options->install; file && *file; file++) {
		g_autofree char *sha256 = store_add_file(*file, error);
		if (!sha256)
			return NULL;
	}
	const ReplaySettings settings = { options->profile ? profile : NULL, options->options,
					  replay->allow_drift };
	return replay_request_new(replay->past, &settings, replay->session->connection, error);
}

static json_t *request_of_buildinfo(const Replay *replay, GError **error)
{
	BuildOptions *options = replay->options;
	Connection *connection = replay->session->connection;

	/* A package for any architecture was still built on one. */
	document_each(package, json_object_get(replay->buildinfo, "installed"))
		if (!options->profile && !options->arch &&
		    !g_str_equal(document_text(package, "arch"), "any"))
			options->arch = g_strdup(document_text(package, "arch"));
	g_autoptr(Profile) profile = build_options_profile(options, connection, error);
	const BuildSettings settings = { profile, options->ports, (const char *const *)options->install,
					 .options = options->options };
	g_autoptr(json_t) request =
		profile ? build_request_new(&settings, options->operands[1] ?: ".", connection, error) : NULL;

	if (request && replay_request_pin_buildinfo(request, replay->buildinfo, replay->allow_drift,
						    connection_reporter(connection), error))
		return g_steal_pointer(&request);
	return NULL;
}

/* With -o the replay's packages may take the place of the originals, which the comparison needs. */
static bool protect_originals(Replay *replay, const char *output, GError **error)
{
	if (replay->package) {
		g_autofree char *sha256 = store_add_file(replay->package, error);
		g_free(replay->package);
		replay->package = sha256 ? store_path(sha256) : NULL;
		return sha256 != NULL;
	}
	document_each(artifact, replay->past ? record_artifacts(replay->past->record) : NULL) {
		g_autofree char *path = g_build_filename(output, document_text(artifact, "name"), NULL);
		if (file_exists(path))
			past_build_find_here(replay->past, artifact);
	}
	return true;
}

static int conclude(Replay *replay, json_t *record, const char *output, GError **error)
{
	g_autoptr(json_t) verdict = NULL;
	int status = record_exit_status(record);

	if (record_is_finished(record)) {
		verdict = replay->past ? replay_verdict_of_record(replay->past, record, output)
				       : replay_verdict_of_package(replay->buildinfo, replay->package, record,
								   output);
		replay_report(verdict, replay->past ? replay->past->record : NULL);
	}
	g_autoptr(json_t) document = json_pack("{s[O] sO?}", "jobs", record, "replay", verdict);
	if (replay->options->json)
		print_json(document);
	if (replay->shell && record_status(record) == STATUS_FAILED && record_environment(record))
		cmd_shell((char **)STRINGS("shell", record_job(record)), error);
	else if (replay->shell)
		print(stderr, "    There is no failed build tree, so no shell.\n");
	bool is_unreproducible = !status && verdict && !document_flag(verdict, "same") &&
				 !g_str_equal(document_text(verdict, "outcome"), "builds-now");
	return is_unreproducible && !replay->allow_drift ? ERROR_FAILED : status;
}

int cmd_replay(char **argv, GError **error)
{
	g_auto(Replay) replay = { 0 };

	if (!parse(argv, &replay, error))
		return ERROR_INPUT;
	const BuildOptions *options = replay.options;
	replay.session =
		session_new(host_find(options->hosts ? *options->hosts : NULL, options->agent_path, error),
			    options->json || options->detach);
	if (!replay.session || !load(&replay, *options->operands, error))
		return ERROR_INPUT;
	replay.session->json = options->json;
	g_autoptr(json_t) request =
		replay.past ? request_of_record(&replay, error) : request_of_buildinfo(&replay, error);
	if (!request)
		return ERROR_INPUT;

	g_autofree char *stem = job_id_stem(request_job(request));
	g_autofree char *fresh = g_strconcat("replay-", stem, NULL);
	g_autofree char *output = build_options_output(options->output ?: fresh, NULL, error);
	if (!output || (options->output && !protect_originals(&replay, output, error)))
		return ERROR_INPUT;

	g_autoptr(json_t) record =
		session_run(replay.session, request, &(JobFolders){ output, .ports = options->ports },
			    options->detach, error);
	return record ? conclude(&replay, record, output, error) : ERROR_HOST;
}

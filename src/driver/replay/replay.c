#include "driver/replay/replay.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "driver/replay/bundle.h"
#include "driver/replay/from_site.h"
#include "driver/replay/request.h"
#include "driver/replay/verdict.h"
#include "inspect/package_diff.h"
#include "model/record.h"
#include "model/request.h"
#include "recipe/buildinfo.h"
#include "store/store.h"

enum {
	HEAD_SIZE = 512
};

void replay_clear(Replay *replay)
{
	g_clear_pointer(&replay->past, past_build_free);
	json_decref(replay->buildinfo);
	g_free(replay->package);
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
	Reporter *reporter = connection_reporter(replay->connection);
	g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
	char head[HEAD_SIZE + 1] = "";
	bool is_remote = site_address_recognise(path);

	if (is_remote && replay->options->given.offline)
		return error_set(error, ERROR_INPUT,
				 "--offline downloads no record\nCopy the site's folder replay, and name the "
				 "record there.");
	if (!is_remote && (fd < 0 || read(fd, head, HEAD_SIZE) < 0))
		return error_set_errno(error, ERROR_INPUT, "cannot read %s", path);
	if (!is_remote && !record_recognise(path, head) && !replay_bundle_recognise(path))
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
	const char *arch = profile_get(&(Profile){ (json_t *)recorded }, "profile", "Arch") ?: "";
	/* Loading a profile stores its files, of which the record may need some. */
	g_autoptr(Profile) profile =
		profile_load(options->profile ?: profile_name(recorded), options->profile ? error : NULL);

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
					  options->allow_drift };
	return replay_request_new(replay->past, &settings, replay->connection, error);
}

static json_t *request_of_buildinfo(const Replay *replay, GError **error)
{
	BuildOptions *options = replay->options;
	Connection *connection = replay->connection;

	/* A package for any architecture was still built on one. */
	packages_each(package, buildinfo_installed(replay->buildinfo))
		if (!options->profile && !options->arch && !g_str_equal(package.arch, "any"))
			options->arch = g_strdup(package.arch);
	g_autoptr(Profile) profile = build_options_profile(options, connection, error);
	const BuildSettings settings = { profile, options->ports, (const char *const *)options->install,
					 .options = options->options };
	g_autoptr(json_t) request =
		profile ? build_request_new(&settings, options->operands[1] ?: ".", connection, error) : NULL;

	if (request && replay_request_pin_buildinfo(request, replay->buildinfo, options->allow_drift,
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
	files_each(artifact, replay->past ? record_artifacts(replay->past->record) : NULL) {
		g_autofree char *path = g_build_filename(output, artifact.name, NULL);
		if (file_exists(path))
			past_build_find_here(replay->past, artifact.document);
	}
	return true;
}

bool replay_prepare(Replay *replay, Submission *submission, GError **error)
{
	const BuildOptions *options = replay->options;

	if (!load(replay, *options->operands, error))
		return false;
	submission->request =
		replay->past ? request_of_record(replay, error) : request_of_buildinfo(replay, error);
	if (!submission->request)
		return false;

	g_autofree char *stem = job_id_stem(request_job(submission->request));
	g_autofree char *fresh = g_strconcat("replay-", stem, NULL);
	submission->ports = g_strdup(options->ports);
	submission->output = build_options_make_output(options->output ?: fresh, NULL, error);
	return submission->output &&
	       (!options->output || protect_originals(replay, submission->output, error));
}

json_t *replay_verdict(const Replay *replay, const json_t *record, const char *output)
{
	if (!record_is_finished(record))
		return NULL;
	return replay->past ? replay_verdict_of_record(replay->past, record, output)
			    : replay_verdict_of_package(replay->buildinfo, replay->package, record, output);
}

int replay_exit_status(const Replay *replay, const json_t *record, const json_t *verdict)
{
	bool differs =
		verdict && !replay_is_same(verdict) && !g_str_equal(replay_outcome(verdict), "builds-now");

	return record_exit_status(record) ?: differs && !replay->options->allow_drift ? ERROR_FAILED : 0;
}

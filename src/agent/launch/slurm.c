/* Starts jobs through sbatch. Slurm knows a job by a name made from ours, so one that Slurm has forgotten, or
 * whose number it has given out again, cannot mislead.
 *
 * A job that a limit such as MaxSubmitJobs keeps out of the queue is *held*: it has a file in slurm/held/,
 * and one detached process, the feeder, offers it again. So a plan of any size goes on without its driver. */
#include "agent/launch/slurm.h"

#include <string.h>
#include <unistd.h>

#include "agent/launch/cluster.h"
#include "agent/launch/launcher.h"
#include "base/files.h"
#include "base/lock.h"
#include "base/paths.h"
#include "job/folder.h"
#include "model/record.h"
#include "model/request.h"

#define OUTPUT_FILE "slurm.out"
#define REFUSAL_FILE "slurm.refusal"

enum {
	OUTPUT_SIZE_LIMIT = 4096,
	LONGEST_PAUSE_SECONDS = 30,
};

typedef enum {
	OFFER_TAKEN,
	OFFER_REFUSED,
	OFFER_NO_ROOM,
	OFFER_UNANSWERED,
	OFFER_EARLY, /* it needs a job that is held */
} Offer;

static char *held_path(const char *id)
{
	g_autofree char *stem = id ? job_id_stem(id) : NULL;

	return paths_state("slurm", "held", stem, NULL);
}

static bool is_held(const char *id)
{
	g_autofree char *path = held_path(id);

	return file_exists(path);
}

static void release(const char *id)
{
	g_autofree char *path = held_path(id);

	unlink(path);
}

static int lock_job(const char *id, GError **error)
{
	g_autofree char *path = job_folder_path(id, "change.lock");

	return lock_take(path, LOCK_EXCLUSIVE, "the job", NULL, error);
}

static int try_feeders_lock(void)
{
	g_autofree char *path = paths_state("slurm", "feeder.lock", NULL);

	return lock_try(path, LOCK_EXCLUSIVE, NULL);
}

/* Whoever looks at a held job calls this, so a feeder that was killed is replaced. */
static void ensure_feeder(void)
{
	g_auto(Fd) lock = try_feeders_lock();

	if (lock < 0)
		return;
	fd_close(&lock);
	launcher_detach(STRINGS("agent", "--feed"));
}

/* While the controller does not answer, no job is given up. */
bool slurm_is_waiting(const json_t *request)
{
	g_autofree char *number = NULL;

	if (!is_held(request_job(request)))
		return !slurm_look_up(request_job(request), &number, NULL) || number;
	ensure_feeder();
	return true;
}

bool slurm_cancel(const json_t *request, GError **error)
{
	const char *id = request_job(request);
	g_auto(Fd) lock = lock_job(id, error);
	g_autofree char *number = NULL;

	if (lock < 0)
		return false;
	release(id);
	bool ok = slurm_look_up(id, &number, error) &&
		  (!number || slurm_check(STRINGS("scancel", "--quiet", number), NULL, error));
	slurm_forget_queue();
	return ok;
}

static GStrv upstream_of(const json_t *request)
{
	g_autoptr(GStrvBuilder) ids = g_strv_builder_new();

	document_each(id, request_farm_upstream(request))
		if (job_id_is_valid(json_string_value(id)))
			g_strv_builder_add(ids, json_string_value(id));
	return g_strv_builder_end(ids);
}

static bool is_built(const char *id)
{
	g_autoptr(json_t) record = job_folder_load(id, NULL);

	return record_status(record) == STATUS_OK;
}

/* Slurm ignores a job that it has forgotten, so the job itself checks again how the others ended. */
static bool add_dependencies(GStrvBuilder *arguments, const json_t *request, GError **error)
{
	g_autoptr(GString) option = g_string_new("--dependency=afterok");
	g_auto(GStrv) upstream = upstream_of(request);

	for (char **id = upstream; *id; id++) {
		g_autofree char *number = NULL;

		if (!is_built(*id) && !slurm_look_up(*id, &number, error))
			return false;
		if (number)
			g_string_append_printf(option, ":%s", number);
	}
	if (strchr(option->str, ':'))
		g_strv_builder_add_many(arguments, option->str, "--kill-on-invalid-dep=yes", NULL);
	return true;
}

static bool add_own_options(GStrvBuilder *arguments, const json_t *launcher, GError **error)
{
	const char *text = launcher_sbatch(launcher);
	g_auto(GStrv) options = NULL;

	if (!*text)
		return true;
	if (!g_shell_parse_argv(text, NULL, &options, error)) {
		g_prefix_error(error, "Sbatch in hosts.conf: ");
		return error_recode(error, ERROR_INPUT);
	}
	g_strv_builder_addv(arguments, (const char **)options);
	return true;
}

static bool used_a_mirror(const json_t *record)
{
	files_each(source, record_sources(record))
		if (source.mirror)
			return true;
	return false;
}

/* A resumed build goes where its tree is. A replay goes where its mirrors are if it can, since their servers
 * may have lost the commits. */
static bool add_node(GStrvBuilder *arguments, const json_t *request, GError **error)
{
	bool resumes = request_resume(request);
	const char *id = request_resume(request) ?: request_replay_of(request);
	g_autoptr(json_t) earlier = job_id_is_valid(id) ? job_folder_load(id, NULL) : NULL;
	const char *node = host_facts_node(record_host(earlier));

	if (!node || (!resumes && !used_a_mirror(earlier)))
		return true;
	if (slurm_check_node(node, resumes ? error : NULL)) {
		g_strv_builder_add_many(arguments, "--nodelist", node, NULL);
		return true;
	}
	if (resumes)
		g_prefix_error(error, "cannot reach the build tree of job %s: ", id);
	return !resumes;
}

/* The script runs in the job's folder, with this agent's environment. */
static bool add_command(GStrvBuilder *arguments, const json_t *request, GError **error)
{
	g_autofree char *stem = job_id_stem(request_job(request));
	g_autofree char *folder = job_folder_path(stem, NULL);
	g_autofree char *name = g_strconcat(request_name(request), ".", stem, NULL);
	g_autofree char *script = slurm_node_script(request_launcher(request), STRINGS("job", stem), error);

	g_strv_builder_add_many(arguments, "--job-name", name, "--chdir", folder, "--output", OUTPUT_FILE,
				"--nodes=1", "--export=ALL", "--no-requeue", "--parsable", "--wrap", script,
				NULL);
	return script;
}

static bool complains_of(const char *complaint, const char *pattern)
{
	return complaint && g_regex_match_simple(pattern, complaint, G_REGEX_RAW, 0);
}

static Offer run_sbatch(const char *id, const char *const *argv, GError **error)
{
	for (bool is_last = false;; is_last = true) {
		g_autofree char *number = NULL;
		g_autofree char *complaint = NULL;
		int status = slurm_run(&(Child){ argv }, &number, &complaint, error);

		if (status < 0)
			return OFFER_REFUSED;
		if (status == 0) {
			number[strspn(number, "0123456789")] = '\0';
			if (*number)
				slurm_note_queued(id, number);
			return OFFER_TAKEN;
		}
		/* Such as AssocMaxSubmitJobLimit or QOSGrpSubmitJobsLimit. A limit on the user alone that
		 * keeps a job out of an empty queue is 0, unless the last job has just left. */
		bool is_limit = complains_of(complaint, "SubmitJob|job submit limit") &&
				!complains_of(complaint, "^sbatch: error: (Assoc|QOS)(?!\\w*SubmitJob)");
		if (is_limit && (complains_of(complaint, "GrpSubmit|PerAccount") || !slurm_queue_is_empty()))
			return OFFER_NO_ROOM;
		if (is_limit && !is_last)
			continue;
		error_set(error, ERROR_HOST,
			  "sbatch failed with status %d: %s\nCompare `sinfo` on %s with hosts.conf and the "
			  "port's Labels.",
			  status, g_strstrip(complaint), g_get_host_name());
		return complains_of(complaint, "Unable to contact slurm controller|timed out")
			       ? OFFER_UNANSWERED
			       : OFFER_REFUSED;
	}
}

static Offer offer(const json_t *request, GError **error)
{
	const json_t *launcher = request_launcher(request);
	g_auto(GStrv) upstream = upstream_of(request);
	g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();

	for (char **id = upstream; *id; id++)
		if (is_held(*id))
			return OFFER_EARLY;
	g_autoptr(json_t) nodes = slurm_nodes(launcher, error);
	if (!nodes)
		return OFFER_UNANSWERED;
	g_strv_builder_add(arguments, "sbatch");
	if (!add_own_options(arguments, launcher, error) ||
	    !slurm_add_resources(arguments, request, nodes, error) || !add_node(arguments, request, error) ||
	    !add_command(arguments, request, error))
		return OFFER_REFUSED;
	if (!add_dependencies(arguments, request, error))
		return OFFER_UNANSWERED;

	g_auto(GStrv) argv = g_strv_builder_end(arguments);
	return run_sbatch(request_job(request), (const char *const *)argv, error);
}

bool slurm_start(const json_t *request, GError **error)
{
	g_autofree char *folder = held_path(NULL);
	g_autofree char *path = held_path(request_job(request));
	Offer answer = offer(request, error);

	if (answer != OFFER_NO_ROOM && answer != OFFER_EARLY)
		return answer == OFFER_TAKEN;
	if (!folder_make(folder, error) || !file_write(path, "", 0, 0644, error))
		return false;
	ensure_feeder();
	return true;
}

/* Slurm would have dropped such a job from its queue. */
static bool needs_a_failure(const json_t *request)
{
	g_auto(GStrv) upstream = upstream_of(request);

	for (char **id = upstream; *id; id++) {
		g_autoptr(json_t) record = launcher_record(*id, NULL);
		if (record && record_is_finished(record) && record_status(record) != STATUS_OK)
			return true;
	}
	return false;
}

static Offer offer_again(const char *id)
{
	g_autoptr(json_t) record = job_folder_load(id, NULL);
	bool is_wanted = record && !needs_a_failure(record_request(record));
	G_GNUC_UNUSED g_auto(Fd) lock = record ? lock_job(id, NULL) : -1;
	g_autofree char *refusal = job_folder_path(id, REFUSAL_FILE);
	g_autoptr(GError) fault = NULL;

	if (is_wanted)
		job_folder_reveal(record);
	Offer answer = is_wanted && is_held(id) ? offer(record_request(record), &fault) : OFFER_REFUSED;
	if (answer == OFFER_REFUSED && fault)
		file_write(refusal, fault->message, -1, 0644, NULL);
	if (answer == OFFER_TAKEN || answer == OFFER_REFUSED)
		release(id);
	return answer;
}

/* Returns whether any job has stopped being held. */
static bool offer_in_turn(char **ids)
{
	bool has_moved = false;

	for (; *ids; ids++) {
		Offer answer = offer_again(*ids);
		if (answer == OFFER_NO_ROOM || answer == OFFER_UNANSWERED)
			break;
		has_moved |= answer != OFFER_EARLY;
	}
	return has_moved;
}

/* The list is read with the lock free, so a job that is held just as the feeder ends is not left without one.
 */
static void feed(void)
{
	for (unsigned pause = 1;;) {
		g_auto(GStrv) ids = job_ids_in_state("slurm/held");
		g_auto(Fd) lock = *ids ? try_feeders_lock() : -1;

		if (lock < 0)
			return;
		sleep(pause);
		pause = offer_in_turn(ids) ? 1 : MIN(2 * pause, LONGEST_PAUSE_SECONDS);
	}
}

bool cluster_feed(GError **error)
{
	pid_t child = fork();

	if (child == 0)
		feed();
	return child >= 0 || error_set_errno(error, ERROR_HOST, "cannot start a process");
}

static char *why_it_never_ran(const json_t *request)
{
	g_auto(GStrv) upstream = upstream_of(request);

	for (char **id = upstream; *id; id++) {
		g_autoptr(json_t) record = job_folder_load(*id, NULL);

		if (record && record_status(record) != STATUS_OK)
			return g_strdup_printf(
				"Slurm dropped the job, since it needs %s, which was not built\n"
				"'pkgferry log %s' tells why.",
				record_name(record), *id);
	}
	return g_strdup(
		"Slurm dropped the job before it started\n"
		"Unless someone cancelled it, check that the nodes share the login node's home folder.");
}

void slurm_explain(json_t *record)
{
	g_autofree char *path = job_folder_path(record_job(record), OUTPUT_FILE);
	g_autofree char *refusal = job_folder_read(record_job(record), REFUSAL_FILE);

	if (refusal) {
		job_folder_set_outcome(record, STATUS_FAILED, ERROR_HOST, CAUSE_NONE, refusal);
		return;
	}
	if (!file_exists(path)) {
		g_autofree char *message = why_it_never_ran(record_request(record));
		job_folder_set_outcome(record, STATUS_CANCELLED, ERROR_FAILED, CAUSE_NONE, message);
		return;
	}

	g_autofree char *output = file_read(path, OUTPUT_SIZE_LIMIT, NULL, NULL);
	if (output && *g_strstrip(output)) {
		g_autofree char *message =
			g_strconcat("the job died on its node without a result\n", output, NULL);
		job_folder_set_outcome(record, STATUS_LOST, ERROR_HOST, CAUSE_NONE, message);
	}
}

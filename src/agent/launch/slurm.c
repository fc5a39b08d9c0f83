/* Starts jobs through sbatch. Slurm knows a job by a name made from ours, so no number has to be kept, and
 * one that Slurm has forgotten or given out again cannot mislead. */
#include "agent/launch/slurm.h"

#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "base/child.h"
#include "base/files.h"
#include "base/paths.h"
#include "job/folder.h"
#include "model/record.h"
#include "model/request.h"

#define OUTPUT_FILE "slurm.out"

enum {
	QUEUE_SECONDS = 2, /* for how long one squeue serves all agents */
	QUEUE_SIZE_LIMIT = 64 * 1024 * 1024,
	OUTPUT_SIZE_LIMIT = 4096,
};

/* The number on the line "NUMBER PKGBASE.STEM", or NULL. */
static char *find_number(const char *queue, const char *id)
{
	g_autofree char *stem = job_id_stem(id);
	g_autofree char *ending = g_strconcat(".", stem, "\n", NULL);
	const char *line = queue ? strstr(queue, ending) : NULL;

	while (line && line > queue && line[-1] != '\n')
		line--;
	return line ? g_strndup(line, strcspn(line, " ")) : NULL;
}

/* Leaves `*number` NULL for a job that has left the queue. Only a fresh answer can show that. */
static bool look_up(const char *id, char **number, GError **error)
{
	g_autofree char *path = paths_state("slurm-queue", NULL);
	struct stat status;
	bool is_recent = stat(path, &status) == 0 && ABS(time(NULL) - status.st_mtime) < QUEUE_SECONDS;
	g_autofree char *recent = is_recent ? file_read(path, QUEUE_SIZE_LIMIT, NULL, NULL) : NULL;
	g_autofree char *fresh = NULL;

	*number = find_number(recent, id);
	if (*number)
		return true;
	if (!child_check(
		    &(Child){ .argv = STRINGS("squeue", "--me", "--all", "--noheader", "--format=%i %j") },
		    &fresh, error))
		return false;
	file_write(path, fresh, -1, 0600, NULL);
	*number = find_number(fresh, id);
	return true;
}

/* While the controller does not answer, no job is given up. */
bool slurm_is_waiting(const json_t *request)
{
	g_autofree char *number = NULL;

	return !look_up(request_job(request), &number, NULL) || number;
}

bool slurm_cancel(const json_t *request, GError **error)
{
	g_autofree char *number = NULL;

	return look_up(request_job(request), &number, error) &&
	       (!number ||
		child_check(&(Child){ .argv = STRINGS("scancel", "--quiet", number) }, NULL, error));
}

/* Slurm ignores a job that it has forgotten, so the job itself checks again how the others ended. */
static bool add_dependencies(GStrvBuilder *arguments, const json_t *request, GError **error)
{
	g_autoptr(GString) option = g_string_new("--dependency=afterok");
	g_auto(GStrv) upstream = document_strings(request_farm_upstream(request));

	for (char **id = upstream; *id; id++) {
		g_autofree char *number = NULL;

		if (job_id_is_valid(*id) && !look_up(*id, &number, error))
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

/* The script runs in the job's folder, with this agent's environment. */
static bool add_command(GStrvBuilder *arguments, const json_t *request, GError **error)
{
	const char *id = request_job(request);
	const char *configured = launcher_node_agent(request_launcher(request));
	g_autofree char *own = configured ? NULL : g_file_read_link("/proc/self/exe", error);

	if (!configured && !own)
		return false;

	g_autofree char *stem = job_id_stem(id);
	g_autofree char *folder = job_folder_path(id, NULL);
	g_autofree char *name = g_strconcat(request_name(request), ".", stem, NULL);
	g_autofree char *program = configured ? g_strdup(configured) : g_shell_quote(own);
	g_autofree char *script = g_strdup_printf("exec %s job %s", program, stem);

	g_strv_builder_add_many(arguments, "--job-name", name, "--chdir", folder, "--output", OUTPUT_FILE,
				"--nodes=1", "--export=ALL", "--no-requeue", "--wrap", script, NULL);
	return true;
}

bool slurm_start(const json_t *request, GError **error)
{
	const json_t *launcher = request_launcher(request);
	g_autoptr(json_t) nodes = slurm_nodes(launcher, error);
	g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();

	g_strv_builder_add(arguments, "sbatch");
	if (!nodes || !add_own_options(arguments, launcher, error) ||
	    !slurm_add_resources(arguments, request, nodes, error) ||
	    !add_dependencies(arguments, request, error) || !add_command(arguments, request, error))
		return false;

	g_auto(GStrv) argv = g_strv_builder_end(arguments);
	g_autoptr(GError) fault = NULL;
	return child_check(&(Child){ .argv = (const char *const *)argv }, NULL, &fault) ||
	       error_set(error, ERROR_HOST,
			 "%s\nCompare `sinfo` on %s with hosts.conf and the port's Labels.", fault->message,
			 g_get_host_name());
}

static char *why_it_never_ran(const json_t *request)
{
	g_auto(GStrv) upstream = document_strings(request_farm_upstream(request));

	for (char **id = upstream; *id; id++) {
		g_autoptr(json_t) record = job_id_is_valid(*id) ? job_folder_load(*id, NULL) : NULL;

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

#include "agent/launch/cluster.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/launch/slurm.h"
#include "base/node.h"
#include "job/folder.h"

/* srun's prolog may print too. */
#define ANSWER_MARK "\npkgferry-answer\n"

/* What srun shares with sbatch. The last three matter only to work of a job's size. */
static const struct {
	const char *name;
	char letter;
	const char *variable;
} shared_options[] = {
	{ "account", 'A', "SBATCH_ACCOUNT" },
	{ "partition", 'p', "SBATCH_PARTITION" },
	{ "qos", 'q', "SBATCH_QOS" },
	{ "reservation", 0, "SBATCH_RESERVATION" },
	{ "wckey", 0, "SBATCH_WCKEY" },
	{ "time", 't', "SBATCH_TIMELIMIT" },
	{ "cpus-per-task", 'c', "SLURM_CPUS_PER_TASK" },
	{ "mem", 0, "SBATCH_MEM_PER_NODE" },
	{ "mem-per-cpu", 0, "SBATCH_MEM_PER_CPU" },
};

const char *cluster_node_of(const json_t *record)
{
	const char *node = host_facts_node(record_host(record));

	return g_strcmp0(node, node_name()) == 0 ? NULL : node;
}

static GStrvBuilder *begin_srun(const char *node, const json_t *launcher, bool is_small)
{
	GStrvBuilder *argv = g_strv_builder_new();

	g_strv_builder_add_many(argv, "srun", "--job-name=pkgferry", "--nodes=1", "--ntasks=1",
				"--export=ALL", "--chdir=/", "--nodelist", node, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(shared_options) - (is_small ? 3 : 0); i++) {
		g_autofree char *own =
			slurm_own_option(launcher, shared_options[i].name, shared_options[i].letter);
		const char *value = own ?: g_getenv(shared_options[i].variable);
		g_autofree char *option = g_strconcat("--", shared_options[i].name, "=", value, NULL);
		if (value)
			g_strv_builder_add(argv, option);
	}
	return argv;
}

static GStrv end_srun(GStrvBuilder *argv, const json_t *launcher, const char *const *arguments,
		      GError **error)
{
	g_autofree char *script = slurm_node_script(launcher, arguments, error);

	g_strv_builder_add_many(argv, "/bin/sh", "-c", script, NULL);
	return script ? g_strv_builder_end(argv) : NULL;
}

static GStrv command_for_job(const json_t *record, const char *option, const char *const *arguments,
			     GError **error)
{
	const json_t *request = record_request(record);
	const json_t *launcher = request_launcher(request);

	if (!job_left_tree(record, error))
		return NULL;
	if (!slurm_check_node(cluster_node_of(record), error)) {
		g_prefix_error(error, "cannot reach the build tree of job %s: ", record_job(record));
		return NULL;
	}
	g_autoptr(GStrvBuilder) argv = begin_srun(cluster_node_of(record), launcher, false);
	g_autoptr(json_t) nodes = slurm_nodes(launcher, error);
	if (!nodes || !slurm_add_resources(argv, request, nodes, error))
		return NULL;
	if (option)
		g_strv_builder_add(argv, option);
	return end_srun(argv, launcher, arguments, error);
}

int cluster_visit(const json_t *record, const char *const *arguments, GError **error)
{
	g_auto(GStrv) argv = command_for_job(
		record, isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) ? "--pty" : NULL, arguments, error);
	g_auto(GStrv) environment = slurm_environment();

	return argv ? child_run_attached(&(Child){ (const char *const *)argv,
						   .environment = (const char *const *)environment },
					 error)
		    : -1;
}

static json_t *read_answer(const char *text, GError **error)
{
	g_auto(Fd) fd = memfd_create("answer", MFD_CLOEXEC);
	json_t *answer = NULL;

	if (fd < 0 || !fd_write_all(fd, text, strlen(text)) || lseek(fd, 0, SEEK_SET) < 0) {
		error_set_errno(error, ERROR_HOST, "cannot read a node's answer");
		return NULL;
	}
	if (relay_collect(fd, -1, NULL, &answer, error) && !answer)
		error_set(error, ERROR_HOST, "the job that was to answer on the node was killed\nTry again.");
	return answer;
}

static json_t *exchange(const char *node, char **argv, const json_t *call, GError **error)
{
	g_autoptr(Scratch) scratch = node_temporary(error);
	g_autofree char *input = scratch ? g_build_filename(scratch, "call", NULL) : NULL;
	g_autofree char *out = NULL;
	g_autofree char *err = NULL;

	if (!input || !document_save(call, input, error) ||
	    slurm_run(&(Child){ (const char *const *)argv, .input = input }, &out, &err, error) < 0)
		return NULL;
	const char *mark = strstr(out, ANSWER_MARK);
	if (mark)
		return read_answer(mark + strlen(ANSWER_MARK), error);
	const char *last = strrchr(g_strstrip(err), '\n');
	error_set(error, ERROR_HOST,
		  "cannot run pkgferry on the node %s: %s\nTry again when `sinfo` shows it free.", node,
		  last ? last + 1 : err);
	return NULL;
}

json_t *cluster_forward(const json_t *record, const json_t *call, GError **error)
{
	g_auto(GStrv) argv = command_for_job(record, NULL, STRINGS("agent", "--once"), error);

	return argv ? exchange(cluster_node_of(record), argv, call, error) : NULL;
}

json_t *cluster_ask(const char *node, const json_t *launcher, const json_t *call, bool waits, GError **error)
{
	if (!slurm_check_node(node, error))
		return NULL;
	g_autoptr(GStrvBuilder) builder = begin_srun(node, launcher, true);
	g_strv_builder_add_many(builder, "--mem=512M", waits ? NULL : "--immediate=10", NULL);
	if (launcher_partition(launcher))
		g_strv_builder_add_many(builder, "--partition", launcher_partition(launcher), NULL);
	g_auto(GStrv) argv = end_srun(builder, launcher, STRINGS("agent", "--once"), error);
	return argv ? exchange(node, argv, call, error) : NULL;
}

bool cluster_answer(RelayFunction *answer, GError **error)
{
	g_autoptr(json_t) call = json_loadfd(STDIN_FILENO, 0, NULL);
	g_auto(Fd) output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);

	if (!call)
		return error_set(error, ERROR_INPUT, "there is no call on standard input");
	if (dup2(STDERR_FILENO, STDOUT_FILENO) < 0 || !fd_write_all(output, ANSWER_MARK, strlen(ANSWER_MARK)))
		return error_set_errno(error, ERROR_HOST, "cannot answer");
	relay_serve(output, answer, call);
	return true;
}

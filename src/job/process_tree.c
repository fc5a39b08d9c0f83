#include "job/process_tree.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/child.h"
#include "base/files.h"
#include "base/secrets.h"
#include "twins/kit.h"

enum {
	COMMAND_WIDTH = 60,
	PROC_FILE_LIMIT = 4 * 1024 * 1024,
	FLAG_FORK_NO_EXEC = 0x40, /* the kernel's PF_FORKNOEXEC */
};

/* Positions in /proc/PID/stat, counted from the field after the name. */
enum {
	STAT_PARENT = 1,
	STAT_FLAGS = 6,
	STAT_USER_TIME = 11,
	STAT_SYSTEM_TIME = 12,
	STAT_START = 19,
};

typedef struct {
	pid_t id, parent;
	int64_t cpu, start; /* clock ticks */
	char name[16];
	bool is_ours; /* pkgferry's own code: nothing was executed on the way down to it */
	bool has_children;
} Process;

struct ProcessTree {
	GArray *processes;
};

static char *read_proc(pid_t id, const char *name, size_t *size)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", id, name);

	return file_read(path, PROC_FILE_LIMIT, size, NULL);
}

static bool read_process(pid_t id, Process *process)
{
	g_autofree char *text = id > 0 ? read_proc(id, "stat", NULL) : NULL;
	char *name = text ? strchr(text, '(') : NULL;
	char *rest = text ? strrchr(text, ')') : NULL;

	if (!name || !rest || !rest[1])
		return false;
	*rest = '\0';
	g_auto(GStrv) fields = g_strsplit(rest + 2, " ", STAT_START + 2);
	if (g_strv_length(fields) <= STAT_START)
		return false;
	*process = (Process){ id, (pid_t)g_ascii_strtoll(fields[STAT_PARENT], NULL, 10),
			      g_ascii_strtoll(fields[STAT_USER_TIME], NULL, 10) +
				      g_ascii_strtoll(fields[STAT_SYSTEM_TIME], NULL, 10),
			      g_ascii_strtoll(fields[STAT_START], NULL, 10) };
	process->is_ours = g_ascii_strtoull(fields[STAT_FLAGS], NULL, 10) & FLAG_FORK_NO_EXEC;
	g_strlcpy(process->name, name + 1, sizeof(process->name));
	return true;
}

static bool adopt_children(ProcessTree *tree, const GArray *all, Process parent)
{
	guint before = tree->processes->len;

	for (guint i = 0; i < all->len; i++) {
		Process child = g_array_index(all, Process, i);
		child.is_ours &= parent.is_ours;
		if (child.parent == parent.id)
			g_array_append_val(tree->processes, child);
	}
	return tree->processes->len > before;
}

ProcessTree *process_tree_read(void)
{
	ProcessTree *tree = g_new(ProcessTree, 1);
	g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(Process));
	g_autoptr(GDir) proc = g_dir_open("/proc", 0, NULL);
	Process process;

	for (const char *name; proc && (name = g_dir_read_name(proc));)
		if (read_process((pid_t)g_ascii_strtoll(name, NULL, 10), &process) && process.id != getpid())
			g_array_append_val(all, process);
	tree->processes = g_array_new(FALSE, FALSE, sizeof(Process));
	adopt_children(tree, all, (Process){ getpid(), .is_ours = true });
	for (guint i = 0; i < tree->processes->len; i++) {
		bool has_children = adopt_children(tree, all, g_array_index(tree->processes, Process, i));
		g_array_index(tree->processes, Process, i).has_children = has_children;
	}
	return tree;
}

void process_tree_free(ProcessTree *tree)
{
	g_array_unref(tree->processes);
	g_free(tree);
}

int64_t process_tree_memory(const ProcessTree *tree)
{
	int64_t total = 0;

	for (guint i = 0; i < tree->processes->len; i++) {
		g_autofree char *text =
			read_proc(g_array_index(tree->processes, Process, i).id, "smaps_rollup", NULL);
		const char *line = text ? strstr(text, "\nPss:") : NULL;
		if (line)
			total += g_ascii_strtoll(line + strlen("\nPss:"), NULL, 10) * 1024;
	}
	return total;
}

static GStrv read_command(pid_t id)
{
	size_t size = 0;
	g_autofree char *text = read_proc(id, "cmdline", &size);
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();

	for (size_t at = 0; text && at < size; at += strlen(text + at) + 1)
		g_strv_builder_add(words, text + at);
	g_auto(GStrv) argv = g_strv_builder_end(words);
	return twins_kit_unwrap((const char *const *)argv);
}

/* The program's name and, if the whole line is long, only the operands that fit. */
static char *describe_command(const Process *process)
{
	g_auto(GStrv) argv = read_command(process->id);
	/* Before a URL is cut down to its last part. */
	for (char **word = argv; *word; word++) {
		g_autofree char *whole = *word;
		*word = secrets_hide(NULL, whole);
	}
	g_autofree char *line = g_strjoinv(" ", argv);
	bool is_long = strlen(line) >= COMMAND_WIDTH;

	if (!*argv)
		return g_strdup(process->name);
	g_autofree char *program = g_path_get_basename(argv[0]);
	GString *command = g_string_new(program);
	for (char **word = argv + 1; *word; word++) {
		g_autofree char *name = g_path_get_basename(*word);
		bool names_side_file =
			g_str_has_prefix(word[-1], "-M") || g_str_has_prefix(word[-1], "-dump");
		bool is_operand = **word != '-' && *name != '.' && strchr(name, '.') && !names_side_file;
		if (!is_long || (is_operand && command->len + strlen(name) < COMMAND_WIDTH))
			g_string_append_printf(command, " %s", is_long ? name : *word);
	}
	return g_strdelimit(g_string_free(command, FALSE), "\n\t", ' ');
}

/* makepkg keeps these beside the command that does the work. */
static bool is_helper(const Process *process)
{
	return g_strv_contains(STRINGS("faked", "faked-sysv", "tee"), process->name);
}

static bool is_busier(const Process *process, const Process *other)
{
	if (is_helper(process) != is_helper(other))
		return is_helper(other);
	return process->cpu != other->cpu ? process->cpu > other->cpu : process->start > other->start;
}

char *process_tree_busiest(const ProcessTree *tree, int *seconds)
{
	const Process *busiest = NULL;
	struct timespec now;

	for (guint i = 0; i < tree->processes->len; i++) {
		const Process *process = &g_array_index(tree->processes, Process, i);
		bool is_ours = process->is_ours || g_str_equal(process->name, "slirp4netns");
		if (!process->has_children && !is_ours && (!busiest || is_busier(process, busiest)))
			busiest = process;
	}
	if (!busiest)
		return NULL;
	clock_gettime(CLOCK_BOOTTIME, &now);
	*seconds = (int)(now.tv_sec - busiest->start / sysconf(_SC_CLK_TCK));
	return describe_command(busiest);
}

void process_tree_end(void)
{
	/* Whoever loses its parent becomes our child, so none is left when there is no child. */
	while (waitpid(-1, NULL, WNOHANG) >= 0) {
		g_autoptr(ProcessTree) tree = process_tree_read();
		for (guint i = 0; i < tree->processes->len; i++)
			kill(g_array_index(tree->processes, Process, i).id, SIGKILL);
		g_usleep(2000);
	}
}

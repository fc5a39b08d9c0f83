#include "job/watch.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/allotment.h"
#include "base/files.h"
#include "job/folder.h"
#include "job/process_tree.h"
#include "wire/calls.h"

enum {
	LOOK_INTERVAL_US = 250 * 1000,
	LOOK_COST_FACTOR = 50, /* looking takes at most this fraction of one core */
	LONGEST_INTERVAL_US = 2 * G_USEC_PER_SEC,
	SHOW_COMMAND_AFTER = 3,
	LOG_TAIL = 1024 * 1024,
	KERNEL_FILE_LIMIT = 1024 * 1024,
};

/* -1 if the file has no such count. */
static int64_t read_oom_kills(const char *path)
{
	g_autofree char *text = file_read(path, KERNEL_FILE_LIMIT, NULL, NULL);
	const char *line = text ? strstr(text, "\noom_kill ") : NULL;

	return line ? g_ascii_strtoll(line + strlen("\noom_kill "), NULL, 10) : -1;
}

/* In the job's memory cgroup, of either version, or failing that on the whole host. */
static int64_t count_oom_kills(void)
{
	g_autofree char *cgroup = allotment_cgroup("memory");

	for (const char *const *name = STRINGS("memory.events", "memory.oom_control"); cgroup && *name;
	     name++) {
		g_autofree char *path = g_build_filename(cgroup, *name, NULL);
		int64_t count = read_oom_kills(path);
		if (count >= 0)
			return count;
	}
	return read_oom_kills("/proc/vmstat");
}

static bool disk_is_nearly_full(const char *id)
{
	g_autofree char *work = job_work_path(id, NULL);

	return folder_is_nearly_full(work);
}

void watch_start(Watch *watch, const char *id, const Options *options)
{
	gint64 now = g_get_monotonic_time();

	*watch = (Watch){ id,
			  options->timeout,
			  options->silence_timeout,
			  now,
			  now,
			  now + LOOK_INTERVAL_US,
			  .oom_kills_before = count_oom_kills() };
}

void watch_note_output(Watch *watch)
{
	watch->last_output = g_get_monotonic_time();
}

static bool has_progressed(Watch *watch)
{
	g_autofree char *path = job_folder_path(watch->id, "progress");
	struct stat status;
	int64_t before = watch->progress_stamp;

	watch->progress_stamp =
		stat(path, &status) == 0 ? status.st_mtim.tv_sec * 1000000000LL + status.st_mtim.tv_nsec : 0;
	return watch->progress_stamp != before;
}

static void show_activity(const Watch *watch, const char *command, int seconds)
{
	g_autofree char *path = job_folder_path(watch->id, "activity");

	if (!command) {
		unlink(path);
		return;
	}
	g_autofree char *label =
		g_strdup_printf("running for %d:%02d: %s", seconds / 60, seconds % 60, command);
	g_autoptr(json_t) activity = json_object();
	event_label_set(activity, label);
	document_save(activity, path, NULL);
}

static gint64 cpu_time(void)
{
	struct timespec used;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	return used.tv_sec * G_USEC_PER_SEC + used.tv_nsec / 1000;
}

bool watch_check(Watch *watch, GError **error)
{
	gint64 now = g_get_monotonic_time();
	int age = 0;

	if (now < watch->next_look)
		return true;
	gint64 cpu_before = cpu_time();
	g_autoptr(ProcessTree) tree = process_tree_read();
	g_autofree char *command = process_tree_busiest(tree, &age);
	int64_t memory = process_tree_memory(tree);
	gint64 pause = (cpu_time() - cpu_before) * LOOK_COST_FACTOR;

	watch->peak_memory = MAX(watch->peak_memory, memory);
	watch->disk_was_full |= disk_is_nearly_full(watch->id);
	watch->next_look = now + CLAMP(pause, LOOK_INTERVAL_US, LONGEST_INTERVAL_US);
	/* Waiting for a lock or a download is not the build's silence. */
	if (has_progressed(watch) || !command)
		watch->last_output = now;
	int64_t silence = (now - watch->last_output) / G_USEC_PER_SEC;
	show_activity(watch, silence >= SHOW_COMMAND_AFTER ? command : NULL, age);

	if (watch->timeout && (now - watch->started) / G_USEC_PER_SEC >= watch->timeout)
		return error_set(error, ERROR_FAILED | CAUSE_SUBPROCESS_TIMEOUT,
				 "the job timed out after %" G_GINT64_FORMAT
				 " seconds, in: %s\nRaise --timeout if it needs longer.",
				 watch->timeout, command ? command : "pkgferry");
	if (watch->silence_timeout && silence >= watch->silence_timeout)
		return error_set(error, ERROR_FAILED | CAUSE_SUBPROCESS_TIMEOUT,
				 "the job timed out after %" G_GINT64_FORMAT " seconds of silence, in: %s\n"
				 "Raise --silence-timeout if that command is only slow.",
				 watch->silence_timeout, command);
	return true;
}

static bool log_tail_matches(const char *id, const char *pattern)
{
	g_autofree char *path = job_folder_path(id, "log");
	g_auto(Fd) fd = file_open(path, O_RDONLY, 0, NULL);
	g_autofree char *tail = g_malloc(LOG_TAIL);
	ssize_t size = pread(fd, tail, LOG_TAIL, MAX(file_size(path) - LOG_TAIL, 0));
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);

	return size > 0 && g_regex_match_full(regex, tail, size, 0, 0, NULL, NULL);
}

/* The kernel's count may include other jobs, so the log must show a victim too. */
static bool ran_out_of_memory(const Watch *watch)
{
	return count_oom_kills() > watch->oom_kills_before &&
	       log_tail_matches(watch->id,
				"\\b([Kk]illed|SIGKILL|signal:? 9|(Error|status|code)[ =:]+(137|-9))\\b");
}

/* A test suite may print these words on any disk. */
static bool ran_out_of_space(const Watch *watch)
{
	return (watch->disk_was_full || disk_is_nearly_full(watch->id)) &&
	       log_tail_matches(watch->id, g_strerror(ENOSPC));
}

void watch_finish(Watch *watch, json_t *record)
{
	Status outcome = record_outcome(record);
	const char *cause = record_error_cause(record);
	struct rusage usage;

	/* This catches a single process whose peak fell between two looks. */
	getrusage(RUSAGE_CHILDREN, &usage);
	int64_t peak = MAX(watch->peak_memory, (int64_t)usage.ru_maxrss * 1024);
	record_peak_memory_set(record, peak);

	if (outcome != STATUS_FAILED && outcome != STATUS_LOST)
		return;
	if (ran_out_of_memory(watch)) {
		g_autofree char *size = g_format_size(peak);
		g_autofree char *message = g_strdup_printf(
			"the host ran out of memory, and the kernel killed a process of the build; it had "
			"reached %s\n"
			"Build again, which halves -j unless MAKEFLAGS sets it; or turn LTO off in the port, "
			"or use a host with more memory.",
			size);
		job_folder_set_outcome(record, STATUS_FAILED, ERROR_FAILED, CAUSE_OOM_KILL, message);
	} else if (!cause && outcome == STATUS_FAILED && ran_out_of_space(watch)) {
		job_folder_set_outcome(
			record, STATUS_FAILED, ERROR_HOST, CAUSE_DISK_FULL,
			"the build filled the host's disk\n"
			"Free some space there, for example with 'pkgferry gc', and try again.");
	}
}

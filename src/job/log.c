#include "job/log.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "job/folder.h"
#include "wire/calls.h"

enum {
	TIME_RESOLUTION_MS = 20,
	PROGRESS_INTERVAL_US = 100 * 1000,
};

struct JobLog {
	Fd text, times;
	int64_t size;
	gint64 start;	 /* monotonic */
	gint64 noted_ms; /* the last time in `times` */
	bool line_is_open;
	char *id;
	char *srcinfo_path; /* NULL once `secrets` has those of the sources */
	Secrets *secrets;
	GString *waiting;
};

static int create(const char *id, const char *name, GError **error)
{
	g_autofree char *path = job_folder_path(id, name);

	return file_open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644, error);
}

JobLog *job_log_open(const char *id, GError **error)
{
	g_autoptr(JobLog) log = g_new(JobLog, 1);

	*log = (JobLog){ create(id, "log", error),
			 -1,
			 .start = g_get_monotonic_time(),
			 .noted_ms = -TIME_RESOLUTION_MS,
			 .id = g_strdup(id),
			 .srcinfo_path = job_folder_path(id, JOB_SRCINFO),
			 .secrets = job_folder_secrets(id),
			 .waiting = g_string_new(NULL) };
	if (log->text < 0 || (log->times = create(id, "times", error)) < 0)
		return NULL;
	dprintf(log->times, "pkgferry-times 1 %" G_GINT64_FORMAT "\n", g_get_real_time() / 1000);
	return g_steal_pointer(&log);
}

void job_log_free(JobLog *log)
{
	fd_close(&log->text);
	fd_close(&log->times);
	g_free(log->id);
	g_free(log->srcinfo_path);
	secrets_free(log->secrets);
	g_string_free(log->waiting, true);
	g_free(log);
}

static bool append(JobLog *log, const char *data, size_t size, GError **error)
{
	gint64 now_ms = (g_get_monotonic_time() - log->start) / 1000;

	if (now_ms - log->noted_ms >= TIME_RESOLUTION_MS) {
		dprintf(log->times, "%" G_GINT64_FORMAT " %" G_GINT64_FORMAT "\n", log->size, now_ms);
		log->noted_ms = now_ms;
	}
	log->size += (int64_t)size;
	log->line_is_open = data[size - 1] != '\n';
	return fd_write_all(log->text, data, size) ||
	       error_set_errno(error, ERROR_HOST, "cannot write the log on %s", g_get_host_name());
}

bool job_log_write(JobLog *log, const char *data, size_t size, GError **error)
{
	g_autoptr(GString) shown = g_string_sized_new(size);

	if (log->srcinfo_path && file_exists(log->srcinfo_path)) {
		g_clear_pointer(&log->srcinfo_path, g_free);
		secrets_free(log->secrets);
		log->secrets = job_folder_secrets(log->id);
	}
	secrets_filter(log->secrets, log->waiting, data, size, shown);
	return !shown->len || append(log, shown->str, shown->len, error);
}

static char *format_lines(bool line_is_open, const char *prefix, const char *text)
{
	g_autoptr(GString) body = g_string_new(text);

	g_string_replace(body, "\n", "\n    ", 0);
	return g_strconcat(line_is_open ? "\n" : "", prefix, body->str, "\n", NULL);
}

void job_log_error(JobLog *log, const char *message)
{
	g_autofree char *lines = format_lines(log->line_is_open, "==> ERROR: ", message);

	job_log_write(log, lines, strlen(lines), NULL);
}

typedef struct {
	Reporter reporter;
	char *progress_path;
	gint64 progress_time;
	bool line_is_open;
} WorkerReporter;

static void write_output(Reporter *reporter, const char *data, size_t size)
{
	if (size)
		((WorkerReporter *)reporter)->line_is_open = data[size - 1] != '\n';
	fd_write_all(STDOUT_FILENO, data, size);
}

static void write_progress(Reporter *reporter, const char *label, int64_t done, int64_t total)
{
	WorkerReporter *worker = (WorkerReporter *)reporter;
	gint64 now = g_get_monotonic_time();

	if (!label) {
		unlink(worker->progress_path);
	} else if (now - worker->progress_time >= PROGRESS_INTERVAL_US) {
		g_autoptr(json_t) progress = json_object();
		event_label_set(progress, label);
		event_done_set(progress, done);
		event_total_set(progress, total);
		document_save(progress, worker->progress_path, NULL);
		worker->progress_time = now;
	}
}

static void write_message(Reporter *reporter, ReportKind kind, const char *text)
{
	g_autofree char *lines =
		format_lines(((WorkerReporter *)reporter)->line_is_open, reporter_prefix(kind), text);

	write_progress(reporter, NULL, 0, 0);
	write_output(reporter, lines, strlen(lines));
}

Reporter *job_log_reporter(const char *id)
{
	WorkerReporter *worker = g_new(WorkerReporter, 1);

	*worker = (WorkerReporter){ { write_message, write_output, write_progress },
				    job_folder_path(id, "progress") };
	return &worker->reporter;
}

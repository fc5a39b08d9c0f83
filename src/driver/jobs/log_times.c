#include "driver/jobs/log_times.h"

#include <string.h>

#include "driver/jobs/jobs.h"
#include "model/record.h"

#define HEADER "pkgferry-times 1 "

enum {
	TIMES_SIZE_LIMIT = 256 << 20 /* two days of output without a pause */
};

struct LogTimes {
	GString *text;	  /* the file; job/folder.h describes it */
	const char *next; /* its first entry that the log has not reached */
	int64_t offset;	  /* in the log */
	bool is_finished, has_caught_up;
	double seconds;
	double started; /* Unix time */
	bool line_is_open;
};

typedef struct {
	const char *id;
	GString *text;
} Fetch;

void log_times_free(LogTimes *times)
{
	g_string_free(times->text, true);
	g_free(times);
}

static bool take_data(const Frame *frame, void *data, GError **error)
{
	GString *text = data;

	if (!frame->message)
		g_string_append_len(text, (const char *)frame->data, frame->size);
	return text->len <= TIMES_SIZE_LIMIT ||
	       error_set(error, ERROR_HOST, "the log's times are too many to read");
}

static json_t *fetch_rest(Wire *wire, void *data, GError **error)
{
	const Fetch *fetch = data;
	g_autoptr(json_t) call = call_new(CALL_FETCH, fetch->id);

	call_name_set(call, "times");
	call_offset_set(call, (int64_t)fetch->text->len);
	return call_make(wire, call, take_data, fetch->text, error);
}

LogTimes *log_times_new(GString *text, bool is_finished)
{
	g_autoptr(LogTimes) times = g_new0(LogTimes, 1);

	times->text = text;
	if (!g_str_has_prefix(text->str, HEADER))
		return NULL;
	times->started =
		(double)g_ascii_strtoll(text->str + strlen(HEADER), (char **)&times->next, 10) / 1000;
	times->is_finished = is_finished;
	return g_steal_pointer(&times);
}

static LogTimes *fetch_times(Connection *connection, const char *id, GError **error)
{
	g_autoptr(json_t) record = jobs_record(connection, id, error);
	g_autoptr(GString) text = g_string_new(NULL);

	if (!record)
		return NULL;
	if (!record_started(record)) {
		error_set(error, ERROR_INPUT, "job %s has not started, so its log has no times", id);
		return NULL;
	}
	g_autoptr(json_t) reply = connection_retry(connection, fetch_rest, &(Fetch){ id, text }, error);
	if (!reply)
		return NULL;
	LogTimes *times = log_times_new(g_steal_pointer(&text), record_is_finished(record));
	if (!times)
		error_set(error, ERROR_HOST,
			  "the times of job %s are damaged, or of a newer format\nUpgrade pkgferry, or read "
			  "the log without them.",
			  id);
	return times;
}

/* Moves the clock to the log's present offset. */
static void advance(LogTimes *times)
{
	for (char *end;; times->next = end) {
		gint64 offset = g_ascii_strtoll(times->next, &end, 10);
		gint64 milliseconds = g_ascii_strtoll(end, &end, 10);
		if (*end != '\n' || end == times->next)
			break;
		if (offset > times->offset)
			return;
		times->seconds = MAX(times->seconds, (double)milliseconds / 1000);
	}
	/* The last entry covers what was there when it was fetched; the rest has just been written. */
	if (!times->is_finished && times->has_caught_up)
		times->seconds =
			MAX(times->seconds, (double)g_get_real_time() / G_USEC_PER_SEC - times->started);
}

void log_times_feed(LogTimes *times, const char *data, size_t size, TimedLineHandler *handle,
		    void *handler_data)
{
	for (const char *at = data, *end; at < data + size; at = end) {
		end = memchr(at, '\n', data + size - at);
		end = end ? end + 1 : data + size;
		advance(times);
		handle((Slice){ at, end }, !times->line_is_open, times->seconds, handler_data);
		times->line_is_open = end[-1] != '\n';
		times->offset += end - at;
	}
	times->has_caught_up = !strchr(times->next + (*times->next == '\n'), '\n');
}

/* Stands between a connection and its reporter while the log comes in. */
typedef struct {
	Reporter reporter;
	Reporter *outer;
	LogTimes *times;
	TimedLineHandler *handle;
	void *handler_data;
} Tap;

static void pass_message(Reporter *reporter, ReportKind kind, const char *text)
{
	reporter_say(((Tap *)reporter)->outer, kind, "%s", text);
}

static void take_output(Reporter *reporter, const char *data, size_t size)
{
	Tap *tap = (Tap *)reporter;

	log_times_feed(tap->times, data, size, tap->handle, tap->handler_data);
}

bool log_times_follow(const Host *host, const char *id, bool wait, Reporter *reporter,
		      TimedLineHandler *handle, void *handler_data, GError **error)
{
	Tap tap = { { pass_message, take_output }, reporter, NULL, handle, handler_data };
	g_autoptr(Connection) connection = connection_new(host, &tap.reporter);
	g_autoptr(LogTimes) times = tap.times = fetch_times(connection, id, error);
	g_autoptr(json_t) record = times ? jobs_follow(connection, id, wait, -1, error) : NULL;

	return record != NULL;
}

#include "cli/view/results.h"

#include "cli/view/print.h"
#include "cli/view/terminal_filter.h"
#include "diagnose/silences.h"
#include "driver/jobs/jobs.h"
#include "driver/jobs/log_times.h"

enum {
	SLOWEST_SHOWN = 10,
	LINE_KEPT = 300,
};

/* Stands between the connection and the console while the log comes in. */
typedef struct {
	Reporter reporter;
	Reporter *console;
	LogTimes *times;
	TimedLineHandler *handle;
	Silences silences;
	GString *line;
	int64_t number;
	double seconds;
} Tap;

static void pass_message(Reporter *reporter, ReportKind kind, const char *text)
{
	reporter_say(((Tap *)reporter)->console, kind, "%s", text);
}

static void take_output(Reporter *reporter, const char *data, size_t size)
{
	Tap *tap = (Tap *)reporter;

	log_times_feed(tap->times, data, size, tap->handle, tap);
}

static bool read_log(Session *session, const char *id, bool follow, Tap *tap, GError **error)
{
	tap->reporter = (Reporter){ pass_message, take_output };
	tap->console = session->reporter;
	g_autoptr(Connection) connection = connection_new(session->host, &tap->reporter);
	g_autoptr(LogTimes) times = tap->times = log_times_fetch(connection, id, error);
	g_autoptr(json_t) record = times ? jobs_follow(connection, id, follow, -1, error) : NULL;

	return record != NULL;
}

static void print_stamped(Slice line, bool is_start, double seconds, void *data)
{
	Reporter *console = ((Tap *)data)->console;
	int64_t tenths = (int64_t)(MIN(seconds, G_MAXINT) * 10);
	char stamp[40];

	if (is_start)
		reporter_output(console, stamp,
				g_snprintf(stamp, sizeof(stamp), "[%02d:%02d:%02d.%d] ",
					   (int)(tenths / 36000), (int)(tenths / 600 % 60),
					   (int)(tenths / 10 % 60), (int)(tenths % 10)));
	reporter_output(console, line.start, slice_size(line));
}

bool timed_log_print(Session *session, const char *id, bool follow, GError **error)
{
	return read_log(session, id, follow, &(Tap){ .handle = print_stamped }, error);
}

static void note_silence(Slice line, bool is_start, double seconds, void *data)
{
	Tap *tap = data;

	if (is_start) {
		if (tap->number)
			silences_add(&tap->silences, seconds - tap->seconds, tap->number,
				     (Slice){ tap->line->str, tap->line->str + tap->line->len });
		tap->number++;
		tap->seconds = seconds;
		g_string_truncate(tap->line, 0);
	}
	/* A silence is shown without colours. */
	if (tap->line->len < LINE_KEPT)
		terminal_filter_feed(&(TerminalFilter){ 0 }, line.start, MIN(slice_size(line), LINE_KEPT),
				     tap->line);
}

bool timed_log_print_slowest(Session *session, const char *id, bool json, GError **error)
{
	g_autoptr(GString) line = g_string_new(NULL);
	g_autoptr(json_t) document = json_pack("{s[]}", "slowest");
	Tap tap = { .handle = note_silence, .line = line };

	silences_init(&tap.silences, SLOWEST_SHOWN);
	bool ok = read_log(session, id, false, &tap, error);
	for (guint i = 0; ok && i < tap.silences.longest->len; i++) {
		const Silence *silence = &g_array_index(tap.silences.longest, Silence, i);
		g_autofree char *time = print_duration(silence->seconds);
		json_array_append_new(json_object_get(document, "slowest"),
				      json_pack("{sf sI ss}", "seconds",
						(double)(int64_t)(silence->seconds * 1000 + 0.5) / 1000,
						"line", (json_int_t)silence->line, "text", silence->text));
		if (!json)
			print(stdout, "%12s  after line %" G_GINT64_FORMAT ": %s\n", time, silence->line,
			      silence->text);
	}
	if (ok && json)
		print_json(document);
	silences_clear(&tap.silences);
	return ok;
}

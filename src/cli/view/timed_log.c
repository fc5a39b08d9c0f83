#include "cli/view/results.h"

#include "cli/view/print.h"
#include "cli/view/terminal_filter.h"
#include "diagnose/silences.h"
#include "driver/jobs/log_times.h"

enum {
	SLOWEST_SHOWN = 10,
	LINE_KEPT = 300,
};

typedef struct {
	Silences silences;
	GString *line;
	int64_t number;
	double seconds;
} Watch;

static void print_stamped(Slice line, bool is_start, double seconds, void *console)
{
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
	return log_times_follow(session->host, id, follow, session->reporter, print_stamped,
				session->reporter, error);
}

static void note_silence(Slice line, bool is_start, double seconds, void *data)
{
	Watch *watch = data;

	if (is_start) {
		if (watch->number)
			silences_add(&watch->silences, seconds - watch->seconds, watch->number,
				     (Slice){ watch->line->str, watch->line->str + watch->line->len });
		watch->number++;
		watch->seconds = seconds;
		g_string_truncate(watch->line, 0);
	}
	/* A silence is shown without colours. */
	if (watch->line->len < LINE_KEPT)
		terminal_filter_feed(&(TerminalFilter){ 0 }, line.start, MIN(slice_size(line), LINE_KEPT),
				     watch->line);
}

bool timed_log_print_slowest(Session *session, const char *id, bool json, GError **error)
{
	g_autoptr(GString) line = g_string_new(NULL);
	g_autoptr(json_t) document = json_pack("{s[]}", "slowest");
	Watch watch = { .line = line };

	silences_init(&watch.silences, SLOWEST_SHOWN);
	bool ok = log_times_follow(session->host, id, false, session->reporter, note_silence, &watch, error);
	for (guint i = 0; ok && i < watch.silences.longest->len; i++) {
		const Silence *silence = &g_array_index(watch.silences.longest, Silence, i);
		g_autofree char *time = print_duration(silence->seconds);
		json_array_append_new(document_array(document, "slowest"),
				      json_pack("{sf sI ss}", "seconds",
						(double)(int64_t)(silence->seconds * 1000 + 0.5) / 1000,
						"line", (json_int_t)silence->line, "text", silence->text));
		if (!json)
			print(stdout, "%12s  after line %" G_GINT64_FORMAT ": %s\n", time, silence->line,
			      silence->text);
	}
	if (ok && json)
		print_json(document);
	silences_clear(&watch.silences);
	return ok;
}

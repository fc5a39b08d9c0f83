#include "cli/view/results.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/view/print.h"
#include "cli/view/terminal_filter.h"
#include "model/record.h"

enum {
	HOST_WIDTH = 16,
	JOB_WIDTH = 24,
	TIME_WIDTH = 12,
};

/* A line that wrapped would break the redrawing, so text is cut by its width on the screen. Returns that
 * width. */
static int append_cut(GString *line, const char *text, int width)
{
	g_autoptr(GString) safe = g_string_new(NULL);
	int used = 0;

	terminal_filter_feed(&(TerminalFilter){ 0 }, text, strlen(text), safe);
	for (const char *at = g_strdelimit(safe->str, "\t\n", ' '); *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);
		int cells = g_unichar_iswide(character) ? 2 : 1;

		if (used + cells > width)
			break;
		g_string_append_unichar(line, character);
		used += cells;
	}
	return used;
}

static char *make_row(int columns, const char *const *cells)
{
	const int widths[] = { HOST_WIDTH, JOB_WIDTH, TIME_WIDTH, G_MAXINT };
	GString *line = g_string_new(NULL);

	for (size_t i = 0; cells[i] && columns > 1; i++) {
		int width = MIN(widths[i], columns);
		int used = append_cut(line, cells[i], width - 1);

		columns -= width;
		if (cells[i + 1] && columns > 1)
			g_string_append_printf(line, "%*s", width - used, "");
	}
	return g_string_free(line, false);
}

static void add_host(GPtrArray *lines, const json_t *host, int columns)
{
	const char *name = document_text(host, "name");
	const json_t *jobs = json_object_get(host, "jobs");

	if (!json_array_size(jobs))
		g_ptr_array_add(lines,
				make_row(columns, STRINGS(name, document_flag(host, "lost") ? "(out of reach)"
											    : "(idle)")));
	document_each(job, jobs) {
		g_autofree char *time = print_duration(json_number_value(json_object_get(job, "seconds")));

		g_ptr_array_add(lines, make_row(columns, STRINGS(name, document_text(job, "name"), time,
								 document_text(job, "activity"))));
	}
}

/* None is wider than `columns`, and there are at most `rows` of them. */
static GStrv table_lines(const json_t *view, int columns, int rows)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *counts = plan_counts_text(json_object_get(view, "counts"));
	GString *footer = g_string_new(NULL);

	g_ptr_array_add(lines, make_row(columns, STRINGS("HOST", "PACKAGE", "TIME", "ACTIVITY")));
	document_each(host, json_object_get(view, "hosts"))
		add_host(lines, host, columns);
	g_ptr_array_set_size(lines, CLAMP(rows - 1, 0, (int)lines->len));
	append_cut(footer, counts, columns - 1);
	g_ptr_array_add(lines, g_string_free(footer, false));
	g_ptr_array_add(lines, NULL);
	return (GStrv)g_ptr_array_free(lines, false);
}

static void on_tick(FarmObserver *observer, const json_t *view)
{
	FarmDisplay *display = (FarmDisplay *)observer;
	struct winsize size = { 0 };

	if (!print_is_terminal(stderr))
		return;
	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);

	g_auto(GStrv) lines =
		table_lines(view, size.ws_col ? size.ws_col : 80, size.ws_row ? size.ws_row - 1 : 23);
	console_show_footer(display->console, lines);
}

static void on_planned(FarmObserver *observer, const json_t *plan)
{
	FarmDisplay *display = (FarmDisplay *)observer;

	display->is_lone = plan_is_lone(plan);
	G_GNUC_UNUSED g_autoptr(GRecMutexLocker) hold = console_hold(display->console);
	plan_print_omissions(stderr, plan);
}

static void keep_record(FarmObserver *observer, const json_t *record)
{
	FarmDisplay *display = (FarmDisplay *)observer;

	if (display->records)
		json_array_append(display->records, (json_t *)record);
}

static void on_collected(FarmObserver *observer, const json_t *record, const char *output)
{
	FarmDisplay *display = (FarmDisplay *)observer;
	g_autofree char *time = print_duration(record_seconds(record));

	keep_record(observer, record);
	if (record_status(record) == STATUS_OK && !display->is_lone) {
		reporter_step(observer->reporter, "Built %s in %s (job %s)", record_name(record), time,
			      record_job(record));
		return;
	}
	G_GNUC_UNUSED g_autoptr(GRecMutexLocker) hold = console_hold(display->console);
	summary_print(record, output);
}

FarmDisplay farm_display(Console *console, json_t *records)
{
	return (FarmDisplay){ { console_reporter(console), on_planned, on_collected, keep_record, on_tick },
			      console,
			      records };
}

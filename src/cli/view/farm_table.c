#include "cli/view/farm_table.h"

#include <string.h>

#include "base/child.h"
#include "cli/view/print.h"
#include "cli/view/terminal_filter.h"

enum {
	HOST_WIDTH = 16,
	JOB_WIDTH = 24,
	TIME_WIDTH = 12,
};

char *farm_table_counts(const json_t *counts)
{
	GString *text = g_string_new(NULL);

	for (const char *const *state =
		     STRINGS("built", "up to date", "running", "queued", "waiting", "failed", "blocked");
	     *state; state++)
		if (document_integer(counts, *state))
			g_string_append_printf(text, "%s%" G_GINT64_FORMAT " %s", text->len ? ", " : "",
					       document_integer(counts, *state), *state);
	return g_string_free(text, false);
}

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

GStrv farm_table_lines(const json_t *view, int columns, int rows)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *counts = farm_table_counts(json_object_get(view, "counts"));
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

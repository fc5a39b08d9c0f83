#include "cli/view/console.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/view/print.h"
#include "cli/view/terminal_filter.h"

#define CLEAR_LINE "\r\033[K"
#define UP_AND_CLEAR_BELOW "\033[%uA\r\033[J"

enum {
	REDRAW_US = 50 * 1000,
	BAR_WIDTH = 20,
	COUNTS_ARE_BYTES_FROM = 100000,
	FIRST_PLAIN_NOTE_US = 5 * G_USEC_PER_SEC,
	PLAIN_NOTE_US = 60 * G_USEC_PER_SEC,
};

struct Console {
	Reporter reporter;
	FILE *log_stream;
	TerminalFilter filter;
	bool log_in_colour, shows_progress, ends_with_reader;
	bool line_is_open, progress_is_drawn;
	gint64 last_draw, next_plain_note;
	unsigned footer_rows; /* on the screen now */
	GRecMutex mutex;
};

static void erase_progress(Console *console)
{
	if (console->progress_is_drawn)
		fputs(CLEAR_LINE, stderr);
	console->progress_is_drawn = false;
}

void console_settle(Console *console)
{
	erase_progress(console);
	/* A log that goes to a file stays as it is. */
	if (console->line_is_open &&
	    (console->log_stream == stderr || print_is_terminal(console->log_stream))) {
		fputc('\n', stderr);
		console->line_is_open = false;
	}
	if (console->footer_rows)
		fprintf(stderr, UP_AND_CLEAR_BELOW, console->footer_rows);
	console->footer_rows = 0;
}

GRecMutexLocker *console_hold(Console *console)
{
	GRecMutexLocker *hold = g_rec_mutex_locker_new(&console->mutex);

	console_settle(console);
	return hold;
}

void console_show_footer(Console *console, char **lines)
{
	G_GNUC_UNUSED g_autoptr(GRecMutexLocker) hold = console_hold(console);
	g_autofree char *text = g_strjoinv("\n", lines);

	fprintf(stderr, "%s\n", text);
	console->footer_rows = g_strv_length(lines);
}

static void show_message(Reporter *reporter, ReportKind kind, const char *text)
{
	G_GNUC_UNUSED g_autoptr(GRecMutexLocker) hold = console_hold((Console *)reporter);

	print(stderr, "%s%s" PLAIN BOLD "%s" PLAIN "\n",
	      kind == REPORT_STEP   ? GREEN
	      : kind == REPORT_NOTE ? BLUE
				    : YELLOW,
	      reporter_prefix(kind), text);
}

/* The log is plain, since makepkg writes to a pipe, so its headings get their colours here. */
static void write_coloured(Console *console, const char *text)
{
	static const char *const headings[][2] = {
		{ "==> ERROR:", RED },
		{ "==> WARNING:", YELLOW },
		{ "==>", GREEN },
		{ "  ->", BLUE },
	};

	for (bool at_start = !console->line_is_open; *text; at_start = true) {
		int length = error_summary_length(text);
		size_t i = 0;
		while (i < G_N_ELEMENTS(headings) && !(at_start && g_str_has_prefix(text, headings[i][0])))
			i++;
		int skip = i < G_N_ELEMENTS(headings) ? (int)strlen(headings[i][0]) : 0;
		if (skip)
			fprintf(console->log_stream, "%s%s" PLAIN BOLD, headings[i][1], headings[i][0]);
		fprintf(console->log_stream, "%.*s%s%s", length - skip, text + skip, skip ? PLAIN : "",
			text[length] ? "\n" : "");
		text += length + (text[length] != '\0');
	}
}

static void show_output(Reporter *reporter, const char *data, size_t size)
{
	Console *console = (Console *)reporter;
	G_GNUC_UNUSED g_autoptr(GRecMutexLocker) lock = g_rec_mutex_locker_new(&console->mutex);
	g_autoptr(GString) safe = g_string_sized_new(size);

	terminal_filter_feed(&console->filter, data, size, safe);
	if (!safe->len)
		return;
	erase_progress(console);
	if (console->log_in_colour)
		write_coloured(console, safe->str);
	else
		fwrite(safe->str, 1, safe->len, console->log_stream);
	if ((fflush(console->log_stream) != 0 || ferror(console->log_stream)) && errno == EPIPE &&
	    console->ends_with_reader) {
		signal(SIGPIPE, SIG_DFL);
		raise(SIGPIPE);
	}
	console->line_is_open = safe->str[safe->len - 1] != '\n';
	console->next_plain_note = g_get_monotonic_time() + FIRST_PLAIN_NOTE_US;
}

static void append_amounts(GString *line, int64_t done, int64_t total)
{
	bool bytes = MAX(done, total) >= COUNTS_ARE_BYTES_FROM;
	g_autofree char *part = bytes ? g_format_size(done) : g_strdup_printf("%" G_GINT64_FORMAT, done);
	g_autofree char *whole = bytes ? g_format_size(total) : g_strdup_printf("%" G_GINT64_FORMAT, total);

	if (total > 0) {
		int filled = (int)(BAR_WIDTH * CLAMP((double)done / (double)total, 0, 1));
		g_string_append_printf(line, "[%.*s%*s] %s/%s ", filled, "####################",
				       BAR_WIDTH - filled, "", part, whole);
	} else if (done > 0) {
		g_string_append_printf(line, "%s ", part);
	}
}

static void draw_progress(Console *console, const char *label, int64_t done, int64_t total)
{
	struct winsize terminal = { 0 };
	g_autoptr(GString) line = g_string_new("  ");
	TerminalFilter filter = { 0 };

	append_amounts(line, done, total);
	terminal_filter_feed(&filter, label, strlen(label), line);
	ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal);
	g_autofree char *fitted = g_utf8_substring(
		line->str, 0,
		MIN(g_utf8_strlen(line->str, -1), (terminal.ws_col ? terminal.ws_col : 80) - 1));
	fprintf(stderr, CLEAR_LINE "%s", g_strdelimit(fitted, "\n\t", ' '));
	console->progress_is_drawn = true;
}

static void show_progress(Reporter *reporter, const char *label, int64_t done, int64_t total)
{
	Console *console = (Console *)reporter;
	G_GNUC_UNUSED g_autoptr(GRecMutexLocker) lock = g_rec_mutex_locker_new(&console->mutex);
	gint64 now = g_get_monotonic_time();

	if (!label) {
		erase_progress(console);
	} else if (console->shows_progress) {
		if (console->progress_is_drawn && now - console->last_draw < REDRAW_US)
			return;
		console_settle(console);
		draw_progress(console, label, done, total);
		console->last_draw = now;
	} else if (!done && !total && now >= console->next_plain_note) {
		/* In a pipe only the sign of life of a silent build is worth a line. */
		show_message(reporter, REPORT_NOTE, label);
		console->next_plain_note = now + PLAIN_NOTE_US;
	}
}

Console *console_new(FILE *log_stream)
{
	Console *console = g_new(Console, 1);
	const char *no_colour = g_getenv("NO_COLOR");

	/* A build that colours its output into a pipe was told to, so that passes to files too. */
	*console = (Console){ { show_message, show_output, show_progress },
			      log_stream,
			      { .colours = !no_colour || !*no_colour },
			      print_wants_colour(log_stream),
			      print_is_terminal(stderr),
			      .next_plain_note = g_get_monotonic_time() + FIRST_PLAIN_NOTE_US };
	g_rec_mutex_init(&console->mutex);
	return console;
}

void console_free(Console *console)
{
	console_settle(console);
	if (console->log_in_colour)
		fputs(PLAIN, console->log_stream);
	fflush(console->log_stream);
	g_rec_mutex_clear(&console->mutex);
	g_free(console);
}

Reporter *console_reporter(Console *console)
{
	return &console->reporter;
}

void console_end_with_reader(Console *console)
{
	console->ends_with_reader = true;
}

#include "cli/view/farm_console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/view/console.h"
#include "cli/view/farm_table.h"
#include "cli/view/print.h"

#define UP_AND_CLEAR_BELOW "\033[%uA\r\033[J"

struct FarmConsole {
	Reporter reporter;
	Console *console;
	GMutex mutex;
	unsigned table_rows; /* on the screen now */
};

void farm_console_hold(FarmConsole *console)
{
	g_mutex_lock(&console->mutex);
	console_settle(console->console);
	if (console->table_rows)
		fprintf(stderr, UP_AND_CLEAR_BELOW, console->table_rows);
	console->table_rows = 0;
}

void farm_console_release(FarmConsole *console)
{
	g_mutex_unlock(&console->mutex);
}

static void on_message(Reporter *reporter, ReportKind kind, const char *text)
{
	FarmConsole *console = (FarmConsole *)reporter;

	farm_console_hold(console);
	reporter_say(console_reporter(console->console), kind, "%s", text);
	farm_console_release(console);
}

/* A farm sends output and progress only while it shows no table. */
static void on_output(Reporter *reporter, const char *data, size_t size)
{
	FarmConsole *console = (FarmConsole *)reporter;

	g_mutex_lock(&console->mutex);
	reporter_output(console_reporter(console->console), data, size);
	g_mutex_unlock(&console->mutex);
}

static void on_progress(Reporter *reporter, const char *label, int64_t done, int64_t total)
{
	FarmConsole *console = (FarmConsole *)reporter;

	g_mutex_lock(&console->mutex);
	reporter_progress(console_reporter(console->console), label, done, total);
	g_mutex_unlock(&console->mutex);
}

void farm_console_show(FarmConsole *console, const json_t *view)
{
	struct winsize size = { 0 };

	if (!print_is_terminal(stderr))
		return;
	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);

	g_auto(GStrv) lines =
		farm_table_lines(view, size.ws_col ? size.ws_col : 80, size.ws_row ? size.ws_row - 1 : 23);
	g_autofree char *table = g_strjoinv("\n", lines);

	farm_console_hold(console);
	fprintf(stderr, "%s\n", table);
	console->table_rows = g_strv_length(lines);
	farm_console_release(console);
}

FarmConsole *farm_console_new(FILE *log_stream)
{
	FarmConsole *console = g_new0(FarmConsole, 1);

	console->reporter = (Reporter){ on_message, on_output, on_progress };
	console->console = console_new(log_stream);
	g_mutex_init(&console->mutex);
	return console;
}

void farm_console_free(FarmConsole *console)
{
	farm_console_hold(console);
	farm_console_release(console);
	console_free(console->console);
	g_mutex_clear(&console->mutex);
	g_free(console);
}

Reporter *farm_console_reporter(FarmConsole *console)
{
	return &console->reporter;
}

#include "cli/view/print.h"

#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/view/terminal_filter.h"

bool print_is_terminal(FILE *stream)
{
	return isatty(fileno(stream)) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

bool print_wants_colour(FILE *stream)
{
	const char *no_colour = g_getenv("NO_COLOR");

	return print_is_terminal(stream) && !(no_colour && *no_colour);
}

static GString *filtered(const char *text, bool colours)
{
	TerminalFilter filter = { .colours = colours };
	GString *safe = g_string_new(NULL);

	terminal_filter_feed(&filter, text, strlen(text), safe);
	return safe;
}

void print(FILE *stream, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autoptr(GString) safe = filtered(text, strchr(text, '\033') && print_wants_colour(stream));
	fputs(safe->str, stream);
}

void print_error(const char *message)
{
	g_auto(GStrv) lines = g_strsplit(message, "\n", -1);

	fflush(stdout);
	for (char **line = lines; *line; line++)
		print(stderr, line == lines ? RED "==> ERROR:" PLAIN BOLD " %s" PLAIN "\n" : "    %s\n",
		      *line);
}

#define PRINT_STYLE (JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15))

void print_json(const json_t *document)
{
	json_dumpf(document, stdout, PRINT_STYLE);
	putchar('\n');
}

bool spool_open(Spool *spool, GError **error)
{
	return (spool->file = tmpfile()) ||
	       error_set_errno(error, ERROR_HOST, "cannot make a temporary file");
}

void spool_add(const json_t *item, void *spool)
{
	FILE *file = ((Spool *)spool)->file;

	fputs(ftell(file) > 0 ? ",\n" : "\n", file);
	json_dumpf(item, file, PRINT_STYLE);
}

bool spool_print(Spool *spool, const char *key, GError **error)
{
	char block[64 * 1024];

	if (ferror(spool->file) || fseek(spool->file, 0, SEEK_SET) < 0)
		return error_set_errno(error, ERROR_HOST, "cannot write a temporary file");
	printf("{\"%s\": [", key);
	for (size_t size = sizeof(block); size == sizeof(block); fwrite(block, 1, size, stdout))
		size = fread(block, 1, sizeof(block), spool->file);
	puts("]}");
	return true;
}

void spool_close(Spool *spool)
{
	g_clear_pointer(&spool->file, fclose);
}

static int visible_width(const char *cell)
{
	g_autoptr(GString) plain = filtered(cell, false);

	return (int)g_utf8_strlen(plain->str, -1);
}

void print_table(FILE *stream, const GPtrArray *rows)
{
	guint columns = rows->len ? g_strv_length(rows->pdata[0]) : 0;
	g_autofree int *widths = g_new0(int, columns + 1);

	for (guint row = 0; row < rows->len; row++) {
		char **cells = rows->pdata[row];
		for (guint i = 0; i < columns && cells[i]; i++)
			widths[i] = MAX(widths[i], visible_width(cells[i]));
	}
	for (guint row = 0; row < rows->len; row++) {
		char **cells = rows->pdata[row];
		for (guint i = 0; i < columns && cells[i]; i++)
			print(stream, "%s%s" PLAIN "%*s", row ? "" : BOLD, cells[i],
			      cells[i + 1] ? widths[i] - visible_width(cells[i]) + 2 : 0, "");
		fputc('\n', stream);
	}
}

char *print_duration(double seconds)
{
	int whole = (int)CLAMP(seconds, 0, G_MAXINT);

	if (whole < 60)
		return g_strdup_printf("%.1f s", MAX(seconds, 0));
	if (whole < 3600)
		return g_strdup_printf("%d min %02d s", whole / 60, whole % 60);
	return g_strdup_printf("%d h %02d min", whole / 3600, whole / 60 % 60);
}

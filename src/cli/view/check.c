#include "cli/view/check.h"

#include <string.h>

#include "base/child.h"
#include "cli/view/print.h"
#include "inspect/check.h"
#include "model/record.h"

enum {
	/* Arch builds for more than twenty targets, so the table goes on in blocks of this width. */
	BLOCK_WIDTH = 72,
	VERDICT_WIDTH = 8,
};

static bool spans_packages(const json_t *table)
{
	document_each(row, table)
		if (!g_str_equal(document_text(row, "package"),
				 document_text(json_array_get(table, 0), "package")))
			return true;
	return false;
}

static char *row_name(const json_t *row, bool with_package)
{
	GString *name = g_string_new(NULL);
	int64_t files = document_integer(row, "files");

	if (with_package && document_string(row, "package"))
		g_string_append_printf(name, "%s: ", document_text(row, "package"));
	g_string_append(name, document_text(row, "path"));
	if (files > 1)
		g_string_append_printf(name, "%s(%d loose files)", name->len ? " " : "", (int)files);
	return g_string_free(name, FALSE);
}

static const char *verdict_colour(const char *verdict)
{
	if (g_strv_contains(STRINGS("exact", "covered"), verdict))
		return GREEN;
	return g_strv_contains(STRINGS("partial", "missing"), verdict) ? RED : YELLOW;
}

/* With no `columns`, the second column lists each row's targets. */
static void print_block(FILE *stream, const json_t *table, char **columns, size_t count)
{
	g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
	bool with_package = spans_packages(table);
	char **cells = g_new0(char *, count + 3);

	cells[0] = g_strdup("FILE");
	for (size_t i = 0; i < MAX(count, 1); i++)
		cells[i + 1] = g_strdup(count ? columns[i] : "TARGETS");
	g_ptr_array_add(rows, cells);
	document_each(row, table) {
		g_auto(GStrv) targets = document_strings(json_object_get(row, "targets"));
		cells = g_new0(char *, count + 3);
		cells[0] = row_name(row, with_package);
		if (count == 0)
			cells[1] = g_strjoinv(" ", targets);
		for (size_t i = 0; i < count; i++) {
			const char *verdict = document_text(json_object_get(row, "verdicts"), columns[i]);
			cells[i + 1] = g_strconcat(verdict_colour(verdict), verdict, NULL);
		}
		g_ptr_array_add(rows, cells);
	}
	print_table(stream, rows);
}

void check_report_print_table(FILE *stream, const json_t *report)
{
	const json_t *table = json_object_get(report, "table");
	g_auto(GStrv) expected = document_strings(json_object_get(report, "expected"));
	g_auto(GStrv) extra = document_strings(json_object_get(report, "extra"));
	char **columns = expected;

	if (json_array_size(table) == 0)
		return;
	do {
		size_t count = 0;
		for (size_t width = 0; columns[count] && width < BLOCK_WIDTH; count++)
			width += MAX(strlen(columns[count]), VERDICT_WIDTH) + 2;
		print_block(stream, table, columns, count);
		columns += count;
		print(stream, "%s", *columns ? "\n" : "");
	} while (*columns);
	if (*extra) {
		g_autofree char *list = g_strjoinv(" ", extra);
		print(stream, "Not asked for: %s\n", list);
	}
}

void check_report_print_summary(const json_t *record)
{
	const json_t *gpu = record_gpu(record);

	if (document_flag(gpu, "wanted"))
		print(stderr, "    gpu      %s: %s\n", document_text(gpu, "status"),
		      document_text(gpu, "reason"));
	if (json_array_size(json_object_get(record_checks(record), "table")))
		print(stderr, "\n");
	check_report_print_table(stderr, record_checks(record));
}

void check_report_print_findings(const json_t *report)
{
	fflush(stdout);
	document_each(finding, json_object_get(report, "findings")) {
		g_autofree char *text = check_finding_text(finding);
		const char *severity = document_text(finding, "severity");
		if (g_str_equal(severity, "error"))
			print_error(text);
		else if (g_str_equal(severity, "warning"))
			print(stderr, YELLOW "==> WARNING:" PLAIN " %s\n", text);
		else
			print(stderr, BLUE "  ->" PLAIN " %s\n", text);
	}
	if (document_integer(report, "omitted"))
		print(stderr, "%d more rows and findings are not shown.\n",
		      (int)document_integer(report, "omitted"));
}

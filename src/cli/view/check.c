#include "cli/view/results.h"

#include <string.h>

#include "cli/view/print.h"
#include "inspect/check.h"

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
			const char *verdict =
				document_string(json_object_get(row, "verdicts"), columns[i]) ?: "-";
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

static void print_findings(const json_t *report)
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

static bool has_error_of_kind(const json_t *report, const char *kind)
{
	document_each(finding, json_object_get(report, "findings"))
		if (g_str_equal(document_text(finding, "kind"), kind) &&
		    g_str_equal(document_text(finding, "severity"), "error"))
			return true;
	return false;
}

int check_report_show(json_t *report, const Scan *scan, bool as_json)
{
	bool ok = document_flag(report, "ok");

	if (as_json) {
		json_object_set_new(report, "files", check_list_files(scan));
		print_json(report);
	} else if (ok && json_array_size(json_object_get(report, "table")) == 0) {
		print(stdout, "No GPU code was found.\n");
	} else {
		check_report_print_table(stdout, report);
	}
	print_findings(report);
	if (has_error_of_kind(report, "damaged")) {
		print(stderr, "Fetch or build the damaged file again, or leave it out with --except.\n");
		return ERROR_INPUT;
	}
	return ok ? 0 : ERROR_FAILED;
}

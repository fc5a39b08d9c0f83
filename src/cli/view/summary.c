#include "cli/view/summary.h"

#include <string.h>

#include "cli/view/check.h"
#include "cli/view/diagnosis.h"
#include "cli/view/print.h"
#include "model/record.h"

#define SHORTEST_STAGE 0.05

enum {
	COSTLIEST_SHOWN = 4
};

static void print_headline(const json_t *record)
{
	const json_t *profile = json_object_get(json_object_get(record, "request"), "profile");
	const char *message = document_text(json_object_get(record, "error"), "message");
	const char *stage = document_string(record, "stage");
	g_autofree char *time = print_duration(record_seconds(record));

	if (record_has_status(record, "ok"))
		print(stderr, GREEN "==>" PLAIN BOLD " Built %s for %s in %s" PLAIN "\n",
		      document_text(record, "name"), document_text(profile, "name"), time);
	else
		print(stderr, RED "==>" PLAIN BOLD " %s: %s%s%s:" PLAIN " %.*s\n",
		      document_text(record, "name"), document_text(record, "status"),
		      stage ? " in the stage " : "", stage ? stage : "", (int)strcspn(message, "\n"),
		      message);
}

static void print_stages(const json_t *record)
{
	g_autoptr(GString) line = g_string_new(NULL);
	g_autofree char *memory = g_format_size(document_integer(record, "peak_memory"));

	document_each(stage, json_object_get(record, "stages")) {
		double seconds = json_number_value(json_object_get(stage, "seconds"));
		g_autofree char *time = print_duration(seconds);
		if (seconds >= SHORTEST_STAGE)
			g_string_append_printf(line, "%s%s %s", line->len ? ", " : "",
					       document_text(stage, "name"), time);
	}
	if (line->len)
		print(stderr, "    stages   %s\n", line->str);
	if (document_integer(record, "peak_memory") > 0)
		print(stderr, "    memory   %s at the peak\n", memory);
}

static void print_twins(const json_t *record)
{
	const json_t *runs = json_object_get(json_object_get(record, "twins"), "runs");
	g_autoptr(GString) line = g_string_new(NULL);

	if (!runs)
		return;
	print(stderr,
	      "    twins    %" G_GINT64_FORMAT " programs ran natively, %" G_GINT64_FORMAT " emulated\n",
	      document_integer(runs, "native"), document_integer(runs, "emulated"));
	document_each(program, json_object_get(runs, "programs")) {
		double seconds = json_number_value(json_object_get(program, "seconds"));
		g_autofree char *time = print_duration(seconds);
		if (program_index < COSTLIEST_SHOWN && seconds >= SHORTEST_STAGE)
			g_string_append_printf(line, "%s%s %s", line->len ? ", " : "",
					       document_text(program, "name"), time);
	}
	if (line->len)
		print(stderr, "    emulated %s\n", line->str);
	if (json_object_get(runs, "audited"))
		print(stderr,
		      "    audit    %" G_GINT64_FORMAT " calls agreed, %" G_GINT64_FORMAT
		      " were unrepeatable\n",
		      document_integer(runs, "audited"), document_integer(runs, "unrepeatable"));
}

static void print_file(const char *kind, const char *output, const json_t *file)
{
	g_autofree char *path =
		g_build_filename(output, document_text(file, "folder"), document_text(file, "name"), NULL);

	print(stderr, "    %-8s %s\n", kind, path);
}

static void print_diagnosis(const json_t *record)
{
	const json_t *diagnosis = json_object_get(record, "diagnosis");

	diagnosis_report_warnings(stderr, diagnosis);
	if (g_str_equal(document_text(diagnosis, "status"), "failed") &&
	    !record_has_status(record, "cancelled"))
		diagnosis_report_failure(stderr, diagnosis);
	if (json_object_get(json_object_get(diagnosis, "command"), "recipe"))
		print(stderr, "    again    pkgferry shell %s -- rerun\n", document_text(record, "job"));
}

void summary_print(const json_t *record, const char *output)
{
	g_autofree char *record_name = record_file_name(record, ".ferry.json");

	print_headline(record);
	print(stderr, "    job      %s\n", document_text(record, "job"));
	print_stages(record);
	print_twins(record);
	document_each(artifact, json_object_get(record, "artifacts"))
		print_file(document_flag(artifact, "rejected") ? "rejected" : "package", output, artifact);
	g_autofree char *log =
		g_build_filename(output, document_text(json_object_get(record, "log"), "name"), NULL);
	g_autofree char *saved = g_build_filename(output, record_name, NULL);
	print(stderr, "    log      %s\n    record   %s\n", log, saved);

	print_diagnosis(record);
	check_report_print_summary(record);
}

#include "cli/view/results.h"

#include "cli/view/print.h"
#include "driver/jobs/output.h"
#include "model/record.h"
#include "model/request.h"

#define SHORTEST_STAGE 0.05

enum {
	COSTLIEST_SHOWN = 4
};

static void print_headline(const json_t *record)
{
	const char *message = record_error_message(record);
	const char *stage = record_stage(record);
	g_autofree char *time = print_duration(record_seconds(record));

	if (record_status(record) == STATUS_OK)
		print(stderr, HEADING(GREEN, "Built %s for %s in %s"), record_name(record),
		      request_profile_name(record_request(record)), time);
	else
		print(stderr, RED "==>" PLAIN BOLD " %s: %s%s%s:" PLAIN " %.*s\n", record_name(record),
		      status_names[record_status(record)], stage ? " in the stage " : "", stage ? stage : "",
		      error_summary_length(message), message);
}

static void print_stages(const json_t *record)
{
	g_autoptr(GString) line = g_string_new(NULL);
	g_autofree char *memory = g_format_size(record_peak_memory(record));

	document_each(stage, record_stages(record)) {
		double seconds = stage_time_seconds(stage);
		g_autofree char *time = print_duration(seconds);
		if (seconds >= SHORTEST_STAGE)
			g_string_append_printf(line, "%s%s %s", line->len ? ", " : "", stage_time_name(stage),
					       time);
	}
	if (line->len)
		print(stderr, "    stages   %s\n", line->str);
	if (record_peak_memory(record) > 0)
		print(stderr, "    memory   %s at the peak\n", memory);
}

static void print_twins(const json_t *record)
{
	const json_t *runs = json_object_get(record_twins(record), "runs");
	if (!runs)
		return;
	print(stderr,
	      "    twins    %" G_GINT64_FORMAT " programs ran natively, %" G_GINT64_FORMAT " emulated\n",
	      document_integer(runs, "native"), document_integer(runs, "emulated"));
	document_each(program, json_object_get(runs, "programs")) {
		double seconds = json_number_value(json_object_get(program, "seconds"));
		g_autofree char *time = print_duration(seconds);
		const char *rule =
			document_string(json_array_get(json_object_get(program, "rules"), 0), "rule");
		if (program_index < COSTLIEST_SHOWN && seconds >= SHORTEST_STAGE)
			print(stderr, "    %-8s %s %s%s%s\n", program_index ? "" : "emulated",
			      document_text(program, "name"), time, rule ? ": " : "", rule ?: "");
	}
	if (json_object_get(runs, "audited"))
		print(stderr,
		      "    audit    %" G_GINT64_FORMAT " calls agreed, %" G_GINT64_FORMAT
		      " were unrepeatable\n",
		      document_integer(runs, "audited"), document_integer(runs, "unrepeatable"));
}

static void print_diagnosis(const json_t *record)
{
	const json_t *diagnosis = record_diagnosis(record);

	diagnosis_report_warnings(stderr, diagnosis);
	if (g_str_equal(document_text(diagnosis, "status"), "failed") &&
	    record_status(record) != STATUS_CANCELLED)
		diagnosis_report_failure(stderr, diagnosis);
	if (json_object_get(json_object_get(diagnosis, "command"), "recipe"))
		print(stderr, "    again    pkgferry shell %s -- rerun\n", record_job(record));
}

void summary_print(const json_t *record, const char *output)
{
	g_autofree char *record_name = record_file_name(record, ".ferry.json");

	print_headline(record);
	print(stderr, "    job      %s\n", record_job(record));
	print_stages(record);
	print_twins(record);
	files_each(artifact, record_artifacts(record)) {
		g_autofree char *path = output_path(output, record, artifact.name);
		print(stderr, "    %-8s %s\n", artifact.is_rejected ? "rejected" : "package", path);
	}
	g_autofree char *log = g_build_filename(output, record_log_name(record), NULL);
	g_autofree char *saved = g_build_filename(output, record_name, NULL);
	print(stderr, "    log      %s\n    record   %s\n", log, saved);

	print_diagnosis(record);
	/* A failure stands in the diagnosis. */
	if (record_gpu_load_runs(record) && !g_str_equal(record_gpu_load_status(record), "failed"))
		print(stderr, "    load     %s%s\n",
		      g_str_equal(record_gpu_load_status(record), "skipped") ? "skipped: " : "",
		      record_gpu_load_reason(record));
	if (record_gpu_is_wanted(record))
		print(stderr, "    gpu      %s: %s\n", record_gpu_status(record), record_gpu_reason(record));
	if (json_array_size(json_object_get(record_checks(record), "table")))
		print(stderr, "\n");
	check_report_print_table(stderr, record_checks(record));
}

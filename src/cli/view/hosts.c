#include "cli/view/results.h"

#include "cli/view/print.h"
#include "driver/host/maintenance.h"
#include "gpu/gpus.h"
#include "model/record.h"

void examine_show(const json_t *report)
{
	const json_t *host = examined_host(report);
	g_autofree char *memory =
		g_format_size_full(MAX(host_facts_memory(host), 0), G_FORMAT_SIZE_IEC_UNITS);

	print(stdout, HEADING(GREEN, "%s: %s, Linux %s, %" G_GINT64_FORMAT " CPUs, %s"),
	      examined_name(report), host_facts_machine(host), host_facts_kernel(host), host_facts_cpus(host),
	      memory);
	document_each(check, examined_checks(report)) {
		const char *status = document_text(check, "status");
		const char *colour = g_str_equal(status, "ok")	      ? GREEN
				     : g_str_equal(status, "warning") ? YELLOW
								      : RED;
		print(stdout, "  %s%-8s" PLAIN "%-12s%s\n", colour, status, document_text(check, "name"),
		      document_text(check, "text"));
		if (document_string(check, "fix"))
			print(stdout, "%22s%s\n", "", document_text(check, "fix"));
	}
}

int examine_finish(json_t *reports, bool json)
{
	int status = examine_conclude(reports);
	g_autoptr(json_t) document = json_pack("{sb sO}", "ok", status == 0, "hosts", reports);

	if (json)
		print_json(document);
	return status;
}

GStrv host_table_row(const char *name, const Host *host, const json_t *gpus)
{
	g_autofree char *found = gpus_describe(gpus);
	GString *others = g_string_new(NULL);
	const char *key;
	json_t *value;

	json_object_foreach(host->settings, key, value)
		if (!g_strv_contains(STRINGS("Destination", "AgentPath"), key))
			g_string_append_printf(others, "%s%s=%s", others->len ? " " : "", key,
					       json_string_value(value));
	g_autofree char *settings = g_string_free(others, FALSE);
	return g_strdupv((char **)STRINGS(name, host->destination ?: "-", host->agent_path ?: "pkgferry",
					  !gpus	   ? "not checked"
					  : *found ? found
						   : "-",
					  settings));
}

static char *size_text(const json_t *object, const char *key)
{
	return g_format_size_full(MAX(document_integer(object, key), 0), G_FORMAT_SIZE_IEC_UNITS);
}

static void print_report(json_t *report, const json_t *call, const Host *host)
{
	bool dry_run = call_gc_is_dry_run(call);
	g_autofree char *freed = size_text(report, "freed");
	g_autofree char *left = size_text(report, "size");
	const char *kind;
	json_t *total;

	document_each(item, dry_run ? json_object_get(report, "removed") : NULL) {
		g_autofree char *size = size_text(item, "size");
		print(stdout, "%-10s %10s  %s\n", document_text(item, "kind"), size,
		      document_text(item, "path"));
	}
	print(stdout, HEADING(GREEN, "%s %s on %s, leaving %s"), dry_run ? "Would free" : "Freed", freed,
	      host_label(host), left);
	json_object_foreach(json_object_get(report, "totals"), kind, total) {
		g_autofree char *size = size_text(total, "size");
		print(stdout, BLUE "  ->" PLAIN " %s: %" G_GINT64_FORMAT " (%s)\n", kind,
		      document_integer(total, "count"), size);
	}
	if (gc_reply_notes(report))
		print(stdout, BLUE "  ->" PLAIN " notes of its jobs on this machine: %" G_GINT64_FORMAT "\n",
		      gc_reply_notes(report));
}

static void warn_of_size(const json_t *report, const char *limit, Reporter *reporter)
{
	static const char *const reasons[][2] = {
		{ "jobs", "jobs' records, logs and packages, which a lower --max-age removes" },
		{ "needed", "files that those jobs need for a replay" },
		{ "unfetched", "jobs whose packages nobody has fetched" },
		{ "worked-in", "build trees that someone has worked in" },
		{ "in-use", "what running jobs and drivers may use" },
	};
	g_autoptr(GString) list = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++) {
		const json_t *total = json_object_get(json_object_get(report, "held"), reasons[i][0]);
		g_autofree char *size = size_text(total, "size");
		if (total)
			g_string_append_printf(list, "\n  %10s  %s", size, reasons[i][1]);
	}
	reporter_warn(reporter, "--max-size %s is out of reach, as it cannot remove:%s", limit, list->str);
}

static void warn_of_unfetched(const json_t *report, Reporter *reporter)
{
	const json_t *jobs = json_object_get(report, "unfetched");

	if (json_array_size(jobs))
		reporter_warn(
			reporter,
			"Old jobs that stay because nobody has fetched their packages: %zu, such as %s\n"
			"Fetch them with 'pkgferry attach JOB', or give --drop-unfetched.",
			json_array_size(jobs), json_string_value(json_array_get(jobs, 0)) ?: "");
}

void gc_show(json_t *report, const json_t *call, const char *size_limit, bool json, const Host *host,
	     Reporter *reporter)
{
	if (!json)
		print_report(report, call, host);
	document_each(warning, gc_reply_warnings(report))
		reporter_warn(reporter, "%s", json_string_value(warning) ?: "");
	if (size_limit && document_integer(report, "size") > call_gc_max_size(call))
		warn_of_size(report, size_limit, reporter);
	warn_of_unfetched(report, reporter);
}

#include "cli/commands.h"

#include <string.h>

#include "base/files.h"
#include "base/settings.h"
#include "cli/view/console.h"
#include "cli/view/print.h"
#include "driver/jobs/note.h"
#include "model/record.h"
#include "model/request.h"

#define DEFAULT_AGE "30d"

typedef struct {
	GStrv hosts, records;
	char *agent_path, *age, *size;
	gboolean dry_run, drop_unfetched, json;
} GcOptions;

static void gc_options_clear(GcOptions *options)
{
	g_strfreev(options->hosts);
	g_strfreev(options->records);
	g_free(options->agent_path);
	g_free(options->age);
	g_free(options->size);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GcOptions, gc_options_clear)

static GStrv parse(char **argv, GcOptions *options, GError **error)
{
	const Usage usage = { "", "Removes old jobs, and what no job or record needs from the cache.", 0, 0 };
	const GOptionEntry entries[] = {
		LIST_OPTION("host", 'H', options->hosts, "Clean this host; repeatable", "DEST"),
		TEXT_OPTION("max-age", 0, options->age,
			    "Remove what has been unused for longer (default: " DEFAULT_AGE ")", "TIME"),
		TEXT_OPTION("max-size", 0, options->size,
			    "Remove the least recently used until this much is left", "SIZE"),
		LIST_OPTION("keep", 0, options->records,
			    "Keep this job and what its replay needs; repeatable", "RECORD"),
		FLAG_OPTION("drop-unfetched", 0, options->drop_unfetched,
			    "Also remove old jobs whose packages nobody has fetched"),
		FLAG_OPTION("dry-run", 'n', options->dry_run, "List what would go, and remove nothing"),
		AGENT_PATH_OPTION(options->agent_path),
		JSON_OPTION(options->json),
		{ NULL },
	};

	return options_parse(argv, &usage, entries, NULL, error);
}

static bool fill_call(json_t *call, const GcOptions *options, GError **error)
{
	gint64 age, size;

	if (!settings_parse_duration(options->age ? options->age : DEFAULT_AGE, &age))
		return error_set(error, ERROR_INPUT, "'%s' is not a time\nWrite --max-age as 12h, 30d or 0.",
				 options->age);
	/* A bare 30 is more likely meant as days than as seconds, and the mistake would cost the cache. */
	if (age > 0 && options->age && g_ascii_isdigit(options->age[strlen(options->age) - 1]))
		return error_set(error, ERROR_INPUT, "--max-age %s has no unit\nWrite it as %sd, %sh or %ss.",
				 options->age, options->age, options->age, options->age);
	if (options->size && !settings_parse_size(options->size, &size))
		return error_set(error, ERROR_INPUT, "'%s' is not a size\nWrite --max-size as 500M or 20G.",
				 options->size);
	call_gc_max_age_set(call, age);
	call_gc_drops_unfetched_set(call, options->drop_unfetched);
	call_gc_is_dry_run_set(call, options->dry_run);
	if (options->size)
		call_gc_max_size_set(call, size);
	for (char **path = options->records; path && *path; path++)
		if (json_array_append_new(call_gc_keep_open(call), record_load(*path, error)) < 0)
			return false;
	return true;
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
	print(stdout, GREEN "==>" PLAIN BOLD " %s %s on %s, leaving %s" PLAIN "\n",
	      dry_run ? "Would free" : "Freed", freed, host_label(host), left);
	json_object_foreach(json_object_get(report, "totals"), kind, total) {
		g_autofree char *size = size_text(total, "size");
		print(stdout, BLUE "  ->" PLAIN " %s: %" G_GINT64_FORMAT " (%s)\n", kind,
		      document_integer(total, "count"), size);
	}
}

/* A job's record is saved in its output folder only after its packages. */
static bool was_delivered(const json_t *job)
{
	const char *id = document_string(job, "job");
	g_auto(Note) note = job_id_is_valid(id) ? note_load(id) : (Note){ 0 };
	const char *output = note.folders.output;

	if (!output || !record_is_job_name(document_text(job, "name")))
		return false;
	g_autofree char *name = record_file_name(job, ".ferry.json");
	g_autofree char *path = g_build_filename(output, name, NULL);
	return file_exists(path);
}

/* A job may lack its mark though its packages are here: the link dropped, or the host's disk was full. */
static json_t *run_on(Connection *connection, json_t *rules, GError **error)
{
	g_autoptr(json_t) unmarked = connection_call(connection, call_new(CALL_UNFETCHED, NULL), error);

	if (!unmarked)
		return NULL;
	json_t *call = json_copy(rules);
	document_each(job, unmarked)
		if (was_delivered(job))
			json_array_append(call_gc_fetched_open(call), json_object_get(job, "job"));
	return connection_call(connection, call, error);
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

static json_t *clean(const char *name, json_t *call, const GcOptions *options, GError **error)
{
	g_autoptr(Console) console = console_new(stderr);
	Reporter *reporter = console_reporter(console);
	g_autoptr(Host) host = host_find(name, options->agent_path, error);
	g_autoptr(Connection) connection = host ? connection_new(host, reporter) : NULL;
	json_t *report = connection ? run_on(connection, call, error) : NULL;

	if (!report)
		return NULL;
	console_settle(console);
	if (!options->json)
		print_report(report, call, host);
	document_each(warning, gc_reply_warnings(report))
		reporter_warn(reporter, "%s", json_string_value(warning) ?: "");
	if (options->size && document_integer(report, "size") > call_gc_max_size(call))
		warn_of_size(report, options->size, reporter);
	warn_of_unfetched(report, reporter);
	return report;
}

int cmd_gc(char **argv, GError **error)
{
	g_auto(GcOptions) options = { 0 };
	g_auto(GStrv) operands = parse(argv, &options, error);
	g_autoptr(json_t) call = call_new(CALL_GC, NULL);
	g_autoptr(json_t) document = json_pack("{s[]}", "hosts");
	int status = 0;

	if (!operands || !fill_call(call, &options, error))
		return ERROR_INPUT;
	for (const char *const *name = options.hosts ? (const char *const *)options.hosts : STRINGS("local");
	     *name; name++) {
		g_autoptr(GError) fault = NULL;
		json_t *report = clean(*name, call, &options, &fault);
		if (!report) {
			print_error(fault->message);
			status = MAX(status, error_exit_status(fault));
			report = json_pack("{so}", "error", document_new_string(fault->message));
		}
		if (json_array_size(gc_reply_warnings(report)))
			status = MAX(status, ERROR_HOST);
		document_set_string(report, "name", *name);
		json_array_append_new(document_array(document, "hosts"), report);
	}
	if (options.json)
		print_json(document);
	return status;
}

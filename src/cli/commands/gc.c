#include "cli/commands.h"

#include <string.h>

#include "base/settings.h"
#include "cli/view/print.h"
#include "cli/view/results.h"
#include "driver/host/maintenance.h"
#include "model/record.h"

#define DEFAULT_AGE "30d"

static bool set_limits(json_t *call, const char *age, const char *size, GError **error)
{
	gint64 seconds, bytes;

	if (!settings_parse_duration(age ? age : DEFAULT_AGE, &seconds))
		return error_set(error, ERROR_INPUT, "'%s' is not a time\nWrite --max-age as 12h, 30d or 0.",
				 age);
	/* A bare 30 is more likely meant as days than as seconds, and the mistake would cost the cache. */
	if (seconds > 0 && age && g_ascii_isdigit(age[strlen(age) - 1]))
		return error_set(error, ERROR_INPUT, "--max-age %s has no unit\nWrite it as %sd, %sh or %ss.",
				 age, age, age, age);
	if (size && !settings_parse_size(size, &bytes))
		return error_set(error, ERROR_INPUT, "'%s' is not a size\nWrite --max-size as 500M or 20G.",
				 size);
	call_gc_max_age_set(call, seconds);
	if (size)
		call_gc_max_size_set(call, bytes);
	return true;
}

static json_t *clean(const Host *host, json_t *call, const char *size, bool json, GError **error)
{
	g_autoptr(Console) console = console_new(stderr);
	g_autoptr(Connection) connection = connection_new(host, console_reporter(console));
	json_t *report = host_clean(connection, call, error);

	console_settle(console);
	if (report)
		gc_show(report, call, size, json, host, console_reporter(console));
	return report;
}

int cmd_gc(char **argv, GError **error)
{
	g_auto(GStrv) hosts = NULL;
	g_auto(GStrv) records = NULL;
	g_autofree char *agent_path = NULL;
	g_autofree char *age = NULL;
	g_autofree char *size = NULL;
	gboolean dry_run = FALSE, drop_unfetched = FALSE, json = FALSE;
	const Usage usage = { "", "Removes old jobs, and what no job or record needs from the cache." };
	const GOptionEntry entries[] = {
		LIST_OPTION("host", 'H', hosts, "Clean this host; repeatable", "DEST"),
		TEXT_OPTION("max-age", 0, age,
			    "Remove what has been unused for longer (default: " DEFAULT_AGE ")", "TIME"),
		TEXT_OPTION("max-size", 0, size, "Remove the least recently used until this much is left",
			    "SIZE"),
		LIST_OPTION("keep", 0, records, "Keep this job and what its replay needs; repeatable",
			    "RECORD"),
		FLAG_OPTION("drop-unfetched", 0, drop_unfetched,
			    "Also remove old jobs whose packages nobody has fetched"),
		FLAG_OPTION("dry-run", 'n', dry_run, "List what would go, and remove nothing"),
		AGENT_PATH_OPTION(agent_path),
		JSON_OPTION(json),
		{ NULL },
	};
	g_auto(GStrv) operands = options_parse(argv, &usage, entries, NULL, error);
	g_autoptr(json_t) call = call_new(CALL_GC, NULL);
	g_autoptr(json_t) document = json_pack("{s[]}", "hosts");
	int status = 0;

	if (!operands || !set_limits(call, age, size, error))
		return ERROR_INPUT;
	call_gc_drops_unfetched_set(call, drop_unfetched);
	call_gc_is_dry_run_set(call, dry_run);
	for (char **path = records; path && *path; path++)
		if (json_array_append_new(call_gc_keep_open(call), record_load(*path, error)) < 0)
			return ERROR_INPUT;
	for (const char *const *name = hosts ? (const char *const *)hosts : STRINGS("local"); *name; name++) {
		g_autoptr(GError) fault = NULL;
		g_autoptr(Host) host = host_find(*name, agent_path, &fault);
		json_t *report = host ? clean(host, call, size, json, &fault) : NULL;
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
	if (json)
		print_json(document);
	return status;
}

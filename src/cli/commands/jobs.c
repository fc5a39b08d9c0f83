#include "cli/commands.h"

#include "cli/session.h"
#include "cli/view/print.h"
#include "driver/jobs/jobs.h"
#include "model/record.h"
#include "model/request.h"

static char *running_time(const json_t *record)
{
	g_autoptr(GDateTime) start = g_date_time_new_from_iso8601(document_text(record, "started"), NULL);
	g_autoptr(GDateTime) end =
		record_is_finished(record)
			? g_date_time_new_from_iso8601(document_text(record, "finished"), NULL)
			: g_date_time_new_now_utc();

	/* A lost job's end is only when somebody noticed. */
	if (!start || !end || record_status(record) == STATUS_LOST)
		return g_strdup("-");
	return print_duration((double)g_date_time_difference(end, start) / G_USEC_PER_SEC);
}

static void print_jobs(const json_t *records)
{
	g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);

	g_ptr_array_add(rows,
			g_strdupv((char **)STRINGS("JOB", "PACKAGE", "PROFILE", "STATUS", "TIME", "STAGE")));
	document_each(record, records) {
		bool ok = record_status(record) == STATUS_OK;
		const json_t *profile = request_profile(record_request(record));
		g_autofree char *status = g_strconcat(ok			   ? GREEN
						      : record_is_finished(record) ? RED
										   : YELLOW,
						      document_text(record, "status"), NULL);
		g_autofree char *time = running_time(record);
		g_ptr_array_add(rows, g_strdupv((char **)STRINGS(record_job(record), record_name(record),
								 document_text(profile, "name"), status, time,
								 ok ? "-" : document_text(record, "stage"))));
	}
	print_table(stdout, rows);
}

int cmd_jobs(char **argv, GError **error)
{
	static const Usage usage = { NULL, "Lists the jobs of this machine, or of hosts, oldest first.", 0,
				     0 };
	g_autofree char *agent_path = NULL;
	g_auto(GStrv) hosts = NULL;
	gboolean json = FALSE;
	const GOptionEntry entries[] = {
		LIST_OPTION("host", 'H', hosts, "An ssh destination or a configured host; repeatable",
			    "DEST"),
		FLAG_OPTION("json", 0, json, "Print the records as JSON"),
		AGENT_PATH_OPTION(agent_path),
		{ NULL },
	};
	g_auto(GStrv) operands = options_parse(argv, &usage, entries, NULL, error);
	g_autoptr(json_t) records = json_array();

	if (!operands)
		return ERROR_INPUT;
	for (const char *const *name = hosts ? (const char *const *)hosts : STRINGS("local"); *name; name++) {
		g_autoptr(Session) session = session_new(host_find(*name, agent_path, error), json);
		g_autoptr(json_t) listed = session ? jobs_list(session->connection, !json, error) : NULL;
		if (!listed)
			return ERROR_HOST;
		json_array_extend(records, listed);
	}
	if (json)
		session_conclude(true, records);
	else
		print_jobs(records);
	return 0;
}

#include "cli/session.h"

#include "base/interrupt.h"
#include "cli/view/print.h"
#include "cli/view/summary.h"
#include "driver/jobs/delivery.h"
#include "driver/jobs/jobs.h"
#include "driver/jobs/note.h"
#include "model/record.h"
#include "model/request.h"

Session *session_new(Host *host, bool json)
{
	if (!host)
		return NULL;
	Session *session = g_new(Session, 1);
	Console *console = console_new(json ? stderr : stdout);

	interrupt_catch();
	*session = (Session){ host, console, connection_new(host, console_reporter(console)), json };
	return session;
}

void session_free(Session *session)
{
	connection_free(session->connection);
	console_free(session->console);
	host_free(session->host);
	g_free(session);
}

static void add_way_back(const char *id, GError **error)
{
	bool is_plain = g_regex_match_simple("^[\\w@.:-]+\\z", id, 0, 0);
	g_autofree char *word = is_plain ? g_strdup(id) : g_shell_quote(id);
	g_autofree char *cause = (*error)->message;

	if (error_is(*error, ERROR_INTERRUPTED))
		(*error)->message = g_strdup_printf("detached; the job goes on\nFollow it again: pkgferry "
						    "attach %s\nStop it:         pkgferry cancel %s",
						    word, word);
	else
		(*error)->message = g_strdup_printf(
			"%s\nThe job stays on its host. Try again with: pkgferry attach %s", cause, word);
}

json_t *session_collect(Session *session, const char *id, const char *output, GError **error)
{
	json_t *record =
		delivery_run(session->connection, id, &(Delivery){ output, session->repository }, error);

	console_settle(session->console);
	if (record)
		summary_print(record, output);
	else if (!error_is(*error, ERROR_INPUT))
		add_way_back(id, error);
	return record;
}

json_t *session_run(Session *session, json_t *request, const JobFolders *folders, bool detach, GError **error)
{
	const char *id = request_job(request);
	g_autoptr(json_t) record =
		note_create(request, session->host, folders, !session->has_foreign_options, error)
			? jobs_submit(session->connection, request, error)
			: NULL;

	if (!record)
		return NULL;

	reporter_step(console_reporter(session->console), "Started job %s on %s", id,
		      host_label(session->host));
	if (!detach)
		return session_collect(session, id, folders->output, error);
	if (!session->json)
		print(stdout, "%s\n", id);
	return g_steal_pointer(&record);
}

int session_conclude(bool json, json_t *records)
{
	g_autoptr(json_t) document = json_pack("{sO}", "jobs", records);
	int status = 0;

	document_each(record, records)
		status = MAX(status, record_exit_status(record));
	if (json)
		print_json(document);
	return status;
}

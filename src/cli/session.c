#include "cli/session.h"

#include "base/interrupt.h"
#include "cli/view/print.h"
#include "cli/view/results.h"
#include "driver/jobs/note.h"
#include "driver/twins/orders.h"
#include "driver/twins/overview.h"
#include "model/record.h"
#include "model/request.h"

Session *session_new(Host *host, bool json)
{
	if (!host)
		return NULL;
	Session *session = g_new(Session, 1);
	Console *console = console_new(json ? stderr : stdout);
	Reporter *reporter = console_reporter(console);

	interrupt_catch();
	*session = (Session){ host, console, reporter, connection_new(host, reporter), json };
	return session;
}

Session *session_for_build(const BuildOptions *options, GError **error)
{
	Host *host = options->resume
			     ? submitted_host(options->resume, options->agent_path, error)
			     : host_find(options->hosts ? *options->hosts : NULL, options->agent_path, error);
	/* With --detach standard output holds the id alone, whatever a describe job prints. */
	Session *session = session_new(host, options->json || options->detach);

	if (session)
		session->json = options->json;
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

/* The build is done, so not even Ctrl-C here takes its result away. */
static void leave_twin_jobs(const Session *session, const json_t *record)
{
	twins_overview_remember(record);
	json_decref(twin_orders_fill(&(TwinSupply){ session->connection, session->reporter, .is_idle = true },
				     record, NULL));
}

json_t *session_collect(Session *session, const char *id, const Delivery *delivery, GError **error)
{
	json_t *record = delivery_run(session->connection, id, delivery, error);

	if (record)
		leave_twin_jobs(session, record);
	console_settle(session->console);
	if (record)
		summary_print(record, delivery->output);
	else if (!error_is(*error, ERROR_INPUT))
		add_way_back(id, error);
	return record;
}

json_t *session_run(Session *session, const Submission *submission, bool detach, GError **error)
{
	const char *id = request_job(submission->request);
	g_autoptr(json_t) record = submission_start(submission, session->connection, error);

	if (!record)
		return NULL;

	reporter_step(session->reporter, "Started job %s on %s", id, host_label(session->host));
	if (!detach)
		return session_collect(session, id, &(Delivery){ submission->output, submission->repository },
				       error);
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

int session_save_port(const PortSave *save, const char *agent_path, GError **error)
{
	g_autoptr(Session) session = session_new(submitted_host(save->id, agent_path, error), false);
	g_autoptr(GString) notes = g_string_new(NULL);

	if (!session || !kept_tree_save(session->connection, save, notes, error))
		return ERROR_FAILED;
	port_print_notes(notes);
	print(stderr, GREEN "==>" PLAIN BOLD " Go on with:" PLAIN " pkgferry build --resume %s\n", save->id);
	return 0;
}

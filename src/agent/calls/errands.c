/* Both ends of an errand: a host's agent hands it over, and the driver's own agent runs it. */
#include "agent/calls/calls.h"

#include <poll.h>
#include <unistd.h>

#include "agent/errands/errands.h"
#include "base/relay.h"
#include "job/folder.h"

enum {
	POLL_MS = 100
};

json_t *answer_errand(Wire *wire G_GNUC_UNUSED, const json_t *call, GError **error)
{
	const char *id = call_job_id(call, error);
	g_autofree char *folder = id ? job_folder_path(id, JOB_ERRANDS) : NULL;
	const json_t *answer = call_answer(call);

	if (!id || (answer && !errands_answer(folder, errand_ticket(answer), answer, error)))
		return NULL;
	for (;;) {
		json_t *errand = errands_take(folder);

		if (errand || !call_waits(call))
			return errand ?: json_false();
		/* The driver sends nothing during a call, so input here is the end of it. */
		if (poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, POLL_MS) > 0) {
			error_set(error, ERROR_LINK, "the driver has left");
			return NULL;
		}
	}
}

static json_t *run_errand(void *call, Reporter *reporter, GError **error)
{
	static ErrandFunction *const functions[] = {
		[ERRAND_DATABASES] = errand_databases, [ERRAND_STAGE0] = errand_stage0,
		[ERRAND_EXPLAIN] = errand_explain,     [ERRAND_OFFERS] = errand_list_offers,
		[ERRAND_PACKAGES] = errand_packages,   [ERRAND_SIGNATURES] = errand_signatures,
		[ERRAND_DOWNLOADS] = errand_downloads, [ERRAND_CLONE] = errand_clone,
	};
	ErrandRun run = { call_errand(call), call_permit(call), .reporter = reporter };
	ErrandKind kind = errand_kind(run.errand);
	g_autoptr(Profile) profile = NULL;

	if (kind == ERRAND_UNKNOWN) {
		error_set(error, ERROR_HOST,
			  "the pkgferry on %s does not know this kind of download\nUpgrade it.",
			  g_get_host_name());
		return NULL;
	}
	if (kind != ERRAND_DOWNLOADS && kind != ERRAND_CLONE) {
		if (!(run.profile = profile = permit_profile(run.permit, errand_arch(run.errand), error)))
			return NULL;
		profile->is_offline = errand_is_offline(run.errand);
	}
	return functions[kind](&run, error);
}

typedef struct {
	Reporter reporter;
	Wire *wire;
} Teller;

static void tell_message(Reporter *reporter, ReportKind kind, const char *text)
{
	g_autoptr(json_t) event = event_new(EVENT_MESSAGE);

	event_report_kind_set(event, kind);
	event_label_set(event, text);
	wire_send(((Teller *)reporter)->wire, event, NULL);
}

static void tell_progress(Reporter *reporter, const char *label, int64_t done, int64_t total)
{
	g_autoptr(json_t) event = event_new(EVENT_PROGRESS);

	event_label_set(event, label);
	event_done_set(event, done);
	event_total_set(event, total);
	wire_send(((Teller *)reporter)->wire, event, NULL);
}

/* A failure is the job's, and so part of the answer. */
json_t *answer_run_errand(Wire *wire, const json_t *call, GError **error G_GNUC_UNUSED)
{
	Teller teller = { { tell_message, NULL, tell_progress }, wire };
	g_autoptr(GError) fault = NULL;
	json_t *answer = json_object();

	errand_ticket_set(answer, errand_ticket(call_errand(call)));
	errand_results_set(answer, relay_call(run_errand, (void *)call, &teller.reporter, &fault));
	if (fault) {
		errand_error_set(answer, fault->message);
		errand_error_code_set(answer, fault->code);
	}
	return answer;
}

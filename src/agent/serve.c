/* The agent's side of the protocol. */
#include "agent/calls/calls.h"
#include "agent/doctor.h"
#include "agent/launch/launcher.h"
#include "base/relay.h"
#include "job/gc/gc.h"
#include "job/job.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	IDLE_TIMEOUT = 900, /* sshd may never tell that the driver is gone */
};

typedef struct {
	Reporter reporter;
	json_t *warnings;
} Listener;

static void keep_warning(Reporter *reporter, ReportKind kind, const char *text)
{
	if (kind == REPORT_WARNING)
		json_array_append_new(((Listener *)reporter)->warnings, document_new_string(text));
}

static json_t *collect(void *call, Reporter *reporter, GError **error)
{
	return gc_run(call, launcher_record, reporter, error);
}

json_t *answer_gc(Wire *wire G_GNUC_UNUSED, const json_t *call, GError **error)
{
	g_autoptr(json_t) warnings = json_array();
	Listener listener = { { keep_warning }, warnings };
	json_t *report = relay_call(collect, (void *)call, &listener.reporter, error);

	if (!report)
		return NULL;
	gc_reply_warnings_set(report, json_incref(warnings));
	agent_clean_nodes(call, report);
	return report;
}

json_t *answer_unfetched(Wire *wire G_GNUC_UNUSED, const json_t *call G_GNUC_UNUSED,
			 GError **error G_GNUC_UNUSED)
{
	return gc_unfetched(launcher_record);
}

static json_t *examine(void *call, Reporter *reporter G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
	return doctor_examine(call);
}

json_t *answer_doctor(Wire *wire G_GNUC_UNUSED, const json_t *call, GError **error)
{
	return relay_call(examine, (void *)call, NULL, error);
}

#define ANSWER(constant, name) [constant] = answer_##name,
static CallFunction *const answers[] = { CALLS(ANSWER) };

typedef struct {
	Wire *wire;
	GAsyncQueue *started, *stop;
} Pinger;

static void *ping(void *data)
{
	const Pinger *pinger = data;

	g_async_queue_push(pinger->started, data);
	while (!g_async_queue_timeout_pop(pinger->stop, WIRE_PING_MS * 1000) &&
	       wire_send_data(pinger->wire, "", 0, NULL))
		;
	return NULL;
}

static json_t *answer(Wire *wire, const json_t *call, GError **error)
{
	g_autoptr(GAsyncQueue) started = g_async_queue_new();
	g_autoptr(GAsyncQueue) stop = g_async_queue_new();
	Pinger pinger = { wire, started, stop };

	if (call_kind(call) == CALL_UNKNOWN) {
		error_set(error, ERROR_HOST, "the pkgferry %s on %s does not know the call '%s'\nUpgrade it.",
			  PKGFERRY_VERSION, g_get_host_name(), call_kind_text(call));
		return NULL;
	}
	GThread *thread = g_thread_new("ping", ping, &pinger);
	/* A thread allocates only as it starts. A call that forked then would inherit the allocator's lock,
	 * held. */
	g_async_queue_pop(started);
	json_t *reply = answers[call_kind(call)](wire, call, error);
	g_async_queue_push(stop, &pinger);
	g_thread_join(thread);
	return reply;
}

static bool serve_one(Wire *wire, GError **error)
{
	g_autoptr(GError) fault = NULL;
	Frame frame;

	if (!wire_receive(wire, &frame, error))
		return false;
	/* Data here is the rest of an upload that was refused. */
	if (!frame.message)
		return true;
	g_autoptr(json_t) call = json_incref(frame.message);
	g_autoptr(json_t) reply = answer(wire, call, &fault);
	if (error_is(fault, ERROR_LINK))
		return error_set(error, ERROR_LINK, "%s", fault->message);
	return call_send_reply(wire, reply, fault, error);
}

bool agent_serve(GError **error)
{
	g_autoptr(GError) fault = NULL;
	g_autoptr(json_t) hello = json_object();

	if (isatty(STDIN_FILENO))
		return error_set(error, ERROR_INPUT,
				 "the agent speaks to another pkgferry, not to a terminal\nUse 'pkgferry "
				 "build -H HOST'.");
	signal(SIGPIPE, SIG_IGN);
	umask(022);
	hello_protocol_set(hello, WIRE_PROTOCOL);
	hello_version_set(hello, PKGFERRY_VERSION);
	hello_host_set(hello, job_describe_host());
	/* The frames get a descriptor of their own, out of reach of anything that a library prints. */
	g_autoptr(Wire) wire =
		wire_new(STDIN_FILENO, fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3), -1, IDLE_TIMEOUT);
	dup2(STDERR_FILENO, STDOUT_FILENO);
	if (wire_send_marker(wire, WIRE_AGENT_MARKER, &fault) && wire_send(wire, hello, &fault) &&
	    wire_await_marker(wire, WIRE_DRIVER_MARKER, false, &fault))
		while (serve_one(wire, &fault))
			;
	return error_is(fault, ERROR_LINK) || error_set(error, ERROR_HOST, "%s", fault->message);
}

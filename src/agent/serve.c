/* The agent's side of the protocol. */
#include "agent/calls/calls.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "gpu/gpus.h"

enum {
	IDLE_TIMEOUT = 900 /* sshd may never tell that the driver is gone */
};

/* clang-format off */
static const struct {
	const char *name;
	CallFunction *answer;
} calls[] = {
	{ "missing", call_missing },
	{ "put", call_put },
	{ "get", call_get },
	{ "download", call_download },
	{ "convert", call_convert },
	{ "pack", call_pack },
	{ "submit", call_submit },
	{ "follow", call_follow },
	{ "fetch", call_fetch },
	{ "fetched", call_fetched },
	{ "record", call_record },
	{ "jobs", call_jobs },
	{ "cancel", call_cancel },
	{ "forget", call_forget },
	{ "edits", call_edits },
	{ "inventory", call_inventory },
	{ "offers", call_offers },
	{ "unfetched", call_unfetched },
	{ "gc", call_gc },
	{ "doctor", call_doctor },
};
/* clang-format on */

typedef struct {
	Wire *wire;
	GAsyncQueue *stop;
} Pinger;

json_t *agent_describe_host(void)
{
	struct utsname system;

	uname(&system);
	return json_pack("{so so so si sI so}", "name", document_new_string(system.nodename), "machine",
			 document_new_string(system.machine), "kernel", document_new_string(system.release),
			 "cpus", (int)g_get_num_processors(), "memory",
			 (json_int_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), "gpus",
			 gpus_find(gpus_topology_folder(), (const char *const *)environ));
}

static void *ping(void *data)
{
	const Pinger *pinger = data;

	while (!g_async_queue_timeout_pop(pinger->stop, WIRE_PING_MS * 1000) &&
	       wire_send_data(pinger->wire, "", 0, NULL))
		;
	return NULL;
}

static json_t *answer(Wire *wire, const json_t *call, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(calls); i++) {
		if (!g_str_equal(calls[i].name, document_text(call, "call")))
			continue;
		g_autoptr(GAsyncQueue) stop = g_async_queue_new();
		Pinger pinger = { wire, stop };
		GThread *thread = g_thread_new("ping", ping, &pinger);
		json_t *reply = calls[i].answer(wire, call, error);
		g_async_queue_push(stop, &pinger);
		g_thread_join(thread);
		return reply;
	}
	error_set(error, ERROR_HOST, "the pkgferry %s on %s does not know the call '%s'\nUpgrade it.",
		  PKGFERRY_VERSION, g_get_host_name(), document_text(call, "call"));
	return NULL;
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
	json_t *reply = answer(wire, call, &fault);
	if (error_is(fault, ERROR_LINK))
		return error_set(error, ERROR_LINK, "%s", fault->message);
	g_autoptr(json_t) message = reply ? json_pack("{so}", "reply", reply)
					  : json_pack("{s{si so}}", "error", "code", error_exit_status(fault),
						      "message", document_new_string(fault->message));
	return wire_send(wire, message, error);
}

bool agent_serve(GError **error)
{
	g_autoptr(GError) fault = NULL;
	g_autoptr(json_t) hello = json_pack("{si ss so}", "protocol", WIRE_PROTOCOL, "version",
					    PKGFERRY_VERSION, "host", agent_describe_host());

	if (isatty(STDIN_FILENO))
		return error_set(error, ERROR_INPUT,
				 "the agent speaks to another pkgferry, not to a terminal\nUse 'pkgferry "
				 "build -H HOST'.");
	signal(SIGPIPE, SIG_IGN);
	umask(022);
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

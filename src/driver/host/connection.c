#include "driver/host/connection.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/settings.h"
#include "driver/host/logins.h"

enum {
	DEFAULT_LINK_TIMEOUT = 20,
	DEFAULT_PATIENCE = 3600,
	LOGIN_GRACE = 4,      /* a login takes longer than a ping */
	PROMPT_TIMEOUT = 120, /* ssh may ask for a passphrase or about a host key */
	FIRST_PAUSE_MS = 100,
	LONGEST_PAUSE_MS = 15 * 1000,
	SOUND_LINK_US = 5 * G_USEC_PER_SEC,
	BARREN_LIMIT = 6,
	EXIT_GRACE_MS = 1000,
	SSH_FAILED = 255,
};

struct Connection {
	const Host *host;
	Reporter *reporter;
	int patience;
	GPid process; /* ssh, or the agent itself */
	Wire *wire;
	json_t *hello; /* once the host has been reached */
	bool has_progressed;
	bool avoids_master; /* which may be as dead as the link that broke */
	bool needs_master;  /* the host lets nobody in without a prompt */
};

typedef enum {
	LOGIN_DONE,
	LOGIN_FAILED,
	LOGIN_SILENT,
	LOGIN_REFUSED,
} Login;

static int seconds_from(const char *variable, int otherwise)
{
	gint64 seconds;

	return g_getenv(variable) && settings_parse_duration(g_getenv(variable), &seconds) ? (int)seconds
											   : otherwise;
}

int connection_default_patience(void)
{
	return seconds_from("PKGFERRY_RECONNECT_TIMEOUT", DEFAULT_PATIENCE);
}

Connection *connection_new(const Host *host, Reporter *reporter)
{
	Connection *connection = g_new(Connection, 1);

	*connection = (Connection){ host, reporter, connection_default_patience() };
	signal(SIGPIPE, SIG_IGN);
	return connection;
}

static void hang_up(Connection *connection)
{
	g_clear_pointer(&connection->wire, wire_free);
	if (connection->process) {
		kill(connection->process, SIGKILL);
		child_wait(connection->process);
	}
	connection->process = 0;
}

void connection_free(Connection *connection)
{
	hang_up(connection);
	json_decref(connection->hello);
	g_free(connection);
}

const Host *connection_host(const Connection *connection)
{
	return connection->host;
}

Reporter *connection_reporter(const Connection *connection)
{
	return connection->reporter;
}

void connection_set_patience(Connection *connection, int seconds)
{
	connection->patience = seconds;
}

bool connection_is_refused(const Connection *connection)
{
	return login_refusal(connection->host);
}

void connection_note_progress(Connection *connection)
{
	connection->has_progressed = true;
}

static void prepare_child(void *unused G_GNUC_UNUSED)
{
	signal(SIGPIPE, SIG_DFL);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
}

static bool spawn(Connection *connection, unsigned manner, int timeout, GError **error)
{
	g_auto(GStrv) command = host_node_command(connection->host, STRINGS("agent"), manner, error);
	g_auto(Pipe) input = { -1, -1 }, output = { -1, -1 }, complaints = { -1, -1 };
	g_autoptr(GError) fault = NULL;

	if (!command || !pipe_open(&input, error) || !pipe_open(&output, error) ||
	    !pipe_open(&complaints, error))
		return false;
	/* A local agent shows under its own name. */
	g_autofree char *program = *command;
	*command = g_strdup(g_path_is_absolute(program) ? "pkgferry" : program);
	connection->process =
		child_start(&(Child){ (const char *const *)command, .program = program },
			    (int[]){ output.read, input.write, complaints.write }, 3, prepare_child, &fault);
	if (!connection->process)
		return error_set(error, ERROR_HOST, "%s\nInstall OpenSSH's client, or set PKGFERRY_SSH.",
				 fault->message);
	connection->wire = wire_new(g_steal_fd(&input.read), g_steal_fd(&output.write),
				    g_steal_fd(&complaints.read), timeout);
	return true;
}

/* -1 if it is still running. */
static int exit_status(Connection *connection)
{
	int status;

	for (int waited = 0; waited < EXIT_GRACE_MS; waited += 10, g_usleep(10 * 1000))
		if (waitpid(connection->process, &status, WNOHANG) > 0) {
			connection->process = 0;
			return child_exit_status(status);
		}
	return -1;
}

static bool explain_silence(Connection *connection, int status, const GError *fault, GError **error)
{
	const Host *host = connection->host;
	g_autofree char *complaints = g_strstrip(g_strdup(wire_complaints(connection->wire)));
	const char *last = strrchr(complaints, '\n') ? strrchr(complaints, '\n') + 1 : complaints;
	const char *reason = *last ? last : fault->message;

	if (status == SSH_FAILED)
		return error_set(error, ERROR_LINK, "cannot reach %s: %s\nCheck that 'ssh %s' logs in.",
				 host_label(host), reason, host->destination ? host->destination : "HOST");
	if (status >= 0)
		return error_set(error, ERROR_LINK,
				 "no pkgferry agent runs on %s: %s\n"
				 "Install pkgferry there ('pkgferry host add --install'), or name it with "
				 "--agent-path.",
				 host_label(host), reason);
	return error_set(error, ERROR_LINK,
			 "cannot reach the agent on %s: %s\n"
			 "Check the link, and that the login shell there does not keep reading its input.",
			 host_label(host), fault->message);
}

static bool check_hello(const Connection *connection, const json_t *hello, GError **error)
{
	int64_t protocol = hello_protocol(hello);

	if (protocol == WIRE_PROTOCOL)
		return true;
	return error_set(error, ERROR_HOST,
			 "the pkgferry on %s is version %.40s with protocol %" G_GINT64_FORMAT
			 ", and this one is %s with protocol %d\n"
			 "Upgrade the one on %s.",
			 host_label(connection->host), hello_version(hello), protocol, PKGFERRY_VERSION,
			 WIRE_PROTOCOL,
			 protocol < WIRE_PROTOCOL ? host_label(connection->host) : "this machine");
}

static Login log_in(Connection *connection, unsigned manner, bool is_slow, GError **error)
{
	int timeout = MAX(seconds_from("PKGFERRY_LINK_TIMEOUT", DEFAULT_LINK_TIMEOUT), 1);
	g_autoptr(GError) fault = NULL;

	hang_up(connection);
	g_clear_error(error);
	if (!spawn(connection, manner | (connection->avoids_master ? SSH_DIRECT : 0),
		   timeout + (is_slow ? PROMPT_TIMEOUT : LOGIN_GRACE), error))
		return LOGIN_FAILED;
	if (wire_await_marker(connection->wire, WIRE_AGENT_MARKER, true, &fault)) {
		wire_set_timeout(connection->wire, timeout);
		return LOGIN_DONE;
	}
	if (!interrupt_check(error))
		return LOGIN_FAILED;
	int status = exit_status(connection);
	explain_silence(connection, status, fault, error);
	if (status == SSH_FAILED && connection->host->destination &&
	    login_was_refused(wire_complaints(connection->wire)))
		return LOGIN_REFUSED;
	return status < 0 ? LOGIN_SILENT : LOGIN_FAILED;
}

/* A master may have lost its link before we came. A jump host or a security key may still want the user. */
static Login log_in_unasked(Connection *connection, bool can_prompt, GError **error)
{
	const Host *host = connection->host;
	unsigned manner = can_prompt ? SSH_UNASKED : 0;
	bool is_slow = can_prompt && !connection->hello;
	Login login = log_in(connection, manner, is_slow && !login_has_master(host), error);

	if (login != LOGIN_SILENT || connection->avoids_master || connection->needs_master ||
	    !login_has_master(host))
		return login;
	connection->avoids_master = true;
	return log_in(connection, manner, is_slow, error);
}

static bool check_welcome(const Host *host, GError **error)
{
	const char *refusal = login_refusal(host);

	g_clear_error(error);
	return !refusal || error_set(error, ERROR_LINK, "%s", refusal);
}

/* Logins that ask nothing run side by side, and the others take turns at the terminal. */
static bool reach_agent(Connection *connection, GError **error)
{
	const Host *host = connection->host;
	bool can_prompt = host->destination && login_can_prompt();
	G_GNUC_UNUSED g_autoptr(GMutexLocker) turn = NULL;

	if (!check_welcome(host, error))
		return false;
	Login login = can_prompt && login_prompts(host) ? LOGIN_REFUSED
							: log_in_unasked(connection, can_prompt, error);
	if (login == LOGIN_REFUSED && can_prompt) {
		login_note_prompt(host);
		turn = login_take_terminal();
		if (!check_welcome(host, error) || !interrupt_check(error))
			return false;
		login = log_in(connection, 0, true, error);
	} else if (login == LOGIN_REFUSED && connection->avoids_master && login_has_master(host)) {
		connection->avoids_master = false;
		connection->needs_master = true;
		return false;
	}
	if (login == LOGIN_REFUSED)
		login_note_refusal(host, (*error)->message);
	return login == LOGIN_DONE;
}

static bool dial(Connection *connection, GError **error)
{
	Frame frame;

	if (!reach_agent(connection, error) || !wire_receive(connection->wire, &frame, error) ||
	    !check_hello(connection, frame.message, error))
		return false;
	if (!connection->hello)
		connection->hello = json_incref(frame.message);
	return wire_send_marker(connection->wire, WIRE_DRIVER_MARKER, error);
}

/* The state of one outage. */
typedef struct {
	gint64 since; /* 0 while all is well */
	int pause_ms;
	int barren; /* connections in a row that opened and broke with nothing done */
} Outage;

static bool wait_to_retry(Connection *connection, Outage *outage, const GError *fault, GError **error)
{
	const char *label = host_label(connection->host);
	int cause_length = error_summary_length(fault->message);
	gint64 now = g_get_monotonic_time();

	if (!interrupt_check(error))
		return false;
	if (!connection->hello)
		return error_set(error, ERROR_HOST, "%s", fault->message);
	if (connection_is_refused(connection))
		return error_set(error, ERROR_LINK, "%s", fault->message);
	connection->avoids_master = !connection->needs_master;
	if (!outage->since) {
		*outage = (Outage){ now, FIRST_PAUSE_MS };
		reporter_warn(connection->reporter, "Lost the link to %s (%.*s); reconnecting...", label,
			      cause_length, fault->message);
	}
	if (outage->barren >= BARREN_LIMIT || (now - outage->since) / G_USEC_PER_SEC >= connection->patience)
		return error_set(error, ERROR_LINK, "gave up on the link to %s: %.*s", label, cause_length,
				 fault->message);
	int pause_ms = outage->pause_ms;
	outage->pause_ms = MIN(pause_ms * 2, LONGEST_PAUSE_MS);
	return interrupt_sleep(pause_ms, error);
}

json_t *connection_retry(Connection *connection, Exchange *exchange, void *data, GError **error)
{
	/* An agent leaves when it has had no call for long, which is no outage. */
	if (connection->wire && wire_is_closed(connection->wire))
		hang_up(connection);
	for (Outage outage = { 0 };;) {
		g_autoptr(GError) fault = NULL;

		if (connection->wire || dial(connection, &fault)) {
			gint64 start = g_get_monotonic_time();
			if (outage.since)
				reporter_note(connection->reporter, "Reconnected to %s",
					      host_label(connection->host));
			connection->has_progressed = false;
			json_t *result = exchange(connection->wire, data, &fault);
			if (result)
				return result;
			if (connection->has_progressed || g_get_monotonic_time() - start > SOUND_LINK_US)
				outage = (Outage){ 0 };
			outage.barren++;
		}
		/* After any error the stream may be in the middle of an answer. */
		hang_up(connection);
		if (!error_is(fault, ERROR_LINK)) {
			g_propagate_error(error, g_steal_pointer(&fault));
			return NULL;
		}
		if (!wait_to_retry(connection, &outage, fault, error))
			return NULL;
	}
}

static json_t *do_nothing(Wire *wire G_GNUC_UNUSED, void *data G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
	return json_true();
}

const json_t *connection_hello(Connection *connection, GError **error)
{
	return connection->hello || connection_retry(connection, do_nothing, NULL, error) ? connection->hello
											  : NULL;
}

static json_t *make_call(Wire *wire, void *call, GError **error)
{
	return call_make(wire, call, NULL, NULL, error);
}

json_t *connection_call(Connection *connection, json_t *call, GError **error)
{
	g_autoptr(json_t) owned = call;

	return connection_retry(connection, make_call, owned, error);
}

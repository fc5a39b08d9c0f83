#include "base/relay.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/child.h"
#include "base/files.h"

/* The channel carries one JSON object a line. */
typedef struct {
	Reporter reporter;
	int channel;
} Sender;

static void send_line(int channel, json_t *message)
{
	g_autofree char *text = json_dumps(message, JSON_COMPACT);
	g_autofree char *line = g_strconcat(text, "\n", NULL);

	fd_write_all(channel, line, strlen(line));
	json_decref(message);
}

static void send_message(Reporter *reporter, ReportKind kind, const char *text)
{
	send_line(((Sender *)reporter)->channel,
		  json_pack("{so si}", "say", document_new_string(text), "kind", kind));
}

static void send_output(Reporter *reporter, const char *data, size_t size)
{
	g_autofree char *encoded = g_base64_encode((const guchar *)data, size);

	send_line(((Sender *)reporter)->channel, json_pack("{ss}", "output", encoded));
}

static void send_progress(Reporter *reporter, const char *label, int64_t done, int64_t total)
{
	send_line(((Sender *)reporter)->channel,
		  json_pack("{so sI sI}", "progress", document_new_string(label), "done", (json_int_t)done,
			    "total", (json_int_t)total));
}

void relay_send_error(int channel, const GError *error)
{
	send_line(channel, json_pack("{so si}", "error", document_new_string(error->message), "code",
				     error->domain == FERRY_ERROR ? error->code
								  : (int)(ERROR_HOST | error_cause(error))));
}

void relay_serve(int channel, RelayFunction *function, void *data)
{
	Sender sender = { { send_message, send_output, send_progress }, channel };
	g_autoptr(GError) error = NULL;
	json_t *result = function(data, &sender.reporter, &error);

	if (result)
		send_line(channel, json_pack("{so}", "result", result));
	else if (error)
		relay_send_error(channel, error);
}

static void take_line(const char *line, size_t size, Reporter *reporter, json_t **result, GError **error)
{
	g_autoptr(json_t) message = json_loadb(line, size, 0, NULL);

	if (document_string(message, "say")) {
		reporter_say(reporter, document_integer(message, "kind"), "%s",
			     document_text(message, "say"));
	} else if (document_string(message, "output")) {
		g_autofree guchar *data = g_base64_decode(document_text(message, "output"), &size);
		reporter_output(reporter, (const char *)data, size);
	} else if (json_object_get(message, "progress")) {
		reporter_progress(reporter, document_string(message, "progress"),
				  document_integer(message, "done"), document_integer(message, "total"));
	} else if (document_string(message, "error") && !*error) {
		error_set(error, document_integer(message, "code"), "%s", document_text(message, "error"));
	} else if (!*result) {
		*result = json_incref(json_object_get(message, "result"));
	}
}

bool relay_collect(int channel, int output, Reporter *reporter, json_t **result, GError **error)
{
	struct pollfd streams[] = { { output, POLLIN }, { channel, POLLIN } };
	g_autoptr(GString) pending = g_string_new(NULL);
	GError *fault = NULL;
	char block[64 * 1024];

	while (streams[0].fd >= 0 || streams[1].fd >= 0) {
		if (poll(streams, G_N_ELEMENTS(streams), -1) < 0)
			continue;
		struct pollfd *ready = streams[0].revents ? &streams[0] : &streams[1];
		ssize_t count = TEMP_FAILURE_RETRY(read(ready->fd, block, sizeof(block)));
		if (count <= 0) {
			ready->fd = -1;
		} else if (ready->fd == output) {
			reporter_output(reporter, block, count);
		} else {
			size_t searched = pending->len;
			g_string_append_len(pending, block, count);
			for (char *end; (end = strchr(pending->str + searched, '\n')); searched = 0) {
				take_line(pending->str, end - pending->str, reporter, result, &fault);
				g_string_erase(pending, 0, end + 1 - pending->str);
			}
		}
	}
	if (fault)
		g_propagate_error(error, fault);
	return !fault;
}

json_t *relay_call(RelayFunction *function, void *data, Reporter *reporter, GError **error)
{
	g_autoptr(json_t) result = NULL;
	g_auto(Pipe) channel = { -1, -1 };
	pid_t parent = getpid();

	if (!pipe_open(&channel, error))
		return NULL;
	pid_t child = fork();
	if (child == 0) {
		fd_close(&channel.read);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (getppid() == parent)
			relay_serve(channel.write, function, data);
		_exit(0);
	}
	fd_close(&channel.write);
	if (child < 0) {
		error_set_errno(error, ERROR_HOST, "cannot start a process");
		return NULL;
	}
	bool ok = relay_collect(channel.read, -1, reporter, &result, error);
	int status = child_wait(child);
	if (ok && !result)
		error_set(error, ERROR_HOST, "a process of pkgferry died with status %d", status);
	return ok ? g_steal_pointer(&result) : NULL;
}

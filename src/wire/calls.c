#include "wire/calls.h"

#define CALL_NAME(constant, name) #name,
const char *const call_names[] = { "", CALLS(CALL_NAME) NULL };

OBJECT_FIELD(answer_reply, "reply");
OBJECT_FIELD(answer_error, "error");
INTEGER_FIELD(answer_error_code, "error", "code");
TEXT_FIELD(answer_error_message, "error", "message");

json_t *call_new(Call kind, const char *job)
{
	json_t *call = json_object();

	call_kind_set(call, kind);
	call_job_set(call, job);
	return call;
}

json_t *event_new(Event kind)
{
	json_t *event = json_object();

	event_kind_set(event, kind);
	return event;
}

json_t *call_await_reply(Wire *wire, FrameHandler *handle, void *data, GError **error)
{
	for (Frame frame; wire_receive(wire, &frame, error);) {
		int64_t code = answer_error_code(frame.message);

		if (answer_reply(frame.message))
			return json_incref(answer_reply(frame.message));
		if (answer_error(frame.message)) {
			error_set(error, code == ERROR_FAILED || code == ERROR_INPUT ? code : ERROR_HOST,
				  "%.4000s", answer_error_message(frame.message));
			break;
		}
		if (handle && !handle(&frame, data, error))
			break;
	}
	return NULL;
}

json_t *call_make(Wire *wire, const json_t *call, FrameHandler *handle, void *data, GError **error)
{
	return wire_send(wire, call, error) ? call_await_reply(wire, handle, data, error) : NULL;
}

bool call_send_reply(Wire *wire, json_t *reply, const GError *fault, GError **error)
{
	g_autoptr(json_t) answer = json_object();

	answer_reply_set(answer, json_incref(reply));
	if (!reply) {
		answer_error_code_set(answer, error_exit_status(fault));
		answer_error_message_set(answer, fault->message);
	}
	return wire_send(wire, answer, error);
}

#include "agent/calls/calls.h"
#include "agent/doctor.h"
#include "agent/gc.h"
#include "base/relay.h"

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
	return gc_run(call, reporter, error);
}

json_t *answer_gc(Wire *wire G_GNUC_UNUSED, const json_t *call, GError **error)
{
	g_autoptr(json_t) warnings = json_array();
	Listener listener = { { keep_warning }, warnings };
	json_t *report = relay_call(collect, (void *)call, &listener.reporter, error);

	if (report)
		gc_reply_warnings_set(report, json_incref(warnings));
	return report;
}

json_t *answer_unfetched(Wire *wire G_GNUC_UNUSED, const json_t *call G_GNUC_UNUSED,
			 GError **error G_GNUC_UNUSED)
{
	return gc_unfetched();
}

static json_t *examine(void *call, Reporter *reporter G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
	return doctor_examine(call);
}

json_t *answer_doctor(Wire *wire G_GNUC_UNUSED, const json_t *call, GError **error)
{
	return relay_call(examine, (void *)call, NULL, error);
}

#include "base/reporter.h"

void reporter_say(Reporter *reporter, ReportKind kind, const char *format, ...)
{
	va_list arguments;

	if (!reporter || !reporter->message)
		return;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	reporter->message(reporter, kind, text);
}

void reporter_output(Reporter *reporter, const char *data, size_t size)
{
	if (reporter && reporter->output)
		reporter->output(reporter, data, size);
}

void reporter_progress(Reporter *reporter, const char *label, int64_t done, int64_t total)
{
	if (reporter && reporter->progress)
		reporter->progress(reporter, label, done, total);
}

const char *reporter_prefix(ReportKind kind)
{
	return kind == REPORT_STEP ? "==> " : kind == REPORT_NOTE ? "  -> " : "==> WARNING: ";
}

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

static void keep_head(Reporter *reporter, const char *data, size_t size)
{
	Capture *capture = (Capture *)reporter;

	g_string_append_len(capture->text, data, (gssize)MIN(size, capture->limit - capture->text->len));
}

static void keep_tail(Reporter *reporter, const char *data, size_t size)
{
	Capture *capture = (Capture *)reporter;

	reporter_output(capture->echo, data, size);
	g_string_append_len(capture->text, data, (gssize)size);
	if (capture->text->len > capture->limit)
		g_string_erase(capture->text, 0, (gssize)(capture->text->len - capture->limit));
}

Capture capture_head(size_t limit)
{
	return (Capture){ { .output = keep_head }, g_string_new(NULL), limit };
}

Capture capture_tail(size_t limit, Reporter *echo)
{
	return (Capture){ { .output = keep_tail }, g_string_new(NULL), limit, echo };
}

void capture_clear(Capture *capture)
{
	if (capture->text)
		g_string_free(g_steal_pointer(&capture->text), TRUE);
}

/* How a module tells what it is doing without printing. A NULL reporter discards everything. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
	REPORT_STEP,	/* "==> text" */
	REPORT_NOTE,	/* "  -> text" */
	REPORT_WARNING, /* "==> WARNING: text" */
} ReportKind;

/* Embed this first in a larger struct. Any callback may be NULL. */
typedef struct Reporter Reporter;
struct Reporter {
	void (*message)(Reporter *reporter, ReportKind kind, const char *text);
	/* Raw output of another program, in pieces of any size. */
	void (*output)(Reporter *reporter, const char *data, size_t size);
	/* Passing state, not for logs. A total of 0 is unknown; a NULL label ends the display. */
	void (*progress)(Reporter *reporter, const char *label, int64_t done, int64_t total);
};

void reporter_say(Reporter *reporter, ReportKind kind, const char *format, ...) G_GNUC_PRINTF(3, 4);
#define reporter_step(reporter, ...) reporter_say(reporter, REPORT_STEP, __VA_ARGS__)
#define reporter_note(reporter, ...) reporter_say(reporter, REPORT_NOTE, __VA_ARGS__)
#define reporter_warn(reporter, ...) reporter_say(reporter, REPORT_WARNING, __VA_ARGS__)

void reporter_output(Reporter *reporter, const char *data, size_t size);
void reporter_progress(Reporter *reporter, const char *label, int64_t done, int64_t total);

/* What makepkg puts in front of a line of this kind. */
const char *reporter_prefix(ReportKind kind);

/* A reporter that keeps up to `limit` bytes of the output: the first, or the last. */
typedef struct {
	Reporter reporter;
	GString *text;
	size_t limit;
	Reporter *echo; /* also gets all of the output, or NULL */
} Capture;

Capture capture_head(size_t limit);
Capture capture_tail(size_t limit, Reporter *echo);
void capture_clear(Capture *capture);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Capture, capture_clear)

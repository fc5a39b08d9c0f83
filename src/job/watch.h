/* What a supervisor observes of its job: time, silence, memory and disk. */
#pragma once

#include "base/document.h"
#include "model/options.h"

typedef struct {
	const char *id;
	int64_t timeout, silence_timeout; /* seconds; 0 for none */
	gint64 started, last_output, next_look;
	int64_t progress_stamp;
	int64_t peak_memory;
	int64_t oom_kills_before;
	bool disk_was_full;
} Watch;

void watch_start(Watch *watch, const char *id, const Options *options);

void watch_note_output(Watch *watch);

/* Call this often; it looks when a look is due. False, with ERROR_FAILED, once a time limit is passed. */
bool watch_check(Watch *watch, GError **error);

/* Adds the peak memory to the record of a job whose worker is gone. If it failed for want of memory or
 * of disk space, that becomes its error. */
void watch_finish(Watch *watch, json_t *record);

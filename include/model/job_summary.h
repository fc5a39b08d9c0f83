/* What lists of jobs need of a record, as one line of text: a record is too large to read thousands. */
#pragma once

#include "model/record.h"

/* One allocation, for g_free(). A text that the record lacks is "". */
typedef struct {
	Status status;
	Action action;
	const char *job, *name, *arch, *profile, *started, *finished, *stage;
	const char *details; /* for job_summary_details() */
	char line[];
} JobSummary;

JobSummary *job_summary_new(const json_t *record);

/* Appends it without a line break. */
void job_summary_format(const JobSummary *summary, GString *text);

/* NULL if the line is damaged. The details can be left out, since they may be long. */
JobSummary *job_summary_parse(const char *line, size_t length, bool with_details);

/* A record with only what a farm learns from an earlier job: its identity and outcome, its step, its
 * dependencies, and what it took of time and memory. */
json_t *job_summary_details(const JobSummary *summary);

static inline bool job_summary_is_finished(const JobSummary *summary)
{
	return summary->status != STATUS_QUEUED && summary->status != STATUS_RUNNING;
}

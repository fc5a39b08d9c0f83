/* The summaries of this host's finished jobs, in the file job-index-1 beside their folder. A line is
 * "CRC-32 STEM SIZE.TIME SUMMARY", and counts only while that job's record has that size and time.
 *
 * The jobs' folders alone say which jobs there are. So lines can be added without a lock, and one that is
 * lost, torn or out of date only makes somebody read the record again. */
#pragma once

#include "model/job_summary.h"

/* job_folder_load(), or a function that also seals a job that has died. */
typedef json_t *RecordLoader(const char *id, GError **error);

/* A JobSummary of each job whose record can be read, oldest first. `load` is for the unfinished ones. */
GPtrArray *job_index_list(RecordLoader *load, bool with_details);

/* For a record that has just been sealed. */
void job_index_add(const json_t *record);

/* Drops the lines that no longer count. */
void job_index_compact(void);

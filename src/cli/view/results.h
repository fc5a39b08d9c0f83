/* What commands find, for people. A document may come from a host, so any of its fields may be absent. */
#pragma once

#include <stdio.h>

#include "cli/session.h"
#include "driver/farm/farm.h"
#include "inspect/scan.h"

/* The closing lines of a job, on standard error. `output` is the folder that holds the results. */
void summary_print(const json_t *record, const char *output);

/* `summaries` is of JobSummary. */
void jobs_print(const GPtrArray *summaries);

/* The stage, the cause, the first real error with its place, and what to try next. */
void diagnosis_report_failure(FILE *stream, const json_t *diagnosis);
void diagnosis_report_warnings(FILE *stream, const json_t *diagnosis);
/* Both, on standard output, for a file that the user named. */
void diagnosis_report(const json_t *diagnosis);

/* The table of files by GPU targets, or of each file's targets if none were expected. */
void check_report_print_table(FILE *stream, const json_t *report);
/* All that `targets` prints. Returns the exit status. */
int check_report_show(json_t *report, const Scan *scan, bool as_json);

void changes_report(FILE *stream, const json_t *changes);
/* On standard error. `original` is the record that was replayed, or NULL. */
void replay_report(const json_t *verdict, const json_t *original);

void plan_print_text(FILE *stream, const json_t *plan);
void plan_print_dot(FILE *stream, const json_t *plan);
/* A part of that text: what is up to date or missing, which cycles there are, and what they block. */
void plan_print_omissions(FILE *stream, const json_t *plan);
/* Whether it has one recipe. */
bool plan_is_lone(const json_t *plan);
/* How a farm has ended, unless it built a lone recipe. Returns the exit status. */
int plan_print_outcome(const json_t *plan);
void plan_print_open_jobs(const json_t *plan);
/* "3 built, 1 failed", from {state: steps}. */
char *plan_counts_text(const json_t *counts);

/* Shows a running farm: its jobs as they end, and on a terminal a table of its hosts. */
typedef struct {
	FarmObserver observer;
	Console *console;
	json_t *records; /* gathers those of the jobs that were collected or left running; or NULL */
	bool is_lone;
} FarmDisplay;

FarmDisplay farm_display(Console *console, json_t *records);

void repo_print_check(const json_t *report, bool is_publish);
void repo_print_changes(const json_t *report, bool is_dry_run);

void port_print_notes(const GString *notes);
void port_print_verdicts(const json_t *verdicts);
/* All that `update` prints. */
void lag_print(const json_t *lag);

void examine_show(const json_t *report);
/* Prints {ok, hosts[]} with `json`, and returns the exit status. */
int examine_finish(json_t *reports, bool json);
/* For `host list`. `gpus` is NULL if it was never examined. */
GStrv host_table_row(const char *name, const Host *host, const json_t *gpus);
/* With `json`, only the warnings. `size_limit` is --max-size as it was typed, or NULL. */
void gc_show(json_t *report, const json_t *call, const char *size_limit, bool json, const Host *host,
	     Reporter *reporter);

/* Prints the log with the time since the job's start before each line. */
bool timed_log_print(Session *session, const char *id, bool follow, GError **error);
/* Prints the longest silences, each with the line that came before it. */
bool timed_log_print_slowest(Session *session, const char *id, bool json, GError **error);

/* The answer of twins_overview(), as a table. */
void twins_print(const json_t *twins);

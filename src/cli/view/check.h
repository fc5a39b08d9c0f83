/* The report of inspect/check.h, for people. */
#pragma once

#include <stdio.h>

#include "base/document.h"

/* The table of files by targets, or of each file's targets if none were expected. */
void check_report_print_table(FILE *stream, const json_t *report);

/* For a job's closing summary: its table and the outcome of its GPU test, on standard error. */
void check_report_print_summary(const json_t *record);

/* On standard error. */
void check_report_print_findings(const json_t *report);

/* The report of inspect/check.h, for people. */
#pragma once

#include <stdio.h>

#include "base/document.h"

/* The table of files by targets, or of each file's targets if none were expected. */
void check_report_print_table(FILE *stream, const json_t *report);

/* On standard error. */
void check_report_print_findings(const json_t *report);

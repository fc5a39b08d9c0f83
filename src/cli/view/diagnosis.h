/* A diagnosis for people. It may come from a host, so any field may be absent. */
#pragma once

#include <stdio.h>

#include "base/document.h"

/* The stage, the cause, the first real error with its place, and what to try next. */
void diagnosis_report_failure(FILE *stream, const json_t *diagnosis);

void diagnosis_report_warnings(FILE *stream, const json_t *diagnosis);

/* The closing lines of a job: its outcome, stage times, and where the results are. */
#pragma once

#include "base/document.h"

/* On standard error. `output` is the folder that holds the results. */
void summary_print(const json_t *record, const char *output);

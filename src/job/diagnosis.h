/* A job's `diagnosis`: what its log shows, joined with what pkgferry itself knows of its end. */
#pragma once

#include "base/document.h"

/* For a record that has its `outcome`. It reads the job's log, and nothing that the build wrote. */
json_t *job_diagnosis_new(const json_t *record);

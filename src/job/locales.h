/* The locales that devtools generates in its roots. They are compiled once for each C library, and mounted.
 */
#pragma once

#include "job/job.h"

/* Gives them to a job_sandbox() of the job's root. Where that root cannot compile them, it goes without. */
bool locales_enter(Job *job, Sandbox *sandbox, GError **error);

/* The part of a site from which a stranger can replay a job. */
#pragma once

#include "report/report.h"
#include "report/summaries.h"

/* Publishes the record and the files of each job that the settings choose, and adds their names to
 * `published`. Each such summary gets a `replay`: {record, withheld[]{kind, name, why}}, or {refusal} if
 * there is none. */
bool replays_publish(const ReportSettings *settings, const Inputs *found, GHashTable *published,
		     Reporter *reporter, GError **error);

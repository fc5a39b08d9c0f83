/* The status page: a static site made from records. */
#pragma once

#include "base/error.h"
#include "base/reporter.h"

/* Which of the newest jobs can be replayed from the site. */
typedef enum {
	REPLAYS_NONE,
	REPLAYS_FAILURES,
	REPLAYS_ALL,
} Replays;
extern const char *const replay_choices[];

typedef struct {
	const char *output;	   /* the site's folder */
	const char *const *inputs; /* records, and folders to search for them */
	const char *plan;	   /* a file that `plan --json` wrote, or NULL */
	const char *plan_name;	   /* of the file to take from the folders otherwise */
	const char *title;	   /* or NULL */
	Replays replays;
} ReportSettings;

/* Writes the site or brings it up to date, and touches no other file in its folder. */
bool report_write(const ReportSettings *settings, Reporter *reporter, GError **error);

/* Writes to the file of counts and reports that the agent reads after a build. */
#pragma once

#include "twins/routing.h"

/* NULL if the file is unusable. A build goes on without its counts. */
Runs *runs_map(void);

/* The entry of that name and rule, which is added if need be. A twin's runs have the rule "". */
RunsProgram *runs_program(Runs *runs, const char *name, const char *rule);

void runs_report(RunsReport *report, const char *twin, const char *text);

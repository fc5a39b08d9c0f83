/* The commands, one file each. A command gets its own name as argv[0]. It returns the exit status, or
 * sets the error, which main() prints and turns into one. */
#pragma once

#include "base/error.h"

typedef int CommandFunction(int argc, char **argv, GError **error);

CommandFunction cmd_agent;
CommandFunction cmd_attach;
CommandFunction cmd_build;
CommandFunction cmd_cancel;
CommandFunction cmd_job;
CommandFunction cmd_jobs;
CommandFunction cmd_log;
CommandFunction cmd_port;
CommandFunction cmd_shell;
CommandFunction cmd_verify;
CommandFunction cmd_plan;
CommandFunction cmd_diagnose;
CommandFunction cmd_diff;
CommandFunction cmd_replay;
CommandFunction cmd_bundle;
CommandFunction cmd_report;
CommandFunction cmd_targets;
CommandFunction cmd_host;
CommandFunction cmd_doctor;
CommandFunction cmd_gc;

/* Runs the command that argv names. */
CommandFunction commands_dispatch;

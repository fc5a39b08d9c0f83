/* What the agent shares with the dispatcher and the disguise, which run in a sandbox and have libc only.
 *
 * A routing is a file of NUL-terminated "key=value" entries. General entries come first. Each ROUTING_PART
 * entry starts a part: rules, and the programs that they govern. Any key may repeat. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Paths in a sandbox. */
#define TWINS_KIT "/run/pkgferry/twin-kit"
#define TWINS_DISPATCHER TWINS_KIT "/dispatcher"
#define TWINS_DISGUISE TWINS_KIT "/disguise.so"
#define TWINS_ROUTING TWINS_KIT "/routing"
#define TWINS_TIME_LIMITS TWINS_KIT "/time_limits.sh"
#define TWINS_RUNS "/run/pkgferry/twin-runs"
#define TWINS_ROOT "/run/pkgferry/twin-root"

#define TWINS_QEMU "/run/pkgferry/qemu" /* SANDBOX_QEMU */
#define TWINS_CPU "/run/pkgferry/cpu"	/* holds the value for qemu's -cpu, if there is one */

/* For a command and all that it starts: "off" emulates everything. "on" spares it the audit, and counts as
 * building. */
#define TWINS_SWITCH "PKGFERRY_TWINS"

/* General entries. */
#define ROUTING_MACHINE "machine="

#define ROUTING_LOADER "loader="
#define ROUTING_LIBRARY_PATH "library-path="
#define ROUTING_AUDITING "auditing="

/* Entries of a part. pkgferry.conf(5) describes the keys of the table that they come from. */
#define ROUTING_PART "part="	   /* the name of its twin */
#define ROUTING_PROGRAM "program=" /* a canonical path; a ROUTING_TWIN entry follows it */
#define ROUTING_TWIN "twin="
#define ROUTING_PRELOAD "preload="
#define ROUTING_PRELOAD_FOLDER "preload-folder="
#define ROUTING_ARGUMENT "argument="
#define ROUTING_DEFAULT "default="
#define ROUTING_LIBRARY_FOLDER "library-folder="
#define ROUTING_ARGUMENT_FILE "argument-file="
#define ROUTING_SCRIPT "script="
#define ROUTING_COMMAND "command="
#define ROUTING_BUILD_COMMAND "build-command="
#define ROUTING_STARTUP "startup="
#define ROUTING_MODULE "module="
#define ROUTING_MODULE_OPTION "module-option="
#define ROUTING_MODULE_FOLDER "module-folder="
#define ROUTING_READS_LIBRARY_PATH "reads-library-path="
#define ROUTING_AUDIT "audit="
#define ROUTING_AUDIT_ARGUMENT "audit-argument="
#define ROUTING_TRIPLE "triple="
#define ROUTING_REPLACE "replace="
#define ROUTING_REDIRECT "redirect="
#define ROUTING_BORROW "borrow="
#define ROUTING_EMULATE_FILE "emulate-file="
#define ROUTING_COMPUTES "computes="
#define ROUTING_INCLUDE "include="

/* Entries of either. */
#define ROUTING_EMULATE_ARGUMENT "emulate-argument="
#define ROUTING_EMULATE_VARIABLE "emulate-variable="

enum {
	RUNS_PROGRAM_LIMIT = 1024,
	RUNS_PROCESS_LIMIT = 512,
	RUNS_NAME_SIZE = 64,
	RUNS_RULE_SIZE = 128,
	RUNS_TEXT_SIZE = 16 * 1024,
};

/* The runs of one program that one rule has emulated, or those of its twin. */
typedef struct {
	_Atomic uint64_t hash; /* of the name and the rule; 0 if the entry is free */
	_Atomic uint64_t native;
	_Atomic uint64_t emulated;
	_Atomic uint64_t emulated_nanoseconds; /* of processor time */
	char name[RUNS_NAME_SIZE];
	char rule[RUNS_RULE_SIZE];
} RunsProgram;

/* An emulated process whose time is being sampled. */
typedef struct {
	_Atomic int32_t pid;
	uint32_t program;
	_Atomic uint64_t counted_nanoseconds;
} RunsProcess;

/* Only the first report of a kind is kept. */
typedef struct {
	_Atomic uint32_t is_set;
	char twin[RUNS_NAME_SIZE];
	char text[RUNS_TEXT_SIZE];
} RunsReport;

/* The file TWINS_RUNS, which all of them map. A build can write it too, so the agent trusts nothing in it. */
typedef struct {
	/* '1' while makepkg runs, which can be started over, except in check(); see job/scripts/check.sh. */
	_Atomic char is_building;
	RunsProcess processes[RUNS_PROCESS_LIMIT];
	RunsProgram programs[RUNS_PROGRAM_LIMIT]; /* the first one takes what does not fit */
	_Atomic uint64_t audited;
	_Atomic uint64_t unrepeatable; /* calls whose output changes from run to run, so an audit is void */
	RunsReport difference;	       /* a command that failed its audit */
	RunsReport shortfall;	       /* something that a twin was asked for and could not do */
} Runs;

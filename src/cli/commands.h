/* The commands. Each is a row here, and a file in commands/ that defines cmd_NAME(). */
#pragma once

#include "cli/options.h"

/* In the order of --help, which leaves out those that pkgferry alone calls. */
/* clang-format off */
#define COMMANDS(ROW) \
	ROW(build, "Build recipes in a clean root, here or on a host") \
	ROW(jobs, "List a host's jobs") \
	ROW(attach, "Follow a job to its end and fetch its results") \
	ROW(log, "Print a job's log") \
	ROW(cancel, "Stop a job") \
	ROW(shell, "Open a shell in a failed job's build tree") \
	ROW(port, "Check, edit and refresh port patches") \
	ROW(update, "List what a port lacks of its upstream, and fetch the recipes") \
	ROW(verify, "Check the files beside a record against its hashes") \
	ROW(plan, "Order recipes by their dependencies") \
	ROW(repo, "Check, publish and keep a pacman repository") \
	ROW(diagnose, "Explain a build log or a CMake cache") \
	ROW(replay, "Build again exactly as a record, bundle or package says") \
	ROW(bundle, "Pack a build into one file that replays anywhere") \
	ROW(diff, "List what changed between two records or CMake caches") \
	ROW(report, "Write a static status page from records") \
	ROW(targets, "List and check the GPU code in packages and files") \
	ROW(twins, "Show which emulated tools have native twins, and make the others") \
	ROW(host, "Add, list and check build hosts") \
	ROW(doctor, "Try whether this machine can build, and name each fix") \
	ROW(gc, "Remove old jobs and what nothing needs from the cache") \
	ROW(agent, NULL) \
	ROW(job, NULL)
/* clang-format on */

#define DECLARE_COMMAND(name, summary) CommandFunction cmd_##name;
COMMANDS(DECLARE_COMMAND)

/* pkgferry under the names of devtools' commands, such as extra-riscv64-build. Takes that command's
 * arguments, and runs `pkgferry build`. */
#define DEVTOOLS_SUFFIX "-build"
CommandFunction devtools_run;

#include "driver/host/agent_install.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/digest.h"
#include "base/embed.h"
#include "base/files.h"
#include "driver/host/agent_bundle.h"
#include "store/store.h"

#define PROBE_MARK "\npkgferry-probe "
#define PROBE_SCRIPT "printf '\\npkgferry-probe %s %s\\n' \"$(uname -m)\" \"$HOME\""

EMBED_FILE(unpack_script, "src/driver/host/agent_install.sh");

/* Runs `sh ARGUMENTS` on the host with a file as its input, and returns its output. */
static char *run_shell(const Host *host, const char *const *arguments, const char *input, GError **error)
{
	Host bare = *host;
	g_autofree char *out = NULL;
	g_autofree char *err = NULL;

	bare.agent_path = "sh";
	g_auto(GStrv) argv = host_command(&bare, arguments, false, error);
	int status =
		argv ? child_run(&(Child){ (const char *const *)argv, .input = input }, &out, &err, error)
		     : -1;
	if (status < 0)
		return NULL;
	if (status == 0)
		return g_steal_pointer(&out);
	error_set(error, ERROR_HOST,
		  "cannot install pkgferry on %s: %s\nCheck that ssh gets you a shell there, with tar and "
		  "room in your home.",
		  host_label(host), g_strstrip(err));
	return NULL;
}

/* Returns the user's home there. */
static char *probe(const Host *host, const Machine **machine, GError **error)
{
	g_autofree char *answer = run_shell(host, STRINGS("-c", PROBE_SCRIPT), "/dev/null", error);
	const char *line = answer ? g_strrstr(answer, PROBE_MARK) : NULL;

	if (!answer)
		return NULL;
	line = line ? line + strlen(PROBE_MARK) : "";
	g_autofree char *text = g_strndup(line, strcspn(line, "\n"));
	g_auto(GStrv) words = g_strsplit(text, " ", 2);
	if (g_strv_length(words) != 2 || !g_path_is_absolute(words[1]) ||
	    !g_utf8_validate(words[1], -1, NULL))
		error_set(error, ERROR_HOST,
			  "%s did not name its architecture and your home\nCheck that ssh gets you a shell "
			  "there.",
			  host_label(host));
	else if (!(*machine = machine_find(words[0])))
		error_set(error, ERROR_HOST,
			  "%s has the unknown architecture '%s'\nBuild pkgferry there, and add the host with "
			  "--agent-path.",
			  host_label(host), words[0]);
	else
		return g_strdup(words[1]);
	return NULL;
}

char *agent_install(const Host *host, Reporter *reporter, GError **error)
{
	const Machine *machine = NULL;
	g_autofree char *home = probe(host, &machine, error);
	g_autoptr(Scratch) scratch = home ? store_scratch(error) : NULL;

	if (!scratch)
		return NULL;
	g_autofree char *folder = g_build_filename(scratch, "agent", NULL);
	g_autofree char *program = g_build_filename(folder, "bin/pkgferry", NULL);
	g_autofree char *sha256 =
		agent_bundle_make(machine, folder, reporter, error) ? digest_of_file(program, error) : NULL;
	if (!sha256)
		return NULL;

	/* Hosts of several architectures may share one home. */
	g_autofree char *current = g_build_filename(home, ".local/lib/pkgferry", machine->name, NULL);
	g_autofree char *place = g_strdup_printf("%s-%s-%.12s", current, PKGFERRY_VERSION, sha256);
	g_autofree char *archive = g_build_filename(scratch, "agent.tar.gz", NULL);
	reporter_step(reporter, "Installing pkgferry in %s on %s...", current, host_label(host));
	if (!agent_bundle_relocate(folder, place, error) ||
	    !child_check(&(Child){ STRINGS("tar", "-I", "gzip -1", "-cf", archive, "--owner=0", "--group=0",
					   "agent"),
				   scratch },
			 NULL, error))
		return NULL;
	g_autofree char *done =
		run_shell(host, STRINGS("-c", unpack_script, "sh", place, current), archive, error);
	return done ? g_build_filename(current, "bin/pkgferry", NULL) : NULL;
}

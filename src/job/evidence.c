#include "job/evidence.h"

#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "job/folder.h"
#include "job/resume.h"
#include "model/record.h"

#define FLAGS_FILE "pkgferry-flags"
#define FAILURE_FILE "pkgferry-failure"

enum {
	EVIDENCE_LIMIT = 64 * 1024
};

/* makepkg reads its configuration after it has defined its functions, so they can be wrapped there. In
 * its ERR trap, BASH_COMMAND is still the recipe's command, and the recipe's local variables are in sight. */
static const char wrappers[] =
	"if declare -F error_function run_function >/dev/null && ! declare -F pkgferry_note_failure "
	">/dev/null; then\n"
	"  pkgferry_note_failure() {\n"
	"    local pkgferry_rest=$1\n"
	"    printf '%s\\0' \"$PWD\" \"$1\" >/logdest/" FAILURE_FILE "\n"
	"    {\n"
	"      export -p\n"
	"      while [[ $pkgferry_rest =~ \\$\\{?([A-Za-z_][A-Za-z0-9_]*)(.*) ]]; do\n"
	"        pkgferry_rest=${BASH_REMATCH[2]}\n"
	"        declare -p \"${BASH_REMATCH[1]}\"\n"
	"      done\n"
	"    } >" EVIDENCE_ENVIRONMENT "\n"
	"  }\n"
	"  eval \"pkgferry_$(declare -f error_function); pkgferry_$(declare -f run_function)\"\n"
	"  error_function() {\n"
	"    (( BASH_SUBSHELL )) || pkgferry_note_failure \"$BASH_COMMAND\" 2>/dev/null || :\n"
	"    pkgferry_error_function \"$@\"\n"
	"  }\n"
	"  run_function() {\n"
	"    [[ -e /logdest/" FLAGS_FILE " && $1 != build ]] ||\n"
	"      printf '%s\\0' CHOST \"$CHOST\" CPPFLAGS \"$CPPFLAGS\" CFLAGS \"$CFLAGS\" CXXFLAGS "
	"\"$CXXFLAGS\" \\\n"
	"        LDFLAGS \"$LDFLAGS\" RUSTFLAGS \"$RUSTFLAGS\" 2>/dev/null >/logdest/" FLAGS_FILE " || :\n"
	"    pkgferry_run_function \"$@\"\n"
	"  }\n"
	"fi\n";

/* ninja takes no options from the environment, and is mostly run by cmake, meson or a script. */
static const char keep_going[] =
	"[[ \" $MAKEFLAGS \" == *' -k '* ]] || MAKEFLAGS+=' -k'\n"
	"if [[ -x /usr/bin/ninja && :$PATH: != *:/tmp/.keep-going:* ]]; then\n"
	"  mkdir -p /tmp/.keep-going && PATH=/tmp/.keep-going:$PATH\n"
	"  printf '%s\\n' '#!/bin/sh' 'exec /usr/bin/ninja -k 0 \"$@\"' >/tmp/.keep-going/ninja\n"
	"  chmod +x /tmp/.keep-going/ninja\n"
	"fi\n";

void evidence_configure(const Job *job, GString *makepkg_conf)
{
	g_string_append(makepkg_conf, wrappers);
	resume_configure(makepkg_conf);
	if (job->options.keep_going)
		g_string_append(makepkg_conf, keep_going);
}

/* The strings of a file that ends each with a NUL. */
static json_t *read_fields(const char *id, const char *name)
{
	g_autofree char *logdest = job_work_path(id, "logdest");
	g_auto(Fd) fd = file_open_beneath(logdest, name, NULL);
	g_autofree char *text = g_malloc(EVIDENCE_LIMIT);
	ssize_t size = fd < 0 ? 0 : read(fd, text, EVIDENCE_LIMIT);
	json_t *fields = json_array();

	for (const char *at = text, *end; size > 0 && (end = memchr(at, '\0', text + size - at));
	     at = end + 1)
		json_array_append_new(fields, document_new_string(at));
	return fields;
}

json_t *evidence_flags(const char *id)
{
	g_autoptr(json_t) fields = read_fields(id, FLAGS_FILE);
	json_t *flags = json_array_size(fields) ? json_object() : NULL;

	for (size_t i = 0; i + 1 < json_array_size(fields); i += 2)
		json_object_set(flags, json_string_value(json_array_get(fields, i)),
				json_array_get(fields, i + 1));
	return flags;
}

json_t *evidence_failure(const char *id)
{
	g_autoptr(json_t) fields = read_fields(id, FAILURE_FILE);

	return json_pack("{sO sO}", "folder", json_array_get(fields, 0), "text", json_array_get(fields, 1));
}

static void append_choice(GString *script, const char *pattern, const json_t *command)
{
	g_autofree char *folder = g_shell_quote(document_text(command, "folder"));
	g_autofree char *text = g_shell_quote(document_text(command, "text"));

	g_string_append_printf(script, "  %s) set -- %s %s ;;\n", pattern, folder, text);
}

char *evidence_rerun_function(const json_t *record)
{
	const json_t *command = json_object_get(record_diagnosis(record), "command");
	const json_t *recipe = json_object_get(command, "recipe");

	if (!recipe)
		return g_strdup("");
	GString *script = g_string_new("rerun() (\n  case $1 in\n");
	append_choice(script, "''", command);
	append_choice(script, "--recipe", recipe);
	/* The job's fakeroot is gone, and its twins and proxies are for this shell to choose. */
	g_string_append(script,
			"  *) echo 'Usage: rerun [--recipe]' >&2; exit 2 ;;\n"
			"  esac\n"
			"  source <(grep -Ev '^declare -[a-z]+ "
			"(LD_PRELOAD|FAKEROOTKEY|PKGFERRY_\\w+|\\w+_(proxy|PROXY))=' " EVIDENCE_ENVIRONMENT
			") 2>/dev/null\n"
			"  printf '+ cd %q && %s\\n' \"$1\" \"$2\" >&2\n"
			"  cd \"$1\" && eval \"$2\"\n"
			")\n"
			"export -f rerun\n"
			"[[ $- != *i* ]] || {\n"
			"  echo \"'rerun' runs the command that failed, in its folder and environment.\"\n"
			"  echo \"'rerun --recipe' runs the recipe's whole command.\"\n"
			"}\n");
	return g_string_free(script, false);
}

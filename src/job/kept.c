#include "job/kept.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/secrets.h"
#include "job/ccache.h"
#include "job/evidence.h"
#include "job/folder.h"
#include "job/stages/stages.h"
#include "model/record.h"
#include "model/request.h"

#define RC_FILE SANDBOX_RUN "/bashrc"

/* Not ~/.bashrc: the build could write that. */
static const char rc_file[] =
	"[[ ! -r /etc/profile ]] || source /etc/profile\n"
	"set -a\n"
	"for _file in /etc/makepkg.conf /etc/makepkg.conf.d/*.conf; do [[ ! -r $_file ]] || source "
	"\"$_file\"; done\n"
	"startdir=/startdir srcdir=/build/$PKGFERRY_PKGBASE/src "
	"pkgdir=/build/$PKGFERRY_PKGBASE/pkg/$PKGFERRY_PKGBASE\n"
	"set +a\n"
	"source /startdir/PKGBUILD >/dev/null\n"
	"port-save() { printf '%s\\n' \"$PWD\" \"$@\" >/logdest/" KEPT_SAVE_FILE " && exit 75; }\n"
	"export -f port-save\n"
	"cd \"$srcdir\" 2>/dev/null\n"
	"HISTFILE=/logdest/bash_history\n"
	"PS1='[$PKGFERRY_PKGBASE $CARCH] \\W\\$ '\n";
G_STATIC_ASSERT(KEPT_SAVE_STATUS == 75);

KeptJob *kept_open(const char *id, const char *twins, Reporter *reporter, GError **error)
{
	g_autoptr(KeptJob) kept = g_new0(KeptJob, 1);
	g_autoptr(json_t) record = job_folder_record(id, error);
	g_autofree char *holder = g_strconcat("a shell in job ", id, NULL);
	Identity identity;

	umask(022);
	lock_set_holder(holder);
	kept->hold = record ? job_folder_hold_tree(record, error) : -1;
	if (kept->hold < 0 || !identity_load(&identity, error) || !identity_enter(&identity, error) ||
	    !(kept->job = job_new(record, &identity, reporter, error)))
		return NULL;
	Job *job = kept->job;
	json_object_set(request_pinned_open(job->request), "installed", record_installed(record));
	if (twins)
		job->options.twins = twin_mode_from_name(twins);
	if (!sandbox_probe(&job->identity, &job->features, error) ||
	    !(job->copy = copy_take(NULL, reporter, error)) || !stage_base(job, error) ||
	    !stage_root(job, error))
		return NULL;
	return g_steal_pointer(&kept);
}

void kept_free(KeptJob *kept)
{
	/* A shell may have been open for days. */
	if (kept->job)
		job_folder_mark(kept->job->id, JOB_TREE_USED);
	g_clear_pointer(&kept->job, job_free);
	fd_close(&kept->hold);
	g_free(kept);
}

Sandbox *kept_sandbox(const KeptJob *kept, GError **error)
{
	Job *job = kept->job;
	const char *pkgbase = document_string(record_recipe(job->record), "pkgbase");
	g_autoptr(Sandbox) sandbox = job_sandbox(job, job->root, error);

	if (!sandbox || !ccache_enter(job, sandbox, error))
		return NULL;
	if (job->options.network >= NETWORK_ON)
		job_sandbox_connect(job, sandbox);
	sandbox_setenv(sandbox, "PKGFERRY_PKGBASE", pkgbase ? pkgbase : record_name(job->record));
	return g_steal_pointer(&sandbox);
}

/* A command whose secrets the record hides would not work. The build tree has the recipe's as it was. */
static void restore_command(const Job *job)
{
	json_t *command = json_object_get(record_diagnosis(job->record), "command");
	json_t *recipe = command ? evidence_failure(job->id) : NULL;

	if (!recipe)
		return;
	if (strstr(document_text(command, "text"), SECRETS_MASK))
		json_object_update(command, recipe);
	json_object_set_new(command, "recipe", recipe);
}

int kept_shell(const KeptJob *kept, const char *const *command, GError **error)
{
	g_autoptr(Sandbox) sandbox = kept_sandbox(kept, error);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	if (!sandbox)
		return -1;
	sandbox->interactive = true;
	restore_command(kept->job);
	g_autofree char *rerun = evidence_rerun_function(kept->job->record);
	g_autofree char *start_up = g_strconcat(rc_file, rerun, NULL);
	sandbox_add_file(sandbox, RC_FILE, start_up);
	if (g_getenv("TERM"))
		sandbox_setenv(sandbox, "TERM", g_getenv("TERM"));
	if (*command)
		g_strv_builder_add_many(builder, "bash", "-c", "source " RC_FILE "; \"$@\"", "bash", NULL);
	else if (isatty(STDIN_FILENO))
		g_strv_builder_add_many(builder, "bash", "--rcfile", RC_FILE, "-i", NULL);
	else
		g_strv_builder_add_many(builder, "bash", "-c", "source " RC_FILE "; eval \"$(cat)\"", NULL);
	g_strv_builder_addv(builder, (const char **)command);
	g_auto(GStrv) argv = g_strv_builder_end(builder);

	/* The terminal is the shell's meanwhile. From its own pid namespace it cannot hand it back. */
	signal(SIGINT, SIG_IGN);
	signal(SIGQUIT, SIG_IGN);
	signal(SIGTTOU, SIG_IGN);
	bool was_foreground = tcgetpgrp(STDIN_FILENO) == getpgrp();
	int status = sandbox_run(sandbox, (const char *const *)argv, kept->job->reporter, error);
	if (was_foreground)
		tcsetpgrp(STDIN_FILENO, getpgrp());
	return status;
}

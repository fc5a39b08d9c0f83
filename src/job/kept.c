#include "job/kept.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/embed.h"
#include "base/lock.h"
#include "base/node.h"
#include "base/paths.h"
#include "base/secrets.h"
#include "job/ccache.h"
#include "job/diagnosis.h"
#include "job/folder.h"
#include "job/locales.h"
#include "job/stages/stages.h"

#define RC_FILE SANDBOX_RUN "/bashrc"
#define EDITOR "nano"
#define PAGER "less"

EMBED_FILE(bashrc_script, "src/job/scripts/bashrc.sh");

KeptJob *kept_open(json_t *record, const char *twins, Reporter *reporter, GError **error)
{
	g_autoptr(KeptJob) kept = g_new0(KeptJob, 1);

	g_autofree char *holder = g_strconcat("a shell in job ", record_job(record), NULL);
	Identity identity;

	umask(022);
	lock_set_holder(holder);
	kept->hold = job_folder_hold_tree(record, error);
	if (kept->hold < 0)
		return NULL;
	g_autofree char *scratch = job_kept_scratch(record);
	node_return_to(scratch);
	if (!identity_load(&identity, error) || !identity_enter(&identity, error) ||
	    !node_enter_scratch(error) || !(kept->job = job_new(record, &identity, reporter, error)))
		return NULL;
	Job *job = kept->job;
	/* --offline was for the command that started the job. */
	job->profile->is_offline = false;
	json_decref(job->pinned);
	job->pinned = json_incref(record_installed(record));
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

/* The list is remembered, so that the next visit needs no mirror. */
static bool add_packages(Job *job, const char *const *names, GError **error)
{
	RootSource source = job_root_source(job);
	g_autoptr(json_t) key = json_pack("[s O o O?]", *job->root->keys, job->profile->document,
					  document_new_strings(names), source.repository);
	g_autofree char *digest = document_digest(key);
	g_autofree char *memo = paths_cache("shells", digest, NULL);
	g_autofree char *folder = g_path_get_dirname(memo);
	g_autoptr(json_t) known = document_load(memo, RECORD_SIZE_LIMIT, NULL);
	Root *root = known ? root_from_packages(&source, job->root, known, NULL) : NULL;

	if (!root) {
		g_autoptr(json_t) packages = root_list_with(&source, job->root->installed, names, error);
		if (!packages || !(root = root_from_packages(&source, job->root, packages, error)))
			return false;
		if (folder_make(folder, NULL))
			document_save(root->installed, memo, NULL);
	}
	root_free(job->root);
	job->root = root;
	return true;
}

bool kept_add_tools(KeptJob *kept, const char *const *names, GError **error)
{
	g_autoptr(GError) fault = NULL;

	if (!add_packages(kept->job, STRINGS(EDITOR, PAGER), &fault))
		reporter_warn(kept->job->reporter,
			      "the shell has no editor or pager: %.*s\nName others with --with.",
			      error_summary_length(fault->message), fault->message);
	return !*names || add_packages(kept->job, names, error);
}

Sandbox *kept_sandbox(const KeptJob *kept, GError **error)
{
	Job *job = kept->job;
	const char *pkgbase = record_pkgbase(job->record);
	g_autoptr(Sandbox) sandbox = job_sandbox(job, job->root, error);

	if (!sandbox || !locales_enter(job, sandbox, error) || !ccache_enter(job, sandbox, error))
		return NULL;
	if (job->options.network >= NETWORK_ON)
		job_sandbox_connect(job, sandbox);
	sandbox_setenv(sandbox, "PKGFERRY_PKGBASE", *pkgbase ? pkgbase : record_name(job->record));
	return g_steal_pointer(&sandbox);
}

/* For `rerun`. A command whose secrets the record hides would not work, but the tree has the recipe's as it
 * was. */
static void pass_failure(const Job *job, Sandbox *sandbox)
{
	const json_t *command = diagnosis_command(record_diagnosis(job->record));
	g_autoptr(json_t) kept = command ? evidence_failure(job->id) : NULL;
	const json_t *recipe = kept ?: failed_recipe(command);

	if (!recipe)
		return;
	if (kept && strstr(failed_text(command) ?: "", SECRETS_MASK))
		command = kept;
	sandbox_setenv(sandbox, "PKGFERRY_FAILED", failed_text(command) ?: "");
	sandbox_setenv(sandbox, "PKGFERRY_FAILED_IN", failed_folder(command) ?: "");
	sandbox_setenv(sandbox, "PKGFERRY_RECIPE_FAILED", failed_text(recipe) ?: "");
	sandbox_setenv(sandbox, "PKGFERRY_RECIPE_FAILED_IN", failed_folder(recipe) ?: "");
}

int kept_shell(const KeptJob *kept, const char *const *command, GError **error)
{
	g_autoptr(Sandbox) sandbox = kept_sandbox(kept, error);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	if (!sandbox)
		return -1;
	sandbox->interactive = true;
	pass_failure(kept->job, sandbox);
	sandbox_add_file(sandbox, RC_FILE, bashrc_script);
	if (root_package(kept->job->root, EDITOR))
		sandbox_setenv(sandbox, "EDITOR", EDITOR);
	if (root_package(kept->job->root, PAGER))
		sandbox_setenv(sandbox, "PAGER", PAGER);
	/* The home folder is the build tree. */
	sandbox_setenv(sandbox, "LESSHISTFILE", "/logdest/less_history");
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

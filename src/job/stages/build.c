/* Runs the root's makepkg on the recipe. */
#include "job/stages/stages.h"

#include "job/ccache.h"
#include "job/folder.h"
#include "job/locales.h"
#include "job/resume.h"

static void note_environment(Job *job, const Sandbox *sandbox)
{
	json_t *environment = record_environment_open(job->record);

	for (char **variable = sandbox->environment; *variable; variable++) {
		g_auto(GStrv) pair = g_strsplit(*variable, "=", 2);
		document_set_string(environment, pair[0], pair[1]);
	}
}

/* `step` is the option that makes this one half of a build, or NULL for the whole. `tree` is a folder to
 * stand in for the job's /build, or NULL. */
static bool run_makepkg(Job *job, const char *step, const char *tree, bool network, GError **error)
{
	g_autoptr(Sandbox) sandbox = job_sandbox(job, job->root, error);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	if (!sandbox || !locales_enter(job, sandbox, error) || !ccache_enter(job, sandbox, error))
		return false;
	sandbox->vital_daemon = "faked"; /* fakeroot's */
	if (tree)
		sandbox_mount(sandbox, MOUNT_WRITABLE, tree, "/build");
	/* Before the proxies are added, whose addresses may hold passwords. */
	note_environment(job, sandbox);
	if (!job_folder_save(job->record, error))
		return false;
	if (network)
		job_sandbox_connect(job, sandbox);
	g_strv_builder_add_many(builder, "--holdver", step, NULL);
	if (job->options.nocheck)
		g_strv_builder_add(builder, "--nocheck");
	if (job->options.skippgpcheck)
		g_strv_builder_add(builder, "--skippgpcheck");
	for (guint i = 0; i < job->makepkg_arguments->len; i++)
		g_strv_builder_add(builder, job->makepkg_arguments->pdata[i]);
	g_strv_builder_addv(builder, (const char **)job->options.makepkg);

	g_auto(GStrv) arguments = g_strv_builder_end(builder);
	int status = job_run(sandbox, JOB_MAKEPKG, (const char *const *)arguments, job->reporter, error);
	if (status > 0) {
		record_makepkg_status_set(job->record, status);
		error_set(error, ERROR_FAILED, "makepkg failed with status %d", status);
	}
	return status == 0;
}

static bool run_resumed(Job *job, Network network, GError **error)
{
	g_autofree char *fresh = job_make_work_folder(job, FRESH_FOLDER, error);

	return fresh && resume_copy_tree(job, error) &&
	       run_makepkg(job, "--nobuild", fresh, network != NETWORK_OFF, error) &&
	       resume_merge(job, error) &&
	       run_makepkg(job, "--noextract", NULL, network >= NETWORK_ON, error);
}

static bool run_build(Job *job, Network network, GError **error)
{
	if (resume_source(job))
		return run_resumed(job, network, error);
	if (network == NETWORK_PREPARE)
		return run_makepkg(job, "--nobuild", NULL, true, error) &&
		       run_makepkg(job, "--noextract", NULL, false, error);
	return run_makepkg(job, NULL, NULL, network >= NETWORK_ON, error);
}

bool build_once(Job *job, GError **error)
{
	Network network = job->options.network;

	record_network_set(job->record, network_name(network));
	reporter_step(job->reporter, "Building in the chroot copy [%s], with %zu packages...",
		      copy_name(job->copy), json_array_size(job->root->installed));
	bool ok = run_build(job, network, error);
	ccache_report(job);
	return ok;
}

/* Runs namcap on the recipe and the packages. As with devtools, what it finds never fails a build. */
#include "job/stages/stages.h"

#include "base/embed.h"
#include "store/errands.h"

EMBED_FILE(namcap_script, "src/job/scripts/namcap.sh");

/* A root of its own, so that namcap's Python is no part of the build or its record. */
static Root *root_with_namcap(const Job *job, GError **error)
{
	RootSource source = job_root_source(job);

	source.install = request_install(job->request);
	g_auto(GStrv) names = strings_join((const char *const *)job->base->names, STRINGS("namcap"));
	return root_assemble(&source, job->root, (const char *const *)names, error);
}

bool stage_namcap(Job *job, GError **error G_GNUC_UNUSED)
{
	g_autoptr(GError) fault = NULL;

	/* A replay resolves nothing. */
	if (!job->options.namcap || request_pinned(job->request))
		return true;
	reporter_step(job->reporter, "Running namcap...");
	int patience = errands_hurry();
	g_autoptr(Root) root = root_with_namcap(job, &fault);
	errands_relax(patience);
	if (errands_only_list())
		return true;
	g_autoptr(Sandbox) sandbox = root ? job_sandbox(job, root, &fault) : NULL;
	if (sandbox && sandbox_run(sandbox, STRINGS("bash", "-c", namcap_script), job->reporter, &fault) >= 0)
		return true;
	if (error_cause(fault) == CAUSE_NOT_OFFERED)
		reporter_note(job->reporter, "Skipped: no repository of %s has namcap", job->profile->name);
	else
		reporter_warn(job->reporter, "namcap did not run: %.*s", error_summary_length(fault->message),
			      fault->message);
	return true;
}

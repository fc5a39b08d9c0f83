#include "job/hooks.h"

#include "job/folder.h"
#include "model/request.h"
#include "store/tree.h"

/* makepkg reads its configuration after it has defined its functions. Wrapping the one that calls the
 * recipe's keeps the build in one makepkg run, and with it the variables that prepare() exports. */
static const char wrapper[] =
	"if declare -F run_function_safe >/dev/null && ! declare -F pkgferry_run_hooks >/dev/null; then\n"
	"  pkgferry_run_hooks() {\n"
	"    local hook\n"
	"    for hook in " HOOKS_FOLDER "/\"$1\".d/*; do\n"
	"      [[ -f $hook && -x $hook ]] || continue\n"
	"      (cd \"$srcdir\" && export srcdir pkgdir pkgbase pkgver CARCH CHOST &&\n"
	"        PKGFERRY_STAGE=$1 exec \"$hook\") && continue\n"
	"      error 'The hook %s failed.' \"$1.d/${hook##*/}\"\n"
	"      exit 4\n"
	"    done\n"
	"  }\n"
	"  eval \"pkgferry_$(declare -f run_function_safe)\"\n"
	"  run_function_safe() {\n"
	"    pkgferry_run_hooks \"pre-${1%%_*}\"\n"
	"    pkgferry_run_function_safe \"$@\"\n"
	"    pkgferry_run_hooks \"post-${1%%_*}\"\n"
	"  }\n"
	"fi\n";

bool hooks_unpack(const Job *job, GError **error)
{
	g_autofree char *folder = job_work_path(job->id, "hooks");

	return tree_write(request_hooks(job->request), folder, job->identity.root_uid, job->identity.root_gid,
			  error);
}

void hooks_add(const Job *job, Sandbox *sandbox, GString *makepkg_conf)
{
	g_autofree char *folder = job_work_path(job->id, "hooks");

	if (!json_array_size(request_hooks(job->request)))
		return;
	sandbox_mount(sandbox, MOUNT_READ_ONLY, folder, HOOKS_FOLDER);
	g_string_append(makepkg_conf, wrapper);
}

bool hooks_run(const Job *job, const Sandbox *sandbox, const char *stage, GError **error)
{
	g_autofree char *prefix = g_strconcat(stage, ".d/", NULL);
	g_autofree char *stage_variable = g_strconcat("PKGFERRY_STAGE=", stage, NULL);
	g_autofree char *arch_variable = g_strconcat("CARCH=", job->profile->arch, NULL);

	document_each(hook, request_hooks(job->request)) {
		const char *name = document_text(hook, "path");
		if (!g_str_has_prefix(name, prefix) || !document_flag(hook, "executable"))
			continue;
		g_autofree char *path = g_build_filename(HOOKS_FOLDER, name, NULL);
		int status = sandbox_run(sandbox, STRINGS("env", stage_variable, arch_variable, path),
					 job->reporter, error);
		if (status > 0)
			error_set(error, ERROR_FAILED,
				  "the hook %s failed with status %d\nMend it, or make it not executable.",
				  name, status);
		if (status != 0)
			return false;
	}
	return true;
}

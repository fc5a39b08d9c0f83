/* Lays the port over a private copy of the recipe, and applies its patch. */
#include "job/stages/stages.h"

#include "base/files.h"
#include "job/folder.h"
#include "port/port.h"
#include "port/port_patch.h"
#include "store/tree.h"

#define INPUT_FILE ".pkgferry-port.patch"
#define REWRITE_FILE "rewrite.sed"

static bool apply_patch(Job *job, const Sandbox *sandbox, const Profile *profile, const char *name,
			GError **error)
{
	g_autofree char *startdir = job_work_path(job->id, "startdir");
	g_autofree char *path = g_build_filename(startdir, name, NULL);
	g_autofree char *input = g_build_filename(startdir, INPUT_FILE, NULL);
	g_autofree char *target = g_file_read_link(path, NULL);

	reporter_step(job->reporter, "Applying the port's %s...", name);
	/* It is read here, outside the sandbox, where a link could lead to any file of the host. */
	g_auto(Fd) fd = file_open_beneath(
		startdir, target ? target + (g_str_has_prefix(target, "./") ? 2 : 0) : name, NULL);
	if (fd < 0)
		return error_set(
			error, ERROR_INPUT,
			"the port's %s is a link to no file of the port\nPut the patch itself there.", name);
	g_autoptr(PortPatch) patch = port_patch_load(profile, startdir, error);
	if (!patch || !port_patch_write_input(patch, input, error))
		return false;
	g_auto(GStrv) command = port_patch_command(patch, INPUT_FILE, error);
	int status = command ? sandbox_run(sandbox, (const char *const *)command, job->reporter, error) : 1;
	folder_remove(input, NULL);
	if (status <= 0)
		return status == 0;
	if (!command)
		return error_blame(error, CAUSE_PATCH_FAILS);
	return error_set(error, ERROR_FAILED | CAUSE_PATCH_FAILS,
			 "the port's %s does not apply to this recipe\n"
			 "Bring it up to date with 'pkgferry port edit', or remove it if the "
			 "recipe has the change.",
			 name);
}

static bool rewrite(const Job *job, Sandbox *sandbox, GError **error)
{
	g_autofree char *script = profile_file(job->profile, REWRITE_FILE);
	const char *path = SANDBOX_RUN "/" REWRITE_FILE;

	if (!script)
		return true;
	g_autofree char *lent = job_work_lend(job->id, script, error);
	if (!lent)
		return false;
	sandbox_mount(sandbox, MOUNT_READ_ONLY, lent, path);
	int status = sandbox_run(sandbox, STRINGS("sed", "-E", "-i", "-f", path, "PKGBUILD"), job->reporter,
				 error);
	return status == 0 ||
	       (status > 0 && error_set(error, ERROR_INPUT,
					"sed failed on the " REWRITE_FILE
					" of the profile %s\nMend that file; the line above says where.",
					job->profile->name));
}

/* makepkg runs the others. */
static bool run_hooks(const Job *job, const Sandbox *sandbox, const char *stage, GError **error)
{
	g_autofree char *prefix = g_strconcat(stage, ".d/", NULL);
	g_autofree char *stage_variable = g_strconcat("PKGFERRY_STAGE=", stage, NULL);
	g_autofree char *arch_variable = g_strconcat("CARCH=", job->profile->arch, NULL);

	files_each(hook, request_hooks(job->request)) {
		const char *name = hook.name;
		if (!g_str_has_prefix(name, prefix) || !hook.is_executable)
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

/* After the port's patch, whose last hunk may need the end of the file as it was. */
static bool extend_for_twin(const Job *job, const Sandbox *sandbox, GError **error)
{
	int status = request_making_extends(job->request)
			     ? sandbox_run(sandbox, STRINGS("sed", "-i", "$a source ./twin.sh", "PKGBUILD"),
					   job->reporter, error)
			     : 0;

	return status == 0 ||
	       (status > 0 && error_set(error, ERROR_INPUT, "the twin's recipe has no PKGBUILD"));
}

bool stage_patch(Job *job, GError **error)
{
	/* A twin has the patches of the program that it stands for. */
	g_autoptr(Profile) target = profile_from_document(
		request_making(job->request) ? request_twin_profile(job->request) : job->profile->document,
		error);

	if (!target)
		return false;
	g_autofree char *startdir = job_work_path(job->id, "startdir");
	g_autofree char *name = port_patch_name(target);
	const json_t *port = request_port(job->request);
	const Identity *ids = &job->identity;

	if (!tree_write(request_recipe(job->request), startdir, ids->builder_uid, ids->builder_gid, error) ||
	    !tree_write(port, startdir, ids->builder_uid, ids->builder_gid, error))
		return false;
	g_autoptr(Sandbox) sandbox = job_sandbox(job, job->base, error);
	/* A file of that name in the recipe itself is one of its sources. */
	return sandbox && (!tree_find(port, name) || apply_patch(job, sandbox, target, name, error)) &&
	       extend_for_twin(job, sandbox, error) && rewrite(job, sandbox, error) &&
	       run_hooks(job, sandbox, "post-patch", error);
}

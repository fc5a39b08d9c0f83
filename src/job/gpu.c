#include "job/gpu.h"

#include "base/child.h"
#include "job/folder.h"
#include "model/record.h"
#include "model/request.h"
#include "store/store.h"
#include "store/tree.h"

#define TARGETS_COMMAND "rocm-supported-gfx"

void gpu_job_export_targets(const Job *job, Sandbox *sandbox)
{
	g_autoptr(GpuSettings) settings = gpu_settings_parse(job->request, NULL);

	if (!settings || !*settings->targets)
		return;
	g_autofree char *for_cmake = g_strjoinv(";", settings->targets);
	g_autofree char *for_hipcc = g_strjoinv(",", settings->targets);
	for (const char *const *name = STRINGS("GPU_TARGETS", "AMDGPU_TARGETS", "CMAKE_HIP_ARCHITECTURES",
					       "PYTORCH_ROCM_ARCH", "PKGFERRY_GPU_TARGETS");
	     *name; name++)
		sandbox_setenv(sandbox, *name, for_cmake);
	sandbox_setenv(sandbox, "HCC_AMDGPU_TARGET", for_hipcc);

	g_autofree char *command = job_work_path(job->id, "hooks/gpu/" TARGETS_COMMAND);
	if (tree_find(request_hooks(job->request), "gpu/" TARGETS_COMMAND))
		sandbox_mount(sandbox, MOUNT_READ_ONLY, command, "/usr/local/bin/" TARGETS_COMMAND);
}

int gpu_job_run(const Sandbox *sandbox, const char *const *prefix, const char *const *command,
		Reporter *reporter, GError **error)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	g_strv_builder_add_many(builder, "bash", "-c",
				"[[ ! -r /etc/profile ]] || source /etc/profile; exec \"$@\"", "bash", NULL);
	g_strv_builder_addv(builder, (const char **)prefix);
	g_strv_builder_addv(builder, (const char **)command);
	g_auto(GStrv) argv = g_strv_builder_end(builder);
	return sandbox_run(sandbox, (const char *const *)argv, reporter, error);
}

json_t *gpu_job_packages(const Job *job)
{
	g_autofree char *folder = job_folder_path(job->id, "files");
	json_t *packages = json_object();

	document_each(artifact, record_artifacts(job->record)) {
		const char *name = document_text(artifact, "name");
		g_autofree char *path = g_build_filename(folder, name, NULL);
		if (!g_str_has_suffix(name, ".sig"))
			json_object_set_new(packages, name, json_string_nocheck(path));
	}
	document_each(entry, request_packages(job->request)) {
		g_autofree char *path =
			document_string(entry, "sha256") ? store_path(document_text(entry, "sha256")) : NULL;
		json_object_set_new(packages, document_text(entry, "path"), json_string_nocheck(path));
	}
	return packages;
}

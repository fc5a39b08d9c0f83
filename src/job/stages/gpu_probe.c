/* Tries the GPU targets on the root's own HIP compiler, so that a bad one costs seconds and not a build. */
#include "job/stages/stages.h"

#include <unistd.h>

#include "base/files.h"
#include "base/paths.h"
#include "gpu/settings.h"
#include "inspect/check.h"
#include "store/tree.h"

#define PROBE_FOLDER SANDBOX_RUN "/probe"

enum {
	PROBE_TIMEOUT = 30 * 60,
	MESSAGE_BYTES = 4096,
};

/* The start of a file that the probe wrote, or "". */
static char *read_output(const char *folder, const char *name, const char *suffix)
{
	g_autofree char *file = g_strconcat(name, suffix, NULL);
	g_auto(Fd) fd = file_open_beneath(folder, file, NULL);
	char *text = g_malloc0(MESSAGE_BYTES + 1);

	return fd >= 0 && read(fd, text, MESSAGE_BYTES) > 0 ? g_strstrip(text) : text;
}

/* A compiler may also exit with 0 and write code for another processor. */
static bool has_compiled(const char *folder, const char *target)
{
	g_autofree char *name = g_strconcat(target, ".co", NULL);
	g_auto(Fd) fd = file_open_beneath(folder, name, NULL);
	g_autoptr(Scan) scan = scan_new(NULL, folder);
	g_autoptr(FileSource) source = NULL;
	off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);

	if (size <= 0 || !scan_span(scan, span_of_file(&source, fd, size), name, NULL))
		return false;
	g_autoptr(json_t) report = check_report(scan, &(CheckRules){ STRINGS(target), .needs_code = true });
	/* Older translators do not mark their SPIR-V as AMD's. */
	return check_is_ok(report) || g_str_equal(target, TARGET_SPIRV);
}

static bool judge(Job *job, const char *folder, char **targets, const char *compiler, GError **error)
{
	g_autoptr(GString) refused = g_string_new(NULL), advice = g_string_new(NULL);

	for (char **target = targets; *target; target++) {
		if (has_compiled(folder, *target))
			continue;
		g_autofree char *message = read_output(folder, *target, ".log");
		reporter_note(job->reporter, "%s: %s", *target,
			      *message ? message : "the compiler wrote no code for it");
		g_string_append_printf(refused, "%s%s", refused->len ? ", " : "", *target);
		if (target_suggest(*target))
			g_string_append_printf(advice, "Did you mean %s for %s? ", target_suggest(*target),
					       *target);
	}
	if (refused->len == 0)
		return true;
	return error_set(
		error, ERROR_FAILED | CAUSE_UNSUPPORTED_GPU_TARGET,
		"%s cannot compile for %s\n%sChange the list of GPU targets, or give the root a compiler "
		"that has them. HipCompiler in pkgferry.conf picks another of the root's.",
		compiler, refused->str, advice->str);
}

/* Returns the compiler's path, or "" if the root has none. */
static char *probe(Job *job, const GpuSettings *settings, char **targets, GError **error)
{
	g_autofree char *name = g_strconcat("gpu-probe-", vendor_name(target_vendor(*targets)), NULL);
	g_autofree char *folder = job_make_work_folder(job, name, error);
	g_autoptr(Sandbox) sandbox = folder ? job_sandbox(job, job->root, error) : NULL;

	if (!sandbox)
		return NULL;
	sandbox_mount(sandbox, MOUNT_WRITABLE, folder, PROBE_FOLDER);
	g_free(sandbox->folder);
	sandbox->folder = g_strdup(PROBE_FOLDER);
	sandbox->timeout = PROBE_TIMEOUT;
	if (settings->compiler)
		sandbox_setenv(sandbox, "PKGFERRY_HIP_COMPILER", settings->compiler);
	int status = job_run(sandbox, STRINGS("bash", GPU_HOOKS_FOLDER "/probe"),
			     (const char *const *)targets, job->reporter, error);
	if (status == EXIT_SKIPPED)
		return g_strdup("");
	if (status == SANDBOX_TIMED_OUT)
		error_set(error, ERROR_FAILED,
			  "the HIP compiler did not finish a one-line kernel in %d minutes",
			  PROBE_TIMEOUT / 60);
	else if (status > 0)
		error_set(error, ERROR_FAILED, "the hook gpu/probe failed with status %d", status);
	if (status != 0)
		return NULL;
	g_autofree char *compiler = read_output(folder, "compiler", "");
	return judge(job, folder, targets, compiler, error) ? g_steal_pointer(&compiler) : NULL;
}

/* Where a good result is kept. Roots never change, so it holds for ever. */
static char *cache_path(const Job *job, const GpuSettings *settings, char **targets)
{
	g_autoptr(json_t) inputs = json_pack(
		"[s o s? O? O?]", *job->root->keys, document_new_strings((const char *const *)targets),
		settings->compiler, tree_find(request_hooks(job->request), "gpu/probe"),
		request_given_binds(job->request));
	g_autofree char *key = document_digest(inputs);

	return paths_cache("gpu-probes", key, NULL);
}

/* `targets` are one vendor's. */
static bool check_targets(Job *job, const GpuSettings *settings, char **targets, GError **error)
{
	const char *kind = target_vendor(*targets) == VENDOR_AMD ? "HIP compiler" : "nvcc";
	g_autofree char *list = g_strjoinv(" ", targets);
	g_autofree char *cached = cache_path(job, settings, targets);
	g_autofree char *cache = g_path_get_dirname(cached);
	g_autofree char *compiler = file_read(cached, MESSAGE_BYTES, NULL, NULL);

	reporter_step(job->reporter, "Checking the GPU targets: %s", list);
	if (!compiler && !((compiler = probe(job, settings, targets, error)) && folder_make(cache, error) &&
			   file_write(cached, compiler, -1, 0644, error)))
		return false;
	if (*compiler) {
		record_hip_compiler_set(job->record, compiler);
		reporter_note(job->reporter, "%s compiles for them", compiler);
	} else if (settings->needs_code) {
		reporter_warn(job->reporter, "The root has no %s, so only the packages will be checked",
			      kind);
	} else {
		reporter_note(job->reporter, "The root has no %s", kind);
	}
	return true;
}

bool stage_gpu_probe(Job *job, GError **error)
{
	g_autoptr(GpuSettings) settings = gpu_settings_parse(job->request, error);

	for (Vendor vendor = 0; settings && vendor < VENDORS; vendor++) {
		g_auto(GStrv) targets = targets_of_vendor((const char *const *)settings->targets, vendor);
		if (*targets && !check_targets(job, settings, targets, error))
			return false;
	}
	return settings != NULL;
}

/* Installs the packages in a fresh root, and has its runtime load their code on a virtual GPU of each target.
 */
#include "job/stages/stages.h"

#include "gpu/settings.h"
#include "gpu/virtual.h"
#include "root/packages.h"

typedef struct {
	Job *job;
	const GpuSettings *settings;
	GPtrArray *runs;
	Root *root;
	char *folder;
	char *lack;    /* why the last root that could not be made could not */
	char *skipped; /* why the first run that was passed over was */
	GError *fault; /* of the first run that failed */
} Load;

static void set_result(Job *job, const char *status, const char *reason)
{
	record_gpu_load_status_set(job->record, status);
	record_gpu_load_reason_set(job->record, reason);
}

static bool skip(Job *job, const char *reason)
{
	set_result(job, "skipped", reason);
	reporter_note(job->reporter, "Nothing was loaded: %s", reason);
	return true;
}

/* Installs as much of the runtime as can be had. A part of the runtime gets only what it depends on: what
 * stands on it is still built against its predecessor. Leaves `root` NULL and tells why if all fails. */
static bool install(Load *load, bool has_code, GError **error)
{
	const char *const *depends = (const char *const *)load->settings->test_depends;
	g_auto(GStrv) with_hip = strings_join(depends, STRINGS(GPU_HIP_PACKAGE));
	const char *const nothing[] = { NULL };
	const char *const *const choices[] = { (const char *const *)with_hip, STRINGS(GPU_HIP_PACKAGE),
					       STRINGS(GPU_HSA_PACKAGE), nothing };
	size_t first = !has_code ? G_N_ELEMENTS(choices) - 1 : *depends ? 0 : 1;

	for (size_t i = first; !load->root && i < G_N_ELEMENTS(choices); i++) {
		g_autoptr(GError) fault = NULL;
		load->root = gpu_test_root(load->job, choices[i], &fault);
		if (error_is(fault, ERROR_INTERRUPTED) || error_cause(fault) == CAUSE_DISK_FULL) {
			g_propagate_error(error, g_steal_pointer(&fault));
			return false;
		}
		if (!fault)
			break;
		g_free(load->lack);
		load->lack = g_strdup_printf("%s be installed: %.*s",
					     *choices[i] ? "no runtime can" : "the packages cannot",
					     error_summary_length(fault->message), fault->message);
		reporter_note(load->job->reporter, "%.*s", error_summary_length(fault->message),
			      fault->message);
	}
	return true;
}

/* In the base, whose compiler has its twins already and cannot have been replaced by the packages. */
static int compile(Load *load, GError **error)
{
	Job *job = load->job;

	load->folder = job_make_work_folder(job, "virtual-gpu", error);
	if (!load->folder || !virtual_write_sources(load->folder, error))
		return -1;
	g_autoptr(Sandbox) sandbox = job_sandbox(job, job->base, error);
	if (!sandbox)
		return -1;
	sandbox_mount(sandbox, MOUNT_WRITABLE, load->folder, VIRTUAL_FOLDER);
	g_free(sandbox->folder);
	sandbox->folder = g_strdup(VIRTUAL_FOLDER);
	return sandbox_run(sandbox, VIRTUAL_COMPILE, job->reporter, error);
}

static void note_fault(Load *load, const VirtualRun *run, const VirtualOutcome *outcome)
{
	const char *next_step =
		outcome->path ? "Mend that file, or list it under GpuExceptions in pkgferry.conf."
		: outcome->end == VIRTUAL_UNKNOWN_GPU
			? "Leave out that target, or use a runtime that has it."
			: "Mend the runtime, or set GpuLoad = no in pkgferry.conf to do without this test.";

	if (!load->fault)
		error_set(&load->fault, ERROR_FAILED | CAUSE_GPU_LOAD, "%s %s on a virtual %s: %s\n%s",
			  outcome->path ?: "the runtime", outcome->path ? "does not load" : "does not start",
			  run->target, outcome->text, next_step);
}

/* Returns how it ended, or -1. */
static int try_run(Load *load, const VirtualRun *run, GError **error)
{
	Job *job = load->job;
	/* Not the job's own kind: the recipe's variables and binds have no say here, and no twin is needed.
	 */
	g_autoptr(Sandbox) sandbox = sandbox_new(&job->identity, &job->features, job->profile->machine);
	gint64 start = g_get_monotonic_time();

	if (!copy_use(job->copy, load->root, sandbox, error) ||
	    !virtual_enter(run, load->folder, (int)load->settings->test_timeout, sandbox, error))
		return -1;
	sandbox_setenv(sandbox, "HOME", "/tmp");
	int status = job_run(sandbox, VIRTUAL_LOAD, (const char *const[]){ NULL }, job->reporter, error);
	if (status < 0)
		return -1;

	VirtualOutcome outcome = virtual_outcome(run, load->folder, status);
	g_autofree char *gpu = target_format(&run->gpu);
	gint64 milliseconds = (g_get_monotonic_time() - start) / 1000;
	double seconds = (double)milliseconds / 1000;
	bool is_skipped = outcome.end == VIRTUAL_NO_RUNTIME ||
			  (outcome.end == VIRTUAL_UNKNOWN_GPU && !run->is_requested);
	bool is_loaded = outcome.end == VIRTUAL_LOADED;
	json_t *item = json_pack("{ss ss ss si si sb sf}", "target", run->target, "gpu", gpu, "status",
				 is_loaded    ? "loaded"
				 : is_skipped ? "skipped"
					      : "failed",
				 "objects", outcome.objects, "kernels", outcome.kernels, "hip",
				 outcome.has_hip, "seconds", seconds);

	document_set_string(item, "path", outcome.path);
	document_set_string(item, "reason", is_loaded ? NULL : outcome.text);
	json_array_append_new(record_gpu_load_runs_open(job->record), item);
	if (is_loaded && outcome.objects)
		reporter_note(job->reporter, "%s: %s loaded %u code object%s with %u kernel%s, in %.1f s",
			      gpu, outcome.has_hip ? "HIP" : "HSA", outcome.objects,
			      outcome.objects == 1 ? "" : "s", outcome.kernels,
			      outcome.kernels == 1 ? "" : "s", seconds);
	else if (is_loaded)
		reporter_note(job->reporter, "%s: the runtime started, in %.1f s", gpu, seconds);
	else
		reporter_note(job->reporter, "%s: %s%s%s", gpu, outcome.path ?: "", outcome.path ? ": " : "",
			      outcome.text);
	if (is_skipped && !load->skipped)
		load->skipped = outcome.end == VIRTUAL_NO_RUNTIME && load->lack
					? g_strdup(load->lack)
					: g_strdup_printf("%s (%s)", outcome.text, run->target);
	if (!is_loaded && !is_skipped)
		note_fault(load, run, &outcome);
	return (int)outcome.end;
}

/* A target has loaded if all of its runs have. */
static void list_targets(Job *job)
{
	g_autoptr(json_t) whole = json_object();
	const char *target;
	json_t *is_whole;

	document_each(run, record_gpu_load_runs(job->record))
		if (!json_is_false(json_object_get(whole, document_text(run, "target"))))
			json_object_set_new(
				whole, document_text(run, "target"),
				json_boolean(g_str_equal(document_text(run, "status"), "loaded")));
	json_object_foreach(whole, target, is_whole)
		if (json_is_true(is_whole))
			json_array_append_new(record_gpu_load_targets_open(job->record), json_string(target));
}

/* A replay has no local repository, but must meet the same runtime. */
static void note_own_runtime(Load *load)
{
	Job *job = load->job;
	g_autoptr(json_t) added = packages_without(load->root->installed, job->root->installed, BY_NAME);
	g_autoptr(json_t) built = job_packages(job);

	packages_each(package, added)
		if (packages_is_users_own(package.document) && !json_object_get(built, package.file))
			json_array_append_new(record_gpu_load_packages_open(job->record),
					      file_entry_new(&(File){ .name = package.file,
								      .sha256 = package.sha256,
								      .size = package.size }));
}

static bool conclude(Load *load, GError **error)
{
	Job *job = load->job;

	list_targets(job);
	if (load->fault) {
		g_propagate_error(error, g_steal_pointer(&load->fault));
		return false;
	}
	g_auto(GStrv) targets = document_strings(record_gpu_load_targets(job->record));
	g_autofree char *list = g_strjoinv(", ", targets);
	g_autofree char *reason =
		g_strdup_printf("%s on a virtual %s%s%s",
				virtual_plan_has_code(load->runs) ? "the code loads" : "the runtime starts",
				list, load->skipped ? "; not all was tried: " : "", load->skipped ?: "");
	set_result(job, *targets ? "loaded" : "skipped", *targets ? reason : load->skipped);
	return true;
}

static bool try_all(Load *load, GError **error)
{
	Job *job = load->job;

	reporter_step(job->reporter, "Installing the packages for the virtual GPU...");
	if (!install(load, virtual_plan_has_code(load->runs), error))
		return false;
	if (!load->root)
		return skip(job, load->lack);
	note_own_runtime(load);
	int end = compile(load, error);
	if (end == EXIT_SKIPPED)
		return skip(job, "the base root has no C compiler for the virtual GPU");
	if (end != 0)
		return end > 0 &&
		       error_set(error, ERROR_FAILED | CAUSE_GPU_LOAD,
				 "the base root's cc cannot build the virtual GPU\nSet GpuLoad = no in "
				 "the profile to do without this test.");
	reporter_step(job->reporter, "Loading on the virtual GPU...");
	for (guint i = 0; i < load->runs->len && end != VIRTUAL_HUNG && end != VIRTUAL_NO_RUNTIME; i++)
		if ((end = try_run(load, load->runs->pdata[i], error)) < 0)
			return false;
	return conclude(load, error);
}

bool stage_gpu_load(Job *job, GError **error)
{
	g_autoptr(GpuSettings) settings = gpu_settings_parse(job->request, error);

	if (!settings)
		return false;
	g_autoptr(GPtrArray) runs = virtual_plan(job->scan, (const char *const *)settings->targets,
						 (const char *const *)settings->exceptions);
	Load load = { job, settings, runs };

	record_gpu_load_targets_set(job->record, json_array());
	if (runs->len == 0 || !settings->loads) {
		set_result(job, "skipped",
			   runs->len ? "GpuLoad is off" : "the packages have no code for an AMD GPU to load");
		return true;
	}
	record_gpu_load_runs_set(job->record, json_array());
	bool ok = try_all(&load, error);
	if (!ok) {
		g_autofree char *reason =
			g_strndup((*error)->message, error_summary_length((*error)->message));
		set_result(job, "failed", reason);
		record_reject_artifacts(job->record);
	}
	g_clear_pointer(&load.root, root_free);
	g_clear_error(&load.fault);
	g_free(load.folder);
	g_free(load.lack);
	g_free(load.skipped);
	return ok;
}

void gpu_load_gather(Job *job, const GpuSettings *settings)
{
	for (int has_code = 0; settings->loads && has_code <= 1; has_code++) {
		Load load = { job, settings };
		install(&load, has_code, NULL);
		g_clear_pointer(&load.root, root_free);
		g_free(load.lack);
	}
}

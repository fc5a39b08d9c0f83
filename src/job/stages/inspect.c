/* Checks the packages' GPU code, machine, RPATHs and needed libraries, in one pass over each. */
#include "job/stages/stages.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/files.h"
#include "gpu/gpus.h"
#include "gpu/recipe.h"
#include "gpu/settings.h"
#include "inspect/check.h"
#include "inspect/linkage.h"
#include "job/folder.h"

/* What to say when the first error is of a kind. The last row is for all others. */
static const struct {
	const char *kind;
	ErrorCause cause;
	const char *next_step;
} failures[] = {
	{ "missing-target", CAUSE_MISSING_GPU_TARGET,
	  "Make the recipe pass $GPU_TARGETS to its build, or list the file under GpuExceptions in "
	  "pkgferry.conf." },
	{ "no-gpu-code", CAUSE_NO_GPU_CODE,
	  "Check the option that turns GPU support on. If the package has no GPU code by design, set GpuCode "
	  "= no "
	  "in pkgferry.conf." },
	{ "stripped", CAUSE_BAD_PACKAGE,
	  "Keep strip away from GPU code, as with options=(!strip) in the PKGBUILD." },
	{ "wrong-machine", CAUSE_WRONG_MACHINE_OBJECT,
	  "Build that file for the target. If it is meant to be foreign, as firmware is, list it under "
	  "MachineExceptions in pkgferry.conf." },
	{ NULL, CAUSE_BAD_PACKAGE, "Mend that file, or list it under GpuExceptions in pkgferry.conf." },
};

static bool scan_packages(const Job *job, Scan *scan, GError **error)
{
	g_autoptr(json_t) packages = job_packages(job);
	const char *name;
	json_t *path;

	json_object_foreach(packages, name, path) {
		g_auto(Fd) fd = file_open(json_string_value(path), O_RDONLY, 0, error);
		g_autoptr(FileSource) source = NULL;
		if (fd < 0 ||
		    !scan_span(scan, span_of_file(&source, fd, lseek(fd, 0, SEEK_END)), name, error))
			return false;
	}
	return true;
}

static json_t *read_installed(void *unused G_GNUC_UNUSED, Reporter *reporter G_GNUC_UNUSED, GError **error)
{
	return linkage_read_installed("/", error);
}

static bool check_needed(Job *job, Scan *scan, GError **error)
{
	if (!job->root || !linkage_has_needs(scan))
		return true;
	g_autoptr(Sandbox) sandbox = job_sandbox(job, job->root, error);
	g_autoptr(json_t) installed =
		sandbox ? sandbox_call(sandbox, read_installed, NULL, job->reporter, error) : NULL;

	/* The root's database lacks the relations of stage 0 packages. */
	document_each(package, installed) {
		const char *name = json_string_value(json_array_get(json_object_get(package, "provides"), 0));
		const json_t *resolved = name ? root_package(job->root, name) : NULL;
		for (const char *const *key = STRINGS("depends", "provides"); *key; key++)
			json_array_extend(document_array(package, *key), json_object_get(resolved, *key));
	}
	if (installed)
		linkage_check_needed(scan, installed);
	return installed != NULL;
}

static bool needs_any(const Scan *scan, const char *const *packages, const char *library)
{
	for (guint i = 0; i < scan->collections->len; i++) {
		const Collection *collection = scan->collections->pdata[i];
		g_autofree const char **needed =
			(const char **)g_hash_table_get_keys_as_array(collection->needed, NULL);
		for (const char **name = needed; *name; name++)
			if (g_str_has_prefix(*name, library))
				return true;
		for (guint j = 0; j < collection->depends->len; j++)
			if (g_strv_contains(packages, collection->depends->pdata[j]))
				return true;
	}
	return false;
}

/* 1 << Vendor for each whose GPUs can test the packages. A wrapper such as hipBLAS has no code to tell. */
static unsigned find_vendors(const Scan *scan, const GpuSettings *settings)
{
	unsigned by_code = check_vendors(scan), by_needs = 0, by_targets = 0;

	if (needs_any(scan, STRINGS("hip-runtime-amd", "hsa-rocr"), "libamdhip64.so"))
		by_needs |= 1U << VENDOR_AMD;
	if (needs_any(scan, STRINGS("hip-runtime-nvidia", "cuda"), "libcuda"))
		by_needs |= 1U << VENDOR_NVIDIA;
	for (char **target = settings->targets; *target; target++)
		by_targets |= 1U << target_vendor(*target);
	return by_code ?: by_needs ?: by_targets ?: settings->needs_gpu ? (1U << VENDORS) - 1 : 1U << VENDOR_AMD;
}

/* For the GPU test: this host's GPUs, each with the verdict on the packages' code for it. */
static void judge_gpus(json_t *result, const Scan *scan, const GpuSettings *settings)
{
	json_t *gpus = gpus_find((const char *const *)environ);
	unsigned vendors = find_vendors(scan, settings);

	document_each(gpu, gpus) {
		const char *target = gpu_effective_target(gpu), *verdict = "unknown";
		if (!(vendors & 1U << gpu_vendor(gpu)))
			verdict = verdict_name(VERDICT_MISSING);
		else if (target)
			verdict = verdict_name(
				check_verdict(scan, target, (const char *const *)settings->exceptions));
		document_set_string(gpu, "verdict", verdict);
	}
	json_object_set_new(result, "devices", gpus);
	document_set_string(result, "vendor", vendor_name(g_bit_nth_lsf(vendors, -1)));
}

/* Packages for any CPU hold no compiled code, even where the recipe is that of a HIP library. */
static bool recipe_promises_code(const Job *job)
{
	if (!job->srcinfo || job->options.gpu_code)
		return false;
	g_auto(GStrv) arches = srcinfo_values(job->srcinfo, NULL, "arch", NULL);
	g_autofree char *startdir = job_work_path(job->id, "startdir");
	g_autofree char *text = file_read_beneath(startdir, "PKGBUILD", SRCINFO_SIZE_LIMIT, NULL, NULL);
	bool has_hip = false;

	for (const char *const *name = STRINGS("hip-runtime-amd", "hip-runtime-nvidia", "hipcc", "cuda");
	     *name; name++)
		has_hip = has_hip || root_package(job->root, *name);
	if (!text || g_strv_contains((const char *const *)arches, "any") ||
	    !gpu_recipe_names_targets(text, has_hip))
		return false;
	reporter_note(job->reporter,
		      "The recipe names GPU targets for a HIP compiler, so GPU code is expected");
	return true;
}

static bool report_findings(Job *job, const json_t *report, GError **error)
{
	const json_t *findings = json_object_get(report, "findings");
	const json_t *first = json_array_get(findings, 0);
	bool ok = check_is_ok(report);
	size_t row = 0;

	document_each(finding, findings) {
		g_autofree char *text = check_finding_text(finding);
		const char *severity = document_text(finding, "severity");
		if (g_str_equal(severity, "warning"))
			reporter_warn(job->reporter, "%s", text);
		else if (!g_str_equal(document_text(finding, "kind"), "debug-file"))
			reporter_note(job->reporter, "%s: %s",
				      g_str_equal(severity, "error") ? "fault" : "excepted", text);
	}
	if (ok)
		return true;
	while (failures[row].kind && !g_str_equal(failures[row].kind, document_text(first, "kind")))
		row++;
	g_autofree char *text = check_finding_text(first);
	return error_set(error, ERROR_FAILED | failures[row].cause, "%s\n%s", text, failures[row].next_step);
}

static bool inspect(Job *job, const GpuSettings *settings, GError **error)
{
	g_autofree char *spill_folder = job_work_path(job->id, NULL);
	Scan *scan = job->scan = scan_new(job->profile->machine, spill_folder);
	CheckRules rules = {
		.expected = (const char *const *)settings->targets,
		.exceptions = (const char *const *)settings->exceptions,
		.machine_exceptions = (const char *const *)settings->machine_exceptions,
		.needs_code = settings->needs_code,
		.needs_every_file = settings->needs_code,
		.needs_machine = true,
	};

	reporter_step(job->reporter, "Inspecting the packages...");
	scan->keeps_images = true;
	if (!scan_packages(job, scan, error) || !check_needed(job, scan, error))
		return false;
	if (!rules.needs_code && !check_vendors(scan))
		rules.needs_code = recipe_promises_code(job);
	json_t *report = check_report(scan, &rules);
	record_checks_set(job->record, report);
	judge_gpus(record_gpu_open(job->record), scan, settings);
	return report_findings(job, report, error);
}

/* Adds what the runtime says of the missing code, before the message's next step. */
static void ask_runtime(Job *job, GError *error)
{
	g_autoptr(GError) refusal = NULL;

	if (stage_gpu_load(job, &refusal) || error_cause(refusal) != CAUSE_GPU_LOAD)
		return;
	int length = error_summary_length(error->message);
	g_autofree char *old = error->message;
	error->message = g_strdup_printf("%.*s.\n%s%s", length, old, record_gpu_load_reason(job->record),
					 old + length);
}

bool stage_inspect(Job *job, GError **error)
{
	g_autoptr(GpuSettings) settings = gpu_settings_parse(job->request, error);

	if (settings && inspect(job, settings, error))
		return true;
	record_reject_artifacts(job->record);
	if (error_cause(*error) == CAUSE_MISSING_GPU_TARGET && request_action(job->request) == ACTION_BUILD)
		ask_runtime(job, *error);
	return false;
}

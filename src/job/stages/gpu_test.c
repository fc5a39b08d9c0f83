/* Installs the packages in a fresh copy, and runs the recipe's test.sh or the smoke kernel on a GPU. */
#include "job/stages/stages.h"

#include <string.h>
#include <unistd.h>

#include "gpu/gpus.h"
#include "gpu/settings.h"
#include "job/folder.h"
#include "root/packages.h"
#include "store/tree.h"

#define TEST_SCRIPT "test.sh"
/* A runtime that misses the GPU which it was given is broken, whatever the test makes of that. */
#define NO_DEVICE                                                                                            \
	"ErrorNoDevice|\\bno (?:\\w+-capable |HIP |ROCm |CUDA |AMD )?(?:device|GPU)s?(?: (?:is |was "        \
	")?(?:found|detected|available))?\\.?(?:\\n|$)"

enum {
	TAIL_BYTES = 400,
	SCRIPT_START_BYTES = 16 * 1024,
};

typedef struct {
	Job *job;
	const GpuSettings *settings;
	json_t *result;	 /* the record's `gpu` */
	json_t *fitting; /* the GPUs that the packages have code for */
	char *script;	 /* the start of test.sh, or NULL */
	Capture *tail;	 /* of the output */
	bool timed_out;
} Test;

G_GNUC_PRINTF(3, 4)
static void set_result(Test *test, const char *status, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *reason = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	record_gpu_status_set(test->job->record, status);
	record_gpu_reason_set(test->job->record, reason);
}

static char *read_script(const Job *job)
{
	g_autofree char *startdir = job_work_path(job->id, "startdir");
	g_auto(Fd) fd = file_open_beneath(startdir, TEST_SCRIPT, NULL);
	g_autofree char *start = g_malloc0(SCRIPT_START_BYTES + 1);

	return fd >= 0 && read(fd, start, SCRIPT_START_BYTES) >= 0 ? g_steal_pointer(&start) : NULL;
}

/* Wrappers such as hipBLAS have no GPU code of their own, and other recipes' test.sh is not ours to run. */
static bool is_for_gpus(const Test *test)
{
	const json_t *table = json_object_get(record_checks(test->job->record), "table");

	return json_array_size(table) || test->settings->needs_code || test->settings->needs_gpu ||
	       (test->script && strstr(test->script, "hipcc"));
}

/* Code for one xnack mode is worth a try, since the host's mode is known only to the runtime. */
static void find_fitting_gpus(Test *test)
{
	g_autoptr(json_t) doubtful = json_array();

	document_each(gpu, json_object_get(test->result, "devices")) {
		const char *verdict = document_text(gpu, "verdict");
		if (g_strv_contains(STRINGS("exact", "covered", "spirv", "ptx"), verdict))
			json_array_append(test->fitting, gpu);
		else if (g_str_equal(verdict, "partial"))
			json_array_append(doubtful, gpu);
	}
	if (json_array_size(test->fitting) == 0)
		json_array_extend(test->fitting, doubtful);
}

/* Sets the result if not. A prefix may be an emulator, which brings a GPU of its own. */
static bool can_run_here(Test *test)
{
	const char *const *environment = (const char *const *)environ;
	const Vendor vendor = gpu_vendor(test->result);
	const Profile *profile = test->job->profile;
	g_autoptr(json_t) devices = json_array();

	bool is_withheld = !test->settings->needs_gpu && gpus_are_withheld(environment);
	if (is_withheld)
		json_array_clear(test->fitting);
	if (*test->settings->test_prefix || json_array_size(test->fitting))
		return true;
	document_each(gpu, json_object_get(test->result, "devices"))
		if (gpu_vendor(gpu) == vendor)
			json_array_append(devices, gpu);
	g_autofree char *present = gpus_describe(devices);
	g_autofree char *absence = *present ? NULL : gpus_explain_absence(vendor, environment);

	if (absence)
		set_result(test, "skipped", "%s", absence);
	else if (!*present)
		set_result(test, "skipped", "this host has no %s GPU", vendor_name(vendor));
	else if (!machine_is_native(profile->machine, machine_host_name()))
		set_result(test, "skipped", "%s is emulated on this host, and qemu cannot reach the GPU",
			   profile->arch);
	else if (is_withheld)
		set_result(test, "skipped", "Slurm gave this job no GPU; --require-gpu asks for one");
	else if (!gpu_effective_target(json_array_get(devices, 0)))
		set_result(test, "skipped", "%s", gpu_explain_unknown(vendor));
	else
		set_result(test, "skipped", "the packages have no code for this host's GPU (%s)", present);
	return false;
}

/* "name" from "name-1.0-1-any.pkg.tar.zst". */
static char *name_in_file(const char *file)
{
	char *name = g_strdup(file);

	for (int fields = 3; fields > 0 && strchr(name, '-'); fields--)
		*strrchr(name, '-') = '\0';
	return name;
}

/* The packages, and those of -I that they do not replace. */
static json_t *list_installs(const Job *job, GError **error)
{
	g_autoptr(json_t) packages = job_packages(job), names = json_object(), tree = json_array();
	g_autoptr(json_t) given = packages_given(job->request);
	const char *file;
	json_t *path;

	json_object_foreach(packages, file, path) {
		g_autofree char *name = name_in_file(file);
		json_object_set_new(names, name, json_true());
		if (!g_str_has_suffix(name, "-debug") &&
		    !tree_add_file(tree, file, json_string_value(path), error))
			return NULL;
	}
	files_each(entry, given) {
		g_autofree char *name = name_in_file(entry.name);
		if (!json_object_get(names, name))
			json_array_append(tree, entry.document);
	}
	return g_steal_pointer(&tree);
}

Root *gpu_test_root(Job *job, const char *const *names, GError **error)
{
	RootSource source = job_root_source(job);
	g_autoptr(json_t) installs = list_installs(job, error);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	if (!installs)
		return NULL;
	source.install = installs;
	/* A replay's base was not resolved from names. */
	if (!*job->base->names)
		packages_each(package, job->base->installed)
			g_strv_builder_add(builder, package.name);
	g_strv_builder_addv(builder, (const char **)names);
	g_auto(GStrv) all = g_strv_builder_end(builder);
	return root_assemble(&source, job->base, (const char *const *)all, error);
}

/* The runtime's settings are the host's. Those that pick GPUs by number would miss the only one in sight. */
static void pass_environment(Sandbox *sandbox, bool has_gpu)
{
	for (char **variable = environ; *variable; variable++) {
		g_auto(GStrv) pair = g_strsplit(*variable, "=", 2);
		if (g_str_has_prefix(*variable, "HSA_") && pair[1] &&
		    !(has_gpu && g_str_has_prefix(*variable, "HSA_OVERRIDE_GFX_VERSION")))
			sandbox_setenv(sandbox, pair[0], pair[1]);
	}
}

static void note_environment(Test *test, const Sandbox *sandbox)
{
	for (char **variable = sandbox->environment; *variable; variable++) {
		g_auto(GStrv) pair = g_strsplit(*variable, "=", 2);
		if (g_str_has_prefix(*variable, "HSA_"))
			document_set_string(document_object(test->result, "environment"), pair[0], pair[1]);
	}
}

/* Takes a GPU that fits, if any does, until `*lock` is closed. */
static bool add_gpu(Test *test, Sandbox *sandbox, Fd *lock, GError **error)
{
	if (json_array_size(test->fitting) == 0)
		return true;
	json_t *gpu = gpu_device_take(test->fitting, &test->job->identity, lock, test->job->reporter, error);
	if (!gpu || !gpu_device_add(sandbox, gpu, error))
		return false;
	json_object_set(test->result, "device", gpu);
	if (document_string(gpu, "override"))
		reporter_warn(test->job->reporter,
			      "HSA_OVERRIDE_GFX_VERSION makes this GPU pass for %s, so the test says nothing "
			      "of its own code",
			      gpu_effective_target(gpu));
	return true;
}

static void note_status(Test *test, const char *name, int status)
{
	const char *tail = g_strchomp(test->tail->text->str);
	const char *last_line = strrchr(tail, '\n') ? strrchr(tail, '\n') + 1 : tail;
	const char *target = gpu_effective_target(json_object_get(test->result, "device"));

	if (status == 0)
		set_result(test, "passed", "%s ran %s %s", name, target ? "on" : "under",
			   target ? target : *test->settings->test_prefix);
	else if (status == EXIT_SKIPPED && target &&
		 g_regex_match_simple(NO_DEVICE, tail, G_REGEX_CASELESS | G_REGEX_RAW, 0))
		set_result(test, "failed", "%s was given a %s, but exited with 77: %s", name, target,
			   last_line);
	else if (status == EXIT_SKIPPED)
		set_result(test, "skipped", "%s", *last_line ? last_line : "the test exited with 77");
	else if (status == SANDBOX_TIMED_OUT)
		set_result(test, "failed", "%s did not finish in %d s", name,
			   (int)test->settings->test_timeout);
	else
		set_result(test, "failed", "%s exited with %d%s%s", name, status, *last_line ? ": " : "",
			   last_line);
	test->timed_out = status == SANDBOX_TIMED_OUT;
}

static bool run(Test *test, GError **error)
{
	Job *job = test->job;
	const char *name = test->script ? TEST_SCRIPT : "the smoke kernel";
	g_autoptr(GError) fault = NULL;
	g_auto(Fd) lock = -1;

	reporter_step(job->reporter, "Installing the packages for the GPU test...");
	g_autoptr(Root) root = gpu_test_root(job, (const char *const *)test->settings->test_depends, error);
	g_autoptr(Sandbox) sandbox = root ? job_sandbox(job, root, error) : NULL;
	if (!sandbox)
		return false;
	if (!add_gpu(test, sandbox, &lock, &fault)) {
		set_result(test, "skipped", "%s", fault->message);
		return true;
	}

	/* The test is of what was installed, not of the build tree. */
	sandbox_unmount(sandbox, "/build");
	sandbox_setenv(sandbox, "HOME", "/tmp");
	sandbox->timeout = (int)test->settings->test_timeout;
	pass_environment(sandbox, lock >= 0);
	note_environment(test, sandbox);
	document_set_string(test->result, "test", test->script ? TEST_SCRIPT : "smoke");
	json_object_set_new(test->result, "prefix",
			    document_new_strings((const char *const *)test->settings->test_prefix));

	reporter_step(job->reporter, "Running %s...", name);
	int status = job_run(sandbox, (const char *const *)test->settings->test_prefix,
			     STRINGS("bash", test->script ? TEST_SCRIPT : GPU_HOOKS_FOLDER "/smoke"),
			     &test->tail->reporter, error);
	if (status >= 0)
		note_status(test, name, status);
	return status >= 0;
}

static bool conclude(const Test *test, GError **error)
{
	const char *status = record_gpu_status(test->job->record),
		   *reason = record_gpu_reason(test->job->record);
	Job *job = test->job;

	if (g_str_equal(status, "failed"))
		return error_set(error,
				 ERROR_FAILED | (test->timed_out ? CAUSE_TEST_TIMEOUT : CAUSE_TEST_FAILURE),
				 "the GPU test failed: %s", reason);
	if (g_str_equal(status, "skipped") && test->settings->needs_gpu) {
		return error_set(error, ERROR_FAILED | CAUSE_GPU_ABSENT,
				 "the GPU test was skipped: %s\nName a host with a GPU with --gpu-host, or "
				 "leave out --require-gpu.",
				 reason);
	}
	reporter_note(job->reporter, "GPU test %s: %s", status, reason);
	return true;
}

static bool run_if_possible(Test *test, GError **error)
{
	if (!is_for_gpus(test)) {
		set_result(test, "skipped", "the packages have no GPU code");
		return true;
	}
	record_gpu_is_wanted_set(test->job->record, true);
	if (test->settings->test_host) {
		set_result(test, "skipped", "it is left to %s", test->settings->test_host);
		return true;
	}
	if (machine_is_native(test->job->profile->machine, machine_host_name()))
		find_fitting_gpus(test);
	if (can_run_here(test) && !run(test, error)) {
		set_result(test, "failed", "%.*s", error_summary_length((*error)->message),
			   (*error)->message);
		return false;
	}
	return conclude(test, error);
}

bool stage_gpu_test(Job *job, GError **error)
{
	g_autoptr(GpuSettings) settings = gpu_settings_parse(job->request, error);
	g_autoptr(json_t) fitting = json_array();
	g_auto(Capture) tail = capture_tail(TAIL_BYTES, job->reporter);
	g_autofree char *script = read_script(job);
	Test test = { job, settings, record_gpu_open(job->record), fitting, script, &tail };

	if (settings && run_if_possible(&test, error))
		return true;
	record_reject_artifacts(job->record);
	return false;
}

/* Only the packages will tell whether they have GPU code, but none is made without a compiler for it. */
static bool may_be_for_gpus(const Test *test)
{
	packages_each(package, test->job->root->installed)
		if (g_regex_match_simple("^(lib)?(amd)?(hip|roc[mr]|hsa|cuda|nvidia)", package.name, 0, 0) ||
		    (*test->settings->targets && g_str_has_prefix(package.name, "clang")))
			return true;
	return is_for_gpus(test);
}

void gpu_test_gather(Job *job)
{
	g_autoptr(GpuSettings) settings = gpu_settings_parse(job->request, NULL);
	g_autofree char *script = read_script(job);
	const Test test = { job, settings, .script = script };

	if (!settings || !may_be_for_gpus(&test))
		return;
	request_packages_set(record_request(job->record), gather_stand_ins(job->srcinfo, job->profile->arch));
	gpu_load_gather(job, settings);
	G_GNUC_UNUSED g_autoptr(Root) root =
		settings->test_host ? NULL
				    : gpu_test_root(job, (const char *const *)settings->test_depends, NULL);
}

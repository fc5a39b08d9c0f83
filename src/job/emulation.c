/* What makes an emulated build independent of the host's qemu and of its speed. */
#include "job/emulation.h"

#include "base/child.h"
#include "job/folder.h"
#include "twins/kit.h"

#define DISPATCHER_FOLDER "dispatcher"

static const char *profile_cpu(const Profile *profile)
{
	const char *cpu = profile_get(profile, "profile", "Cpu");

	return cpu && *cpu ? cpu : NULL;
}

static bool is_emulated(const Job *job)
{
	return !machine_is_native(job->profile->machine, machine_host_name());
}

static char *ask_version(const char *qemu)
{
	g_autoptr(GRegex) regex = g_regex_new("version (\\S+)", G_REGEX_RAW, 0, NULL);
	g_autofree char *output = NULL;
	g_autoptr(GMatchInfo) match = NULL;

	child_run(&(Child){ STRINGS(qemu, "--version") }, &output, NULL, NULL);

	return g_regex_match(regex, output ?: "", 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

bool emulation_describe(const Job *job, json_t *host, GError **error)
{
	if (!is_emulated(job))
		return true;
	/* Otherwise the host's own binfmt_misc may know of one that is not in PATH. */
	bool is_needed = job->features.private_binfmt;
	g_autofree char *qemu = sandbox_find_qemu(job->profile->machine, is_needed ? error : NULL);
	g_autofree char *version = qemu ? ask_version(qemu) : NULL;

	host_facts_qemu_version_set(host, version);
	host_facts_qemu_cpu_set(host, profile_cpu(job->profile));
	return qemu || !is_needed;
}

static bool attach_dispatcher(Job *job, Sandbox *sandbox, GError **error)
{
	g_autofree char *folder = job_make_work_folder(job, DISPATCHER_FOLDER, error);

	if (!folder || !twins_kit_write_dispatcher(folder, error))
		return false;
	twins_kit_attach_dispatcher(folder, sandbox);
	return true;
}

bool emulation_enter(Job *job, Sandbox *sandbox, GError **error)
{
	const char *cpu = profile_cpu(job->profile);

	if (!is_emulated(job))
		return true;
	/* As twins/time_limits.sh does for ctest and meson. */
	sandbox_setenv(sandbox, "CK_TIMEOUT_MULTIPLIER", "10");
	if (!job->features.private_binfmt) {
		if (cpu)
			sandbox_setenv(sandbox, "QEMU_CPU", cpu);
		return true;
	}
	/* Unlike that variable, the dispatcher reaches a program whose environment was cleared. */
	if (cpu)
		twins_kit_set_cpu(sandbox, cpu);
	return sandbox->interpreter || attach_dispatcher(job, sandbox, error);
}

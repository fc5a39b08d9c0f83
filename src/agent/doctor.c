#include "agent/doctor.h"

#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "agent/launch/launcher.h"
#include "base/child.h"
#include "base/files.h"
#include "base/node.h"
#include "base/paths.h"
#include "gpu/gpus.h"
#include "model/checkup.h"
#include "root/stage0/stage0.h"
#include "sandbox/network.h"
#include "sandbox/proxies.h"
#include "sandbox/setup.h"
#include "store/offline.h"
#include "store/reach.h"
#include "wire/calls.h"

#define GIB (INT64_C(1) << 30)

enum {
	/* A base root with its packages, and a ROCm root with its. */
	CACHE_LEAST_GIB = 2,
	CACHE_WANTED_GIB = 20,
};

typedef struct {
	const json_t *wishes;
	json_t *checks;
	CheckupStatus if_lacking; /* for what only some profiles need */
	Identity identity;
	SandboxFeatures features;
} Visit;

static void check_disk(const Visit *visit, const char *name, const char *folder, const char *variable,
		       int64_t least, int64_t wanted)
{
	g_autoptr(GError) fault = NULL;
	g_autoptr(Scratch) trial = scratch_new(folder, &fault);
	struct statvfs disk;

	if (!trial || statvfs(folder, &disk) < 0) {
		checkup_add(visit->checks, name, CHECKUP_FAILED,
			    "%s\nSet %s to a folder that can be written.", fault ? fault->message : folder,
			    variable);
		return;
	}
	int64_t room = (int64_t)(disk.f_bavail * disk.f_frsize);
	g_autofree char *free_text = g_format_size_full(room, G_FORMAT_SIZE_IEC_UNITS);
	if (g_strcmp0(folder, node_scratch(NULL)) == 0 && (disk.f_flag & ST_NOEXEC))
		checkup_add(
			visit->checks, name, CHECKUP_FAILED,
			"%s is mounted noexec, so no root's programs can run\nSet %s to a folder elsewhere.",
			folder, variable);
	else if (room < wanted)
		checkup_add(
			visit->checks, name, room < least ? CHECKUP_FAILED : CHECKUP_WARNING,
			"only %s are free in %s\nRun 'pkgferry gc', or set %s to a folder on a larger disk.",
			free_text, folder, variable);
	else
		checkup_add(visit->checks, name, CHECKUP_OK, "%s free in %s", free_text, folder);
}

static bool check_scratch(const Visit *visit)
{
	g_autoptr(GError) fault = NULL;
	const char *scratch = node_scratch(&fault);

	if (!scratch)
		checkup_add(visit->checks, "scratch", CHECKUP_FAILED, "%s", fault->message);
	else if (node_scratch_is_apart())
		check_disk(visit, "scratch", scratch, "Scratch in hosts.conf", CACHE_LEAST_GIB * GIB,
			   CACHE_WANTED_GIB * GIB);
	return scratch;
}

static bool check_sandbox(Visit *visit)
{
	g_autoptr(GError) fault = NULL;

	if (!identity_load(&visit->identity, &fault)) {
		checkup_add(visit->checks, "subuids", CHECKUP_FAILED, "%s", fault->message);
		return false;
	}
	checkup_add(visit->checks, "subuids", CHECKUP_OK, "%d ids from %u", IDENTITY_COUNT,
		    visit->identity.root_uid);
	if (!identity_enter(&visit->identity, &fault) ||
	    !sandbox_probe(&visit->identity, &visit->features, &fault)) {
		checkup_add(visit->checks, "sandbox", CHECKUP_FAILED, "%s%s", fault->message,
			    strchr(fault->message, '\n')
				    ? ""
				    : "\nCheck that the scratch folder takes the subordinate ids, and "
				      "that a container maps them.");
		return false;
	}
	checkup_add(visit->checks, "sandbox", CHECKUP_OK, "a trial sandbox ran");
	if (visit->features.overlay)
		checkup_add(visit->checks, "overlay", CHECKUP_OK, "roots are stacked, not copied");
	else
		checkup_add(visit->checks, "overlay", CHECKUP_WARNING,
			    "refused, so each build copies its root\n"
			    "Use Linux 5.11 or later, and set Scratch in hosts.conf to a folder on a local "
			    "disk.");
	return true;
}

/* Runs the host's qemu in an empty root, where only a static one starts. */
static bool try_emulation(const Visit *visit, const Machine *machine, GError **error)
{
	if (!visit->features.private_binfmt)
		return setup_check_host_binfmt(machine, error);
	g_autofree char *qemu = sandbox_find_qemu(machine, error);
	g_autoptr(Scratch) scratch = qemu ? node_temporary(error) : NULL;
	g_autoptr(Sandbox) sandbox = sandbox_new(&visit->identity, &visit->features, machine);

	if (!scratch)
		return false;
	sandbox->upper = g_build_filename(scratch, "root", NULL);
	return sandbox_run(sandbox, STRINGS(SANDBOX_QEMU, "--version"), NULL, NULL) == 0 ||
	       error_set(error, ERROR_HOST,
			 "%s does not start in an empty root, so it is not a static build\n"
			 "Install the package qemu-user-static.",
			 qemu);
}

static void check_emulation(const Visit *visit)
{
	const Machine *machine = machine_find(call_machine(visit->wishes));
	g_autoptr(GError) fault = NULL;

	if (!machine)
		return;
	if (machine_is_native(machine, machine_host_name())) {
		checkup_add(visit->checks, "qemu", CHECKUP_OK, "not needed: %s is native", machine->name);
		return;
	}
	if (try_emulation(visit, machine, &fault))
		checkup_add(visit->checks, "qemu", CHECKUP_OK, "%s is emulated", machine->name);
	else
		checkup_add(visit->checks, "qemu", visit->if_lacking, "%s", fault->message);
	if (visit->features.private_binfmt)
		checkup_add(visit->checks, "twins", CHECKUP_OK, "a sandbox has its own binfmt_misc");
	else
		checkup_add(visit->checks, "twins", CHECKUP_WARNING,
			    "no private binfmt_misc, so every program of a build is emulated\nUse Linux 6.7 "
			    "or later.");
}

static json_t *succeed(void *data G_GNUC_UNUSED, Reporter *reporter G_GNUC_UNUSED,
		       GError **error G_GNUC_UNUSED)
{
	return json_true();
}

static void check_network(const Visit *visit)
{
	g_autoptr(GError) fault = NULL;
	g_autoptr(Scratch) scratch = node_temporary(&fault);
	g_autoptr(Sandbox) sandbox = sandbox_new(&visit->identity, &visit->features, NULL);

	sandbox->upper = g_build_filename(scratch, "root", NULL);
	sandbox->network = SANDBOX_NETWORK_OUTSIDE;
	g_autoptr(json_t) result = scratch ? sandbox_call(sandbox, succeed, NULL, NULL, &fault) : NULL;
	if (result)
		checkup_add(visit->checks, "network", CHECKUP_OK, "a build gets a network of its own");
	else
		checkup_add(visit->checks, "network",
			    call_doctor_needs_network(visit->wishes) ? CHECKUP_FAILED : CHECKUP_WARNING, "%s",
			    fault->message);
}

static void check_logout(const Visit *visit)
{
	const char *launcher = call_doctor_launcher(visit->wishes) ?: "auto";
	bool is_auto = g_str_equal(launcher, "auto");
	bool kills = (is_auto || g_str_equal(launcher, "setsid")) && logind_kills_sessions();

	if (g_str_equal(launcher, "systemd") && !logind_user_lingers())
		checkup_add(visit->checks, "logout", CHECKUP_FAILED,
			    "the user's systemd ends at the last logout, and its jobs with it\n"
			    "Run 'loginctl enable-linger' there.");
	else if (kills && !(is_auto && logind_user_lingers()))
		checkup_add(
			visit->checks, "logout", CHECKUP_FAILED,
			"logind kills a session's processes at logout, so a dropped link would end a job\n"
			"Run 'loginctl enable-linger' there%s.",
			is_auto ? "" : ", and remove its Launcher from hosts.conf");
	else
		checkup_add(visit->checks, "logout", CHECKUP_OK, "jobs outlive the connection");
}

static bool has_proxy(void)
{
	for (const char *const *name = STRINGS(PROXY_VARIABLES); *name; name++)
		if (*(g_getenv(*name) ?: ""))
			return true;
	return false;
}

/* Only a warning: the cache may have all that is needed, and apt a proxy of its own. */
static void check_mirror(const Visit *visit)
{
	g_autofree char *mirror = g_strdup(call_doctor_mirror(visit->wishes))
					  ?: call_doctor_needs_stage0(visit->wishes) ? stage0_default_mirror()
										     : NULL;
	g_autoptr(GError) fault = NULL;

	if (!mirror && !reach_has_way_out() && !has_proxy())
		checkup_add(visit->checks, "mirror", CHECKUP_WARNING,
			    "there is no default route and no proxy\nCheck the network.");
	else if (mirror && !offline_allows(mirror) && !reach_server(mirror, &fault))
		checkup_add(visit->checks, "mirror", CHECKUP_WARNING,
			    "%s\nCheck the network, and the profile's servers.", fault->message);
	else if (mirror)
		checkup_add(visit->checks, "mirror", CHECKUP_OK, "the profile's first one is in reach");
}

static void check_downloads(const Visit *visit)
{
	g_auto(GStrv) keyrings = document_strings(call_doctor_keyrings(visit->wishes));
	bool is_stage0 = call_doctor_needs_stage0(visit->wishes);

	check_mirror(visit);
	if (is_stage0 || visit->if_lacking != CHECKUP_FAILED)
		checkup_program(visit->checks, "apt-get", visit->if_lacking, "for the debian-* profiles",
				"apt");
	if (!is_stage0)
		checkup_program(visit->checks, "gpg", *keyrings ? visit->if_lacking : CHECKUP_WARNING,
				"for signed repositories", "gnupg");
	for (char **keyring = keyrings; *keyring; keyring++)
		if (access(*keyring, R_OK) == 0)
			checkup_add(visit->checks, "keyring", CHECKUP_OK, "%s", *keyring);
		else
			checkup_add(visit->checks, "keyring", visit->if_lacking,
				    "%s is missing\nInstall the package that holds it, or correct the "
				    "profile's Keyring.",
				    *keyring);
}

static void check_gpus(const Visit *visit, bool has_sandbox)
{
	const char *const *environment = (const char *const *)environ;
	g_autoptr(json_t) gpus = gpus_find(environment);
	g_autofree char *names = gpus_describe(gpus), *absence = NULL;
	g_autoptr(GError) fault = NULL;

	for (Vendor vendor = 0; !*names && !absence && vendor < VENDORS; vendor++)
		absence = gpus_explain_absence(vendor, environment);
	document_each(gpu, gpus)
		if (has_sandbox && !fault)
			gpu_device_check(gpu, &visit->identity, &fault);
	if (fault)
		checkup_add(visit->checks, "gpu", CHECKUP_WARNING, "%s, but %s", names, fault->message);
	else if (absence)
		checkup_add(visit->checks, "gpu", CHECKUP_WARNING, "%s", absence);
	else
		checkup_add(visit->checks, "gpu", CHECKUP_OK, "%s",
			    *names ? names : "none, so GPU tests are skipped");
}

json_t *doctor_examine(const json_t *wishes)
{
	Visit visit = { wishes, json_array(),
			call_doctor_is_required(wishes) ? CHECKUP_FAILED : CHECKUP_WARNING };
	g_autofree char *cache = paths_cache(NULL, NULL);
	g_autofree char *state = paths_state(NULL, NULL);

	if (call_doctor_only_downloads(wishes)) {
		check_downloads(&visit);
		return visit.checks;
	}
	check_disk(&visit, "cache", cache, "XDG_CACHE_HOME", CACHE_LEAST_GIB * GIB, CACHE_WANTED_GIB * GIB);
	check_disk(&visit, "jobs", state, "XDG_STATE_HOME", GIB / 8, GIB);
	check_logout(&visit);
	if (!call_doctor_skips_downloads(wishes))
		check_downloads(&visit);
	bool has_sandbox = check_scratch(&visit) && check_sandbox(&visit);
	check_gpus(&visit, has_sandbox);
	if (has_sandbox) {
		check_network(&visit);
		check_emulation(&visit);
	}
	return visit.checks;
}

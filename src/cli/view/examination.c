#include "cli/view/examination.h"

#include <string.h>

#include "base/files.h"
#include "base/paths.h"
#include "cli/options.h"
#include "cli/view/print.h"
#include "model/checkup.h"

/* Without a profile, the question is whether a host could serve the first port. */
#define USUAL_MACHINE "riscv64"

enum {
	NOTE_FORMAT = 1,
	NOTE_SIZE_LIMIT = 1024 * 1024,
};

const GOptionEntry *examine_options_entries(ExamineOptions *options)
{
	const GOptionEntry entries[G_N_ELEMENTS(options->entries)] = {
		TEXT_OPTION("profile", 'p', options->profile, "Require what this profile needs", "NAME"),
		TEXT_OPTION("arch", 'a', options->arch, "The same for that architecture's default profile",
			    "ARCH"),
		AGENT_PATH_OPTION(options->agent_path),
		JSON_OPTION(options->json),
	};

	return memcpy(options->entries, entries, sizeof(entries));
}

void examine_options_clear(ExamineOptions *options)
{
	g_free(options->profile);
	g_free(options->arch);
	g_free(options->agent_path);
}

json_t *examine_call(const ExamineOptions *options, GError **error)
{
	g_autoptr(json_t) call = call_new(CALL_DOCTOR, NULL);

	call_machine_set(call, USUAL_MACHINE);
	if (!options->profile && !options->arch)
		return g_steal_pointer(&call);
	g_autofree char *name =
		options->profile ? g_strdup(options->profile) : profile_default_name(options->arch, error);
	g_autoptr(Profile) profile = name ? profile_load(name, error) : NULL;
	if (!profile)
		return NULL;

	g_autoptr(json_t) request = json_pack("{sO}", "profile", profile->document);
	g_auto(Options) usual = options_resolve(request);
	call_machine_set(call, profile->machine->name);
	call_doctor_is_required_set(call, true);
	call_doctor_needs_stage0_set(call, profile_is_stage0(profile));
	call_doctor_needs_network_set(call, usual.network == NETWORK_PREPARE || usual.network == NETWORK_ON);
	for (const char *const *group = STRINGS("profile", "stage0"); *group; group++) {
		g_auto(GStrv) keyrings = profile_get_list(profile, *group, "Keyring");
		for (char **keyring = keyrings; *keyring; keyring++)
			if (g_path_is_absolute(*keyring))
				json_array_append_new(call_doctor_keyrings_open(call),
						      document_new_string(*keyring));
	}
	return g_steal_pointer(&call);
}

static char *note_path(const char *name)
{
	g_autofree char *file = g_uri_escape_string(name, "@", FALSE);

	return paths_state("hosts", file, NULL);
}

/* So that `host list` need not connect. Forgetting costs only a column there. */
static void remember_gpus(const char *name, const json_t *hello)
{
	g_autofree char *path = note_path(name);
	g_autofree char *folder = g_path_get_dirname(path);
	g_autoptr(json_t) note = json_pack("{si sO*}", "format", NOTE_FORMAT, "gpus",
					   json_object_get(hello_host(hello), "gpus"));

	if (folder_make(folder, NULL))
		document_save(note, path, NULL);
}

json_t *examine_last_gpus(const char *name)
{
	g_autofree char *path = note_path(name);
	g_autoptr(json_t) note = document_load(path, NOTE_SIZE_LIMIT, NULL);

	return json_incref(json_object_get(note, "gpus"));
}

json_t *examine_host(const Host *host, const json_t *call, GError **error)
{
	g_autoptr(Connection) connection = connection_new(host, NULL);
	g_autoptr(json_t) own_call = json_deep_copy(call);

	connection_set_patience(connection, 0);
	call_doctor_launcher_set(own_call, document_string(host->settings, "Launcher"));
	g_autoptr(json_t) checks = connection_call(connection, json_incref(own_call), error);
	const json_t *hello = checks ? connection_hello(connection, error) : NULL;
	if (!hello)
		return NULL;
	if (host->name)
		remember_gpus(host->name, hello);
	const char *version = hello_version(hello);
	json_t *report = json_pack("{so sO? ss s[]}", "name", document_new_string(host->name ?: "local"),
				   "host", hello_host(hello), "version", version, "checks");
	if (g_str_equal(version, PKGFERRY_VERSION))
		checkup_add(document_array(report, "checks"), "agent", CHECKUP_OK, "pkgferry %s", version);
	else
		checkup_add(document_array(report, "checks"), "agent", CHECKUP_WARNING,
			    "pkgferry %s, and this one is %s\n'pkgferry host add NAME DEST --install' puts "
			    "this one there.",
			    version, PKGFERRY_VERSION);
	json_array_extend(document_array(report, "checks"), checks);
	return report;
}

void examine_show(const json_t *report, const ExamineOptions *options)
{
	const json_t *host = json_object_get(report, "host");
	g_autofree char *memory =
		g_format_size_full(MAX(document_integer(host, "memory"), 0), G_FORMAT_SIZE_IEC_UNITS);

	if (options->json)
		return;
	print(stdout, GREEN "==>" PLAIN BOLD " %s: %s, Linux %s, %" G_GINT64_FORMAT " CPUs, %s" PLAIN "\n",
	      document_text(report, "name"), document_text(host, "machine"), document_text(host, "kernel"),
	      document_integer(host, "cpus"), memory);
	document_each(check, json_object_get(report, "checks")) {
		const char *status = document_text(check, "status");
		const char *colour = g_str_equal(status, "ok")	      ? GREEN
				     : g_str_equal(status, "warning") ? YELLOW
								      : RED;
		print(stdout, "  %s%-8s" PLAIN "%-12s%s\n", colour, status, document_text(check, "name"),
		      document_text(check, "text"));
		if (document_string(check, "fix"))
			print(stdout, "%22s%s\n", "", document_text(check, "fix"));
	}
}

int examine_finish(json_t *reports, const ExamineOptions *options)
{
	int status = 0;

	document_each(report, reports) {
		int own = json_object_get(report, "error")			  ? ERROR_HOST
			  : checkup_has_failed(json_object_get(report, "checks")) ? ERROR_FAILED
										  : 0;
		json_object_set_new(report, "ok", json_boolean(own == 0));
		status = MAX(status, own);
	}
	g_autoptr(json_t) document = json_pack("{sb sO}", "ok", status == 0, "hosts", reports);
	if (options->json)
		print_json(document);
	return status;
}

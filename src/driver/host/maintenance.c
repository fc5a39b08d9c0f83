#include "driver/host/maintenance.h"

#include "base/files.h"
#include "base/hold.h"
#include "base/paths.h"
#include "driver/jobs/downloads.h"
#include "driver/jobs/note.h"
#include "model/checkup.h"
#include "model/options.h"
#include "model/profile.h"
#include "model/record.h"
#include "model/request.h"

/* Without a profile, the question is whether a host could serve the first port. */
#define USUAL_MACHINE "riscv64"

enum {
	NOTE_FORMAT = 1,
	NOTE_SIZE_LIMIT = 1024 * 1024,
};

json_t *examine_call(const char *chosen, const char *arch, GError **error)
{
	g_autoptr(json_t) call = call_new(CALL_DOCTOR, NULL);

	call_machine_set(call, USUAL_MACHINE);
	if (!chosen && !arch)
		return g_steal_pointer(&call);
	g_autofree char *name = chosen ? g_strdup(chosen) : profile_default_name(arch, error);
	g_autoptr(Profile) profile = name ? profile_load(name, error) : NULL;
	if (!profile)
		return NULL;

	g_autoptr(json_t) request = json_object();
	request_profile_set(request, json_incref(profile->document));
	g_auto(Options) usual = options_resolve(request);
	call_machine_set(call, profile->machine->name);
	call_doctor_is_required_set(call, true);
	call_doctor_mirror_set(
		call,
		json_string_value(json_array_get(
			repository_servers(json_array_get(profile_repositories(profile->document), 0)), 0))
			?: profile_get(profile, "stage0", "Mirror"));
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
	g_autoptr(json_t) note = json_pack("{si}", "format", NOTE_FORMAT);

	host_facts_gpus_set(note, json_incref(host_facts_gpus(hello_host(hello))));
	if (folder_make(folder, NULL))
		document_save(note, path, NULL);
}

json_t *examine_last_gpus(const char *name)
{
	g_autofree char *path = note_path(name);
	g_autoptr(json_t) note = document_load(path, NOTE_SIZE_LIMIT, NULL);

	return json_incref(host_facts_gpus(note));
}

/* What a host would need in order to download, this machine needs in its place. */
static bool examine_downloader(const Host *host, const json_t *call, json_t *checks, GError **error)
{
	g_autoptr(Connection) connection = connection_new(downloads_host(host), NULL);
	json_t *own_call = json_deep_copy(call);

	call_doctor_only_downloads_set(own_call, true);
	g_autoptr(json_t) found = connection_call(connection, own_call, error);
	checkup_add(checks, "downloads", CHECKUP_OK, "this machine makes them");
	checkup_adopt(checks, found, "the driver");
	return found != NULL;
}

static void suggest_downloader(const Host *host, json_t *checks)
{
	if (host->destination && checkup_finds_fault(checks, STRINGS("mirror", "apt-get", "gpg", "keyring")))
		checkup_add(checks, "downloads", CHECKUP_WARNING,
			    "it lacks something that it needs to download packages\n"
			    "Set 'Downloads = driver' under [%s] in hosts.conf, and this machine does that "
			    "for it.",
			    host->name);
}

json_t *examine_host(const Host *host, const json_t *call, GError **error)
{
	g_autoptr(Connection) connection = connection_new(host, NULL);
	g_autoptr(json_t) own_call = json_deep_copy(call);

	connection_set_patience(connection, 0);
	call_doctor_launcher_set(own_call, host->launcher);
	call_doctor_skips_downloads_set(own_call, host->downloads_by_driver);
	g_autoptr(json_t) checks = connection_call(connection, json_incref(own_call), error);
	const json_t *hello = checks ? connection_hello(connection, error) : NULL;
	if (!hello || (host->downloads_by_driver && !examine_downloader(host, call, checks, error)))
		return NULL;
	suggest_downloader(host, checks);
	if (host->name)
		remember_gpus(host->name, hello);
	const char *version = hello_version(hello);
	json_t *report = json_pack("{so sO? ss s[]}", "name", document_new_string(host->name ?: "local"),
				   "host", hello_host(hello), "version", version, "checks");
	if (g_str_equal(version, PKGFERRY_VERSION))
		checkup_add(examined_checks(report), "agent", CHECKUP_OK, "pkgferry %s", version);
	else
		checkup_add(examined_checks(report), "agent", CHECKUP_WARNING,
			    "pkgferry %s, and this one is %s\n'pkgferry host add NAME DEST --install' puts "
			    "this one there.",
			    version, PKGFERRY_VERSION);
	json_array_extend(examined_checks(report), checks);
	return report;
}

void examine_driver(json_t *report)
{
	if (!g_getenv("PKGFERRY_SSH"))
		checkup_program(examined_checks(report), "ssh", CHECKUP_WARNING, "for -H",
				"openssh-client (Debian) or openssh (Arch)");
	checkup_program(examined_checks(report), "pacman-conf", CHECKUP_WARNING,
			"for profiles with a pacman.conf",
			"pacman-package-manager (Debian) or pacman (Arch)");
}

int examine_conclude(json_t *reports)
{
	int status = 0;

	document_each(report, reports) {
		int own = examined_error(report)			? ERROR_HOST
			  : checkup_has_failed(examined_checks(report)) ? ERROR_FAILED
									: 0;
		examined_is_ok_set(report, own == 0);
		status = MAX(status, own);
	}
	return status;
}

/* A job's record is saved in its output folder only after its packages. */
static bool was_delivered(const json_t *job)
{
	g_auto(Note) note = job_id_is_valid(record_job(job)) ? note_load(record_job(job)) : (Note){ 0 };

	return note_was_delivered(&note, record_name(job));
}

/* A note is written before its job is sent, but under a hold. */
static json_t *list_old_notes(const Host *host, const json_t *rules)
{
	int64_t age = CLAMP(call_gc_max_age(rules), 0, G_MAXINT32);

	return note_list(host, MIN(hold_oldest(), (g_get_real_time() - age * G_USEC_PER_SEC) * 1000));
}

/* The host can only confirm what it was asked. A dry run also counts the jobs that would have gone. */
static void remove_notes(const json_t *call, json_t *report)
{
	g_autoptr(json_t) gone = json_object();
	int count = 0;

	document_each(id, gc_reply_gone(report))
		json_object_set_new(gone, json_string_value(id), json_true());
	document_each(record, call_gc_keep(call))
		json_object_del(gone, record_job(record));
	document_each(id, call_gc_noted(call))
		count += json_object_get(gone, json_string_value(id)) &&
			 note_remove(json_string_value(id), call_gc_is_dry_run(call));
	gc_reply_gone_set(report, NULL);
	gc_reply_notes_set(report, count);
}

/* A job may lack its mark though its packages are here: the link dropped, or the host's disk was full. */
json_t *host_clean(Connection *connection, json_t *rules, GError **error)
{
	g_autoptr(json_t) unmarked = connection_call(connection, call_new(CALL_UNFETCHED, NULL), error);

	if (!unmarked)
		return NULL;
	g_autoptr(json_t) call = json_copy(rules);
	call_gc_noted_set(call, list_old_notes(connection_host(connection), rules));
	document_each(job, unmarked)
		if (was_delivered(job))
			json_array_append_new(call_gc_fetched_open(call), json_string(record_job(job)));
	json_t *report = connection_call(connection, json_incref(call), error);
	if (report)
		remove_notes(call, report);
	return report;
}

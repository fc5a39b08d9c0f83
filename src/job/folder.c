#include "job/folder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/lock.h"
#include "base/node.h"
#include "base/paths.h"
#include "model/downloads.h"
#include "sandbox/proxies.h"

#define PRIVATE_FILE "private.json"

enum {
	SEAL_ROOM = 64 * 1024,
	LONGEST_PAUSE_US = G_USEC_PER_SEC,
};

char *job_folder_path(const char *id, const char *name)
{
	g_autofree char *stem = job_id_stem(id);

	return paths_state("jobs", stem, name, NULL);
}

char *job_work_path(const char *id, const char *name)
{
	g_autofree char *stem = job_id_stem(id);

	return paths_scratch("work", stem, name, NULL);
}

char *job_work_lend(const char *id, const char *stored, GError **error)
{
	g_autofree char *name = g_path_get_basename(stored);
	g_autofree char *copy = job_work_path(id, name);

	if (!node_scratch_is_apart())
		return g_strdup(stored);
	return file_exists(copy) || file_copy(stored, copy, 0444, error) ? g_steal_pointer(&copy) : NULL;
}

GStrv job_folder_list(void)
{
	return job_ids_in_state("jobs");
}

bool job_folder_is_gone(const char *id)
{
	g_autofree char *path = job_folder_path(id, NULL);
	g_autofree char *all = paths_state("jobs", NULL);

	return !file_exists(path) && errno == ENOENT && g_file_test(all, G_FILE_TEST_IS_DIR);
}

bool job_folder_mark(const char *id, const char *name)
{
	g_autofree char *path = job_folder_path(id, name);
	g_auto(Fd) fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

	return fd >= 0 && futimens(fd, NULL) == 0;
}

int job_folder_bar(const char *id)
{
	g_autofree char *path = job_folder_path(id, "lock");
	g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) == 0 ? g_steal_fd(&fd) : -1;
}

bool job_folder_is_locked(const char *id)
{
	g_auto(Fd) lock = job_folder_bar(id);

	return lock < 0 && errno == EWOULDBLOCK;
}

/* A file's name can reach the disk before its content does. */
static bool was_cut_by_power(const char *path)
{
	size_t size;
	g_autofree char *text = file_read(path, RECORD_SIZE_LIMIT, &size, NULL);

	return text && (size == 0 || strlen(text) < size || !g_str_has_suffix(text, "\n}\n"));
}

char *job_folder_read(const char *id, const char *name)
{
	g_autofree char *path = job_folder_path(id, name);

	return file_read(path, RECORD_SIZE_LIMIT, NULL, NULL);
}

static bool is_describing(const json_t *record)
{
	return request_action(record_request(record)) == ACTION_DESCRIBE;
}

/* On a shared file system a file that is being replaced may be stale, cut or absent for a moment. */
static json_t *load_between_saves(const char *id, const char *path)
{
	for (gulong pause = 1000;; pause *= 2) {
		json_t *record = record_load(path, NULL);
		if (record || pause > LONGEST_PAUSE_US || (pause > 1000 && !job_folder_is_locked(id)))
			return record;
		g_usleep(pause);
	}
}

json_t *job_folder_load(const char *id, GError **error)
{
	g_autofree char *path = job_folder_path(id, "record.json");
	json_t *record = load_between_saves(id, path);

	if (!record && !file_exists(path)) {
		error_set(error, ERROR_INPUT,
			  "there is no job %s on %s\n'pkgferry jobs -H HOST' lists a host's jobs.", id,
			  g_get_host_name());
		return NULL;
	}
	g_autofree char *first = job_folder_path(id, "submitted.json");
	if (!record)
		record = record_load(was_cut_by_power(path) && file_exists(first) ? first : path, error);
	if (!record)
		error_recode(error, ERROR_HOST);
	/* The answer goes to the driver with the record. */
	g_autofree char *srcinfo = is_describing(record) ? job_folder_read(id, JOB_SRCINFO) : NULL;
	if (srcinfo)
		record_srcinfo_set(record, srcinfo);
	return record;
}

/* A describe job is forgotten as soon as it has answered. */
static bool is_worth_syncing(const json_t *record)
{
	return !is_describing(record);
}

static json_t *load_private_parts(const char *id)
{
	g_autofree char *path = job_folder_path(id, PRIVATE_FILE);

	return document_load(path, RECORD_SIZE_LIMIT, NULL);
}

void job_folder_reveal(json_t *record)
{
	g_autoptr(json_t) parts = load_private_parts(record_job(record));

	json_object_update(record_request(record), parts);
}

Secrets *job_folder_secrets(const char *id)
{
	Secrets *known = secrets_new();
	g_autoptr(json_t) parts = load_private_parts(id);
	g_autofree char *srcinfo = job_folder_read(id, JOB_SRCINFO);

	secrets_learn_document(known, parts);
	secrets_learn(known, srcinfo ?: "");
	/* A proxy may be given without a scheme. */
	for (const char *const *name = STRINGS(PROXY_VARIABLES); *name; name++) {
		const char *proxy = g_getenv(*name) ?: "";
		g_autofree char *url = g_strconcat(strstr(proxy, "://") ? "" : "http://", proxy, NULL);
		secrets_learn(known, url);
	}
	return known;
}

static bool save_private_parts(const json_t *record, GError **error)
{
	g_autofree char *path = job_folder_path(record_job(record), PRIVATE_FILE);
	g_autoptr(json_t) parts = record_hidden_parts(record);
	g_autofree char *text = document_format(parts);
	return !json_object_size(parts) || file_write(path, text, -1, 0600, error);
}

static bool save_as(const json_t *record, const char *name, GError **error)
{
	g_autofree char *path = job_folder_path(record_job(record), name);
	g_autoptr(Secrets) known = job_folder_secrets(record_job(record));
	g_autoptr(json_t) shown = record_without_secrets(record, known);
	g_autofree char *text = document_format(shown);

	/* With room for the seal. */
	if (strlen(text) > RECORD_SIZE_LIMIT - (record_is_finished(record) ? 0 : SEAL_ROOM))
		return error_set(
			error, ERROR_INPUT,
			"the job's record is larger than the limit of %d MiB\n"
			"Check the recipe for huge arrays, and its folder for files that it does not need.",
			RECORD_SIZE_LIMIT >> 20);
	return file_write(path, text, -1, 0644, error);
}

bool job_folder_save(const json_t *record, GError **error)
{
	return save_as(record, "record.json", error);
}

static bool sync_file(const char *id, const char *name, GError **error)
{
	g_autofree char *path = job_folder_path(id, name);

	return !file_exists(path) || file_sync(path, error);
}

bool job_folder_create(const json_t *record, GError **error)
{
	const char *id = record_job(record);

	return save_private_parts(record, error) && job_folder_save(record, error) &&
	       (!is_worth_syncing(record) ||
		(sync_file(id, PRIVATE_FILE, error) && save_as(record, "submitted.json", error) &&
		 sync_file(id, "submitted.json", error) && sync_file(id, NULL, error)));
}

/* The files come first, so that no record on the disk names what is not there. */
static bool save_for_good(const json_t *record, GError **error)
{
	const char *id = record_job(record);
	g_autofree char *folder = job_folder_path(id, "files");
	g_autofree char *sealed = job_folder_path(id, "sealed.json");
	g_autofree char *path = job_folder_path(id, "record.json");
	g_auto(GStrv) names = folder_list(folder);

	for (char **name = names; *name; name++) {
		g_autofree char *file = g_build_filename(folder, *name, NULL);
		if (!file_sync(file, error))
			return false;
	}
	return sync_file(id, "files", error) && sync_file(id, "log", error) &&
	       save_as(record, "sealed.json", error) && file_sync(sealed, error) &&
	       file_rename(sealed, path, error) && sync_file(id, NULL, error);
}

void job_folder_set_outcome(json_t *record, Status outcome, int exit_status, ErrorCause cause,
			    const char *message)
{
	record_set_error(record, record_status(record), exit_status, error_cause_name(cause), message);
	record_outcome_set(record, outcome);
}

void job_folder_set_failure(json_t *record, const GError *error)
{
	job_folder_set_outcome(record, STATUS_FAILED, error_exit_status(error), error_cause(error),
			       error->message);
}

static void remove_file(const char *id, const char *name)
{
	g_autofree char *path = job_folder_path(id, name);

	unlink(path);
}

/* A shell in the job's tree may still need the mirrors. */
static void forget_metadata(const char *id)
{
	g_autoptr(json_t) parts = load_private_parts(id);

	remove_file(id, JOB_SRCINFO);
	request_described_set(parts, NULL);
	if (!json_object_size(parts))
		remove_file(id, PRIVATE_FILE);
}

bool job_folder_seal(json_t *record, GError **error)
{
	const char *id = record_job(record);
	g_autofree char *log = job_folder_path(id, "log");
	g_autofree char *sha256 = file_exists(log) ? digest_of_file(log, error) : digest_of_data("", 0);
	g_autofree char *now = record_now();

	if (!sha256)
		return false;
	document_set_string(record_log(record), "sha256", sha256);
	document_set_integer(record_log(record), "size", MAX(file_size(log), 0));
	record_finished_set(record, now);
	record_status_set(record, record_outcome(record));
	record_forget_outcome(record);
	if (!is_describing(record) && request_answers(record_request(record)))
		request_answers_set(record_request(record), NULL);
	remove_file(id, "progress");
	remove_file(id, "activity");
	remove_file(id, "reserve");
	if (!(is_worth_syncing(record) ? save_for_good(record, error) : job_folder_save(record, error)))
		return false;
	remove_file(id, "submitted.json");
	if (!is_describing(record))
		forget_metadata(id);
	return true;
}

void job_folder_note_node(const json_t *request)
{
	g_autofree char *folder = paths_state(JOB_NODES, NULL);
	g_autofree char *path = paths_state(JOB_NODES, node_name(), NULL);

	if (file_name_is_plain(node_name()) && request_launcher(request) && folder_make(folder, NULL))
		document_save(request_launcher(request), path, NULL);
}

char *job_kept_scratch(const json_t *record)
{
	return g_strdup(host_facts_scratch(record_host(record))) ?: paths_cache(NULL, NULL);
}

char *job_kept_tree(const json_t *record)
{
	g_autofree char *scratch = job_kept_scratch(record);
	g_autofree char *stem = job_id_stem(record_job(record));

	return g_build_filename(scratch, "work", stem, "build", NULL);
}

bool job_left_tree(const json_t *record, GError **error)
{
	const char *id = record_job(record);

	if (!record_is_finished(record))
		return error_set(error, ERROR_INPUT,
				 "job %s is still running\nWait for it with 'pkgferry attach', or cancel it.",
				 id);
	if (record_status(record) == STATUS_OK || !json_array_size(record_installed(record)))
		return error_set(
			error, ERROR_INPUT,
			"job %s has no build tree: %s\nBuild again; a job that fails keeps its tree.", id,
			record_status(record) == STATUS_OK ? "it succeeded" : "it ended too early");
	return true;
}

static bool check_tree(const json_t *record, GError **error)
{
	const json_t *host = record_host(record);
	const char *place = host_facts_node(host) ?: host_facts_name(host);
	g_autofree char *scratch = job_kept_scratch(record);
	g_autofree char *tree = job_kept_tree(record);

	if (node_owns(scratch) && file_exists(tree))
		return true;
	if (!host_facts_scratch(host))
		return error_set(error, ERROR_INPUT,
				 "job %s has no build tree: gc has removed it\nBuild again; a job that fails "
				 "keeps its tree.",
				 record_job(record));
	if (!g_str_equal(place, node_name() ?: g_get_host_name()))
		return error_set(error, ERROR_INPUT,
				 "job %s has no build tree on %s: it ran on %s\nMake the host's Destination "
				 "lead there, or build again.",
				 record_job(record), g_get_host_name(), place);
	return error_set(error, ERROR_INPUT,
			 "job %s has no build tree: it was in %s on %s, and is gone\nBuild again. If not gc "
			 "but the machine "
			 "empties that folder, set Scratch in hosts.conf to one that lasts.",
			 record_job(record), scratch, place);
}

int job_folder_hold_tree(const json_t *record, GError **error)
{
	g_autofree char *lock_path = job_folder_path(record_job(record), "lock");
	g_auto(Fd) lock =
		job_left_tree(record, error) ? lock_take(lock_path, LOCK_SHARED, "the job", NULL, error) : -1;

	if (lock < 0 || !check_tree(record, error))
		return -1;
	job_folder_mark(record_job(record), JOB_TREE_USED);
	return g_steal_fd(&lock);
}

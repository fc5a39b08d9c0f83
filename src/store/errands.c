/* The folder has TICKET.errand for each errand that waits, and then TICKET.answer. */
#include "store/errands.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/files.h"
#include "store/store.h"

#define ERRAND_SUFFIX ".errand"
#define ANSWER_SUFFIX ".answer"

enum {
	SIZE_LIMIT = 16 * 1024 * 1024,
	FIRST_POLL_US = 10 * 1000,
	LONGEST_POLL_US = G_USEC_PER_SEC,
	NOTICE_SECONDS = 10,
	HURRIED_SECONDS = 60,
};

static Errands current;

void errands_open(const Errands *settings)
{
	json_decref(current.answers);
	current = *settings;
	current.folder = g_intern_string(settings->folder);
	json_incref(current.answers);
}

Errands *errands_current(void)
{
	return current.folder ? &current : NULL;
}

bool errands_only_list(void)
{
	return current.only_lists;
}

int errands_hurry(void)
{
	int before = current.patience;

	current.patience = before ?: HURRIED_SECONDS;
	return before;
}

void errands_relax(int patience)
{
	current.patience = patience;
}

void errands_keep(const char *sha256)
{
	if (current.gathers)
		document_set_string(current.answers, sha256, sha256);
}

static char *path_of(const char *folder, const char *ticket, const char *suffix)
{
	return g_strconcat(folder, "/", ticket, suffix, NULL);
}

/* NFS may remember for a minute that a name was absent, but not once its folder has been listed. */
static char *find_name(const char *folder, const char *ending)
{
	g_auto(GStrv) names = folder_list(folder);

	for (char **name = names; *name; name++)
		if (g_str_has_suffix(*name, ending))
			return g_build_filename(folder, *name, NULL);
	return NULL;
}

/* An errand's URLs may hold secrets. */
static bool write_private(const json_t *document, const char *path, GError **error)
{
	g_autofree char *text = document_format(document);

	return file_write(path, text, -1, 0600, error);
}

static bool is_taken(const char *path)
{
	g_auto(Fd) fd = open(path, O_RDWR | O_CLOEXEC);

	return fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0;
}

static json_t *await_answer(const char *ticket, const char *path, GError **error)
{
	g_autofree char *ending = g_strconcat(ticket, ANSWER_SUFFIX, NULL);
	gint64 start = g_get_monotonic_time(), attended = start;
	bool has_told = false;

	for (;;) {
		g_autofree char *found = find_name(current.folder, ending);
		gint64 now = g_get_monotonic_time();

		if (found) {
			json_t *answer = document_load(found, SIZE_LIMIT, error);
			unlink(found);
			return answer;
		}
		if (is_taken(path))
			attended = now;
		gint64 alone = (now - attended) / G_USEC_PER_SEC;
		if (current.patience && alone >= current.patience) {
			error_set(error, ERROR_HOST,
				  "no driver is there to download for %s\nRun the command again, on the "
				  "machine that "
				  "submitted the job.",
				  g_get_host_name());
			return NULL;
		}
		if (alone >= NOTICE_SECONDS && !has_told) {
			reporter_note(
				current.reporter,
				"Waiting for a download; 'pkgferry attach' makes it, on the machine that "
				"submitted this job");
			has_told = true;
		}
		g_usleep(CLAMP((now - start) / 20, FIRST_POLL_US, LONGEST_POLL_US));
	}
}

static json_t *send_errand(json_t *errand, GError **error)
{
	g_autofree char *ticket = g_uuid_string_random();
	g_autofree char *path = path_of(current.folder, ticket, ERRAND_SUFFIX);

	errand_ticket_set(errand, ticket);
	if (!folder_make(current.folder, error) || !write_private(errand, path, error))
		return NULL;
	json_t *answer = await_answer(ticket, path, error);
	unlink(path);
	return answer;
}

static char *key_of(const json_t *errand, const json_t *item, bool refresh)
{
	g_autoptr(json_t) key =
		json_pack("[i s O b]", errand_kind(errand), errand_arch(errand), item, refresh);

	return document_digest(key);
}

bool errands_result_is_whole(const json_t *result)
{
	document_each(file, errand_files(result))
		if (errand_sha256(file) &&
		    !(digest_is_valid(errand_sha256(file)) && store_has_sealed(errand_sha256(file))))
			return false;
	return true;
}

/* A job that gathers tries again after a failure, as it would if it downloaded itself. */
static json_t *recall(const json_t *errand, const json_t *item)
{
	g_autofree char *key = key_of(errand, item, errand_refreshes(errand));
	json_t *result = json_object_get(current.answers, key);

	return (errand_error(result) ? !current.gathers : errands_result_is_whole(result)) ? result : NULL;
}

static void remember(const json_t *errand, const json_t *item, json_t *result)
{
	for (int refresh = 0; refresh <= errand_refreshes(errand); refresh++) {
		g_autofree char *key = key_of(errand, item, refresh);
		json_object_set(current.answers, key, result);
	}
}

static bool repeat_error(const json_t *answer, GError **error)
{
	return error_set(error, (int)errand_error_code(answer), "%s", errand_error(answer));
}

static bool run(json_t *errand, GError **error)
{
	g_autoptr(json_t) answer = send_errand(errand, error);

	if (!answer)
		return false;
	document_each(item, errand_items(errand)) {
		json_t *result = json_array_get(errand_results(answer), item_index);
		if (result || current.gathers)
			remember(errand, item, result ?: answer);
	}
	return !errand_error(answer) || repeat_error(answer, error);
}

json_t *errands_ask(ErrandKind kind, const char *arch, const json_t *items, bool refresh, GError **error)
{
	g_autoptr(json_t) errand = json_object();
	g_autoptr(json_t) results = json_array();

	errand_kind_set(errand, kind);
	errand_arch_set(errand, arch);
	errand_refreshes_set(errand, refresh);
	errand_is_offline_set(errand, current.is_offline);
	document_each(item, items) {
		const json_t *known = recall(errand, item);
		if (!known)
			json_array_append(errand_items_open(errand), item);
		else if (errand_error(known) && !repeat_error(known, error))
			return NULL;
	}
	if (errand_items(errand) && !run(errand, error))
		return NULL;
	document_each(item, items) {
		json_t *result = recall(errand, item);
		if (json_array_append(results, result) < 0) {
			error_set(error, ERROR_HOST,
				  "a file from the driver is not in the store of %s\nRun the command again.",
				  g_get_host_name());
			return NULL;
		}
	}
	return g_steal_pointer(&results);
}

json_t *errands_ask_one(ErrandKind kind, const char *arch, json_t *item, bool refresh, GError **error)
{
	g_autoptr(json_t) items = json_pack("[o]", item);
	g_autoptr(json_t) results = errands_ask(kind, arch, items, refresh, error);

	return json_incref(json_array_get(results, 0));
}

bool errands_are_waiting(const char *folder)
{
	g_autofree char *path = find_name(folder, ERRAND_SUFFIX);

	return path != NULL;
}

json_t *errands_take(const char *folder)
{
	static Fd taken = -1;
	g_autofree char *path = find_name(folder, ERRAND_SUFFIX);
	json_t *errand = path ? document_load(path, SIZE_LIMIT, NULL) : NULL;

	fd_close(&taken);
	if (errand && (taken = open(path, O_RDONLY | O_CLOEXEC)) >= 0)
		TEMP_FAILURE_RETRY(flock(taken, LOCK_SH));
	/* A power cut has emptied it. */
	if (path && !errand)
		unlink(path);
	return errand;
}

bool errands_answer(const char *folder, const char *ticket, const json_t *answer, GError **error)
{
	g_autofree char *errand = path_of(folder, ticket, ERRAND_SUFFIX);
	g_autofree char *path = path_of(folder, ticket, ANSWER_SUFFIX);

	/* Another driver may have been quicker. */
	if (!g_uuid_string_is_valid(ticket) || !file_exists(errand))
		return true;
	return write_private(answer, path, error) && folder_remove(errand, error);
}

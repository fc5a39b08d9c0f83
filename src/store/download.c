#include "store/download.h"

#include <string.h>

#include "base/secrets.h"
#include "base/settings.h"
#include "store/attempt.h"
#include "store/download_errand.h"
#include "store/errands.h"
#include "store/store.h"

enum {
	PARALLEL_REQUESTS = 6,
	OPEN_LIMIT = 64,    /* counts the files that other jobs are fetching too */
	TRIES = 4,	    /* in a row for one URL, with no new byte */
	RETRY_MS = 3000,    /* these two as in makepkg's curl line */
	RECONNECT_MS = 300, /* where nothing listens, which curl does not try again at all */
	RETRY_AFTER_LIMIT_SECONDS = 60 * 60,
	POLL_MS = 100,
	STALL_SECONDS = 30,
	HASTY_STALL_SECONDS = 10,    /* as in libalpm */
	LONG_STALL_SECONDS = 5 * 60, /* on a further try: the server may be making the file */
	ANSWERS_SHOWN = 8,
};

typedef struct {
	const char *url;
	int failures; /* TRIES: given up */
	char *answer;
	gint64 not_before;
} MirrorTally;

typedef struct {
	Download *download;
	MirrorTally *mirrors;
	size_t mirror_count;
	MirrorTally *current;
	Partial *partial;
	UrlAttempt *attempt; /* NULL between requests */
	int64_t most_bytes;
	bool has_waited, got_wrong_content, is_over;
} Transfer;

typedef struct {
	CURLM *multi;
	Reporter *reporter;
	GPtrArray *transfers;	/* the open ones */
	GHashTable *unreliable; /* servers that broke or stalled; they are asked last */
	gint64 stall_seconds;	/* 0: the defaults */
	size_t requests, files_left;
	int64_t bytes_done, bytes_unopened;
} Batch;

static void succeed(Download *download, const char *sha256)
{
	g_strlcpy(download->sha256, sha256, sizeof(download->sha256));
}

static bool take_from_store(Download *download)
{
	g_autofree char *remembered = !download->expected_sha256 && download->alias && !download->revalidate
					      ? alias_find(download->alias)
					      : NULL;

	if (remembered)
		succeed(download, remembered);
	else if (download->expected_sha256 && store_has(download->expected_sha256))
		succeed(download, download->expected_sha256);
	return *download->sha256;
}

static Transfer *transfer_new(Download *download, GError **error)
{
	g_autofree char *urls = download->urls ? g_strjoinv("\n", download->urls) : g_strdup("");
	Partial *partial = partial_new_download(download->expected_sha256 ?: download->alias ?: urls, error);

	if (!partial)
		return NULL;
	Transfer *transfer = g_new0(Transfer, 1);
	transfer->download = download;
	transfer->partial = partial;
	transfer->mirror_count = download->urls ? g_strv_length(download->urls) : 0;
	transfer->mirrors = g_new0(MirrorTally, transfer->mirror_count);
	for (size_t i = 0; i < transfer->mirror_count; i++)
		transfer->mirrors[i].url = download->urls[i];
	return transfer;
}

static UrlAttempt *take_attempt(Batch *batch, Transfer *transfer)
{
	curl_multi_remove_handle(batch->multi, transfer->attempt->handle);
	batch->requests--;
	return g_steal_pointer(&transfer->attempt);
}

static void transfer_free(Batch *batch, Transfer *transfer)
{
	if (transfer->attempt)
		attempt_free(take_attempt(batch, transfer));
	partial_free(transfer->partial);
	for (size_t i = 0; i < transfer->mirror_count; i++)
		g_free(transfer->mirrors[i].answer);
	g_free(transfer->mirrors);
	g_free(transfer);
}

static char *server_of(const char *url)
{
	const char *host = strstr(url, "://");

	host = host ? host + strlen("://") : url;
	return g_strndup(url, strchrnul(host, '/') - url);
}

static MirrorTally *choose_mirror(const Batch *batch, const Transfer *transfer)
{
	MirrorTally *best = NULL;
	gint64 now = g_get_monotonic_time();
	int least = 0;

	for (size_t i = 0; i < transfer->mirror_count; i++) {
		MirrorTally *mirror = &transfer->mirrors[i];
		g_autofree char *server = server_of(mirror->url);
		int doubt = 2 * mirror->failures + g_hash_table_contains(batch->unreliable, server);
		gint64 later = best ? MAX(mirror->not_before, now) - MAX(best->not_before, now) : -1;
		if (mirror->failures < TRIES && (later < 0 || (later == 0 && doubt < least))) {
			least = doubt;
			best = mirror;
		}
	}
	return best;
}

static bool give_up(Transfer *transfer, GError **error)
{
	Download *download = transfer->download;
	g_autoptr(GString) answers = g_string_new(NULL);

	transfer->is_over = true;
	download->has_failed = true;
	download->differs = transfer->got_wrong_content;
	if (download->optional)
		return true;
	for (size_t i = 0; i < MIN(transfer->mirror_count, ANSWERS_SHOWN); i++) {
		g_autofree char *url = secrets_hide(NULL, transfer->mirrors[i].url);
		g_string_append_printf(answers, "\n%s: %s", url, transfer->mirrors[i].answer);
	}
	if (transfer->mirror_count > ANSWERS_SHOWN)
		g_string_append_printf(answers, "\n%zu more URLs failed too.",
				       transfer->mirror_count - ANSWERS_SHOWN);
	if (transfer->mirror_count == 0)
		g_string_append(answers, "\nNo URL is known for it.");
	if (download->differs)
		return error_set(error, ERROR_HOST,
				 "%s does not match its checksum%s\n" DOWNLOAD_DIFFERS_ADVICE, download->name,
				 answers->str);
	return error_set(error, ERROR_HOST, "cannot download %s%s\nCheck the address, and the network of %s.",
			 download->name, answers->str, g_get_host_name());
}

static bool verify(const Transfer *transfer, GError **error)
{
	const Download *download = transfer->download;
	g_autofree char *sha256 = digest_hex(transfer->partial->digest);

	if (download->expected_sha256 && !g_str_equal(sha256, download->expected_sha256))
		return error_set(error, ERROR_HOST, "its sha256 is %s, not %s", sha256,
				 download->expected_sha256);
	return !download->check || download->check(download, transfer->partial->path, error);
}

/* The alias comes first: once the file has moved, others can start on it anew. */
static bool keep(Transfer *transfer, const UrlAttempt *attempt, GError **error)
{
	Download *download = transfer->download;
	g_autofree char *sha256 = digest_hex(transfer->partial->digest);

	if ((download->alias && !alias_set(download->alias, sha256, error)) ||
	    (attempt->edition && !alias_set(attempt->edition, sha256, error)) ||
	    !partial_store(transfer->partial, error))
		return false;
	succeed(download, sha256);
	transfer->is_over = true;
	return true;
}

/* A negative pause gives the mirror up. */
static void blame_mirror(Batch *batch, Transfer *transfer, const char *answer, gint64 pause_ms)
{
	MirrorTally *mirror = transfer->current;

	g_free(mirror->answer);
	mirror->answer = g_strdup(answer);
	if (pause_ms < 0 || transfer->download->is_hasty) {
		mirror->failures = TRIES;
		return;
	}
	mirror->failures = transfer->partial->size > transfer->most_bytes ? 0 : mirror->failures + 1;
	transfer->most_bytes = MAX(transfer->most_bytes, transfer->partial->size);
	g_hash_table_add(batch->unreliable, server_of(mirror->url));
	mirror->not_before =
		g_get_monotonic_time() + G_TIME_SPAN_MILLISECOND * (mirror->failures ? pause_ms : 0);

	const MirrorTally *next = choose_mirror(batch, transfer);
	if (!next)
		return;
	g_autofree char *url = secrets_hide(NULL, mirror->url);
	if (next == mirror && mirror->failures && pause_ms >= RETRY_MS)
		reporter_note(batch->reporter, "%s: %s; trying again in %d s", url, answer,
			      (int)(pause_ms / 1000));
	else
		reporter_note(batch->reporter, "%s: %s; trying %s", url, answer,
			      next == mirror ? "again" : "the next mirror");
}

static gint64 pause_after(const UrlAttempt *attempt, CURLcode code)
{
	curl_off_t asked = 0;

	if (code == CURLE_COULDNT_CONNECT)
		return RECONNECT_MS;
	curl_easy_getinfo(attempt->handle, CURLINFO_RETRY_AFTER, &asked);
	return MAX(CLAMP(asked, 0, RETRY_AFTER_LIMIT_SECONDS) * 1000, RETRY_MS);
}

static bool end_request(Batch *batch, Transfer *transfer, CURLcode code, GError **error)
{
	AttemptResult result = attempt_end(transfer->attempt, code);
	g_autoptr(UrlAttempt) attempt = take_attempt(batch, transfer);

	if (result == ATTEMPT_LOCAL_FAULT) {
		g_propagate_prefixed_error(error, g_steal_pointer(&attempt->fault),
					   "%s: ", transfer->download->name);
		return false;
	}
	if (result == ATTEMPT_UNCHANGED) {
		succeed(transfer->download, attempt->remembered);
		transfer->is_over = true;
		return true;
	}
	if (result == ATTEMPT_COMPLETE && verify(transfer, &attempt->fault))
		return keep(transfer, attempt, error);
	transfer->download->is_gone = attempt->is_gone;
	if (result == ATTEMPT_BROKEN || result == ATTEMPT_REFUSED) {
		blame_mirror(batch, transfer, attempt->fault->message,
			     result == ATTEMPT_BROKEN ? pause_after(attempt, code) : -1);
		return true;
	}
	/* After a resumed request the fault may lie in the older bytes, so the URL gets another turn. */
	if (attempt->offset == 0) {
		transfer->got_wrong_content = true;
		blame_mirror(batch, transfer, attempt->fault->message, -1);
	}
	return partial_restart(transfer->partial, NULL, error);
}

static bool claim(Batch *batch, Transfer *transfer, GError **error)
{
	Download *download = transfer->download;
	PartialClaim claim = partial_claim(transfer->partial, error);

	if (claim == PARTIAL_BUSY && !transfer->has_waited) {
		transfer->has_waited = true;
		if (batch->files_left <= PARALLEL_REQUESTS)
			reporter_note(batch->reporter, "Waiting for %s, which another job is downloading...",
				      download->name);
	} else if (claim == PARTIAL_COMPLETED) {
		g_autofree char *sha256 = digest_hex(transfer->partial->digest);
		succeed(download, sha256);
		transfer->is_over = true;
	} else if (claim == PARTIAL_OURS) {
		transfer->most_bytes = transfer->partial->size;
		transfer->is_over = take_from_store(download);
	}
	return claim != PARTIAL_FAILED;
}

/* Takes the next step of a transfer that has no request under way, if it is time for one. */
static bool advance(Batch *batch, Transfer *transfer, GError **error)
{
	if (transfer->is_over || transfer->attempt || batch->requests == PARALLEL_REQUESTS)
		return true;
	if (!transfer->partial->is_ours && !claim(batch, transfer, error))
		return false;
	if (transfer->is_over || !transfer->partial->is_ours)
		return true;
	transfer->current = choose_mirror(batch, transfer);
	if (!transfer->current)
		return give_up(transfer, error);
	if (g_get_monotonic_time() < transfer->current->not_before)
		return true;
	transfer->attempt = attempt_new(transfer->download, transfer->current->url, transfer->partial);
	curl_easy_setopt(transfer->attempt->handle, CURLOPT_PRIVATE, transfer);
	curl_multi_add_handle(batch->multi, transfer->attempt->handle);
	batch->requests++;
	return true;
}

static bool start_requests(Batch *batch, GQueue *unopened, GError **error)
{
	for (guint i = 0; i < batch->transfers->len; i++)
		if (!advance(batch, batch->transfers->pdata[i], error))
			return false;
	while (unopened->length && batch->requests < PARALLEL_REQUESTS &&
	       batch->transfers->len < OPEN_LIMIT) {
		Transfer *transfer = transfer_new(g_queue_pop_head(unopened), error);
		if (!transfer)
			return false;
		batch->bytes_unopened -= transfer->download->size;
		g_ptr_array_add(batch->transfers, transfer);
		if (!advance(batch, transfer, error))
			return false;
	}
	return true;
}

static bool end_stalled(Batch *batch, gint64 now, GError **error)
{
	for (guint i = 0; i < batch->transfers->len; i++) {
		Transfer *transfer = batch->transfers->pdata[i];
		UrlAttempt *attempt = transfer->attempt;
		if (!attempt)
			continue;
		gint64 limit = batch->stall_seconds
				       ?: transfer->download->is_hasty ? HASTY_STALL_SECONDS
				  : transfer->current->answer	       ? LONG_STALL_SECONDS
								       : STALL_SECONDS;
		if (now - attempt->last_heard < limit * G_USEC_PER_SEC)
			continue;
		g_snprintf(attempt->complaint, sizeof(attempt->complaint), "stalled for %d s", (int)limit);
		if (!end_request(batch, transfer, CURLE_OPERATION_TIMEDOUT, error))
			return false;
	}
	return true;
}

/* Waits for the network once, and handles what came of it. */
static bool exchange(Batch *batch, GError **error)
{
	int running, queued;
	CURLMcode code = curl_multi_poll(batch->multi, NULL, 0, POLL_MS, NULL);
	/* Taken first, so that the time that we spend on the disk counts against no server. */
	gint64 now = g_get_monotonic_time();

	if (code == CURLM_OK)
		code = curl_multi_perform(batch->multi, &running);
	if (code != CURLM_OK)
		return error_set(error, ERROR_HOST, "libcurl failed: %s", curl_multi_strerror(code));
	for (const CURLMsg *message; (message = curl_multi_info_read(batch->multi, &queued));) {
		void *transfer;
		curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
		if (!end_request(batch, transfer, message->data.result, error))
			return false;
		curl_multi_wakeup(batch->multi);
	}
	return end_stalled(batch, now, error);
}

static void close_finished(Batch *batch)
{
	for (guint i = batch->transfers->len; i-- > 0;) {
		Transfer *transfer = batch->transfers->pdata[i];
		if (!transfer->is_over)
			continue;
		batch->bytes_done += MAX(transfer->partial->size, transfer->download->size);
		batch->files_left--;
		transfer_free(batch, g_ptr_array_steal_index(batch->transfers, i));
	}
}

static void show_progress(const Batch *batch)
{
	int64_t done = batch->bytes_done;
	int64_t total = done + batch->bytes_unopened;
	const char *name = NULL;

	for (guint i = 0; i < batch->transfers->len; i++) {
		const Transfer *transfer = batch->transfers->pdata[i];
		int64_t size = transfer->download->size ?: transfer->attempt ? transfer->attempt->total : 0;
		done += transfer->partial->size;
		total = size > 0 && total >= 0 && size < INT64_MAX - total ? total + size : -1;
		name = transfer->download->name;
	}
	g_autofree char *label = batch->files_left == 1 && name
					 ? g_strdup_printf("Downloading %s", name)
					 : g_strdup_printf("Downloading %zu files", batch->files_left);
	reporter_progress(batch->reporter, label, done, MAX(total, 0));
}

static bool run_batch(Batch *batch, GQueue *unopened, GError **error)
{
	for (gint64 shown = 0; batch->files_left > 0;) {
		if (!start_requests(batch, unopened, error))
			return false;
		close_finished(batch);
		if (batch->transfers->len > 0 && !exchange(batch, error))
			return false;
		close_finished(batch);
		if (g_get_monotonic_time() - shown >= POLL_MS * G_TIME_SPAN_MILLISECOND) {
			shown = g_get_monotonic_time();
			show_progress(batch);
		}
	}
	return true;
}

static bool read_stall_time(gint64 *seconds, GError **error)
{
	const char *text = g_getenv("PKGFERRY_STALL_TIMEOUT");

	return !text || !*text || (settings_parse_duration(text, seconds) && *seconds > 0) ||
	       error_set(error, ERROR_INPUT, "PKGFERRY_STALL_TIMEOUT is '%s'\nSet it to a time such as 90s.",
			 text);
}

bool download_all(Download *downloads, size_t count, Reporter *reporter, GError **error)
{
	g_autoptr(GQueue) unopened = g_queue_new();
	Batch batch = { .reporter = reporter };

	for (size_t i = 0; i < count; i++) {
		downloads[i].sha256[0] = '\0';
		downloads[i].has_failed = downloads[i].differs = false;
		if (take_from_store(&downloads[i])) {
			errands_keep(downloads[i].sha256);
			continue;
		}
		g_queue_push_tail(unopened, &downloads[i]);
		batch.bytes_unopened += downloads[i].size;
	}
	batch.files_left = unopened->length;
	if (batch.files_left == 0)
		return true;
	if (errands_current())
		return download_by_errand(unopened, error);
	if (!read_stall_time(&batch.stall_seconds, error))
		return false;

	curl_global_init(CURL_GLOBAL_DEFAULT);
	batch.multi = curl_multi_init();
	batch.transfers = g_ptr_array_new();
	batch.unreliable = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	bool ok = run_batch(&batch, unopened, error);
	reporter_progress(reporter, NULL, 0, 0);
	for (guint i = 0; i < batch.transfers->len; i++)
		transfer_free(&batch, batch.transfers->pdata[i]);
	g_ptr_array_unref(batch.transfers);
	g_hash_table_unref(batch.unreliable);
	curl_multi_cleanup(batch.multi);
	curl_global_cleanup();
	return ok;
}

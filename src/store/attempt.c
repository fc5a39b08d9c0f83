#include "store/attempt.h"

#include <inttypes.h>
#include <string.h>

#include "store/certificates.h"
#include "store/store.h"

#define REMOTE_PROTOCOLS "http,https,ftp"

enum {
	ASKING_SECONDS = 5,
	REDIRECT_LIMIT = 20,
	RECEIVE_BUFFER = 128 * 1024,
	HTTP_PARTIAL_CONTENT = 206,
	HTTP_NOT_FOUND = 404,
	HTTP_REQUEST_TIMEOUT = 408,
	HTTP_GONE = 410,
	HTTP_BAD_RANGE = 416,
	HTTP_TOO_MANY_REQUESTS = 429,
};

static const char *header(const UrlAttempt *attempt, const char *name)
{
	struct curl_header *found;

	return curl_easy_header(attempt->handle, name, 0, CURLH_HEADER, -1, &found) ? NULL : found->value;
}

/* 0 for another protocol. */
static long http_status(const UrlAttempt *attempt)
{
	const char *scheme = NULL;
	long status = 0;

	curl_easy_getinfo(attempt->handle, CURLINFO_SCHEME, &scheme);
	if (scheme && g_ascii_strncasecmp(scheme, "http", strlen("http")) == 0)
		curl_easy_getinfo(attempt->handle, CURLINFO_RESPONSE_CODE, &status);
	return status;
}

/* Only a checksum shows whether pieces from different answers fit together. */
static bool can_verify(const Download *download)
{
	return download->expected_sha256 || download->check;
}

/* "URL\nVALIDATOR", or NULL if the answer has nothing that If-Range takes. */
static char *answer_version(const UrlAttempt *attempt)
{
	const char *validator = header(attempt, "ETag");

	if (!validator || g_str_has_prefix(validator, "W/"))
		validator = header(attempt, "Last-Modified");
	return validator ? g_strconcat(attempt->url, "\n", validator, NULL) : NULL;
}

static const char *kept_validator(const UrlAttempt *attempt)
{
	const char *version = attempt->partial->version;
	size_t length = strlen(attempt->url);

	return version && g_str_has_prefix(version, attempt->url) && version[length] == '\n'
		       ? version + length + 1
		       : NULL;
}

static bool stop(UrlAttempt *attempt, AttemptResult verdict, const char *reason)
{
	attempt->verdict = verdict;
	return error_set(&attempt->fault, ERROR_HOST, "%s", reason);
}

static bool continues_ours(const UrlAttempt *attempt, const char *version)
{
	g_autofree char *wanted = g_strdup_printf("bytes %" PRId64 "-", attempt->offset);
	const char *range = header(attempt, "Content-Range");

	return range && g_str_has_prefix(range, wanted) &&
	       (can_verify(attempt->download) || g_strcmp0(version, attempt->partial->version) == 0);
}

/* Many servers make the ETag from the size and the second of the last change, so that of a file which has
 * just changed may come again. A time alone is no proof at all. */
static char *answer_edition(const UrlAttempt *attempt)
{
	const char *tag = header(attempt, "ETag");
	const char *changed = header(attempt, "Last-Modified");
	const char *url = NULL;

	if (!tag || g_str_has_prefix(tag, "W/") ||
	    (changed && curl_getdate(header(attempt, "Date") ?: "", NULL) <= curl_getdate(changed, NULL) + 1))
		return NULL;
	curl_easy_getinfo(attempt->handle, CURLINFO_EFFECTIVE_URL, &url);
	return g_strjoin("\n", attempt->download->alias, url ?: "", tag, changed, NULL);
}

static bool is_unchanged(UrlAttempt *attempt)
{
	if (!attempt->download->revalidate || !(attempt->edition = answer_edition(attempt)))
		return false;
	g_autofree char *last = alias_find(attempt->download->alias);
	attempt->remembered = alias_find(attempt->edition);
	return last && g_strcmp0(last, attempt->remembered) == 0;
}

static bool begin_body(UrlAttempt *attempt)
{
	g_autofree char *version = can_verify(attempt->download) ? NULL : answer_version(attempt);
	long status = http_status(attempt);
	curl_off_t length = -1;

	attempt->has_body = true;
	if (is_unchanged(attempt))
		return stop(attempt, ATTEMPT_UNCHANGED, "it has not changed");
	if (status && status != HTTP_PARTIAL_CONTENT)
		attempt->offset = 0;
	if (attempt->offset > 0 && status && !continues_ours(attempt, version))
		return stop(attempt, ATTEMPT_NO_RESUME, "it sent another part than the one asked for");
	curl_easy_getinfo(attempt->handle, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
	attempt->total = length > 0 && length < INT64_MAX - attempt->offset ? attempt->offset + length : 0;
	return attempt->offset > 0 || partial_restart(attempt->partial, version, &attempt->fault);
}

static size_t on_body(char *data, size_t size, size_t count, void *context)
{
	UrlAttempt *attempt = context;
	int64_t most = attempt->download->size;

	size *= count;
	attempt->last_heard = g_get_monotonic_time();
	if (!attempt->has_body && !begin_body(attempt))
		return 0;
	if (most > 0 && attempt->partial->size + (int64_t)size > most)
		return stop(attempt, ATTEMPT_TOO_LONG, "the file is longer than it should be");
	if (partial_append(attempt->partial, data, size))
		return size;
	error_set_errno(&attempt->fault, ERROR_HOST, "cannot write %s", attempt->partial->path);
	return 0;
}

static size_t on_header(char *data G_GNUC_UNUSED, size_t size, size_t count, void *context)
{
	((UrlAttempt *)context)->last_heard = g_get_monotonic_time();
	return size * count;
}

/* CURLOPT_RESUME_FROM would fail on a server that answers with the whole file. */
static void ask_for_rest(UrlAttempt *attempt)
{
	const char *validator = kept_validator(attempt);

	if (attempt->partial->size == 0 || !(validator || can_verify(attempt->download)))
		return;
	attempt->offset = attempt->partial->size;
	g_autofree char *range = g_strdup_printf("%" PRId64 "-", attempt->offset);
	curl_easy_setopt(attempt->handle, CURLOPT_RANGE, range);
	if (validator) {
		g_autofree char *condition = g_strconcat("If-Range: ", validator, NULL);
		attempt->headers = curl_slist_append(NULL, condition);
		curl_easy_setopt(attempt->handle, CURLOPT_HTTPHEADER, attempt->headers);
	}
}

UrlAttempt *attempt_new(const Download *download, const char *url, Partial *partial)
{
	UrlAttempt *attempt = g_new0(UrlAttempt, 1);
	CURL *handle = curl_easy_init();
	g_autoptr(GString) escaped = g_string_new(url);
	const char *certificates = certificates_file();

	*attempt = (UrlAttempt){ handle,
				 download,
				 url,
				 partial,
				 .last_heard = g_get_monotonic_time(),
				 .verdict = ATTEMPT_LOCAL_FAULT };
	g_string_replace(escaped, " ", "%20", 0);
	curl_easy_setopt(handle, CURLOPT_URL, escaped->str);
	curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR,
			 download->allow_local ? REMOTE_PROTOCOLS ",file" : REMOTE_PROTOCOLS);
	curl_easy_setopt(handle, CURLOPT_REDIR_PROTOCOLS_STR, REMOTE_PROTOCOLS);
	curl_easy_setopt(handle, CURLOPT_FOLLOWLOCATION, 1L);
	curl_easy_setopt(handle, CURLOPT_MAXREDIRS, (long)REDIRECT_LIMIT);
	curl_easy_setopt(handle, CURLOPT_FAILONERROR, 1L);
	/* As makepkg's curl does: some download sites set a cookie and redirect. */
	curl_easy_setopt(handle, CURLOPT_COOKIEFILE, "");
	curl_easy_setopt(handle, CURLOPT_USERAGENT, "pkgferry/" PKGFERRY_VERSION " libcurl/" LIBCURL_VERSION);
	curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)RECEIVE_BUFFER);
	curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, attempt->complaint);
	curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(handle, CURLOPT_WRITEDATA, attempt);
	curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(handle, CURLOPT_HEADERDATA, attempt);
	if (certificates) {
		curl_easy_setopt(handle, CURLOPT_CAINFO, certificates);
		curl_easy_setopt(handle, CURLOPT_PROXY_CAINFO, certificates);
	}
	ask_for_rest(attempt);
	return attempt;
}

void attempt_free(UrlAttempt *attempt)
{
	curl_easy_cleanup(attempt->handle);
	curl_slist_free_all(attempt->headers);
	g_clear_error(&attempt->fault);
	g_free(attempt->edition);
	g_free(attempt->remembered);
	g_free(attempt);
}

static AttemptResult classify(const UrlAttempt *attempt, CURLcode code)
{
	long status = http_status(attempt);

	switch (code) {
	case CURLE_HTTP_RETURNED_ERROR:
		if (status == HTTP_BAD_RANGE && attempt->offset > 0)
			return ATTEMPT_NO_RESUME;
		return status >= 500 || status == HTTP_REQUEST_TIMEOUT || status == HTTP_TOO_MANY_REQUESTS
			       ? ATTEMPT_BROKEN
			       : ATTEMPT_REFUSED;
	case CURLE_BAD_DOWNLOAD_RESUME:
	case CURLE_FTP_COULDNT_USE_REST:
	case CURLE_RANGE_ERROR:
		return attempt->offset > 0 ? ATTEMPT_NO_RESUME : ATTEMPT_REFUSED;
	case CURLE_COULDNT_RESOLVE_PROXY:
	case CURLE_COULDNT_RESOLVE_HOST:
	case CURLE_COULDNT_CONNECT:
	case CURLE_OPERATION_TIMEDOUT:
	case CURLE_PARTIAL_FILE:
	case CURLE_GOT_NOTHING:
	case CURLE_SEND_ERROR:
	case CURLE_RECV_ERROR:
	case CURLE_SSL_CONNECT_ERROR:
	case CURLE_HTTP2:
	case CURLE_HTTP2_STREAM:
		return ATTEMPT_BROKEN;
	default:
		return ATTEMPT_REFUSED;
	}
}

AttemptResult attempt_end(UrlAttempt *attempt, CURLcode code)
{
	long status = http_status(attempt);

	/* A redirect that names no place is no error to libcurl. */
	if (code == CURLE_OK && status >= 300)
		code = CURLE_HTTP_RETURNED_ERROR;
	if (code == CURLE_OK && !attempt->has_body)
		begin_body(attempt);
	if (attempt->fault)
		return attempt->verdict;
	if (code == CURLE_OK)
		return ATTEMPT_COMPLETE;

	attempt->is_gone =
		status == HTTP_NOT_FOUND || status == HTTP_GONE || code == CURLE_REMOTE_FILE_NOT_FOUND;
	if (code == CURLE_HTTP_RETURNED_ERROR)
		error_set(&attempt->fault, ERROR_HOST, "HTTP status %ld", status);
	else if (code == CURLE_UNSUPPORTED_PROTOCOL)
		error_set(&attempt->fault, ERROR_HOST, "only http, https and ftp are allowed (%s)",
			  attempt->complaint);
	else
		error_set(&attempt->fault, ERROR_HOST, "%s",
			  *attempt->complaint ? attempt->complaint : curl_easy_strerror(code));
	return classify(attempt, code);
}

bool download_is_offered(const char *url, int64_t size)
{
	const Download download = { .name = url };
	Partial nothing = { 0 };
	curl_off_t length = -1;
	g_autoptr(UrlAttempt) attempt = attempt_new(&download, url, &nothing);

	curl_easy_setopt(attempt->handle, CURLOPT_NOBODY, 1L);
	curl_easy_setopt(attempt->handle, CURLOPT_WRITEFUNCTION, on_header);
	curl_easy_setopt(attempt->handle, CURLOPT_TIMEOUT, (long)ASKING_SECONDS);
	return curl_easy_perform(attempt->handle) == CURLE_OK &&
	       curl_easy_getinfo(attempt->handle, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length) == CURLE_OK &&
	       length == size;
}

#include "store/reach.h"

#include <curl/curl.h>

#include "base/files.h"
#include "base/secrets.h"

enum {
	CONNECT_SECONDS = 8,
	TABLE_SIZE_LIMIT = 16 * 1024 * 1024,
};

bool reach_server(const char *url, GError **error)
{
	CURL *handle = curl_easy_init();
	g_autofree char *shown = secrets_hide(NULL, url);

	curl_easy_setopt(handle, CURLOPT_URL, url);
	curl_easy_setopt(handle, CURLOPT_CONNECT_ONLY, 1L);
	curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
	CURLcode code = curl_easy_perform(handle);
	curl_easy_cleanup(handle);
	/* One whose certificate is refused has answered. */
	return code == CURLE_OK || code == CURLE_PEER_FAILED_VERIFICATION ||
	       code == CURLE_SSL_CACERT_BADFILE ||
	       error_set(error, ERROR_HOST, "cannot reach %s: %s", shown, curl_easy_strerror(code));
}

static bool table_matches(const char *path, const char *pattern)
{
	g_autofree char *table = file_read(path, TABLE_SIZE_LIMIT, NULL, NULL);

	return table && g_regex_match_simple(pattern, table, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

/* IPv6 always has one on lo, which rejects all. */
bool reach_has_way_out(void)
{
	return table_matches("/proc/net/route", "^\\S+\\t00000000\\t") ||
	       table_matches("/proc/net/ipv6_route", "^0{32} 00 (?!.* lo$)");
}

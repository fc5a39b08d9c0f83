#include "store/certificates.h"

#include <curl/curl.h>
#include <unistd.h>

#include "base/child.h"

/* Debian's and Arch's, RHEL's two, SUSE's and Alpine's. */
#define USUAL_FILES                                                                                          \
	STRINGS("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",                    \
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/ca-bundle.pem",               \
		"/etc/ssl/cert.pem")

const char *certificates_file(void)
{
	const char *chosen = g_getenv("CURL_CA_BUNDLE") ?: g_getenv("SSL_CERT_FILE");
	const char *built_in = curl_version_info(CURLVERSION_NOW)->cainfo;

	if (chosen && *chosen)
		return chosen;
	if (!built_in || access(built_in, R_OK) == 0)
		return NULL;
	for (const char *const *path = USUAL_FILES; *path; path++)
		if (access(*path, R_OK) == 0)
			return *path;
	return NULL;
}

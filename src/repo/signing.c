#include "repo/signing.h"

#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/files.h"

const char *signing_chosen_key(void)
{
	return g_getenv("GPGKEY") ?: "";
}

bool signing_check_key(GError **error)
{
	const char *key = signing_chosen_key();
	const Child gpg = { STRINGS("gpg", "--batch", "--with-colons", "--list-secret-keys", "--",
				    *key ? key : NULL) };
	g_autofree char *keys = NULL;

	if (child_run(&gpg, &keys, NULL, error) < 0)
		return false;
	return *keys || error_set(error, ERROR_INPUT,
				  "--sign finds no secret key%s%s\nSet GPGKEY to one that 'gpg -K' lists.",
				  *key ? " for " : "", key);
}

char *signature_path(const char *file)
{
	return g_strconcat(file, ".sig", NULL);
}

bool signature_exists(const char *file)
{
	g_autofree char *signature = signature_path(file);

	return file_size(signature) >= 0;
}

SignatureVerdict signature_verify(const char *file)
{
	g_autofree char *signature = signature_path(file);
	const Child gpg = { STRINGS("gpg", "--batch", "--no-auto-key-retrieve", "--status-fd=1", "--verify",
				    "--", signature, file) };
	g_autofree char *report = NULL;
	int status = child_run(&gpg, &report, NULL, NULL);

	if (status < 0 || (strstr(report, "[GNUPG:] NO_PUBKEY") && !strstr(report, "[GNUPG:] BADSIG")))
		return SIGNATURE_UNKNOWN_KEY;
	return status == 0 && !strstr(report, "[GNUPG:] REVKEYSIG") ? SIGNATURE_GOOD : SIGNATURE_BAD;
}

bool signing_ensure(const char *file, const char *key, GError **error)
{
	g_autofree char *signature = signature_path(file);
	g_autofree char *partial = g_strdup_printf("%s.%08x.part", signature, g_random_int());

	if (file_size(signature) > 0 && signature_verify(file) != SIGNATURE_BAD)
		return true;
	g_auto(GStrv) argv = strings_join(STRINGS("gpg", "--batch", "--yes", "--no-armor", "--output",
						  partial, *key ? "--local-user" : NULL, key),
					  STRINGS("--detach-sign", "--", file));
	if (child_check(&(Child){ (const char *const *)argv }, NULL, error) && file_sync(partial, error))
		return file_rename(partial, signature, error);
	unlink(partial);
	g_prefix_error(error, "cannot sign %s: ", file);
	return false;
}

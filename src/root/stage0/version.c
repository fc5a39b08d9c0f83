/* From Debian's versions to pacman's. */
#include "root/stage0/index.h"

#include <string.h>

/* Replaces every match, and frees `text`. */
static char *substitute(char *text, const char *pattern, const char *replacement)
{
	g_autofree char *old = text;
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
	char *result = g_regex_replace(regex, old, -1, 0, replacement, 0, NULL);

	return result ? result : g_strdup("");
}

static char *upstream_release(const char *text)
{
	char *release = substitute(g_strdup(text), "^[0-9]+:", "");

	/* "2.0+really1.9" is how Debian goes back a version. */
	release = substitute(release, "^.*really[-.+~]?", "");
	release = substitute(release, "[-.+~](dfsg|ds|repack)[.0-9]*(?![a-z])", "");
	/* pacman sorts 1.0rc1 before 1.0, as dpkg does 1.0~rc1. */
	release = substitute(release, "~(?=[A-Za-z])", "");
	return substitute(release, "[^A-Za-z0-9.+]", "_");
}

/* A pkgrel is N or N.N, so "12+deb13u5" becomes 12.135. */
static char *release_number(const char *revision)
{
	size_t length = strspn(revision, G_CSET_DIGITS);
	g_autofree char *first = length ? g_strndup(revision, length) : g_strdup("1");
	g_autofree char *rest = substitute(g_strdup(revision + length), "[^0-9]", "");

	return g_strconcat(first, *rest ? "." : "", rest, NULL);
}

char *debian_version_for_pacman(const char *version)
{
	g_autofree char *text = substitute(g_strdup(version), "\\+b[0-9]+$", "");
	char *hyphen = strrchr(text, '-');

	if (hyphen)
		*hyphen = '\0';
	g_autofree char *pkgver = upstream_release(text);
	g_autofree char *pkgrel = release_number(hyphen ? hyphen + 1 : "");
	return g_strconcat(*pkgver ? pkgver : "0", "-", pkgrel, NULL);
}

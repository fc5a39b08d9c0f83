#include <stdint.h>

#include "base/files.h"
#include "repo/database.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input serves both as a database's entry and as a .PKGINFO. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
	g_autofree char *sha256 = g_strnfill(64, 'a');
	g_autoptr(RepoPackage) listed = repo_package_parse(text);
	g_autoptr(GString) desc = g_string_new(NULL);

	g_assert_true(!listed || file_name_is_plain(listed->filename));
	g_string_printf(desc, "%%FILENAME%%\na.pkg.tar\n\n%%SHA256SUM%%\n%s\n\n", sha256);
	repo_entry_translate(text, desc);

	g_autoptr(RepoPackage) translated = repo_package_parse(desc->str);
	g_assert_true(!translated || g_str_equal(translated->filename, "a.pkg.tar"));
	return 0;
}

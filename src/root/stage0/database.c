/* The sync database of a stage 0 repository, in the format that repo-add writes. */
#include "root/stage0/package.h"

static void append_list(GString *text, const char *field, const GPtrArray *values)
{
	if (values->len == 0)
		return;
	g_string_append_printf(text, "%%%s%%\n", field);
	for (unsigned i = 0; i < values->len; i++)
		g_string_append_printf(text, "%s\n", (char *)values->pdata[i]);
	g_string_append_c(text, '\n');
}

static GString *describe(const Stage0Package *package)
{
	GString *text = g_string_new(NULL);

	g_string_printf(text,
			"%%FILENAME%%\n%s-%s-%s.pkg.tar.zst\n\n%%NAME%%\n%s\n\n%%VERSION%%\n%s\n\n"
			"%%DESC%%\n%s\n\n%%CSIZE%%\n%lld\n\n%%ISIZE%%\n%lld\n\n%%SHA256SUM%%\n%s\n\n"
			"%%ARCH%%\n%s\n\n",
			package->name, package->version, package->arch, package->name, package->version,
			stage0_package_summary(package), (long long)document_integer(package->made, "size"),
			(long long)document_integer(package->made, "installed_size"),
			document_text(package->made, "sha256"), package->arch);
	append_list(text, "DEPENDS", package->depends);
	append_list(text, "PROVIDES", package->provides);
	return text;
}

GByteArray *stage0_database(const GPtrArray *packages)
{
	GByteArray *bytes = g_byte_array_new();
	g_autoptr(ArchiveWriter) tar = stage0_tar_new(bytes, true);

	for (unsigned i = 0; i < packages->len; i++) {
		const Stage0Package *package = packages->pdata[i];
		g_autofree char *path = g_strdup_printf("%s-%s/desc", package->name, package->version);
		g_autoptr(GString) text = describe(package);
		stage0_tar_add(tar, path, text->str, text->len);
	}
	archive_write_close(tar);
	return bytes;
}

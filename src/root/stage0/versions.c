#include "root/stage0/versions.h"

#include <string.h>

#include "recipe/dependency.h"
#include "store/store.h"

char *stage0_wish(const char *dependency)
{
	g_autofree char *name = dependency_name(dependency);
	const char *relation = dependency + strlen(name);
	const char *version = relation + strspn(relation, "<=>");
	size_t digits = strspn(version, G_CSET_DIGITS);

	if (*version && g_str_has_suffix(name, ".so"))
		return g_strconcat(name, "=", NULL);
	if (digits && version[digits] == ':')
		return g_strdup_printf("%s=%.*s:", name, (int)digits, version);
	return g_steal_pointer(&name);
}

char *stage0_wish_name(const char *wish)
{
	char *name = dependency_name(wish);

	if (g_str_has_suffix(name, STAGE0_VERSIONS_SUFFIX))
		name[strlen(name) - strlen(STAGE0_VERSIONS_SUFFIX)] = '\0';
	return name;
}

/* Debian ships a file or link under each library's soname. A full version beside it does no harm. */
bool stage0_read_soname_versions(const Stage0Package *holder, const char *library, int bits,
				 GPtrArray *versions)
{
	g_autofree char *path = store_path(receipt_sha256(holder->made));
	g_autoptr(ArchiveReader) archive = archive_read_new();
	unsigned before = versions->len;
	ArchiveEntry *entry;

	if (!tar_open(archive, path))
		return false;
	while (archive_read_next_header(archive, &entry) == ARCHIVE_OK) {
		const char *file = archive_entry_pathname(entry) ?: "";
		const char *name = strrchr(file, '/');
		if (!g_str_has_prefix(file, "usr/lib/") || !g_str_has_prefix(name + 1, library))
			continue;
		const char *rest = name + 1 + strlen(library);
		bool is_unversioned = !*rest && archive_entry_filetype(entry) == AE_IFREG;
		if (is_unversioned || (rest[0] == '.' && g_ascii_isdigit(rest[1]) && !strchr(rest, '\n')))
			g_ptr_array_add(versions, g_strdup_printf("%s=%s-%d", library,
								  *rest ? rest + 1 : library, bits));
	}
	return versions->len > before;
}

static void provide_soname(Stage0Package *provider, const char *library, GHashTable *by_name, int bits)
{
	g_autoptr(GPtrArray) queue = g_ptr_array_new();

	g_ptr_array_add(queue, provider);
	for (unsigned i = 0; i < queue->len; i++) {
		const Stage0Package *package = queue->pdata[i];
		if (package->debian && package->debian->is_library &&
		    stage0_read_soname_versions(package, library, bits, provider->provides)) {
			/* The headers that lead to it may be evicted. */
			g_ptr_array_add(provider->depends, g_strdup(package->name));
			return;
		}
		for (unsigned k = 0; k < package->depends->len; k++) {
			void *need = g_hash_table_lookup(by_name, package->depends->pdata[k]);
			if (need && !g_ptr_array_find(queue, need, NULL))
				g_ptr_array_add(queue, need);
		}
	}
}

void stage0_provide_sonames(const GPtrArray *packages, int bits)
{
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);

	for (unsigned i = 0; i < packages->len; i++)
		g_hash_table_insert(by_name, ((Stage0Package *)packages->pdata[i])->name, packages->pdata[i]);
	for (unsigned i = 0; i < packages->len; i++) {
		Stage0Package *package = packages->pdata[i];
		g_autofree char *library = stage0_wish_name(package->name);
		if (g_str_has_suffix(package->name, ".so" STAGE0_VERSIONS_SUFFIX))
			provide_soname(package, library, by_name, bits);
	}
}

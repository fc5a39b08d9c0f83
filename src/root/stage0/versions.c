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
static bool provide_from(Stage0Package *provider, const char *library, const Stage0Package *holder, int bits)
{
	g_autofree char *path = store_path(receipt_sha256(holder->made));
	g_autoptr(ArchiveReader) archive = archive_read_new();
	unsigned before = provider->provides->len;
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
			g_ptr_array_add(
				provider->provides,
				g_strdup_printf("%s=%s-%d", library, *rest ? rest + 1 : library, bits));
	}
	return provider->provides->len > before;
}

static void provide_soname(Stage0Package *provider, const char *library, GHashTable *by_name, int bits)
{
	g_autoptr(GPtrArray) queue = g_ptr_array_new();

	g_ptr_array_add(queue, provider);
	for (unsigned i = 0; i < queue->len; i++) {
		const Stage0Package *package = queue->pdata[i];
		if (package->debian && package->debian->is_library &&
		    provide_from(provider, library, package, bits)) {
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

bool stage0_soname_is_ruled_out(const char *dependency, const GPtrArray *debian_packages)
{
	g_autofree char *library = dependency_name(dependency);
	const char *version = dependency + strlen(library);
	size_t stem = strlen(library) - strlen(".so");
	bool has_other = false;

	if (*version++ != '=' || !g_ascii_isdigit(*version))
		return false;
	for (unsigned i = 0; i < debian_packages->len; i++)
		for (char **need = ((DebianPackage *)debian_packages->pdata[i])->needs; *need; need++) {
			if (g_ascii_strncasecmp(*need, library, stem) != 0)
				continue;
			const char *number = *need + stem + ((*need)[stem] == '-');
			if (!g_regex_match_simple("^[0-9.]+(t64)?$", number, G_REGEX_RAW, 0))
				continue;
			if (g_ascii_strtoull(number, NULL, 10) == g_ascii_strtoull(version, NULL, 10))
				return false;
			has_other = true;
		}
	return has_other;
}

#include "port/lists.h"

#include <string.h>

#include "base/child.h"
#include "base/files.h"
#include "base/settings.h"
#include "recipe/dependency.h"

#define EMULATING "qemu-user"
#define HOST_KINDS STRINGS(EMULATING, "qemu-system", "sv39", "sg2042", "thead")

static GStrv read_list(const char *ports, const char *name, GError **error)
{
	g_autofree char *path = g_build_filename(ports, name, NULL);
	g_auto(GStrv) lines = file_exists(path) ? settings_read_lines(path, error) : g_new0(char *, 1);
	g_autofree char *text = lines ? g_strjoinv(" ", lines) : NULL;

	return text ? settings_split(text) : NULL;
}

GHashTable *port_blacklist_load(const char *ports, GError **error)
{
	g_autofree GStrv names = ports ? read_list(ports, PORT_BLACKLIST, error) : g_new0(char *, 1);
	GHashTable *set = names ? g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) : NULL;

	for (char **name = names; name && *name; name++)
		g_hash_table_add(set, *name);
	return set;
}

bool port_blacklist_admits(const char *ports, const char *pkgbase, GError **error)
{
	g_autoptr(GHashTable) names = port_blacklist_load(ports, error);

	return names && (!g_hash_table_contains(names, pkgbase) ||
			 error_set(error, ERROR_FAILED,
				   "%s/" PORT_BLACKLIST
				   " names %s, so it is not built\nTake it off that list to try it.",
				   ports, pkgbase));
}

/* Only the host learns the makedepends, so an entry is FILE, or FILE:TOOL if it holds with that tool. */
static bool note_kind(GString *entries, const char *kind, const char *ports, const char *pkgbase,
		      GError **error)
{
	g_autofree char *of_pkgbases = g_strconcat(kind, "-" PORT_BLACKLIST, NULL);
	g_autofree char *of_tools = g_strconcat(kind, "-makedepends-" PORT_BLACKLIST, NULL);
	g_auto(GStrv) pkgbases = read_list(ports, of_pkgbases, error);
	g_auto(GStrv) tools = pkgbases ? read_list(ports, of_tools, error) : NULL;

	if (!tools)
		return false;
	if (g_strv_contains((const char *const *)pkgbases, pkgbase))
		g_string_append_printf(entries, " %s", of_pkgbases);
	for (char **tool = tools; *tool; tool++)
		g_string_append_printf(entries, " %s:%s", of_tools, *tool);
	return true;
}

bool port_lists_note(json_t *settings, const char *ports, const char *pkgbase, GError **error)
{
	g_autoptr(GString) entries = g_string_new(NULL);
	bool says_itself = document_string(settings, "Emulate");
	g_auto(GStrv) outdated = read_list(ports, "update_config", error);

	if (!outdated)
		return false;
	if (g_strv_contains((const char *const *)outdated, pkgbase))
		document_set_string(settings, "UpdateConfig", "yes");

	for (const char *const *kind = HOST_KINDS; *kind; kind++)
		if (!(says_itself && g_str_equal(*kind, EMULATING)) &&
		    !note_kind(entries, *kind, ports, pkgbase, error))
			return false;
	/* A cluster chooses its node by this, before the recipe is read. */
	if (g_str_has_prefix(entries->str, " " EMULATING "-" PORT_BLACKLIST))
		document_set_string(settings, "Emulate", "no");
	document_set_string(settings, "Lists", entries->len ? entries->str + 1 : NULL);
	return true;
}

static bool has_tool(char **makedepends, const char *tool)
{
	for (; *makedepends; makedepends++) {
		g_autofree char *name = dependency_name(*makedepends);

		if (g_str_equal(name, tool))
			return true;
	}
	return false;
}

GStrv port_lists_naming(const Options *options, const Srcinfo *srcinfo, const char *arch)
{
	g_auto(GStrv) makedepends = srcinfo_values(srcinfo, NULL, "makedepends", arch);
	g_autoptr(GStrvBuilder) lists = g_strv_builder_new();

	for (char **entry = options->lists; *entry; entry++) {
		g_auto(GStrv) parts = g_strsplit(*entry, ":", 2);

		if (!parts[1] || has_tool(makedepends, parts[1]))
			g_strv_builder_add(lists, parts[0]);
	}
	return g_strv_builder_end(lists);
}

static bool is_for(const char *list, const char *kind)
{
	return g_str_has_prefix(list, kind) && list[strlen(kind)] == '-';
}

const char *port_lists_against(char *const *lists, char *const *traits, bool emulates)
{
	for (; lists && *lists; lists++) {
		if (emulates && is_for(*lists, EMULATING))
			return *lists;
		for (char *const *trait = traits; trait && *trait; trait++)
			if (is_for(*lists, *trait))
				return *lists;
	}
	return NULL;
}

bool port_forbids_emulation(const Options *options, const Srcinfo *srcinfo, const char *arch)
{
	g_auto(GStrv) lists = port_lists_naming(options, srcinfo, arch);

	return options->emulate == EMULATE_NO || port_lists_against(lists, NULL, true);
}

#include "twins/table.h"

#include <string.h>

#include "base/child.h"
#include "base/settings.h"
#include "sandbox/sandbox.h"
#include "twins/routing.h"

#define GENERAL "twins"
#define DEFAULT_ORIGINS STRINGS("stage0", "core", "extra")
#define TWIN_PREFIX "twin "
#define PART_KEYS                                                                                            \
	"Programs* Folder TwinFolder Arguments ArgumentFiles EmulateArguments* EmulateVariables* Scripts* "  \
	"Commands ModuleOptions ModuleFolders ReadsLibraryPath Preloads PreloadFolders Audit "               \
	"AuditArguments Triple Replace Redirect EmulateFiles Computes Includes*"

enum {
	TABLE_FORMAT = 1
};

static const SettingsGroup schema[] = {
	{ GENERAL, "Format Triplet Origins Rebuild LibraryPath* EmulateArguments* EmulateVariables*" },
	{ TWIN_PREFIX "*/*", PART_KEYS },
	{ TWIN_PREFIX "*", "Packages Each Probe Rebuild " PART_KEYS },
	{ NULL },
};

/* The lists that go into a routing item by item. */
static const struct {
	const char *key;
	const char *routing_key;
} lists[] = {
	{ "Arguments", ROUTING_ARGUMENT },
	{ "ArgumentFiles", ROUTING_ARGUMENT_FILE },
	{ "EmulateArguments", ROUTING_EMULATE_ARGUMENT },
	{ "EmulateVariables", ROUTING_EMULATE_VARIABLE },
	{ "Scripts", ROUTING_SCRIPT },
	{ "Commands", ROUTING_COMMAND },
	{ "ModuleOptions", ROUTING_MODULE_OPTION },
	{ "ModuleFolders", ROUTING_MODULE_FOLDER },
	{ "Preloads", ROUTING_PRELOAD },
	{ "PreloadFolders", ROUTING_PRELOAD_FOLDER },
	{ "AuditArguments", ROUTING_AUDIT_ARGUMENT },
	{ "Triple", ROUTING_TRIPLE },
	{ "Replace", ROUTING_REPLACE },
	{ "Redirect", ROUTING_REDIRECT },
	{ "EmulateFiles", ROUTING_EMULATE_FILE },
	{ "Includes", ROUTING_INCLUDE },
}, flags[] = {
	{ "Audit", ROUTING_AUDIT },
	{ "Computes", ROUTING_COMPUTES },
	{ "ReadsLibraryPath", ROUTING_READS_LIBRARY_PATH },
};

/* A section, and the values of the variables in it. */
typedef struct {
	const TwinsTable *table;
	const char *section;
	const char *each;
	const char *version;
} Scope;

/* "1:15.2.1+r22-3" gives "15.2.1". */
static char *release_number(const char *version)
{
	const char *start = strchr(version, ':') ? strchr(version, ':') + 1 : version;

	return g_strndup(start, strspn(start, "0123456789."));
}

static char *expand(const Scope *scope, const char *text)
{
	g_autofree char *triplet = g_key_file_get_string(scope->table->file, GENERAL, "Triplet", NULL);
	g_autofree char *release = release_number(scope->version);
	const char *const variables[][2] = {
		{ "{triplet}", triplet ? triplet : "{machine}-linux-gnu" },
		{ "{machine}", scope->table->machine->name },
		{ "{host}", machine_host_name() },
		{ "{each}", scope->each },
		{ "{version}", release },
		{ "{root}", TWINS_ROOT },
		{ "{files}", TWINS_KIT "/" TWINS_FILES_FOLDER },
	};
	GString *result = g_string_new(text);

	for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
		g_string_replace(result, variables[i][0], variables[i][1], 0);
	return g_string_free(result, FALSE);
}

/* NULL if the key is absent. */
static char *get_value(const Scope *scope, const char *key)
{
	g_autofree char *text = g_key_file_get_string(scope->table->file, scope->section, key, NULL);

	return text ? expand(scope, text) : NULL;
}

/* A topic that names an architecture is for that one only. */
static bool extends_list(const Scope *scope, const char *key, const char *name)
{
	size_t length = strlen(name);

	if (strncmp(key, name, length) != 0 || key[length] != '.')
		return g_str_equal(key, name);
	const Machine *machine = machine_find(key + length + 1);
	return !machine || g_str_equal(machine->name, scope->table->machine->name);
}

/* The items of `name` and of the keys "name.TOPIC". Only spaces part them: options hold commas. */
static GStrv get_list(const Scope *scope, const char *name)
{
	g_auto(GStrv) keys = g_key_file_get_keys(scope->table->file, scope->section, NULL, NULL);
	g_autoptr(GStrvBuilder) items = g_strv_builder_new();

	for (char **key = keys; key && *key; key++) {
		if (!extends_list(scope, *key, name))
			continue;
		g_autofree char *value = get_value(scope, *key);
		g_auto(GStrv) words = g_strsplit_set(value, " \t", -1);
		for (char **word = words; *word; word++)
			if (**word)
				g_strv_builder_add(items, *word);
	}
	return g_strv_builder_end(items);
}

/* Splits "NAME=TWIN-NAME", in place. A name alone is its own counterpart. */
static const char *cut_counterpart(char *item)
{
	char *equals = strchr(item, '=');

	if (!equals)
		return item;
	*equals = '\0';
	return equals + 1;
}

static bool is_redirection(const char *rule)
{
	return strstr(rule, "=>") && !g_str_has_prefix(rule, "=>");
}

static bool is_replacement(const char *rule)
{
	const char *arrow = strstr(rule, "=>");

	return arrow && arrow != rule && strlen(arrow + 2) <= (size_t)(arrow - rule);
}

static bool is_pair(const char *item)
{
	return g_regex_match_simple("^[^=]+(=[^=]+)?\\z", item, 0, 0);
}

static bool is_include(const char *item)
{
	return g_regex_match_simple("^(c:|c\\+\\+:)?/", item, 0, 0);
}

static bool is_absolute(const char *item)
{
	return item[0] == '/';
}

static bool is_flag(const char *item)
{
	bool flag;

	return settings_parse_flag(item, &flag);
}

static bool is_regex(const char *item)
{
	g_autoptr(GRegex) regex = g_regex_new(item, 0, 0, NULL);

	return regex != NULL;
}

/* What the items of a key must be, if not just anything. */
static const struct {
	const char *key;
	bool (*accepts)(const char *item);
	const char *expected;
} forms[] = {
	{ "Packages", is_pair, "a list of NAME or NAME=TWIN-NAME" },
	{ "Programs", is_pair, "a list of NAME or NAME=TWIN-NAME" },
	{ "Replace", is_replacement, "a list of OLD=>NEW, where NEW is no longer than OLD" },
	{ "Redirect", is_redirection, "a list of OLD=>NEW" },
	{ "Includes", is_include, "a list of absolute folders, each maybe after c: or c++:" },
	{ "LibraryPath", is_absolute, "a list of absolute folders" },
	{ "Folder", is_absolute, "an absolute folder" },
	{ "TwinFolder", is_absolute, "an absolute folder" },
	{ "Audit", is_flag, "yes or no" },
	{ "Computes", is_flag, "yes or no" },
	{ "ReadsLibraryPath", is_flag, "yes or no" },
	{ "Rebuild", is_regex, "a regular expression" },
};

static bool check_key(const Scope *scope, const char *key, const char *path, GError **error)
{
	g_autofree char *name = g_strndup(key, strcspn(key, "."));
	g_autofree char *value = get_value(scope, key);
	g_auto(GStrv) items = g_strsplit_set(value, " \t", -1);
	g_auto(GStrv) patterns = settings_split(PART_KEYS " LibraryPath*");

	for (char **pattern = patterns; *pattern; pattern++)
		if (g_pattern_match_simple(*pattern, name) && strlen(name) > strcspn(*pattern, "*"))
			return settings_reject(path, scope->section, key, "named LIST or LIST.TOPIC", error);
	if (!g_str_equal(key, "Probe") && g_regex_match_simple("\\{[a-z]+\\}", value, 0, 0))
		return settings_reject(path, scope->section, key,
				       "written with no variables but {machine}, {host}, {triplet}, {each}, "
				       "{version}, {root} and {files}",
				       error);
	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
		for (char **item = items; g_str_equal(name, forms[i].key) && *item; item++)
			if (**item && !forms[i].accepts(*item))
				return settings_reject(path, scope->section, key, forms[i].expected, error);
	return true;
}

static bool require_list(const Scope *scope, const char *key, const char *path, GError **error)
{
	g_auto(GStrv) items = get_list(scope, key);

	return *items || settings_reject(path, scope->section, key, "a list with at least one item", error);
}

static bool check_section(const Scope *scope, const char *path, GError **error)
{
	g_auto(GStrv) keys = g_key_file_get_keys(scope->table->file, scope->section, NULL, NULL);
	g_autofree char *owner = g_strndup(scope->section, strcspn(scope->section, "/"));

	for (char **key = keys; *key; key++)
		if (!check_key(scope, *key, path, error))
			return false;
	if (g_str_equal(scope->section, GENERAL))
		return true;
	if (g_str_equal(scope->section, owner))
		return require_list(scope, "Packages", path, error);
	return g_key_file_has_group(scope->table->file, owner) ||
	       error_set(error, ERROR_INPUT,
			 "%s: [%s] is a part of [%s], which is missing\nAdd that section.", path,
			 scope->section, owner);
}

static void entry_free(void *data)
{
	TwinEntry *entry = data;

	g_free(entry->name);
	g_strfreev(entry->packages);
	g_strfreev(entry->twin_packages);
	g_free(entry->probe);
	g_clear_pointer(&entry->rebuild, g_regex_unref);
	g_clear_pointer(&entry->library_rebuild, g_regex_unref);
	g_free(entry->section);
	g_free(entry->each);
	g_free(entry);
}

static GRegex *get_rebuild(const Scope *scope)
{
	g_autofree char *pattern = get_value(scope, "Rebuild");

	return pattern ? g_regex_new(pattern, 0, 0, NULL) : NULL;
}

static TwinEntry *entry_new(const Scope *scope)
{
	TwinEntry *entry = g_new0(TwinEntry, 1);
	g_autoptr(GStrvBuilder) counterparts = g_strv_builder_new();
	Scope general = { scope->table, GENERAL, "", "" };

	entry->name = expand(scope, scope->section + strlen(TWIN_PREFIX));
	entry->packages = get_list(scope, "Packages");
	for (char **package = entry->packages; *package; package++)
		g_strv_builder_add(counterparts, cut_counterpart(*package));
	entry->twin_packages = g_strv_builder_end(counterparts);
	entry->probe = get_value(scope, "Probe");
	entry->rebuild = get_rebuild(scope) ?: get_rebuild(&general);
	entry->library_rebuild = get_rebuild(&general);
	entry->section = g_strdup(scope->section);
	entry->each = g_strdup(scope->each);
	return entry;
}

static void add_entries(TwinsTable *table, const char *section)
{
	Scope scope = { table, section, "", "" };
	g_auto(GStrv) items = get_list(&scope, "Each");

	if (!*items)
		g_ptr_array_add(table->entries, entry_new(&scope));
	for (char **item = items; *item; item++) {
		scope.each = *item;
		g_ptr_array_add(table->entries, entry_new(&scope));
	}
}

TwinsTable *twins_table_load(const char *path, const Machine *machine, GError **error)
{
	g_autoptr(TwinsTable) table = g_new0(TwinsTable, 1);

	table->machine = machine;
	table->entries = g_ptr_array_new_with_free_func(entry_free);
	table->file = settings_load(path, schema, TABLE_FORMAT, error);
	if (!table->file || !require_list(&(Scope){ table, GENERAL, "", "" }, "LibraryPath", path, error))
		return NULL;
	g_auto(GStrv) sections = g_key_file_get_groups(table->file, NULL);
	for (char **section = sections; *section; section++) {
		if (!check_section(&(Scope){ table, *section, "1", "1" }, path, error))
			return NULL;
		if (g_str_has_prefix(*section, TWIN_PREFIX) && !strchr(*section, '/'))
			add_entries(table, *section);
	}
	return g_steal_pointer(&table);
}

void twins_table_free(TwinsTable *table)
{
	g_clear_pointer(&table->file, g_key_file_unref);
	g_ptr_array_unref(table->entries);
	g_free(table);
}

bool twins_table_has_origin(const TwinsTable *table, const char *origin)
{
	g_auto(GStrv) origins = get_list(&(Scope){ table, GENERAL, "", "" }, "Origins");

	return g_strv_contains(*origins ? (const char *const *)origins : DEFAULT_ORIGINS, origin);
}

bool twins_same_version(const GRegex *rebuild, const char *version, const char *twin_version)
{
	if (!rebuild)
		return g_str_equal(version, twin_version);
	g_autofree char *one = g_regex_replace_literal(rebuild, version, -1, 0, "", 0, NULL);
	g_autofree char *other = g_regex_replace_literal(rebuild, twin_version, -1, 0, "", 0, NULL);
	return one && g_strcmp0(one, other) == 0;
}

static void add(GString *routing, const char *key, const char *value)
{
	g_string_append(routing, key);
	g_string_append_len(routing, value, strlen(value) + 1);
}

static void add_rules(GString *routing, const Scope *scope)
{
	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
		g_auto(GStrv) items = get_list(scope, lists[i].key);
		for (char **item = items; *item; item++)
			add(routing, lists[i].routing_key, *item);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(flags); i++) {
		g_autofree char *value = get_value(scope, flags[i].key);
		bool flag;
		if (value && settings_parse_flag(value, &flag) && flag)
			add(routing, flags[i].routing_key, "yes");
	}
}

GString *twins_routing_new(const TwinsTable *table, const char *loader, bool auditing)
{
	Scope scope = { table, GENERAL, "", "" };
	g_auto(GStrv) folders = get_list(&scope, "LibraryPath");
	g_autofree char *joined = g_strjoinv(":" TWINS_ROOT, folders);
	g_autofree char *library_path = g_strconcat(TWINS_ROOT, joined, NULL);
	g_autofree char *loader_path = g_build_filename(TWINS_ROOT, folders[0], loader, NULL);
	GString *routing = g_string_new(NULL);

	add(routing, ROUTING_MACHINE, table->machine->name);
	add(routing, ROUTING_QEMU, SANDBOX_QEMU);
	add(routing, ROUTING_LOADER, loader_path);
	add(routing, ROUTING_LIBRARY_PATH, library_path);
	if (auditing)
		add(routing, ROUTING_AUDITING, "yes");
	add_rules(routing, &scope);
	return routing;
}

static void add_programs(GString *routing, const Scope *scope)
{
	g_autofree char *folder = get_value(scope, "Folder") ?: g_strdup("/usr/bin");
	g_autofree char *twin_folder = get_value(scope, "TwinFolder") ?: g_strdup(folder);
	g_auto(GStrv) names = get_list(scope, "Programs");

	for (char **name = names; *name; name++) {
		const char *twin_name = cut_counterpart(*name);
		g_autofree char *program = g_build_filename(folder, *name, NULL);
		g_autofree char *twin = g_build_filename(TWINS_ROOT, twin_folder, twin_name, NULL);
		add(routing, ROUTING_PROGRAM, program);
		add(routing, ROUTING_TWIN, twin);
	}
}

void twins_routing_add(GString *routing, const TwinsTable *table, const TwinEntry *entry, const char *version)
{
	g_auto(GStrv) sections = g_key_file_get_groups(table->file, NULL);
	g_autofree char *prefix = g_strconcat(entry->section, "/", NULL);

	for (char **section = sections; *section; section++) {
		if (!g_str_equal(*section, entry->section) && !g_str_has_prefix(*section, prefix))
			continue;
		Scope scope = { table, *section, entry->each, version };
		add(routing, ROUTING_PART, entry->name);
		add_rules(routing, &scope);
		add_programs(routing, &scope);
	}
}

GStrv twins_programs(const TwinsTable *table, const TwinEntry *entry, const char *version)
{
	g_autoptr(GString) routing = g_string_new(NULL);
	g_autoptr(GStrvBuilder) programs = g_strv_builder_new();

	twins_routing_add(routing, table, entry, version);
	for (const char *at = routing->str; at < routing->str + routing->len; at += strlen(at) + 1)
		if (g_str_has_prefix(at, ROUTING_PROGRAM))
			g_strv_builder_add(programs, at + strlen(ROUTING_PROGRAM));
	return g_strv_builder_end(programs);
}

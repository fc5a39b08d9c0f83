#include "twins/table.h"

#include <fnmatch.h>
#include <string.h>

#include "base/child.h"
#include "base/files.h"
#include "base/settings.h"
#include "model/items.h"
#include "sandbox/sandbox.h"
#include "twins/routing.h"

#define GENERAL "twins"
#define DEFAULT_ORIGINS STRINGS("stage0", "core", "extra")
#define TWIN_PREFIX "twin "
#define PART_KEYS                                                                                            \
	"Programs* Folder TwinFolder Arguments ArgumentFiles EmulateArguments* EmulateVariables* Scripts* "  \
	"Commands* BuildCommands* Defaults Startup Modules LibraryFolders "                                  \
	"ModuleOptions ModuleFolders ReadsLibraryPath Preloads PreloadFolders Audit "                        \
	"AuditArguments Triple Replace Redirect Borrow EmulateFiles Computes Includes*"

enum {
	TABLE_FORMAT = 1
};

static const SettingsGroup schema[] = {
	{ GENERAL,
	  "Format Triplet Origins Rebuild LibraryPath* OwnLibraryPath* EmulateArguments* EmulateVariables*" },
	{ TWIN_PREFIX "*/*", "When " PART_KEYS },
	{ TWIN_PREFIX "*", "Packages Each Probe Rebuild Recipe Sample When OwnLibraryPath* " PART_KEYS },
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
	{ "BuildCommands", ROUTING_BUILD_COMMAND },
	{ "Defaults", ROUTING_DEFAULT },
	{ "Startup", ROUTING_STARTUP },
	{ "Modules", ROUTING_MODULE },
	{ "LibraryFolders", ROUTING_LIBRARY_FOLDER },
	{ "ModuleOptions", ROUTING_MODULE_OPTION },
	{ "ModuleFolders", ROUTING_MODULE_FOLDER },
	{ "Preloads", ROUTING_PRELOAD },
	{ "PreloadFolders", ROUTING_PRELOAD_FOLDER },
	{ "AuditArguments", ROUTING_AUDIT_ARGUMENT },
	{ "Triple", ROUTING_TRIPLE },
	{ "Replace", ROUTING_REPLACE },
	{ "Redirect", ROUTING_REDIRECT },
{ "Borrow", ROUTING_BORROW },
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
	bool uses_recipe;
} Scope;

/* "1:15.2.1+r22-3" gives "15.2.1". */
static char *release_number(const char *version)
{
	const char *start = strchr(version, ':') ? strchr(version, ':') + 1 : version;

	return g_strndup(start, strspn(start, "0123456789."));
}

/* "5.42.1" gives "5.42". */
static char *series_number(const char *release)
{
	const char *dot = strchr(release, '.');

	return g_strndup(release, dot ? dot + 1 - release + strcspn(dot + 1, ".") : strlen(release));
}

/* What Go calls a machine, and what Rust does. */
static const char *rename_machine(const char *name, bool for_go)
{
	static const char *const names[][3] = {
		{ "x86_64", "amd64", "x86_64" },
		{ "aarch64", "arm64", "aarch64" },
		{ "loongarch64", "loong64", "loongarch64" },
		{ "riscv64", "riscv64", "riscv64gc" },
		{ "ppc64le", "ppc64le", "powerpc64le" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		if (g_str_equal(names[i][0], name))
			return names[i][for_go ? 1 : 2];
	return name;
}

static char *expand(const Scope *scope, const char *text)
{
	g_autofree char *triplet = g_key_file_get_string(scope->table->file, GENERAL, "Triplet", NULL);
	g_autofree char *release = release_number(scope->version);
	g_autofree char *series = series_number(release);
	const char *const variables[][2] = {
		{ "{triplet}", triplet ? triplet : "{machine}-linux-gnu" },
		{ "{machine}", scope->table->machine->name },
		{ "{host}", machine_host_name() },
		{ "{each}", scope->each },
		{ "{version}", release },
		{ "{series}", series },
		{ "{goarch}", rename_machine(scope->table->machine->name, true) },
		{ "{gohostarch}", rename_machine(machine_host_name(), true) },
		{ "{rustarch}", rename_machine(scope->table->machine->name, false) },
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

/* A topic that names an architecture is for that one only, and "found" is not for the twin of a recipe. */
static bool extends_list(const Scope *scope, const char *key, const char *name)
{
	size_t length = strlen(name);

	if (strncmp(key, name, length) != 0 || key[length] != '.')
		return g_str_equal(key, name);
	if (g_str_equal(key + length + 1, "found"))
		return !scope->uses_recipe;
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

static bool is_made(const char *item)
{
	return g_str_equal(item, "made");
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
	{ "OwnLibraryPath", is_absolute, "a list of absolute folders" },
	{ "Recipe", file_name_is_plain, "the name of a folder in " TWINS_RECIPES_FOLDER },
	{ "When", is_made, "made" },
	{ "LibraryFolders", is_absolute, "a list of absolute folders" },
	{ "Modules", is_absolute, "a list of absolute patterns" },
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
	g_auto(GStrv) patterns = settings_split(PART_KEYS " LibraryPath* OwnLibraryPath*");

	for (char **pattern = patterns; *pattern; pattern++)
		if (g_pattern_match_simple(*pattern, name) && strlen(name) > strcspn(*pattern, "*"))
			return settings_reject(path, scope->section, key, "named LIST or LIST.TOPIC", error);
	if (!g_str_equal(key, "Probe") && g_regex_match_simple("\\{[a-z]+\\}", value, 0, 0))
		return settings_reject(
			path, scope->section, key,
			"written with no variables but {machine}, {host}, {triplet}, {each}, "
			"{version}, {series}, {goarch}, {gohostarch}, {rustarch}, {root} and {files}",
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
	g_free(entry->recipe);
	g_free(entry->sample);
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
	entry->recipe = get_value(scope, "Recipe");
	entry->sample = get_value(scope, "Sample");
	entry->is_for_made = g_key_file_has_key(scope->table->file, scope->section, "When", NULL);
	entry->rebuild = get_rebuild(scope) ?: get_rebuild(&general);
	entry->library_rebuild = get_rebuild(&general);
	entry->section = g_strdup(scope->section);
	entry->each = g_strdup(scope->each);
	return entry;
}

/* The numbers that the packages have in place of the first {each} in the section's Packages; NULL if that has
 * none. */
static GStrv discover(const TwinsTable *table, const char *section, const json_t *packages)
{
	g_auto(GStrv) names = get_list(&(Scope){ table, section, "{each}", "" }, "Packages");
	g_autoptr(GStrvBuilder) numbers = g_strv_builder_new();
	char **name = names;

	while (*name && !strstr(*name, "{each}"))
		name++;
	if (!*name)
		return NULL;
	cut_counterpart(*name);
	g_auto(GStrv) ends = g_strsplit(*name, "{each}", 2);
	packages_each(package, ends[1] ? packages : NULL) {
		if (!g_str_has_prefix(package.name, ends[0]))
			continue;
		const char *start = package.name + strlen(ends[0]);
		size_t length = strspn(start, G_CSET_DIGITS ".");
		g_autofree char *number = g_strndup(start, length);
		if (length && g_str_equal(start + length, ends[1]))
			g_strv_builder_add(numbers, number);
	}
	return g_strv_builder_end(numbers);
}

static void add_entries(TwinsTable *table, const char *section, const json_t *packages)
{
	Scope scope = { table, section, "", "" };
	g_auto(GStrv) listed = get_list(&scope, "Each");
	g_auto(GStrv) found = *listed ? NULL : discover(table, section, packages);

	if (!*listed && !found)
		g_ptr_array_add(table->entries, entry_new(&scope));
	for (char **item = found ?: listed; *item; item++) {
		scope.each = *item;
		g_ptr_array_add(table->entries, entry_new(&scope));
	}
}

void twins_table_fit(TwinsTable *table, const json_t *packages, char **layers)
{
	g_auto(GStrv) sections = g_key_file_get_groups(table->file, NULL);

	g_strfreev(table->layers);
	table->layers = g_strdupv(layers);
	g_ptr_array_set_size(table->entries, 0);
	for (char **section = sections; *section; section++)
		if (g_str_has_prefix(*section, TWIN_PREFIX) && !strchr(*section, '/'))
			add_entries(table, *section, packages);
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
	for (char **section = sections; *section; section++)
		if (!check_section(&(Scope){ table, *section, "1", "1" }, path, error))
			return NULL;
	twins_table_fit(table, NULL, NULL);
	return g_steal_pointer(&table);
}

void twins_table_free(TwinsTable *table)
{
	g_clear_pointer(&table->file, g_key_file_unref);
	g_ptr_array_unref(table->entries);
	g_strfreev(table->layers);
	g_free(table);
}

char *twins_table_triplet(const TwinsTable *table)
{
	return expand(&(Scope){ table, GENERAL, "", "" }, "{triplet}");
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
		/* The twin of a recipe has the target's paths compiled in. */
		if (scope->uses_recipe &&
		    g_strv_contains(STRINGS("Replace", "Borrow", "Includes"), lists[i].key))
			continue;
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

static char *join_in_twin_root(char **folders)
{
	g_autofree char *joined = g_strjoinv(":" TWINS_ROOT, folders);

	return g_strconcat(TWINS_ROOT, joined, NULL);
}

GString *twins_routing_new(const TwinsTable *table, const char *loader, bool auditing)
{
	Scope scope = { table, GENERAL, "", "" };
	g_auto(GStrv) folders = get_list(&scope, "LibraryPath");
	g_autofree char *library_path = join_in_twin_root(folders);
	g_autofree char *loader_path = g_build_filename(TWINS_ROOT, folders[0], loader, NULL);
	GString *routing = g_string_new(NULL);

	add(routing, ROUTING_MACHINE, table->machine->name);
	add(routing, ROUTING_LOADER, loader_path);
	add(routing, ROUTING_LIBRARY_PATH, library_path);
	if (auditing)
		add(routing, ROUTING_AUDITING, "yes");
	add_rules(routing, &scope);
	return routing;
}

static void add_program(GString *routing, const Scope *scope, const char *folder, const char *name,
			const char *twin_name)
{
	g_autofree char *twin_folder = get_value(scope, "TwinFolder");
	g_autofree char *program = g_build_filename(folder, name, NULL);
	g_autofree char *twin =
		scope->uses_recipe ? g_build_filename(TWINS_ROOT TWINS_RECIPE_PREFIX, program, NULL)
				   : g_build_filename(TWINS_ROOT, twin_folder ?: folder, twin_name, NULL);

	add(routing, ROUTING_PROGRAM, program);
	add(routing, ROUTING_TWIN, twin);
}

static void add_matches(GString *routing, const Scope *scope, const char *folder, const char *pattern)
{
	for (char **layer = scope->table->layers; layer && *layer; layer++) {
		g_autofree char *path = g_build_filename(*layer, folder, NULL);
		g_auto(GStrv) names = folder_list(path);
		for (char **name = names; *name; name++)
			if (fnmatch(pattern, *name, 0) == 0)
				add_program(routing, scope, folder, *name, *name);
	}
}

static void add_programs(GString *routing, const Scope *scope)
{
	g_autofree char *folder = get_value(scope, "Folder") ?: g_strdup("/usr/bin");
	g_auto(GStrv) names = get_list(scope, "Programs");

	for (char **name = names; *name; name++)
		if (strchr(*name, '*'))
			add_matches(routing, scope, folder, *name);
		else
			add_program(routing, scope, folder, *name, cut_counterpart(*name));
}

/* A porter's libraries go before the distribution's, as they do for the target's program. */
static void add_own_library_path(GString *routing, const TwinsTable *table, const TwinEntry *entry)
{
	const Scope general = { table, GENERAL, "", "" };
	g_auto(GStrv) first = get_list(&(Scope){ table, entry->section, entry->each, "" }, "OwnLibraryPath");
	g_auto(GStrv) second = get_list(&general, "OwnLibraryPath");
	g_auto(GStrv) last = get_list(&general, "LibraryPath");
	g_auto(GStrv) own = strings_join((const char *const *)first, (const char *const *)second);
	g_auto(GStrv) all = strings_join((const char *const *)own, (const char *const *)last);
	g_autofree char *path = join_in_twin_root(all);

	add(routing, ROUTING_LIBRARY_PATH, path);
}

void twins_routing_add(GString *routing, const TwinsTable *table, const TwinEntry *entry, const char *version)
{
	g_auto(GStrv) sections = g_key_file_get_groups(table->file, NULL);
	g_autofree char *prefix = g_strconcat(entry->section, "/", NULL);

	for (char **section = sections; *section; section++) {
		if (!g_str_equal(*section, entry->section) && !g_str_has_prefix(*section, prefix))
			continue;
		if (g_key_file_has_key(table->file, *section, "When", NULL) && !entry->uses_recipe &&
		    !entry->is_for_made)
			continue;
		Scope scope = { table, *section, entry->each, version, entry->uses_recipe };
		add(routing, ROUTING_PART, entry->name);
		if (entry->uses_own)
			add_own_library_path(routing, table, entry);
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

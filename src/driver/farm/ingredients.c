#include "driver/farm/ingredients.h"

#include <string.h>

#include "base/child.h"
#include "base/files.h"
#include "base/settings.h"
#include "driver/request/build_request.h"
#include "model/options.h"
#include "model/profile.h"
#include "model/record.h"
#include "model/request.h"
#include "port/port.h"
#include "root/root.h"

enum {
	DIGEST_DIGITS = 16 /* enough to see a change, and a repository keeps thousands */
};

#define LINK_MARK "-> "
#define SOURCES_AND_TWINS "^(pacman\\.conf$|profile\\.conf$|twins[./]|twin-recipes/)|mirrorlist"
#define STAGE0_TABLES "^((names|fixups)($|\\.d/)|files/)"

static json_t *short_digest(const json_t *document)
{
	g_autofree char *digest = document_digest(document);

	return json_stringn(digest, DIGEST_DIGITS);
}

static void add_file(json_t *files, const File *file)
{
	if (file->sha256)
		json_object_set_new(
			files, file->name,
			json_sprintf("%.*s%s", DIGEST_DIGITS, file->sha256, file->is_executable ? "x" : ""));
	else if (file->link)
		json_object_set_new(files, file->name, json_sprintf(LINK_MARK "%s", file->link));
}

static void add_tree(json_t *files, const json_t *tree)
{
	files_each(file, tree)
		add_file(files, &file);
}

static json_t *digest_tree(const json_t *tree, const char *harmless_paths)
{
	g_autoptr(json_t) files = json_object();

	files_each(file, tree)
		if (!harmless_paths || !g_regex_match_simple(harmless_paths, file.name, 0, 0))
			add_file(files, &file);
	return short_digest(files);
}

/* Where packages come from does not change them, nor do twins. Options count by what holds in the end. The
 * tables and files of stage 0 decide what its repository offers, which is like news upstream. */
static json_t *digest_profile(const json_t *profile)
{
	g_autofree char *option_keys = options_setting_keys(OPTION_IN_PROFILE);
	g_autofree char *harmless =
		g_strconcat("Description Archive Mirror Refresh Keyring Extends Format", option_keys, NULL);
	g_auto(GStrv) keys = settings_split(harmless);
	g_autoptr(json_t) essence = json_array();

	for (const char *const *group = STRINGS("profile", "stage0"); *group; group++) {
		json_t *settings = json_deep_copy(json_object_get(profile_settings(profile), *group));

		for (char **key = keys; *key; key++)
			json_object_del(settings, *key);
		json_array_append_new(essence, settings);
	}
	document_each(repository, profile_repositories(profile))
		json_array_append_new(essence, json_string(repository_name(repository)));
	json_array_append_new(essence, digest_tree(profile_files(profile),
						   json_object_get(profile_settings(profile), "stage0")
							   ? SOURCES_AND_TWINS "|" STAGE0_TABLES
							   : SOURCES_AND_TWINS));
	return short_digest(essence);
}

json_t *ingredients_of_request(const json_t *request, const char *version)
{
	g_auto(Options) options = options_resolve(request);
	json_t *ingredients = json_pack(
		"{ss so so so so}", "version", version, "profile", digest_profile(request_profile(request)),
		"hooks", digest_tree(request_hooks(request), "^gpu/(smoke|probe)"), "install",
		digest_tree(request_install(request), NULL), "options", options_bearing(request));

	add_tree(document_object(ingredients, "files"), request_recipe(request));
	add_tree(document_object(ingredients, "files"), request_port(request));
	add_tree(document_object(ingredients, "sources"), request_sources(request));
	if (options.require_gpu)
		json_object_set_new(ingredients, "needs_gpu", json_true());
	return ingredients;
}

json_t *ingredients_of_record(const json_t *record)
{
	json_t *used = ingredients_of_request(record_request(record), record_version(record));

	add_tree(json_object_get(used, "sources"), record_sources(record));
	packages_each(package, record_installed(record))
		if (g_str_equal(package.origin, LOCAL_REPOSITORY))
			json_array_append_new(ingredients_local_open(used), json_string(package.name));
	json_object_set(used, "read", record_recipe_read(record));
	if (g_str_equal(record_gpu_status(record), "passed") || document_flag(used, "needs_gpu"))
		json_object_set_new(used, "gpu_passed", json_true());
	json_object_del(used, "needs_gpu");
	return used;
}

typedef struct {
	const json_t *used, *now;
	const json_t *request;
	const char *folder;
	GHashTable *read; /* NULL if that is not known */
} Comparison;

/* Neither patch nor a test for a file's presence is among what makepkg opens. */
static bool is_named(const Comparison *comparison, const char *path)
{
	g_autofree char *text = build_request_recipe_text(comparison->request);
	g_autofree char *name = g_path_get_basename(path);
	g_autoptr(Profile) profile = profile_from_document(request_profile(comparison->request), NULL);
	g_autofree char *patch = port_patch_name(profile);

	return g_str_equal(path, patch) ||
	       (strstr(text, name) && (!comparison->read || strstr(text, "startdir")));
}

static bool lies_in_a_listed_folder(const Comparison *comparison, const char *path)
{
	g_autofree char *folder = g_strdup(path);

	/* A folder that the job did not have shows in the list of the one above. */
	while (!g_str_equal(folder, ".")) {
		g_autofree char *inner = folder;
		g_autofree char *name = g_strconcat(folder = g_path_get_dirname(inner), "/", NULL);

		if (g_hash_table_contains(comparison->read, name))
			return true;
	}
	return false;
}

static bool file_matters(const Comparison *comparison, const char *path)
{
	const char *before = document_string(json_object_get(comparison->used, "files"), path);
	const char *after = document_string(json_object_get(comparison->now, "files"), path);
	const char *as_source = document_string(json_object_get(comparison->used, "sources"), path);
	g_autofree char *on_disk = g_build_filename(comparison->folder, path, NULL);

	if (as_source)
		return before || strncmp(after, as_source, DIGEST_DIGITS) != 0;
	if (g_str_has_prefix(before ?: "", LINK_MARK) || g_str_has_prefix(after ?: "", LINK_MARK) ||
	    is_named(comparison, path))
		return true;
	if (comparison->read)
		return g_hash_table_contains(comparison->read, path) ||
		       (!(before && after) && lies_in_a_listed_folder(comparison, path));
	/* Hidden files are other tools', and one that is still there was only not sent. */
	return *path != '.' && !g_str_equal(path, PORT_SETTINGS_FILE) && (after || !file_exists(on_disk));
}

static GStrv differing_keys(const Comparison *comparison, const char *part)
{
	json_t *before = json_object_get(comparison->used, part);
	json_t *after = json_object_get(comparison->now, part);
	g_autoptr(json_t) all = json_object();
	const char *key;
	json_t *value;

	json_object_update(all, before);
	json_object_foreach(after, key, value)
		if (json_equal(value, json_object_get(before, key)))
			json_object_del(all, key);
		else
			json_object_set(all, key, value);
	return document_sorted_keys(all);
}

static char *file_change(const Comparison *comparison)
{
	g_auto(GStrv) paths = differing_keys(comparison, "files");

	for (char **path = paths; *path; path++)
		if (file_matters(comparison, *path))
			return g_strconcat(*path,
					   !json_object_get(json_object_get(comparison->used, "files"), *path)
						   ? " is new"
					   : json_object_get(json_object_get(comparison->now, "files"), *path)
						   ? " has changed"
						   : " is gone",
					   NULL);
	return NULL;
}

/* Of a source that is downloaded, the driver knows nothing. */
static char *source_change(const Comparison *comparison)
{
	const char *name;
	json_t *digest;

	json_object_foreach(json_object_get(comparison->now, "sources"), name, digest) {
		const char *before = document_string(json_object_get(comparison->used, "sources"), name);

		if (before && strncmp(before, json_string_value(digest), DIGEST_DIGITS) != 0)
			return g_strdup_printf("%s in $SRCDEST has changed", name);
	}
	return NULL;
}

static char *setting_change(const Comparison *comparison)
{
	static const char *const parts[][2] = { { "profile", "the profile has changed" },
						{ "hooks", "the hooks have changed" },
						{ "install", "the packages of -I have changed" } };
	g_auto(GStrv) keys = differing_keys(comparison, "options");
	const Option *option = *keys ? option_find(*keys) : NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
		if (!json_equal(json_object_get(comparison->used, parts[i][0]),
				json_object_get(comparison->now, parts[i][0])))
			return g_strdup(parts[i][1]);
	if (*keys)
		return g_strdup_printf("the option %s has changed",
				       option && option->setting ? option->setting : *keys);
	if (document_flag(comparison->now, "needs_gpu") && !document_flag(comparison->used, "gpu_passed"))
		return g_strdup("it has not passed the GPU test that --require-gpu asks for");
	return NULL;
}

char *ingredients_change(const json_t *used, const json_t *now, const json_t *request, const char *folder)
{
	const json_t *listed = json_object_get(used, "read");
	g_autoptr(GHashTable) read = g_hash_table_new(g_str_hash, g_str_equal);
	const Comparison comparison = { used, now, request, folder, listed ? read : NULL };

	if (!g_str_equal(document_text(used, "version"), document_text(now, "version")))
		return g_strdup_printf("its version was %s", document_text(used, "version"));
	document_each(path, listed)
		g_hash_table_add(read, (char *)(json_string_value(path) ?: ""));
	return file_change(&comparison) ?: source_change(&comparison) ?: setting_change(&comparison);
}

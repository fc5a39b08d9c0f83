/* From a profile's folder to its document. */
#include "model/profile.h"

#include <string.h>

#include "base/checkout.h"
#include "base/child.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/settings.h"
#include "model/options.h"
#include "store/store.h"
#include "store/tree.h"

enum {
	PROFILE_FORMAT = 1,
	EXTENDS_LIMIT = 8,
};

static GKeyFile *load_settings(const char *path, GError **error)
{
	g_autofree char *options = options_setting_keys(OPTION_IN_PROFILE);
	g_autofree char *keys = g_strconcat(
		"Format Description Extends Arch Machine Cpu Base Keyring Archive Patch PatchStrip", options,
		NULL);
	const SettingsGroup schema[] = {
		{ "profile", keys },
		{ "stage0", "Suite Architecture Multiarch Components Mirror Keyring Refresh Omit" },
		{ "twins", "Profile UntestedHosts" },
		{ "update", "Recipes" },
		{ NULL },
	};

	return settings_load(path, schema, PROFILE_FORMAT, error);
}

/* The user's profiles come before those that ship. */
static GStrv search_path(void)
{
	GStrv folders = g_new0(char *, 3);

	folders[0] = paths_config("profiles", NULL);
	folders[1] = paths_data("profiles");
	return folders;
}

static bool is_profile_folder(const char *folder)
{
	g_autofree char *file = g_build_filename(folder, "profile.conf", NULL);

	return file_exists(file);
}

/* Passing over `except` lets a profile extend the shipped one that it hides. */
static char *find_by_name(const char *name, const char *except)
{
	g_auto(GStrv) folders = search_path();

	for (char **parent = folders; *parent; parent++) {
		g_autofree char *folder = g_build_filename(*parent, name, NULL);
		if (is_profile_folder(folder) && g_strcmp0(folder, except) != 0)
			return g_steal_pointer(&folder);
	}
	return NULL;
}

bool profile_exists(const char *name)
{
	g_autofree char *folder = find_by_name(name, NULL);

	return folder != NULL;
}

static char *known_names(void)
{
	g_auto(GStrv) folders = search_path();
	GString *known = g_string_new(NULL);

	for (char **parent = folders; *parent; parent++) {
		g_auto(GStrv) names = folder_list(*parent);
		for (char **name = names; *name; name++) {
			g_autofree char *folder = g_build_filename(*parent, *name, NULL);
			if (is_profile_folder(folder))
				g_string_append_printf(known, "%s%s", known->len ? ", " : "", *name);
		}
	}
	return g_string_free(known, FALSE);
}

/* `name` is a profile's name, or a path from `base`. */
static char *find_folder(const char *name, const char *base, GError **error)
{
	g_autofree char *named = g_path_is_absolute(name) || name[0] == '.' ? NULL : find_by_name(name, base);
	g_autofree char *path = g_canonicalize_filename(name, base);
	bool looks_like_path = strchr(name, '/') && is_profile_folder(path);

	if (named && !looks_like_path)
		return g_steal_pointer(&named);
	if (is_profile_folder(path))
		return g_steal_pointer(&path);
	g_autofree char *known = known_names();
	error_set(error, ERROR_INPUT,
		  "unknown profile '%s'\nName a folder that holds a profile.conf, or one of: %s.", name,
		  known);
	return NULL;
}

char *profile_default_name(const char *arch, GError **error)
{
	const Machine *machine = machine_find(arch);

	for (const char *const *family = STRINGS("arch", "debian"); *family; family++)
		for (const char *const *word = STRINGS(arch, machine ? machine->name : arch); *word; word++) {
			g_autofree char *name = g_strdup_printf("%s-%s", *family, *word);
			g_autofree char *folder = find_by_name(name, NULL);
			if (folder)
				return g_steal_pointer(&name);
		}
	g_autofree char *known = known_names();
	error_set(error, ERROR_INPUT,
		  "no profile is the default for the architecture '%s'\nChoose one with -p: %s.", arch,
		  known);
	return NULL;
}

static bool check_values(GKeyFile *file, const char *path, GError **error)
{

	g_autofree char *strip = g_key_file_get_string(file, "profile", "PatchStrip", NULL);
	g_autofree char *refresh = g_key_file_get_string(file, "stage0", "Refresh", NULL);
	gint64 seconds;

	if (!options_check_settings(file, "profile", path, error))
		return false;
	if (strip && !g_ascii_string_to_unsigned(strip, 10, 0, 9, NULL, NULL))
		return settings_reject(path, "profile", "PatchStrip", "a number from 0 to 9", error);
	if (refresh && !settings_parse_duration(refresh, &seconds))
		return settings_reject(path, "stage0", "Refresh", "a time such as 6h", error);
	return true;
}

static void merge_settings(json_t *settings, GKeyFile *file)
{
	g_auto(GStrv) groups = g_key_file_get_groups(file, NULL);

	for (char **group = groups; *group; group++) {
		g_auto(GStrv) keys = g_key_file_get_keys(file, *group, NULL, NULL);
		json_t *values = document_object(settings, *group);
		for (char **key = keys; *key; key++) {
			g_autofree char *value = g_key_file_get_string(file, *group, *key, NULL);
			document_set_string(values, *key, *value ? value : NULL);
		}
	}
}

static bool is_hidden(TreeFilter *filter G_GNUC_UNUSED, const char *path, bool is_folder G_GNUC_UNUSED)
{
	return path[0] == '.';
}

/* A profile is the user's own configuration, so its links are followed. */
static bool merge_files(json_t *files, json_t *ignored, const char *folder, GError **error)
{
	g_autoptr(json_t) own = tree_from_folder(folder, &(TreeFilter){ is_hidden }, error);
	g_autofree char *shipped = paths_data("profiles/");
	g_autoptr(GHashTable) unshared =
		g_str_has_prefix(folder, shipped) ? NULL : checkout_ignored_in(folder);

	document_each(entry, own) {
		const char *path = document_text(entry, "path");
		g_autofree char *file = g_build_filename(folder, path, NULL);
		if (unshared && checkout_covers(unshared, path))
			json_array_append_new(ignored, json_sprintf("profile/%s", path));
		if (!tree_add_file(files, path, file, error))
			return false;
	}
	return own != NULL;
}

/* Adds a folder to the document, on top of the one that it extends. */
static bool merge_folder(json_t *document, json_t *ignored, const char *folder, int depth, GError **error)
{
	g_autofree char *path = g_build_filename(folder, "profile.conf", NULL);
	g_autoptr(GKeyFile) file = load_settings(path, error);

	if (!file || !check_values(file, path, error))
		return false;
	g_autofree char *extends = g_key_file_get_string(file, "profile", "Extends", NULL);
	if (extends) {
		if (depth == EXTENDS_LIMIT)
			return settings_reject(path, "profile", "Extends",
					       "a profile that does not extend this one", error);
		g_autofree char *parent = find_folder(extends, folder, error);
		if (!parent)
			g_prefix_error(error, "%s: ", path);
		if (!parent || !merge_folder(document, ignored, parent, depth + 1, error))
			return false;
	}
	merge_settings(document_object(document, "settings"), file);
	return merge_files(document_array(document, "files"), ignored, folder, error);
}

static bool append_shell_file(GString *whole, const json_t *entry, GError **error)
{
	g_autofree char *path = store_path(document_text(entry, "sha256"));
	g_autofree char *text = file_read(path, SETTINGS_SIZE_LIMIT, NULL, error);

	if (text)
		g_string_append_printf(whole, "%s\n", text_after_mark(text));
	return text != NULL;
}

/* Moves makepkg.conf.d to the end of makepkg.conf, so that a root needs one file whatever its makepkg's age.
 */
static bool join_makepkg_conf(json_t *files, GError **error)
{
	g_autoptr(GString) whole = g_string_new(NULL);

	if (!tree_find(files, "makepkg.conf"))
		return true;
	for (size_t i = 0; i < json_array_size(files);) {
		const json_t *entry = json_array_get(files, i);
		const char *name = document_text(entry, "path");
		if (!g_str_equal(name, "makepkg.conf") &&
		    !g_pattern_match_simple("makepkg.conf.d/*.conf", name))
			i++;
		else if (append_shell_file(whole, entry, error))
			json_array_remove(files, i);
		else
			return false;
	}
	g_string_replace(whole, "\r\n", "\n", 0);
	g_autofree char *sha256 = store_add_data(whole->str, whole->len, error);
	g_autofree char *joined = sha256 ? store_path(sha256) : NULL;
	return joined && tree_add_file(files, "makepkg.conf", joined, error);
}

/* Reads pacman-conf's dump, in which includes, $repo and $arch are expanded. */
static json_t *parse_repositories(const char *dump)
{
	g_auto(GStrv) lines = g_strsplit(dump, "\n", -1);
	g_autoptr(json_t) options = json_object();
	json_t *repositories = json_array();
	json_t *current = options;

	for (char **line = lines; *line; line++) {
		g_auto(GStrv) pair = g_strsplit(*line, " = ", 2);
		if (**line == '[' && !g_str_equal(*line, "[options]")) {
			current = json_pack("{ss#}", "name", *line + 1, (int)strlen(*line) - 2);
			json_array_append_new(repositories, current);
		} else if (g_strv_length(pair) == 2) {
			const char *list = g_str_equal(pair[0], "Server")     ? "servers"
					   : g_str_equal(pair[0], "SigLevel") ? "siglevel"
									      : NULL;
			if (list)
				json_array_append_new(document_array(current, list),
						      document_new_string(pair[1]));
		}
	}
	document_each(repository, repositories)
		if (!json_object_get(repository, "siglevel"))
			json_object_set(repository, "siglevel", document_array(options, "siglevel"));
	return repositories;
}

/* pacman takes a byte-order mark for part of the first line, and a relative Include from its own folder.
 * So it reads clean copies of the profile's files, from a folder that holds them all. */
static bool write_for_pacman(const Profile *profile, const char *folder, GError **error)
{
	const json_t *files = json_object_get(profile->document, "files");

	if (!tree_write(files, folder, -1, -1, error))
		return false;
	document_each(entry, files) {
		g_autofree char *path = g_build_filename(folder, document_text(entry, "path"), NULL);
		g_auto(GStrv) lines = settings_read_lines(path, NULL);
		g_autofree char *text = lines ? g_strjoinv("\n", lines) : NULL;
		if (text && !file_write(path, text, -1, 0644, error))
			return false;
	}
	return true;
}

static bool add_repositories(Profile *profile, GError **error)
{
	g_autoptr(Scratch) folder = scratch_new(g_get_tmp_dir(), error);
	g_autofree char *dump = NULL;
	g_autofree char *complaint = NULL;

	if (!folder || !write_for_pacman(profile, folder, error))
		return false;
	g_autofree char *path = g_build_filename(folder, "pacman.conf", NULL);
	g_autofree char *text = file_read(path, SETTINGS_SIZE_LIMIT, NULL, error);
	if (!text)
		return false;
	/* The first architecture is what $arch stands for, and "auto" would be this machine's. */
	g_autofree char *pinned =
		g_strdup_printf("[options]\nArchitecture = %s\nInclude = pacman.conf\n", profile->arch);
	g_autofree char *wrapper = g_build_filename(folder, ".pinned.conf", NULL);
	if (!file_write(wrapper, pinned, -1, 0644, error))
		return false;

	int status = child_run(&(Child){ STRINGS("pacman-conf", "--config", wrapper), folder }, &dump,
			       &complaint, error);
	if (status > 0)
		error_set(error, ERROR_INPUT, "profile %s: %s\nCorrect its pacman.conf.", profile->name,
			  g_strstrip(complaint));
	if (status == 0)
		json_object_set_new(profile->document, "repositories", parse_repositories(dump));
	return status == 0;
}

Profile *profile_load(const char *name, GError **error)
{
	g_autofree char *folder = find_folder(name, NULL, error);
	g_autoptr(json_t) document = json_object(), ignored = json_array();

	if (!folder || !merge_folder(document, ignored, folder, 0, error) ||
	    !join_makepkg_conf(document_array(document, "files"), error))
		return NULL;
	g_autofree char *own_name = g_path_get_basename(folder);
	document_set_string(document, "name", own_name);
	g_autoptr(Profile) profile = profile_from_document(document, error);
	if (!profile)
		return NULL;

	profile->ignored = g_steal_pointer(&ignored);
	g_autofree char *makepkg_conf = profile_file(profile, "makepkg.conf");
	g_autofree char *pacman_conf = profile_file(profile, "pacman.conf");
	if (!makepkg_conf || !(pacman_conf || profile_is_stage0(profile))) {
		error_set(error, ERROR_INPUT,
			  "the profile in %s has no %s\nAdd the file, or extend a profile that has one.",
			  folder, makepkg_conf ? "pacman.conf" : "makepkg.conf");
		return NULL;
	}
	return !pacman_conf || add_repositories(profile, error) ? g_steal_pointer(&profile) : NULL;
}

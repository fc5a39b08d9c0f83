#include "recipe/port.h"

#include "base/child.h"
#include "base/files.h"
#include "base/settings.h"

enum {
	PORT_FORMAT = 1
};

static const SettingsGroup schema[] = {
	{ "port", "Format Network Twins" },
	{ NULL },
};

/* The keys that take one of a few words. */
static const struct {
	const char *key;
	const char *words;
} choices[] = {
	{ "Network", "on, prepare, off" },
	{ "Twins", "auto, off, audit" },
};

char *port_find(const char *ports, const char *pkgbase)
{
	g_autofree char *folder = file_name_is_plain(pkgbase) ? g_build_filename(ports, pkgbase, NULL) : NULL;

	return folder && g_file_test(folder, G_FILE_TEST_IS_DIR) ? g_steal_pointer(&folder) : NULL;
}

char *port_patch_name(const Profile *profile)
{
	const char *name = profile_get(profile, "profile", "Patch");

	return name ? g_strdup(name) : g_strconcat(profile->arch, ".patch", NULL);
}

GStrv port_patch_command(const Profile *profile)
{
	const char *strip = profile_get(profile, "profile", "PatchStrip");
	g_autofree char *strip_option = g_strconcat("--strip=", strip ? strip : "0", NULL);
	g_autofree char *name = port_patch_name(profile);
	g_autofree char *input = g_strconcat("--input=./", name, NULL);

	return g_strdupv((char **)STRINGS("patch", "--forward", "--batch", "--no-backup-if-mismatch",
					  "--reject-file=-", strip_option, input));
}

static bool check_choices(GKeyFile *file, const char *path, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(choices); i++) {
		g_autofree char *value = g_key_file_get_string(file, "port", choices[i].key, NULL);
		g_auto(GStrv) words = settings_split(choices[i].words);
		g_autofree char *expected = g_strconcat("one of ", choices[i].words, NULL);
		if (value && !g_strv_contains((const char *const *)words, value))
			return settings_reject(path, "port", choices[i].key, expected, error);
	}
	return true;
}

static bool merge_settings(json_t *settings, const char *folder, GError **error)
{
	g_autofree char *path = g_build_filename(folder, PORT_SETTINGS_FILE, NULL);

	if (!file_exists(path))
		return true;
	g_autoptr(GKeyFile) file = settings_load(path, schema, PORT_FORMAT, error);
	if (!file || !check_choices(file, path, error))
		return false;
	g_auto(GStrv) keys = g_key_file_get_keys(file, "port", NULL, NULL);
	for (char **key = keys; key && *key; key++) {
		g_autofree char *value = g_key_file_get_string(file, "port", *key, NULL);
		document_set_string(settings, *key, value);
	}
	return true;
}

json_t *port_load_settings(const char *recipe, const char *port, GError **error)
{
	g_autoptr(json_t) settings = json_object();

	if (!merge_settings(settings, recipe, error) || (port && !merge_settings(settings, port, error)))
		return NULL;
	return g_steal_pointer(&settings);
}

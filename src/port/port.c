#include "port/port.h"

#include "base/files.h"
#include "base/settings.h"

enum {
	PORT_FORMAT = 1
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

static bool merge_settings(json_t *settings, const char *folder, GError **error)
{
	g_autofree char *path = g_build_filename(folder, PORT_SETTINGS_FILE, NULL);

	if (!file_exists(path))
		return true;
	g_autofree char *options = options_setting_keys(OPTION_IN_PORT);
	g_autofree char *known = g_strconcat("Format", options, NULL);
	const SettingsGroup schema[] = { { "port", known }, { NULL } };
	g_autoptr(GKeyFile) file = settings_load(path, schema, PORT_FORMAT, error);
	if (!file || !options_check_settings(file, "port", path, error))
		return false;
	g_auto(GStrv) keys = g_key_file_get_keys(file, "port", NULL, NULL);
	for (char **key = keys; key && *key; key++) {
		g_autofree char *value = g_key_file_get_string(file, "port", *key, NULL);
		document_set_string(settings, *key, value);
	}
	return true;
}

json_t *port_load_settings(const char *recipe, const char *port, const Options *users, Reporter *reporter,
			   GError **error)
{
	g_autoptr(json_t) settings = json_object();

	if (!merge_settings(settings, recipe, error))
		return NULL;

	g_autofree char *wish = g_strdup(document_string(settings, "Network"));
	if (network_from_name(wish) > users->network)
		json_object_del(settings, "Network");
	bool wants_more = document_string(settings, "Allow") != NULL;
	json_object_del(settings, "Allow");
	if (port && !merge_settings(settings, port, error))
		return NULL;
	if (wants_more && !users->allow && !document_string(settings, "Allow"))
		reporter_warn(
			reporter,
			"a recipe cannot widen its own sandbox, so Allow in %s/" PORT_SETTINGS_FILE
			" does not count\nGive --allow, or set it in the port, if you trust the recipe.",
			recipe);
	if (wish && !document_string(settings, "Network"))
		reporter_warn(
			reporter,
			"a recipe cannot widen its own network, so Network = %s in %s/" PORT_SETTINGS_FILE
			" does not count\nGive --network %s, or set it in the port, if you trust the recipe.",
			wish, recipe, wish);
	return g_steal_pointer(&settings);
}

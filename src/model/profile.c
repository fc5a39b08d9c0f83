#include "model/profile.h"

#include "base/files.h"
#include "base/secrets.h"
#include "base/settings.h"
#include "store/store.h"
#include "store/tree.h"

Profile *profile_from_document(json_t *document, GError **error)
{
	g_autoptr(Profile) profile = g_new0(Profile, 1);

	profile->document = json_incref(document);
	profile->name = document_text(document, "name");
	profile->arch = profile_get(profile, "profile", "Arch");
	const char *machine = profile_get(profile, "profile", "Machine");
	profile->machine = machine_find(machine ? machine : profile->arch);

	if (!file_name_is_plain(profile->name) || !file_name_is_plain(profile->arch)) {
		error_set(error, ERROR_INPUT,
			  "the profile '%s' names no architecture\nSet Arch in its [profile] section.",
			  profile->name);
		return NULL;
	}
	if (!profile->machine) {
		error_set(error, ERROR_INPUT,
			  "the profile '%s' is for the unknown machine '%s'\n"
			  "Set Machine in its [profile] section to what 'uname -m' prints there.",
			  profile->name, machine ? machine : profile->arch);
		return NULL;
	}
	return tree_validate(json_object_get(document, "files"), error) ? g_steal_pointer(&profile) : NULL;
}

void profile_free(Profile *profile)
{
	json_decref(profile->document);
	json_decref(profile->ignored);
	g_free(profile);
}

static const json_t *section(const Profile *profile, const char *group)
{
	return json_object_get(json_object_get(profile->document, "settings"), group);
}

const char *profile_get(const Profile *profile, const char *group, const char *key)
{
	return document_string(section(profile, group), key);
}

GStrv profile_get_list(const Profile *profile, const char *group, const char *key)
{
	return settings_split(profile_get(profile, group, key));
}

GStrv profile_base(const Profile *profile)
{
	const char *names = profile_get(profile, "profile", "Base");

	return settings_split(names && *names ? names : "base-devel");
}

char *profile_file(const Profile *profile, const char *name)
{
	const char *sha256 =
		document_string(tree_find(json_object_get(profile->document, "files"), name), "sha256");

	return sha256 ? store_path(sha256) : NULL;
}

bool profile_is_stage0(const Profile *profile)
{
	return section(profile, "stage0") != NULL;
}

/* Only these, since a stranger's record could name the same address where its recipe would read it. */
void profile_restore_mirrors(json_t *document)
{
	json_t *settings = json_object_get(document, "settings");

	secrets_restore(json_object_get(json_object_get(settings, "profile"), "Archive"));
	secrets_restore(json_object_get(json_object_get(settings, "stage0"), "Mirror"));
	document_each(repository, json_object_get(document, "repositories"))
		secrets_restore(json_object_get(repository, "servers"));
}

/* A profile says what a build root is made of. The driver reads its folder and sends it to the host as
 * one document, which also stands in the record. pkgferry.conf(5) describes the files. */
#pragma once

#include "base/field.h"
#include "base/machine.h"

TEXT_FIELD(profile_name, "name");
OBJECT_FIELD(profile_settings, "settings"); /* {group: {key: value}} */
ARRAY_FIELD(profile_files, "files");	    /* a tree */
ARRAY_FIELD(profile_repositories, "repositories");
TEXT_FIELD(repository_name, "name"); /* these three are of each of those */
ARRAY_FIELD(repository_servers, "servers");
ARRAY_FIELD(repository_siglevel, "siglevel");

typedef struct {
	json_t *document; /* has the fields above */
	const char *name;
	const char *arch; /* makepkg's CARCH */
	const Machine *machine;
	bool is_offline; /* its roots must do with what the host has; not in the document */
	json_t *ignored; /* as in request_ignored(), if it was loaded from folders */
} Profile;

/* Loads a profile by name, or from a folder if the name holds a '/' or no profile has it. Its files go
 * into the store. */
Profile *profile_load(const char *name, GError **error);

/* Whether there is a profile of that name, shipped or the user's. */
bool profile_exists(const char *name);

/* The name of an architecture's default profile. */
char *profile_default_name(const char *arch, GError **error);

/* Takes a reference to the document. */
Profile *profile_from_document(json_t *document, GError **error);

void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

/* A value from profile.conf, or NULL. */
const char *profile_get(const Profile *profile, const char *group, const char *key);

/* The same, as a list. */
GStrv profile_get_list(const Profile *profile, const char *group, const char *key);

/* The packages that every root has. */
GStrv profile_base(const Profile *profile);

/* The store's path for a file of the profile, or NULL if it has no such file. */
char *profile_file(const Profile *profile, const char *name);

/* Whether its packages are converted from Debian's. */
bool profile_is_stage0(const Profile *profile);

/* A record hides the secrets of a profile's mirrors. A driver calls this on each profile's document that it
 * sends, and so can complete one that came from a record. */
void profile_restore_mirrors(json_t *document);

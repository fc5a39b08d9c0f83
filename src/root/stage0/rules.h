/* The two tables of a stage 0 profile, `names` and `fixups`. pkgferry.conf(5) describes them. */
#pragma once

#include <sys/types.h>

#include "model/profile.h"

/* The package that is made of fixups alone. Every other one depends on it. */
#define STAGE0_FILESYSTEM "stage0-filesystem"

typedef enum {
	FIXUP_DROP,
	FIXUP_MOVE,
	FIXUP_FOLDER,
	FIXUP_LINK,
	FIXUP_FILE,
} FixupKind;

typedef struct {
	FixupKind kind;
	char *packages; /* a glob pattern */
	char *path;
	char *argument; /* MOVE: the new folder; LINK: the target; FILE: the SHA-256 of the content */
	mode_t mode;
} Fixup;

typedef struct Stage0Rules Stage0Rules;

Stage0Rules *stage0_rules_new(void);
void stage0_rules_free(Stage0Rules *rules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stage0Rules, stage0_rules_free)

/* Reads `names` and `fixups`, then the files in `names.d` and `fixups.d`. */
Stage0Rules *stage0_rules_load(const Profile *profile, GError **error);

/* These add one line of a table. `files` is the profile's tree. */
bool stage0_rules_add_name(Stage0Rules *rules, const char *line, GError **error);
bool stage0_rules_add_fixup(Stage0Rules *rules, const char *line, const json_t *files, GError **error);

/* Debian's names for one of Arch's, or NULL if the table has none. */
GStrv stage0_rules_translate(const Stage0Rules *rules, const char *name);

/* The name of the first line that starts with this Debian package, or NULL. Borrowed. */
const char *stage0_rules_arch_name(const Stage0Rules *rules, const char *debian_name);

/* The fixups for a package, in order. The array borrows them. */
GPtrArray *stage0_rules_fixups(const Stage0Rules *rules, const char *package);

/* The two tables of a stage 0 profile, `names` and `fixups`. pkgferry.conf(5) describes them. */
#pragma once

#include <sys/types.h>

#include "model/profile.h"

/* The packages that are made of fixups alone. Every other one depends on them. The porter's `filesystem`
 * evicts the first, and the second keeps Debian's libraries within any loader's reach. */
#define STAGE0_FILESYSTEM "stage0-filesystem"
#define STAGE0_LOADER "stage0-loader"

/* Words of the names table that are looked up in Debian's lists. */
#define STAGE0_SOURCE_MARK "src:"
#define STAGE0_LIBRARY_MARK "so:"

typedef enum {
	FIXUP_DROP,
	FIXUP_MOVE,
	FIXUP_FOLDER,
	FIXUP_LINK,
	FIXUP_FILE,
	FIXUP_APPEND,
} FixupKind;

typedef struct {
	FixupKind kind;
	char *packages; /* a glob pattern */
	char *path;
	char *argument; /* MOVE: the new folder; LINK: the target; FILE, APPEND: the SHA-256 of the text */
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

/* The words of the line for exactly this name, or NULL. Borrowed. */
const char *const *stage0_rules_line(const Stage0Rules *rules, const char *name);

/* A GStrv for each pattern that fits, the last one first: either those of a lone '*', or the others. */
GPtrArray *stage0_rules_guesses(const Stage0Rules *rules, const char *name, bool are_general);

/* The names whose lines or patterns have this Debian package. Lines that repeat others do not count. */
GPtrArray *stage0_rules_arch_names(const Stage0Rules *rules, const char *debian_name);

/* The fixups for a package, in order. The array borrows them. Globs fit Debian's packages only. */
GPtrArray *stage0_rules_fixups(const Stage0Rules *rules, const char *package, bool is_debian);

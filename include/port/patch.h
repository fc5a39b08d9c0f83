/* The outline of a patch: which files it names, and the text around their diffs. Applying it is left to GNU
 * patch. */
#pragma once

#include "base/document.h"
#include "base/error.h"

enum {
	PATCH_SIZE_LIMIT = 16 * 1024 * 1024
};

/* The diff of one file. */
typedef struct {
	char *message;		   /* the text between the diff before it and this one */
	char *old_path, *new_path; /* stripped; NULL for /dev/null, or if that leads out of the folder */
	bool is_rename;
	guint git_line, name_line; /* of "diff --git" and of "---", or 0 */
	GArray *hunk_lines;	   /* guints: where each unified hunk begins */
} PatchPart;

typedef struct {
	GPtrArray *parts;
	char *trailer;
	int strip;	/* the -p level that its names need */
	char *folder;	/* what `strip` takes off besides git's a/ and b/: "" or "NAME/" */
	bool is_git;	/* it has git's headers */
	int stray_line; /* the first that goes on a hunk past its header's count, which patch ignores; or 0 */
	int binary_line;      /* the first at which git left out a binary file's change; or 0 */
	bool deletes_blindly; /* a hunk removes lines and has no context, so any file seems to have its change
			       */
	char *mended; /* the text with headers that patch can read, line for line; NULL if it can read these
		       */
} Patch;

/* Reads unified, context and git diffs. `usual_strip` holds unless the names show another level. */
Patch *patch_outline(const char *text, int usual_strip);
void patch_free(Patch *patch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Patch, patch_free)

/* How this patch's headers spell a path; `side` is "a/" or "b/". NULL is /dev/null. */
char *patch_spell(const Patch *patch, const char *side, const char *path);

/* Writes a patch anew, in the form of the one that it replaces. */

/* Whether a patch can turn one entry of a tree into the other. Either may be NULL. */
bool patch_can_change(const json_t *old_entry, const json_t *new_entry);

/* The patch that turns the tree `before` into `after`, or "" if they are the same. It has the messages, the
 * order, the prefixes and the renames of `model`. */
char *patch_write(const Patch *model, const json_t *before, const json_t *after, GError **error);

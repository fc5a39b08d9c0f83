/* A draft is a folder in which a porter edits a patched recipe. It has `recipe`, the recipe as it was when
 * the draft began; `port`, the port as it was then; and `edit`, the result. */
#pragma once

#include "port/port_patch.h"

/* Where `port edit` keeps the draft for a port's folder, which need not exist. */
char *port_draft_path(const Profile *profile, const char *port);

/* Makes a draft. It appears whole or not at all. `verdict` and `notes` are port_patch_check()'s, but a draft
 * that has rejects always fails. */
bool port_draft_open(const Profile *profile, const char *recipe, const char *port, const char *draft,
		     PatchVerdict *verdict, GString *notes, GError **error);

/* False if there is no draft, or if `edit` is just as it was opened, so that nothing is lost with it. */
bool port_draft_has_edits(const Profile *profile, const char *draft);

/* Makes the port give what is in `edit`: changes to the recipe's files become its patch, and other files
 * its own. `notes` gets a line for each file written or removed. The draft is then removed. If anything of
 * the draft or of the port would be lost, it fails and changes neither. */
bool port_draft_save(const Profile *profile, const char *draft, const char *port, GString *notes,
		     GError **error);

/* What a porter does to a folder of ports: checking, editing and refreshing their patches. `notes` gets lines
 * for that person. */
#pragma once

#include "model/profile.h"

/* Tries every port's patch on its recipe. Each of `places` is a recipe's folder or a folder of those. */
json_t *port_check(const Profile *profile, const char *ports, const char *const *places, GError **error);
FLAG_FIELD(port_check_is_ok, "ok");
ARRAY_FIELD(port_check_verdicts, "ports");
TEXT_FIELD(port_verdict_pkgbase, "pkgbase");
TEXT_FIELD(port_verdict_status, "status"); /* a patch_verdict_name(), or one of the two below */
ARRAY_FIELD(port_verdict_notes, "notes");
#define PORT_NO_RECIPE "no-recipe"
#define PORT_MISNAMED "misnamed"

/* Whether there is something to judge: the profile's patch, or one that seems meant for it. */
bool port_has_patch(const Profile *profile, const char *ports, const char *pkgbase);

/* One of those verdicts. `recipe` may be NULL. */
json_t *port_judge(const Profile *profile, const char *ports, const char *pkgbase, const char *recipe,
		   GError **error);

/* Returns the folder in which to edit the patched recipe. It is that of an earlier draft if that has edits,
 * unless they are to be discarded. */
char *port_edit(const Profile *profile, const char *ports, const char *recipe, bool discard, bool *is_earlier,
		GString *notes, GError **error);

/* Writes those edits to the port. Without any, fits its patch to today's recipe. */
bool port_refresh(const Profile *profile, const char *ports, const char *recipe, GString *notes,
		  GError **error);

/* Adds a source patch to the port of a job's recipe. `edits` is the reply to CALL_EDITS, and `name` may be
 * NULL. */
bool port_add_edits(const char *ports, const char *recipe, const char *name, const json_t *record,
		    const json_t *edits, GString *notes, GError **error);

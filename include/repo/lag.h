/* How far a port is behind its upstream: the document of `pkgferry update`. pkgferry-formats(5) describes it.
 */
#pragma once

#include "base/field.h"

/* In the local repository. */
#define UPDATE_FILE "pkgferry-update.json"

enum {
	UPDATE_FORMAT = 1
};

typedef enum {
	LAG_CURRENT,
	LAG_OUTDATED,
	LAG_MISSING,
	LAG_REMOVED,
	LAG_BLACKLISTED,
} LagState;
#define LAG_STATES STRINGS("current", "outdated", "missing", "removed", "blacklisted")

typedef enum {
	FETCH_NOT_TRIED,
	FETCH_CLONED,
	FETCH_SWITCHED,
	FETCH_UNCHANGED,
	FETCH_KEPT, /* it has local work, and was left alone */
	FETCH_FAILED,
} FetchStatus;
#define FETCH_STATUSES STRINGS("", "cloned", "switched", "unchanged", "kept", "failed")

INTEGER_FIELD(lag_format, "format");
TEXT_FIELD(lag_updated, "updated");
TEXT_FIELD(lag_arch, "arch");
TEXT_FIELD(lag_profile, "profile");
TEXT_FIELD(lag_upstream, "upstream");
OBJECT_FIELD(lag_counts, "counts"); /* {state: pkgbases} */
ARRAY_FIELD(lag_packages, "packages");

TEXT_FIELD(lag_entry_pkgbase, "pkgbase");
ENUM_FIELD(LagState, LAG_STATES, lag_entry_state, "state");
FIELD(const char *, lag_entry_version, json_string_value(value), document_new_string(value), "version");
FIELD(const char *, lag_entry_upstream, json_string_value(value), document_new_string(value), "upstream");
INTEGER_FIELD(lag_entry_blocks, "blocks");
ENUM_FIELD(FetchStatus, FETCH_STATUSES, lag_entry_fetch_status, "fetch", "status");
OPTIONAL_FIELD(lag_entry_fetch_message, "fetch", "message");
OBJECT_FIELD(lag_entry_patch, "patch"); /* a verdict as in `port check` */

static inline bool lag_is_due(LagState state)
{
	return state == LAG_OUTDATED || state == LAG_MISSING;
}

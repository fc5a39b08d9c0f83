/* Whom a sandbox's users are on the host. Its ids 0 to 65535 are a range of the caller's subordinate ids,
 * so neither its root nor its builder has any right to the caller's files. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

enum {
	IDENTITY_COUNT = 65536,
	BUILDER_ID = 1000,
};

typedef struct {
	uid_t root_uid; /* the start of the range */
	gid_t root_gid;
	uid_t builder_uid; /* BUILDER_ID into the range, unless a user's own folders are bound */
	gid_t builder_gid;
} Identity;

/* Finds the range. Root needs no entry in /etc/subuid. */
bool identity_load(Identity *identity, GError **error);

/* Lets this process read, chown and remove the range's files and start sandboxes, by entering a user
 * namespace in which no id changes. Call it once, before any thread starts. Forked children keep the
 * right; programs that they execute do not. Root has it already. */
bool identity_enter(const Identity *identity, GError **error);

/* --ccache: a compiler cache that the host keeps for each package and architecture, in
 * ccache/ARCH-UID/PKGBASE. */
#pragma once

#include "agent/job.h"

#define CCACHE_PACKAGE "ccache"

/* Sends a sandbox's compilers through the cache, if the job asks for it. */
bool ccache_enter(const Job *job, Sandbox *sandbox, GError **error);

/* After the build: notes the hits and misses in the log and the record. */
void ccache_report(Job *job);

/* --ccache: a compiler cache that the host keeps for each package and architecture, in
 * ccache/ARCH-UID/PKGBASE. */
#pragma once

#include "job/job.h"

#define CCACHE_PACKAGE "ccache"

/* For a replay whose recorded root lacks ccache: makes job->root one that has it. Like a twin it is no
 * input of the build, so the record does not list it, and the job goes on without it if it cannot be had. */
void ccache_add_to_root(Job *job);

/* Sends a sandbox's compilers through the cache, if the job asks for it. */
bool ccache_enter(const Job *job, Sandbox *sandbox, GError **error);

/* After the build: notes the hits and misses in the log and the record. */
void ccache_report(Job *job);

/* The lock that all who use a package's cache share. */
char *ccache_lock_path(const char *scratch, const char *pkgbase);

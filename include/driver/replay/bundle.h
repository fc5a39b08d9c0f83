/* A bundle is a tar file with a record and every file that its replay needs. See pkgferry-formats(5). */
#pragma once

#include "driver/replay/past_build.h"

/* By the first bytes of the file. */
bool replay_bundle_recognise(const char *path);

/* Gathers the files in the store of `local`, a connection to this machine, and writes them. What cannot be
 * had is listed in one ERROR_HOST. Returns how many files it holds, or -1. */
int replay_bundle_write(PastBuild *past, Connection *local, const char *path, GError **error);

/* Reads a bundle or a record. A whole bundle is checked while its files move into the store. Damage, or a
 * newer format, is bad input. */
PastBuild *replay_bundle_or_record(const char *path, Reporter *reporter, GError **error);

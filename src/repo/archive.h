/* Reading the tar archives of a repository, with errors that name the file. */
#pragma once

#include "base/archives.h"
#include "base/error.h"

ArchiveReader *repo_archive_open(const char *path, GError **error);

/* 1 for a member, 0 at the end, -1 for an error. */
int repo_archive_next(ArchiveReader *archive, ArchiveEntry **member, const char *path, GError **error);

/* Returns false. */
bool repo_archive_failed(struct archive *archive, ErrorCode code, const char *path, GError **error);

/* Reads a file or standard input ("-") in pieces, through gzip, xz, zstd or bzip2 if need be. */
#pragma once

#include "base/error.h"

typedef struct LogReader LogReader;

LogReader *log_reader_open(const char *path, GError **error);
void log_reader_free(LogReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LogReader, log_reader_free)

/* The first 64 KiB, or all there is, as a string. log_reader_next() still starts at the beginning. */
const GString *log_reader_head(const LogReader *reader);

/* The next piece, which lasts until the next call. False at the end, or where the damage begins. */
bool log_reader_next(LogReader *reader, const char **data, size_t *size);

/* Why the reading ended early, or NULL. */
const char *log_reader_damage(const LogReader *reader);

/* All that is left, as a string. Damaged text, or more than `limit` bytes, is bad input. */
char *log_reader_rest(LogReader *reader, size_t limit, GError **error);

/* Configuration as people save it: a byte-order mark, CRLF, stray spaces and comments change nothing. */
#pragma once

#include "base/error.h"

enum {
	SETTINGS_SIZE_LIMIT = 1024 * 1024
};

/* The keys that a group may hold, separated by spaces. Both fields are glob patterns. */
typedef struct {
	const char *group;
	const char *keys;
} SettingsGroup;

/* A file's lines, trimmed and with comments blanked; line N is at index N - 1. A comment starts at a '#'
 * that begins the line or follows a space. */
GStrv settings_read_lines(const char *path, GError **error);

/* Reads an INI file. `schema` ends with a NULL group. An unknown or repeated key, or a `Format` above
 * `format`, is bad input, reported with its file and line. */
GKeyFile *settings_load(const char *path, const SettingsGroup *schema, int format, GError **error);

/* Refuses the value of a key, with the file and line. `expected` completes "must be". Returns false. */
bool settings_reject(const char *path, const char *group, const char *key, const char *expected,
		     GError **error);

/* Splits a list at spaces, commas and semicolons. NULL gives an empty list. */
GStrv settings_split(const char *value);

/* These are false for text that is not such a value. */
bool settings_parse_flag(const char *text, bool *flag);		 /* true, yes, on, 1 and their opposites */
bool settings_parse_duration(const char *text, gint64 *seconds); /* 90, 90s, 15m, 2h, 30d */
bool settings_parse_size(const char *text, gint64 *bytes);	 /* 4096, 500M, 1.5GiB */

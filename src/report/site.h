/* The files of a status page's folder. */
#pragma once

#include "base/secrets.h"

/* It has records by their job's stem, and their files by digest. The suffix is not that of a job's own
 * record, so that no report takes a site for results. */
#define SITE_REPLAY_FOLDER "replay"
#define SITE_RECORD_SUFFIX ".json"

/* Makes the folder and writes the page's own files. A folder where they would replace someone else's is
 * bad input. */
bool site_open(const char *folder, GError **error);

/* Publishes the log that is open as `fd` under `name`, a job id's stem: as plain text, and as an excerpt
 * around the key line. `sha256` is what the record expects, or NULL. */
bool site_add_log(const char *folder, const char *name, int fd, const Secrets *known, const char *sha256,
		  int64_t key_line, GError **error);

/* Whether the log was published after this time, in seconds since the epoch. */
bool site_has_log(const char *folder, const char *name, int64_t changed);

/* Publishes the page's data, then removes every log and every file for replays whose name is not in its set.
 */
bool site_close(const char *folder, const json_t *data, GHashTable *logs, GHashTable *replay_files,
		GError **error);

/* An excerpt is as much of a log as a browser shows at ease. */
enum {
	EXCERPT_HEAD = 500,	   /* lines at the start */
	EXCERPT_AROUND_KEY = 1500, /* on each side of the key line */
	EXCERPT_TAIL = 2500,
	EXCERPT_LINE_BYTES = 2000,
	EXCERPT_KEY_LINE_BYTES = 20000,
};

/* An array of {first, lines[]} in valid UTF-8. Lines count from 1; a `key_line` of 0 is none. */
json_t *excerpt_parts(const char *log, size_t size, int64_t key_line);

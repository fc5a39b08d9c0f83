/* Notes which files are used in some folders, through inotify. */
#pragma once

#include <sys/inotify.h>

#include "base/document.h"
#include "base/files.h"

typedef struct {
	Fd events;
	GHashTable *labels;
	/* Its keys start with a folder's label. They are the files that were used, and with a slash at the
	 * end, the folders that were listed. With "/." it is a folder to which something else was done. */
	json_t *used;
	bool has_missed;
} UsageWatch;

UsageWatch usage_watch_new(void);
void usage_watch_clear(UsageWatch *watch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(UsageWatch, usage_watch_clear)

/* `label` is empty or ends in a slash. A folder that is not there is passed over. */
void usage_watch_add(UsageWatch *watch, const char *folder, const char *label, uint32_t events);

/* Notes those of the waiting events that are among `events`, and drops the others. */
void usage_watch_take(UsageWatch *watch, uint32_t events);

#include "base/usage_watch.h"

#include <unistd.h>

UsageWatch usage_watch_new(void)
{
	return (UsageWatch){ inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
			     g_hash_table_new_full(NULL, NULL, NULL, g_free), json_object() };
}

void usage_watch_clear(UsageWatch *watch)
{
	fd_close(&watch->events);
	g_hash_table_unref(watch->labels);
	json_decref(watch->used);
}

void usage_watch_add(UsageWatch *watch, const char *folder, const char *label, uint32_t events)
{
	int number = inotify_add_watch(watch->events, folder, events | IN_ONLYDIR);

	if (number >= 0)
		g_hash_table_insert(watch->labels, GINT_TO_POINTER(number), g_strdup(label));
	else if (errno != ENOENT && errno != ENOTDIR)
		watch->has_missed = true;
}

static void note_use(UsageWatch *watch, const struct inotify_event *event, uint32_t wanted)
{
	const char *label = g_hash_table_lookup(watch->labels, GINT_TO_POINTER(event->wd));
	bool is_folder = event->mask & IN_ISDIR;

	watch->has_missed |= (event->mask & (IN_Q_OVERFLOW | IN_DELETE_SELF | IN_MOVE_SELF)) != 0;
	if (!label || !(event->mask & (is_folder ? wanted & ~IN_OPEN : wanted)))
		return;
	g_autofree char *path =
		g_strconcat(label, event->len ? event->name : "", is_folder && event->len ? "/" : "",
			    is_folder && !(event->mask & IN_ACCESS) ? "." : "", NULL);
	watch->has_missed |= json_object_set_new(watch->used, *path ? path : "./", json_true()) < 0;
}

void usage_watch_take(UsageWatch *watch, uint32_t events)
{
	_Alignas(struct inotify_event) char block[64 * 1024];

	for (ssize_t size; (size = read(watch->events, block, sizeof(block))) > 0;)
		for (ssize_t at = 0; events && at < size;) {
			const struct inotify_event *event = (void *)(block + at);
			note_use(watch, event, events);
			at += (ssize_t)(sizeof(*event) + event->len);
		}
}

#include "root/copy.h"

#include "base/files.h"
#include "base/lock.h"
#include "base/node.h"

struct Copy {
	char *name;
	char *folder;
	Fd lock;
	char *key; /* of the root that it shows */
};

static char *lock_path(const char *name)
{
	g_autofree char *file = g_strconcat("copy-", name, NULL);

	return paths_scratch("locks", file, NULL);
}

static bool lock_named(Copy *copy, const char *name, Reporter *reporter, GError **error)
{
	g_autofree char *path = lock_path(name);
	g_autofree char *what = g_strdup_printf("the chroot copy [%s]", name);

	if (!file_name_is_plain(name))
		return error_set(error, ERROR_INPUT, "'%s' cannot name a copy\nUse a plain file name.", name);
	copy->name = g_strdup(name);
	copy->lock = lock_take(path, LOCK_EXCLUSIVE, what, reporter, error);
	return copy->lock >= 0;
}

static bool lock_any(Copy *copy, GError **error)
{
	GError *fault = NULL;

	for (int number = 1; copy->lock < 0 && !fault; number++) {
		g_free(copy->name);
		copy->name = g_strdup_printf("auto%d", number);
		g_autofree char *path = lock_path(copy->name);
		copy->lock = lock_try(path, LOCK_EXCLUSIVE, &fault);
	}
	if (fault)
		g_propagate_error(error, fault);
	return !fault;
}

Copy *copy_take(const char *name, Reporter *reporter, GError **error)
{
	g_autoptr(Copy) copy = g_new0(Copy, 1);

	copy->lock = -1;
	if (name ? !lock_named(copy, name, reporter, error) : !lock_any(copy, error))
		return NULL;
	copy->folder = paths_scratch("copies", copy->name, NULL);
	return g_steal_pointer(&copy);
}

void copy_free(Copy *copy)
{
	if (copy->folder)
		folder_remove(copy->folder, NULL);
	fd_close(&copy->lock);
	g_free(copy->name);
	g_free(copy->folder);
	g_free(copy->key);
	g_free(copy);
}

const char *copy_name(const Copy *copy)
{
	return copy->name;
}

bool copy_use(Copy *copy, const Root *root, Sandbox *sandbox, GError **error)
{
	bool overlay = sandbox->features.overlay;

	g_free(sandbox->upper);
	g_strfreev(sandbox->layers);
	sandbox->upper = g_build_filename(copy->folder, "root", NULL);
	sandbox->layers = overlay ? g_strdupv(root->layers) : NULL;
	if (g_strcmp0(copy->key, *root->keys) == 0)
		return true;

	/* This also clears what a killed job has left. */
	g_clear_pointer(&copy->key, g_free);
	if (!folder_remove(copy->folder, error) || !folder_make(copy->folder, error) ||
	    (!overlay && !folder_copy(*root->layers, sandbox->upper, error)))
		return false;
	copy->key = g_strdup(*root->keys);
	return true;
}

#include "root/layer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/lock.h"
#include "base/node.h"
#include "model/items.h"
#include "root/alpm/alpm.h"
#include "root/packages.h"
#include "root/shared_files.h"
#include "store/store.h"

/* Part of every key. A layer of format 1 may hide a file conflict or a killed hook. */
#define LAYER_FORMAT 2
#define HEAVY_SIZE (64 * 1024 * 1024)
#define METADATA_FILE "metadata.tar"
#define USED_FILE "used.json"
#define DESCRIPTION_LIMIT (16 * 1024 * 1024)
/* Once more than one part in so many has changed, a root is made anew. */
#define SWAP_SHARE 8

typedef struct {
	const RootSource *source;
	const char *key;
	GStrv below; /* folders, top first; NULL for none */
	Installation installation;
	GHashTable *heavy_keys; /* of installation.enter, by digest */
	const Root *parent;
} LayerOrder;

char *layer_path(const char *key, const char *name)
{
	return paths_scratch("layers", key, name, NULL);
}

char *layer_lock_path(const char *key)
{
	g_autofree char *name = g_strconcat("layer-", key, NULL);

	return paths_scratch("locks", name, NULL);
}

static void append_string(GStrv *strings, char *string)
{
	guint count = *strings ? g_strv_length(*strings) : 0;

	*strings = g_renew(char *, *strings, count + 2);
	(*strings)[count] = string;
	(*strings)[count + 1] = NULL;
}

bool layer_hold(Root *root, const char *key, Reporter *reporter, GError **error)
{
	g_autofree char *path = layer_lock_path(key);
	int lock = lock_take(path, LOCK_SHARED, "a layer that is being removed", reporter, error);

	if (lock < 0)
		return false;
	g_array_append_val(root->locks, lock);
	append_string(&root->keys, g_strdup(key));
	append_string(&root->layers, layer_path(key, "root"));
	return true;
}

void layers_release(Root *root)
{
	for (guint i = 0; i < root->locks->len; i++)
		close(g_array_index(root->locks, int, i));
	g_array_set_size(root->locks, 0);
	g_clear_pointer(&root->keys, g_strfreev);
	g_clear_pointer(&root->layers, g_strfreev);
}

static char *make_key(const RootSource *source, const char *kind, const char *parent, const json_t *packages)
{
	g_autoptr(json_t) digests = json_object();

	/* An object, so that the order does not count. Owners on disk depend on the id range. */
	packages_each(package, packages)
		json_object_set_new(digests, package.sha256, json_true());
	g_autoptr(json_t) key = json_pack("[i s s? I I O]", LAYER_FORMAT, kind, parent,
					  (json_int_t)source->identity->root_uid,
					  (json_int_t)source->identity->root_gid, digests);
	return document_digest(key);
}

static bool link_package(const char *file, const char *folder, Package package, GError **error)
{
	g_autofree char *path = g_build_filename(folder, package.sha256, NULL);

	/* The store may be on another file system. */
	return link(file, path) == 0 || file_copy(file, path, 0444, error);
}

/* The sandbox sees these packages, and no more of the store. */
static bool gather_packages(const LayerOrder *order, const char *folder, GError **error)
{
	if (!folder_make(folder, error))
		return false;
	packages_each(package, order->installation.install) {
		g_autofree char *file = store_path(package.sha256);
		if (!link_package(file, folder, package, error))
			return false;
	}
	packages_each(package, order->installation.replaced) {
		g_autofree char *file = store_path(package.sha256);
		if (!store_verify(package.sha256))
			return error_set(error, ERROR_FAILED, "%s is no longer stored", package.file);
		if (!link_package(file, folder, package, error))
			return false;
	}
	packages_each(package, order->installation.enter) {
		g_autofree char *file =
			layer_path(g_hash_table_lookup(order->heavy_keys, package.sha256), METADATA_FILE);
		if (!link_package(file, folder, package, error))
			return false;
	}
	return true;
}

static json_t *fill(const LayerOrder *order, const char *folder, GError **error)
{
	const RootSource *source = order->source;
	g_autofree char *packages = g_build_filename(folder, "packages", NULL);
	g_autofree char *scratch = g_build_filename(folder, "overlay", NULL);
	g_autoptr(Sandbox) sandbox =
		sandbox_new(source->identity, source->features, source->profile->machine);

	sandbox->as_root = true;
	sandbox->upper = g_build_filename(folder, "root", NULL);
	sandbox_mount(sandbox, MOUNT_READ_ONLY, packages, INSTALL_PACKAGES);
	if (order->parent && json_array_size(order->installation.enter))
		root_mount(order->parent, sandbox, INSTALL_PARENT);
	if (!packages_fetch(source, order->installation.install, true, error) ||
	    !gather_packages(order, packages, error))
		return NULL;
	/* With no overlay a layer is a whole root, which starts as a copy of its parent. */
	if (source->features->overlay)
		sandbox->layers = g_strdupv(order->below);
	else if (order->below && !folder_copy(*order->below, sandbox->upper, error))
		return NULL;

	g_autoptr(json_t) outcome = install_packages(sandbox, &order->installation, source->reporter, error);
	const json_t *used = json_object_get(outcome, "used");
	g_autofree char *used_file = g_build_filename(folder, USED_FILE, NULL);
	if (!outcome || !folder_remove(packages, error) || !folder_remove(scratch, error) ||
	    (json_is_object(used) && !document_save(used, used_file, error)))
		return NULL;
	return json_incref(json_object_get(outcome, "warnings"));
}

static bool keep_metadata(Package package, const char *folder, GError **error)
{
	g_autofree char *file = store_path(package.sha256);
	g_autofree char *metadata = g_build_filename(folder, METADATA_FILE, NULL);

	return metadata_extract(file, metadata, error);
}

static json_t *list_digests(const LayerOrder *order)
{
	json_t *digests = json_object();

	packages_each(package, order->installation.install)
		json_object_set_new(digests, package.sha256, json_true());
	packages_each(package,
		      order->parent && !order->source->features->overlay ? order->parent->installed : NULL)
		json_object_set_new(digests, package.sha256, json_true());
	return digests;
}

static bool write_layer(const LayerOrder *order, const char *folder, GError **error)
{
	const RootSource *source = order->source;
	g_autofree char *description = g_build_filename(folder, LAYER_DESCRIPTION, NULL);
	g_autoptr(json_t) names = json_array();
	int64_t size = 0;

	packages_each(package, order->installation.install) {
		json_array_append_new(names, json_string(package.name));
		size += package.installed_size;
	}
	if (source->make_room)
		source->make_room(size, source->reporter);
	g_autoptr(json_t) warnings = fill(order, folder, error);
	if (!warnings || (order->installation.files_only &&
			  !keep_metadata(package_from_json(json_array_get(order->installation.install, 0)),
					 folder, error)))
		return false;
	g_autoptr(json_t) layer =
		json_pack("{si sO so sI sO}", "format", LAYER_FORMAT, "packages", names, LAYER_DIGESTS,
			  list_digests(order), "size", (json_int_t)size, "warnings", warnings);
	layer_share_files(folder, json_object_get(layer, LAYER_DIGESTS));
	/* A power cut must not leave a named layer of empty files. */
	return document_save(layer, description, error) && folder_sync_all(folder, error);
}

static void announce(const LayerOrder *order)
{
	const Installation *installation = &order->installation;

	if (installation->files_only)
		reporter_note(order->source->reporter, "Unpacking %s into layer %.12s...",
			      package_from_json(json_array_get(installation->install, 0)).name, order->key);
	else if (installation->used)
		reporter_note(order->source->reporter, "Updating %zu packages in layer %.12s...",
			      json_array_size(installation->install), order->key);
	else
		reporter_note(order->source->reporter, "Installing %zu packages into layer %.12s...",
			      json_array_size(installation->install) + json_array_size(installation->enter),
			      order->key);
}

static bool make_once(const LayerOrder *order, GError **error)
{
	g_autofree char *folder = layer_path(order->key, NULL);
	g_autofree char *unfinished = g_strconcat(folder, ".tmp", NULL);
	g_autofree char *use_lock = layer_lock_path(order->key);
	g_autofree char *make_lock = g_strconcat(use_lock, ".make", NULL);
	g_autofree char *what = g_strdup_printf("layer %.12s", order->key);

	if (file_exists(folder))
		return true;
	g_auto(Fd) lock = lock_take(make_lock, LOCK_EXCLUSIVE, what, order->source->reporter, error);
	if (lock < 0 || file_exists(folder))
		return lock >= 0;
	announce(order);
	if (folder_remove(unfinished, error) && write_layer(order, unfinished, error) &&
	    file_rename(unfinished, folder, error))
		return true;
	folder_remove(unfinished, NULL);
	return false;
}

static void mark_used(const char *key, Reporter *reporter)
{
	g_autofree char *description = layer_path(key, LAYER_DESCRIPTION);

	utimensat(AT_FDCWD, description, NULL, 0);
	g_autoptr(json_t) layer = document_load(description, DESCRIPTION_LIMIT, NULL);
	document_each(warning, json_object_get(layer, "warnings"))
		reporter_warn(reporter, "%s", json_string_value(warning));
}

/* The caller holds the layer. */
static bool provide(const LayerOrder *order, GError **error)
{
	if (!make_once(order, error))
		return false;
	mark_used(order->key, order->source->reporter);
	return true;
}

/* Gives each heavy package its layer, and moves it from `light` to `heavy`. */
static bool provide_heavy(LayerOrder *top, Root *root, json_t *light, json_t *heavy, GError **error)
{
	for (size_t i = json_array_size(light); i > 0; i--) {
		Package package = package_from_json(json_array_get(light, i - 1));
		if (package.installed_size < HEAVY_SIZE)
			continue;
		g_autoptr(json_t) alone = json_pack("[O]", package.document);
		char *key = make_key(top->source, "files", NULL, alone);
		g_hash_table_insert(top->heavy_keys, (char *)package.sha256, key);
		if (!layer_hold(root, key, top->source->reporter, error) ||
		    !provide(&(LayerOrder){ top->source, key, .installation = { alone, .files_only = true } },
			     error))
			return false;
		json_array_insert(heavy, 0, package.document);
		json_array_remove(light, i - 1);
	}
	return true;
}

static bool hold_all(Root *root, const Root *parent, Reporter *reporter, GError **error)
{
	for (char **key = parent ? parent->keys : NULL; key && *key; key++)
		if (!layer_hold(root, *key, reporter, error))
			return false;
	return true;
}

/* Where the last root is noted that was made from scratch of packages with these names. */
static char *ancestor_path(const LayerOrder *top, const json_t *packages, const json_t *displaced)
{
	g_autoptr(json_t) names = json_object();
	g_autofree char *gone = make_key(top->source, "displaced", NULL, displaced);

	packages_each(package, packages)
		json_object_set_new(names, package.name,
				    json_boolean(top->parent && root_package(top->parent, package.name)));
	g_autoptr(json_t) key = json_pack("[s s O]", top->source->profile->name, gone, names);
	g_autofree char *digest = document_digest(key);
	return paths_scratch("ancestors", digest, NULL);
}

static void note_ancestor(const char *path, const Root *root)
{
	g_autofree char *folder = g_path_get_dirname(path);
	g_autoptr(json_t) ancestor =
		json_pack("{so sO}", "layers", document_new_strings((const char *const *)root->keys),
			  "packages", root->installed);

	if (folder_make(folder, NULL))
		document_save(ancestor, path, NULL);
}

static bool is_small_change(const Root *root, const json_t *changed, const json_t *replaced)
{
	int64_t room = 0;

	packages_each(package, root->installed)
		room += package.installed_size / SWAP_SHARE;
	packages_each(package, changed) {
		room -= package.installed_size;
		if (package.installed_size >= HEAVY_SIZE)
			return false;
	}
	packages_each(package, replaced)
		if (package.installed_size >= HEAVY_SIZE)
			return false;
	return room >= 0;
}

/* What the scripts of these layers used, or NULL if that is not known. */
static json_t *gather_used(char **keys)
{
	g_autoptr(json_t) all = json_object();

	for (; *keys; keys++) {
		g_autofree char *metadata = layer_path(*keys, METADATA_FILE);
		g_autofree char *path = layer_path(*keys, USED_FILE);
		g_autoptr(json_t) used = document_load(path, DESCRIPTION_LIMIT, NULL);
		if (json_object_update(all, used) < 0 && !file_exists(metadata))
			return NULL;
	}
	return g_steal_pointer(&all);
}

static bool stack_on_ancestor(const LayerOrder *top, const json_t *ancestor, Root *root, GError **error)
{
	const RootSource *source = top->source;
	const json_t *packages = json_object_get(ancestor, "packages");
	g_autoptr(json_t) changed = packages_without(root->installed, packages, BY_DIGEST);
	g_autoptr(json_t) replaced = packages_without(packages, root->installed, BY_DIGEST);
	g_auto(GStrv) keys = document_strings(json_object_get(ancestor, "layers"));
	g_autofree char *key = make_key(source, "swap", *keys, changed);
	bool swaps = json_array_size(changed) > 0;

	if (!*keys || !is_small_change(root, changed, replaced) ||
	    (swaps && !layer_hold(root, key, source->reporter, error)))
		return false;
	for (char **below = keys; *below; below++) {
		g_autofree char *folder = layer_path(*below, NULL);
		if (!layer_hold(root, *below, source->reporter, error) || !file_exists(folder))
			return false;
	}
	g_autoptr(json_t) used = gather_used(keys);
	if (swaps && !(used && provide(&(LayerOrder){ source,
						      key,
						      root->layers + 1,
						      { changed, .used = used, .replaced = replaced } },
				       error)))
		return false;
	for (char **below = keys; *below; below++)
		if (!top->parent || !g_strv_contains((const char *const *)top->parent->keys, *below))
			mark_used(*below, source->reporter);
	return true;
}

/* Leaves the root empty if it has to be made from scratch. */
static bool derive(const LayerOrder *top, const char *path, Root *root)
{
	g_autoptr(json_t) ancestor = document_load(path, DESCRIPTION_LIMIT, NULL);
	g_autoptr(GError) fault = NULL;

	if (stack_on_ancestor(top, ancestor, root, &fault))
		return true;
	if (fault)
		reporter_note(top->source->reporter, "Starting anew, since %.*s",
			      error_summary_length(fault->message), fault->message);
	layers_release(root);
	return false;
}

bool layers_provide(const RootSource *source, const Root *parent, Root *root, GError **error)
{
	const json_t *present = parent ? parent->installed : NULL;
	g_autoptr(json_t) light = packages_without(root->installed, present, BY_DIGEST);
	g_autoptr(json_t) displaced = packages_without(present, root->installed, BY_DIGEST);
	g_autoptr(json_t) removed = packages_without(displaced, root->installed, BY_NAME);
	g_autoptr(json_t) heavy = json_array();
	g_autoptr(GHashTable) heavy_keys = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	bool overlay = source->features->overlay;
	g_autofree char *key = make_key(source, overlay ? "overlay" : "whole", parent ? *parent->keys : NULL,
					root->installed);
	LayerOrder top = { source,     key,   parent ? parent->layers : NULL, { light, heavy, removed },
			   heavy_keys, parent };

	if (parent && !json_array_size(light) && !json_array_size(displaced))
		return hold_all(root, parent, source->reporter, error);
	g_autofree char *folder = layer_path(key, NULL);
	g_autofree char *ancestor = ancestor_path(&top, root->installed, displaced);
	bool is_new = !file_exists(folder);
	if (overlay && is_new && derive(&top, ancestor, root))
		return true;
	if (!layer_hold(root, key, source->reporter, error))
		return false;
	if (!overlay)
		return provide(&top, error);

	/* Removing a package would also remove the files that a heavy one has put in its place. */
	if ((!json_array_size(displaced) && !provide_heavy(&top, root, light, heavy, error)) ||
	    !hold_all(root, parent, source->reporter, error))
		return false;
	top.below = root->layers[1] ? root->layers + 1 : NULL;
	if (!provide(&top, error))
		return false;
	if (is_new || !file_exists(ancestor))
		note_ancestor(ancestor, root);
	return true;
}

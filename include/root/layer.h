/* A layer is layers/KEY/ in the scratch folder: `root`, its files, and `layer.json`. It is made as KEY.tmp
 * and gets its name only when it is whole and on disk. The time of `layer.json` says when it was last used.
 *
 * A heavy package has a layer to itself, with no parent, that holds its files alone. Any root can stack
 * it, so it is unpacked once; the layer above enters it in the database and runs its scriptlet.
 *
 * A root that differs from an earlier one, its ancestor, only in the versions of a few packages is that one's
 * stack with one more layer, which swaps them. Only a root that was made from scratch is an ancestor, so such
 * layers do not pile up. `used.json` tells which packages no scriptlet or hook of a layer has touched. */
#pragma once

#include "root/root.h"

#define LAYER_DESCRIPTION "layer.json"

/* A path in a layer's folder; the folder itself if `name` is NULL, and that of all layers if `key` is. */
char *layer_path(const char *key, const char *name);

/* The lock that is shared by all who use or make the layer. To remove it, hold this exclusively. */
char *layer_lock_path(const char *key);

/* Puts a layer under the root's others, and holds it for as long as the root lives. */
bool layer_hold(Root *root, const char *key, Reporter *reporter, GError **error);

/* Lets go of all the root's layers. */
void layers_release(Root *root);

/* Gives an empty root the layers that turn `parent` (or nothing) into its `installed`, making those that
 * are missing. */
bool layers_provide(const RootSource *source, const Root *parent, Root *root, GError **error);

/* Layers that have a package in common keep one copy of its files, under several names. */
#pragma once

#include "base/document.h"

/* In a layer's description: has the digest of each package whose files the layer holds. */
#define LAYER_DIGESTS "digests"

/* Replaces files of the unfinished layer in `folder` by hard links to equal ones at the same paths of other
 * layers. Whatever fails only costs space. */
void layer_share_files(const char *folder, const json_t *digests);

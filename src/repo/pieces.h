/* A gzipped tar archive that can be changed without compressing all of it again. It is one plain gzip stream,
 * whose pieces do not refer to each other. An index behind the archive's end says which packages each piece
 * may hold.
 */
#pragma once

#include "base/error.h"

typedef struct Pieces Pieces;

Pieces *pieces_new(void);
void pieces_free(Pieces *pieces);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pieces, pieces_free)

/* Keeps the pieces of that file which hold none of the packages `names`, and returns the tar members of the
 * others. NULL if the file was not made here, or is damaged; nothing is kept then. */
GBytes *pieces_take_over(Pieces *pieces, const char *path, GHashTable *names);

/* Says that a tar member of that package comes next. */
void pieces_begin_member(Pieces *pieces, const char *name);
void pieces_append(Pieces *pieces, const void *data, size_t size);

/* Adds the end of the archive. */
bool pieces_save(Pieces *pieces, const char *path, GError **error);

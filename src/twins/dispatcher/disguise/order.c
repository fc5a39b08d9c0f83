/* C's char has a sign on x86 and none on riscv64, so text outside ASCII can sort and hash otherwise there. */
#undef _FILE_OFFSET_BITS /* it renames fopen() */

#include <ctype.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../words.h"
#include "disguise.h"

/* bash's BUCKET_CONTENTS, an entry in one of its hash tables. */
typedef struct {
	const void *next;
	const char *key;
	const void *data;
	unsigned hash;
	int times_found;
} BashEntry;

/* Only make has the first, and only bash the second. */
OPTIONAL int alpha_compare(const void *word, const void *other);
OPTIONAL unsigned hash_string(const char *text);

/* make's $(sort) compares the words' first bytes as char. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved ones */
EXPORTED void qsort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
	static __typeof__(qsort) *_Atomic next;
	size_t beyond_ascii = 0;

	if (!next)
		next = NEXT(qsort);
	for (size_t i = 0; compare == alpha_compare && i < count; i++)
		beyond_ascii += !isascii(((const char **)items)[i][0]);
	if (beyond_ascii > 0 && beyond_ascii < count)
		disguise_fall_short("sort", "words that begin outside ASCII");
	next(items, count, size, compare);
}

static const char *heap_start;

/* The block may be anything else of that size, or free again. Only an entry holds the hash of its key. */
static bool is_entry_beyond_ascii(const BashEntry *block)
{
	const char *end = sbrk(0);

	if ((const char *)(block + 1) > end || block->key < heap_start || block->key >= end)
		return false;
	const char *at = block->key;
	while (at < end && *at && isascii(*at))
		at++;
	return at < end && *at && memchr(at, '\0', end - at) && hash_string(block->key) == block->hash;
}

/* bash fills an entry just after it has allocated it, and allocates again before it can list a table. */
static void *allocate_for_bash(size_t size)
{
	static const BashEntry *newest;
	const BashEntry *filled = newest;

	newest = NULL;
	if (filled && is_entry_beyond_ascii(filled))
		disguise_fall_short("order", "keys outside ASCII");
	void *block = malloc(size);
	if (size == sizeof(BashEntry))
		newest = block;
	return block;
}

/* cmake's natural sort calls nothing that could be watched, so a script that names it is enough. Its own
 * modules sort only versions so. */
static FILE *open_for_cmake(const char *path, const char *mode)
{
	FILE *file = fopen(path, mode);
	struct stat status;

	if (!file || text_after(path, "/usr/share/cmake") || fstat(fileno(file), &status) < 0)
		return file;
	void *script = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fileno(file), 0);
	if (script == MAP_FAILED)
		return file;
	if (memmem(script, status.st_size, "NATURAL", strlen("NATURAL")))
		disguise_fall_short("sort naturally for", path);
	munmap(script, status.st_size);
	return file;
}

void disguise_watch_order(const Disguise *disguise)
{
	if (hash_string && &shell_builtins) {
		heap_start = (const char *)sbrk(0) - mallinfo2().arena;
		disguise_repoint(malloc, allocate_for_bash);
	}
	if (strcmp(routing_get(disguise->twin.part, ROUTING_PART), "cmake") == 0)
		disguise_repoint(fopen, open_for_cmake);
}

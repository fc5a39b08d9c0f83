#include <sys/mman.h>

#include "base/files.h"
#include "repo/pieces.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_auto(Fd) fd = memfd_create("database", MFD_CLOEXEC);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(Pieces) pieces = pieces_new();

	fd_write_all(fd, data, size);
	g_hash_table_add(names, "a");
	g_bytes_unref(pieces_take_over(pieces, path, names));
	g_assert_true(pieces_save(pieces, "/dev/null", NULL));
	return 0;
}

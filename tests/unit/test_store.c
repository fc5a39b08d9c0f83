#include "store/store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base_properties.h"

#define SHA256_OF_ABC "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

static void damage(const char *sha256, bool keep_time)
{
	g_autofree char *path = store_path(sha256);
	struct stat before;

	g_assert_no_errno(stat(path, &before));
	g_assert_no_errno(chmod(path, 0644));
	g_auto(Fd) fd = open(path, O_WRONLY);
	g_assert_true(fd_write_all(fd, "x", 1));
	if (keep_time)
		g_assert_no_errno(futimens(fd, (struct timespec[]){ before.st_atim, before.st_mtim }));
}

static void test_small_file(void)
{
	g_autofree char *sha256 = store_add_file(home_file("file", "abc"), NULL);

	g_assert_cmpstr(sha256, ==, SHA256_OF_ABC);
	g_assert_true(alias_set("a name", sha256, NULL));
	g_autofree char *found = alias_find("a name");
	g_assert_cmpstr(found, ==, sha256);

	damage(sha256, true);
	g_assert_null(alias_find("a name"));
	g_assert_false(store_has(sha256));
	g_free(store_add_data("abc", 3, NULL));
	g_assert_true(store_verify(sha256));
}

static void test_large_file(void)
{
	const size_t size = 17 * 1024 * 1024;
	g_autofree char *zeroes = g_malloc0(size);
	g_autofree char *sha256 = store_add_data(zeroes, size, NULL);

	g_assert_true(store_has(sha256));
	damage(sha256, false);
	g_assert_false(store_has(sha256));

	g_free(store_add_data(zeroes, size, NULL));
	damage(sha256, true);
	g_assert_false(store_verify(sha256));
	g_assert_false(store_has(sha256));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, NULL);
	g_test_add_func("/store/small-file", test_small_file);
	g_test_add_func("/store/large-file", test_large_file);
	return g_test_run();
}

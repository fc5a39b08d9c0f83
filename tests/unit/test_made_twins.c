#include "base/files.h"
#include "base/paths.h"
#include "store/store.h"
#include "twins/made.h"

static void test_format_1(void)
{
	g_autofree char *key = g_strnfill(64, '1');
	g_autofree char *folder = paths_cache(MADE_TWINS_FOLDER, NULL);
	g_autofree char *path = g_build_filename(folder, key, NULL);

	g_assert_true(folder_make(folder, NULL));
	g_assert_true(file_copy("tests/fixtures/formats/made-twin-1.json", path, 0644, NULL));
	g_autoptr(json_t) without_package = made_load(key);
	g_assert_cmpstr(made_job(without_package), ==, "20261229-171841-1e6af8");
	g_assert_null(made_files(without_package));

	g_free(store_add_data("package", 7, NULL));
	g_autoptr(json_t) whole = made_load(key);
	g_assert_cmpuint(json_array_size(made_files(whole)), ==, 1);
}

int main(int argc, char **argv)
{
	g_autoptr(Scratch) scratch = scratch_new(g_get_tmp_dir(), NULL);

	g_setenv("XDG_CACHE_HOME", scratch, true);
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/made-twins/format-1", test_format_1);
	return g_test_run();
}

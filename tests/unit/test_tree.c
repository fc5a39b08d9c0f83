#include "store/tree.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/files.h"
#include "base_properties.h"

#define SOME_SHA256 "\"sha256\":\"0000000000000000000000000000000000000000000000000000000000000000\""

static json_t *read_tree(const char *name)
{
	json_t *tree = tree_from_folder(home_path(name), NULL, NULL);

	g_assert_true(tree_validate(tree, NULL));
	return tree;
}

static void test_round_trip(void)
{
	home_file("from/a/b", "1");
	home_file("from/a.b", "");
	g_assert_no_errno(chmod(home_file("from/-run me", "2"), 0700));
	g_assert_no_errno(symlink(home_file("secret", "3"), home_path("from/link")));
	g_autoptr(json_t) tree = read_tree("from");

	g_assert_cmpuint(json_array_size(tree), ==, 4);
	g_assert_true(document_flag(tree_find(tree, "-run me"), "executable"));
	g_assert_null(document_string(tree_find(tree, "link"), "sha256"));
	g_assert_true(tree_write(tree, home_path("to"), -1, -1, NULL));
	g_autoptr(json_t) written = read_tree("to");
	g_assert_true(json_equal(tree, written));
}

/* A file takes the place of a folder, and a folder that of a file or a link. */
static void test_upper_wins(void)
{
	home_file("outside/kept", "");
	home_file("lower/a/deep/file", "old");
	home_file("lower/b", "old");
	g_assert_no_errno(symlink("../outside", home_path("lower/c")));
	g_assert_no_errno(symlink("../outside/kept", home_path("lower/d")));
	for (const char *const *name =
		     STRINGS("upper/a", "upper/a.b", "upper/b/file", "upper/c/kept", "upper/d");
	     *name; name++)
		home_file(*name, "new");
	g_autoptr(json_t) tree = read_tree("lower");
	g_autoptr(json_t) upper = read_tree("upper");

	tree_overlay(tree, upper);
	g_assert_true(json_equal(tree, upper));
	g_assert_true(tree_write(upper, home_path("lower"), -1, -1, NULL));
	g_autoptr(json_t) written = read_tree("lower");
	g_assert_true(json_equal(written, upper));
	g_assert_cmpint(file_size(home_path("outside/kept")), ==, 0);
}

static void test_refusals(void)
{
	const char *const *texts = STRINGS(
		"{}", "[1]", "[{\"path\":\"../a\",\"link\":\"b\"}]", "[{\"path\":\"/a\",\"link\":\"b\"}]",
		"[{\"path\":\"a//b\",\"link\":\"b\"}]", "[{\"path\":\"a\",\"sha256\":\"../../x\"}]",
		"[{\"path\":\"b\",\"link\":\"b\"},{\"path\":\"a\",\"link\":\"b\"}]",
		"[{\"path\":\"a\",\"link\":\"b\"," SOME_SHA256 "}]",
		"[{\"path\":\"a\",\"size\":-1," SOME_SHA256 "}]",
		"[{\"path\":\"a\",\"size\":9223372036854775807," SOME_SHA256 "}]");

	for (; *texts; texts++) {
		g_autoptr(json_t) tree = json_loads(*texts, 0, NULL);
		g_assert_nonnull(tree);
		g_assert_false(tree_validate(tree, NULL));
	}
}

static void test_size_limit(void)
{
	g_autoptr(GError) error = NULL;

	g_assert_no_errno(truncate(home_file("from/sparse", ""), TREE_SIZE_LIMIT + 1));
	g_assert_null(tree_from_folder(home_path("from"), NULL, &error));
	g_assert_error(error, FERRY_ERROR, ERROR_INPUT);
}

static void property_path(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strdup_printf("[{\"link\":\"a\",\"path\":\"%.*s\"}]", (int)size, data);

	property_tree((uint8_t *)text, strlen(text));
}

static void test_property(void)
{
	property_try(property_path,
		     STRINGS("a", "b", "/", ".", "..", "\\u0000", "\"},{\"link\":\"a\",\"path\":\""), 5000);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, NULL);
	g_test_add_func("/tree/round-trip", test_round_trip);
	g_test_add_func("/tree/upper-wins", test_upper_wins);
	g_test_add_func("/tree/refusals", test_refusals);
	g_test_add_func("/tree/size-limit", test_size_limit);
	g_test_add_func("/tree/property", test_property);
	return g_test_run();
}

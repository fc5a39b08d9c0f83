#include "base/files.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/child.h"
#include "base_properties.h"

static void test_beneath(void)
{
	home_file("secret", "secret");
	home_file("top/folder/file", "text");
	g_assert_no_errno(symlink("../secret", home_path("top/link")));
	g_assert_no_errno(symlink("..", home_path("top/up")));
	g_assert_no_errno(mkfifo(home_path("top/fifo"), 0600));

	g_auto(Fd) fd = file_open_beneath(home_path("top"), "folder/file", NULL);
	g_assert_cmpint(fd, >=, 0);
	for (const char *const *bad =
		     STRINGS("link", "up/secret", "../secret", "fifo", "folder", "", home_path("secret"));
	     *bad; bad++)
		g_assert_cmpint(file_open_beneath(home_path("top"), *bad, NULL), ==, -1);
}

static void test_read_and_write(void)
{
	g_autofree char *longest = g_strnfill(NAME_MAX, 'n');
	const char *path = home_file(longest, "12345");
	g_autofree char *text = file_read(path, 5, NULL, NULL);
	g_autoptr(GError) error = NULL;

	g_assert_cmpstr(text, ==, "12345");
	g_assert_null(file_read(path, 4, NULL, NULL));
	g_assert_null(file_read("/dev/zero", 100000, NULL, &error));
	g_assert_error(error, FERRY_ERROR, ERROR_INPUT);
	g_assert_false(file_copy(path, path, 0644, NULL));
	g_assert_cmpint(file_size(path), ==, 5);
}

static void test_plain_names(void)
{
	for (const char *const *good = STRINGS("a", "-a b", "...", "caf\xc3\xa9"); *good; good++)
		g_assert_true(file_name_is_plain(*good));
	for (const char *const *bad = STRINGS("", ".", "..", "a/b", "a\n", "\033", "\xc2\x9b", "caf\xe9");
	     *bad; bad++)
		g_assert_false(file_name_is_plain(*bad));
}

static void test_remove_deep_tree(void)
{
	const char *kept = home_file("outside/file", "");

	home_file("top/file", "");
	g_assert_no_errno(symlink("../outside", home_path("top/link")));
	g_auto(Fd) fd = open(home_path("top"), O_RDONLY);
	for (int depth = 0; depth < PATH_MAX / 8; depth++) {
		g_assert_no_errno(mkdirat(fd, "some-folder", 0700));
		int next = openat(fd, "some-folder", O_RDONLY);
		fd_close(&fd);
		fd = next;
	}
	g_assert_true(folder_remove(home_path("top"), NULL) && folder_remove(home_path("top"), NULL));
	g_assert_true(file_exists(kept) && !file_exists(home_path("top")));
}

static void test_remove_read_only_tree(void)
{
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	/* Root would pass whatever the modes are. */
	g_assert_no_errno((int)syscall(
		SYS_capset, &(struct __user_cap_header_struct){ _LINUX_CAPABILITY_VERSION_3 }, none));
	home_file("top/a/b/file", "");
	g_assert_no_errno(chmod(home_path("top/a/b"), 0));
	g_assert_no_errno(chmod(home_path("top/a"), 0555));
	g_assert_no_errno(chmod(home_path("top"), 0555));
	g_assert_true(folder_remove(home_path("top"), NULL));
	g_assert_false(file_exists(home_path("top")));
}

static struct stat status_of(const char *name)
{
	struct stat status;

	g_assert_no_errno(lstat(home_path(name), &status));
	return status;
}

static void test_copy_by_rules(void)
{
	home_file("top/objects/sealed", "sealed");
	home_file("top/script", "script");
	g_assert_no_errno(chmod(home_path("top/objects/sealed"), 0444));
	g_assert_no_errno(chmod(home_path("top/script"), 04700));
	g_assert_no_errno(symlink("script", home_path("top/link")));

	g_assert_true(
		folder_copy_as(home_path("top"), home_path("lent"), &(CopyRules){ -1, -1, geteuid() }, NULL));
	g_assert_cmpuint(status_of("lent/objects/sealed").st_ino, ==, status_of("top/objects/sealed").st_ino);
	g_assert_cmpuint(status_of("lent/script").st_ino, !=, status_of("top/script").st_ino);
	g_assert_cmpuint(status_of("lent/script").st_mode, ==, S_IFREG | 0700);
	g_assert_true(S_ISLNK(status_of("lent/link").st_mode));

	g_assert_true(folder_copy_as(home_path("top"), home_path("plain"),
				     &(CopyRules){ -1, -1, -1, .follows_links = true }, NULL));
	g_assert_cmpuint(status_of("plain/objects/sealed").st_nlink, ==, 1);
	g_assert_cmpuint(status_of("plain/link").st_mode, ==, S_IFREG | 0700);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, NULL);
	g_test_add_func("/files/beneath", test_beneath);
	g_test_add_func("/files/read-and-write", test_read_and_write);
	g_test_add_func("/files/plain-names", test_plain_names);
	g_test_add_func("/files/remove-deep-tree", test_remove_deep_tree);
	g_test_add_func("/files/remove-read-only-tree", test_remove_read_only_tree);
	g_test_add_func("/files/copy-by-rules", test_copy_by_rules);
	return g_test_run();
}

#include <string.h>

#include "base/files.h"
#include "port/lists.h"

static bool forbids(const char *ports, const char *pkgbase, const char *line, const char *setting)
{
	g_autofree char *text =
		g_strdup_printf("pkgbase = %s\npkgver = 1\npkgrel = 1\n%s\npkgname = a\n", pkgbase, line);
	g_autoptr(Srcinfo) srcinfo = srcinfo_parse(text, strlen(text), NULL);
	g_autoptr(json_t) settings = json_pack("{ss*}", "Emulate", setting);

	g_assert_true(port_lists_note(settings, ports, pkgbase, NULL));
	g_autoptr(json_t) request = json_pack("{sO}", "port", settings);
	g_auto(Options) options = options_resolve(request);
	return port_forbids_emulation(&options, srcinfo, "riscv64");
}

static void test_lists(void)
{
	g_autoptr(Scratch) ports = scratch_new(g_get_tmp_dir(), NULL);
	g_autofree char *names = g_build_filename(ports, "qemu-user-blacklist.txt", NULL);
	g_autofree char *tools = g_build_filename(ports, "qemu-user-makedepends-blacklist.txt", NULL);

	g_assert_false(forbids(ports, "gdb", "", NULL));
	g_assert_true(forbids(ports, "gdb", "", "no"));

	file_write(names, "\xef\xbb\xbfgdb\r\n# strace\r\n\r\nglibc # threads\r\n", -1, 0644, NULL);
	file_write(tools, "cargo\ngo", -1, 0644, NULL);
	g_assert_true(forbids(ports, "gdb", "", NULL));
	g_assert_true(forbids(ports, "glibc", "", NULL));
	g_assert_false(forbids(ports, "strace", "makedepends = golang-tools", NULL));
	g_assert_false(forbids(ports, "go", "depends = go\nmakedepends_x86_64 = go", NULL));
	g_assert_true(forbids(ports, "a", "makedepends_riscv64 = go>=1.20", NULL));
	g_assert_false(forbids(ports, "gdb", "makedepends = go", "yes"));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/emulation/lists", test_lists);
	return g_test_run();
}

#include "base/cpu.h"
#include "base/files.h"

#define C910 "mmu\t\t: sv39\nuarch\t\t: thead,c910\n"
#define UNNAMED_THEAD "mmu\t\t: sv39\nmvendorid\t: 0x5b7\n"

/* `board` has commas between a vendor and its name, and spaces where the file has NULs. */
static void check(const char *hart, int harts, const char *board, unsigned bits, const char *expected)
{
	g_autoptr(Scratch) proc = scratch_new(g_get_tmp_dir(), NULL);
	g_autofree char *cpuinfo = g_build_filename(proc, "cpuinfo", NULL);
	g_autofree char *tree = g_build_filename(proc, "device-tree", NULL);
	g_autofree char *compatible = g_build_filename(tree, "compatible", NULL);
	g_autofree char *names = board ? g_strdelimit(g_strdup(board), " ", '\0') : NULL;
	g_autoptr(GString) text = g_string_new(NULL);

	for (int i = 0; i < harts; i++)
		g_string_append_printf(text, "processor\t: %d\nhart\t\t: %d\n%s\n", i, i, hart);
	g_assert_true(file_write(cpuinfo, text->str, -1, 0644, NULL) && folder_make(tree, NULL));
	if (board)
		g_assert_true(file_write(compatible, names, (gssize)strlen(board) + 1, 0644, NULL));
	g_setenv("PKGFERRY_CPUINFO", cpuinfo, true);

	g_auto(Cpu) cpu = cpu_describe();
	g_autofree char *traits = g_strjoinv(" ", cpu.traits);
	g_assert_cmpstr(traits, ==, expected);
	g_assert_cmpuint(cpu.address_bits, ==, bits);
}

static void test_boards(void)
{
	check("mmu\t\t: sv39\nuarch\t\t: sifive,u74-mc\nmvendorid\t: 0x489\n", 4, "starfive,jh7110", 39,
	      "sv39");
	check(C910, 4, "sipeed,lichee-pi-4a thead,th1520", 39, "sv39 thead");
	check(UNNAMED_THEAD, 64, "milkv,pioneer sophgo,sg2042", 39, "sv39 thead sg2042");
	check("mmu\t\t: sv39\n", 64, "sophgo,mango", 39, "sv39 thead sg2042");
	check(UNNAMED_THEAD, 64, NULL, 39, "sv39 thead sg2042");
	check("mmu\t\t: sv48\nmvendorid\t: 0x5b7\n", 64, NULL, 48, "sv48 thead");
	check("mmu\t\t: sv57\n", 2, "riscv-virtio", 57, "sv57 qemu-system");
#ifdef __x86_64__
	check("fpu\t\t: yes\n", 2, NULL, 48, "");
#endif
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/cpu/boards", test_boards);
	return g_test_run();
}

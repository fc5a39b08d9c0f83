/* Running another machine's programs: qemu and binfmt_misc. */
#include "sandbox/setup.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>

#define HOST_BINFMT "/proc/sys/fs/binfmt_misc"

enum {
	MAGIC_SIZE = 20 /* e_ident, e_type and e_machine */
};

char *sandbox_find_qemu(const Machine *machine, GError **error)
{
	/* Newer distributions have dropped the suffix from their static build. */
	g_autofree char *with_suffix = g_strdup_printf("qemu-%s-static", machine->qemu);
	g_autofree char *without = g_strdup_printf("qemu-%s", machine->qemu);
	char *path = g_find_program_in_path(with_suffix);

	if (!path)
		path = g_find_program_in_path(without);
	if (!path)
		error_set(error, ERROR_HOST,
			  "%s is not installed on %s\nInstall the package qemu-user-static, or build on a %s "
			  "host.",
			  with_suffix, g_get_host_name(), machine->name);
	return path;
}

static void describe_header(const Machine *machine, unsigned char *magic, unsigned char *mask)
{
	int low = machine->is_big_endian;

	memset(magic, 0, MAGIC_SIZE);
	memset(mask, 0xff, MAGIC_SIZE);
	memcpy(magic, (const char[]){ ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3 }, SELFMAG);
	magic[EI_CLASS] = machine->is_64_bit ? ELFCLASS64 : ELFCLASS32;
	magic[EI_DATA] = machine->is_big_endian ? ELFDATA2MSB : ELFDATA2LSB;
	magic[EI_VERSION] = EV_CURRENT;
	mask[EI_OSABI] = 0;
	/* ET_EXEC or ET_DYN */
	magic[EI_NIDENT + low] = ET_EXEC;
	mask[EI_NIDENT + low] = 0xfe;
	magic[EI_NIDENT + 2 + low] = machine->elf_machine & 0xff;
	magic[EI_NIDENT + 3 - low] = machine->elf_machine >> 8;
}

static char *hex(const unsigned char *bytes, const char *prefix)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < MAGIC_SIZE; i++)
		g_string_append_printf(text, "%s%02x", prefix, bytes[i]);
	return g_string_free(text, FALSE);
}

bool setup_register_interpreter(int binfmt, const Machine *machine, const char *interpreter, GError **error)
{
	unsigned char magic[MAGIC_SIZE], mask[MAGIC_SIZE];

	describe_header(machine, magic, mask);
	g_autofree char *magic_text = hex(magic, "\\x");
	g_autofree char *mask_text = hex(mask, "\\x");
	g_autofree char *rule =
		g_strdup_printf(":%s:M::%s:%s:%s:PF", machine->name, magic_text, mask_text, interpreter);
	g_auto(Fd) fd = openat(binfmt, "register", O_WRONLY | O_CLOEXEC);

	return (fd >= 0 && fd_write_all(fd, rule, strlen(rule))) ||
	       error_set_errno(error, ERROR_HOST, "cannot register %s with binfmt_misc", interpreter);
}

bool setup_check_host_binfmt(const Machine *machine, GError **error)
{
	g_auto(GStrv) entries = folder_list(HOST_BINFMT);
	unsigned char magic[MAGIC_SIZE], mask[MAGIC_SIZE];

	describe_header(machine, magic, mask);
	g_autofree char *magic_text = hex(magic, "");
	/* Without the flag F the kernel would look for qemu inside the sandbox. */
	g_autofree char *pattern = g_strdup_printf("^enabled\n.*\nflags: [A-Z]*F.*\nmagic %s", magic_text);
	for (char **entry = entries; *entry; entry++) {
		g_autofree char *path = g_build_filename(HOST_BINFMT, *entry, NULL);
		g_autofree char *text = file_read(path, 4096, NULL, NULL);
		if (text && g_regex_match_simple(pattern, text, G_REGEX_DOTALL | G_REGEX_RAW, 0))
			return true;
	}
	return error_set(
		error, ERROR_HOST,
		"%s cannot run %s programs: it offers no private binfmt_misc (Linux 6.7), and its own has "
		"no entry for them with the flag F\n"
		"Have root install qemu-user-static (Debian) or qemu-user-static-binfmt (Arch).",
		g_get_host_name(), machine->name);
}

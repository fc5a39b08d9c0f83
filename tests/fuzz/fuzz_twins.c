/* The input is tried as a table of twins, as a routing and as a response file. */
#include <sys/mman.h>

#include "base/files.h"
#include "twins/table.h"

/* NOLINTBEGIN(bugprone-suspicious-include): the dispatcher is no part of the modules' archive */
#include "../../src/twins/dispatcher/routing.c"
#include "../../src/twins/dispatcher/words.c"
/* NOLINTEND(bugprone-suspicious-include) */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void try_table(const uint8_t *data, size_t size)
{
	g_auto(Fd) fd = memfd_create("table", MFD_CLOEXEC);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	Routing routing;
	Twin twin;

	g_assert_true(fd_write_all(fd, data, size));
	g_autoptr(TwinsTable) table = twins_table_load(path, machine_find("riscv64"), NULL);
	if (!table)
		return;
	g_autoptr(json_t) packages =
		json_pack("[{ss} {ss}]", "name", "gcc-14-riscv64-linux-gnu", "name", "clang-19");
	twins_table_fit(table, packages, NULL);
	g_autoptr(GString) text = twins_routing_new(table, "ld.so", true);
	for (guint i = 0; i < table->entries->len; i++) {
		twins_same_version(((TwinEntry *)table->entries->pdata[i])->rebuild, "1.0-1+b1", "1.0-1");
		twins_routing_add(text, table, table->entries->pdata[i], "1.0-1");
	}
	g_assert_true(routing_parse(&routing, text->str, text->len));
	for (const char *program = routing_get(routing.parts, ROUTING_PROGRAM); program;
	     program = routing_next(routing.parts, ROUTING_PROGRAM, program))
		g_assert_true(routing_find(&routing, program, &twin));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, size);
	Words words = { 0 };
	Routing routing;
	Twin twin;

	try_table(data, size);
	if (routing_parse(&routing, (const char *)data, size))
		routing_find(&routing, "/usr/bin/sed", &twin);
	if (text)
		words_split(&words, text);
	free(words.items);
	return 0;
}

#include <stdint.h>

#include "base/child.h"
#include "base/files.h"
#include "port/lists.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input is each kind of list at once, so they agree on whether it names a recipe. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *ports = g_build_filename(g_get_user_cache_dir(), "ports", NULL);
	g_autoptr(json_t) settings = json_object();

	g_assert_true(folder_make(ports, NULL));
	for (const char *const *name = STRINGS(PORT_BLACKLIST, "update_config", "qemu-user-" PORT_BLACKLIST,
					       "sv39-makedepends-" PORT_BLACKLIST);
	     *name; name++) {
		g_autofree char *path = g_build_filename(ports, *name, NULL);
		g_assert_true(file_write(path, data, (gssize)size, 0600, NULL));
	}
	bool is_read = port_lists_note(settings, ports, "rccl", NULL);
	bool is_named = document_string(settings, "UpdateConfig");
	g_assert_true(port_blacklist_admits(ports, "rccl", NULL) == (is_read && !is_named));
	g_assert_true(!document_string(settings, "Emulate") == !is_named);
	return 0;
}

/* The text of a port's patch, which is also read as a PKGBUILD that names files. */
#include <stdint.h>
#include <string.h>

#include "port/patch.h"
#include "recipe/mentions.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GString) input = g_string_new_len((const char *)data, (gssize)size);
	g_autoptr(Patch) patch = patch_outline(input->str, (int)(size % 2));
	g_autoptr(Mentions) mentions = mentions_new();

	for (guint i = 0; i < patch->parts->len; i++) {
		const char *path = ((PatchPart *)patch->parts->pdata[i])->new_path;
		g_assert_true(!path ||
			      (*path != '/' && !g_str_has_prefix(path, "../") && !strstr(path, "/../")));
	}
	mentions_read_script(mentions, input->str);
	return 0;
}

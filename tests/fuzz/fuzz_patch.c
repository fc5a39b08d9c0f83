/* The text of a port's patch, which is also read as a PKGBUILD that names files. */
#include <stdint.h>
#include <string.h>

#include "port/misfit.h"
#include "port/patch.h"
#include "recipe/mentions.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GString) input = g_string_new_len((const char *)data, (gssize)size);
	g_autoptr(Patch) patch = patch_outline(input->str, (int)(size % 2));
	g_autoptr(Mentions) mentions = mentions_new();

	for (guint i = 0; i < patch->parts->len; i++) {
		const PatchPart *part = patch->parts->pdata[i];
		const char *path = part->new_path;
		if (part->hunk_lines->len)
			g_free(misfit_describe(input->str, g_array_index(part->hunk_lines, guint, 0),
					       part->message));
		g_assert_true(!path ||
			      (*path != '/' && !g_str_has_prefix(path, "../") && !strstr(path, "/../")));
	}
	mentions_read_script(mentions, input->str);
	return 0;
}

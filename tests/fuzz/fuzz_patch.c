/* A patch, a NUL, and the text that it is applied to. */
#include <stdint.h>
#include <string.h>

#include "recipe/patch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GString) input = g_string_new_len((const char *)data, (gssize)size);
	size_t length = strlen(input->str);
	g_autoptr(GPtrArray) patches = patch_parse(input->str, (int)(size % 2), NULL);

	for (guint i = 0; patches && i < patches->len; i++) {
		g_autoptr(GString) text = g_string_new(input->str + length + (length < size));
		g_autoptr(GString) rejects = g_string_new(NULL);
		PatchVerdict verdict = patch_apply(patches->pdata[i], text, rejects);
		g_assert_true(!rejects->len || verdict == PATCH_FAILS);
	}
	return 0;
}

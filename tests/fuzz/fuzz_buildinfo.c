#include "recipe/buildinfo.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, size);
	g_autoptr(json_t) info = buildinfo_parse(text, NULL);

	document_each(package, json_object_get(info, "installed"))
		g_assert_null(strchr(document_text(package, "name"), '/'));
	return 0;
}

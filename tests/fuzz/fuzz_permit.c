#include <string.h>

#include "model/permit.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, size);
	g_autoptr(json_t) permit = json_object();

	g_assert_false(permit_check_source(permit, text, NULL));
	permit_add_servers(permit, text);
	permit_check_source(permit, text, NULL);
	g_assert_false(permit_check_source(permit, "file:///etc/passwd", NULL));
	if (!strpbrk(text, "${\"'") && !strstr(text, "unnamed.example"))
		g_assert_false(permit_check_source(permit, "https://unnamed.example/", NULL));
	return 0;
}

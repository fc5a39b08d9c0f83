#include <stdint.h>

#include "report/site.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The logs are too short for a line to be left out, so each must come back as a string. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size == 0 || size > EXCERPT_HEAD + EXCERPT_TAIL)
		return 0;

	g_autoptr(json_t) parts = excerpt_parts((const char *)data, size, data[0]);
	size_t lines = 1;

	for (size_t at = 0; at + 1 < size; at++)
		lines += data[at] == '\n';
	g_assert_cmpuint(json_array_size(json_object_get(json_array_get(parts, 0), "lines")), ==, lines);
	return 0;
}

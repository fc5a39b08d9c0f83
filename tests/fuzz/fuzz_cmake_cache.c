#include "diagnose/cmake_cache.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, size);
	g_autoptr(CMakeCache) whole = cmake_cache_parse(text);
	g_autoptr(CMakeCache) half = cmake_cache_parse(text + size / 2);
	g_autoptr(json_t) diagnosis = json_object();

	cmake_cache_recognise(text);
	cmake_cache_examine(whole, diagnosis);
	cmake_cache_compare(whole, half, "cmake", document_array(diagnosis, "changes"));
	return 0;
}

#include "inspect/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, size);
	g_auto(GStrv) ids = target_list_parse(text, NULL);

	if (!ids)
		return 0;

	g_autofree char *canonical = g_strjoinv(";", ids);
	g_auto(GStrv) again = target_list_parse(canonical, NULL);
	g_assert_cmpstrv(again, ids);
	target_suggest(ids[0]);
	return 0;
}

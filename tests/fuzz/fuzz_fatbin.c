#include "inspect/formats.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(Contents) contents = contents_new(NULL);
	MemorySource memory;

	fatbins_read(contents, span_of_memory(&memory, data, size), true, NULL);
	for (guint i = 0; i < contents->code->len; i++)
		for (char **id = ((CodeSet *)contents->code->pdata[i])->targets; *id; id++)
			g_assert_cmpint(target_vendor(*id), ==, VENDOR_NVIDIA);
	return 0;
}

/* A build can write anything into the file in which its programs are counted. */
#include "base/files.h"
#include "twins/kit.h"
#include "twins/routing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *folder = g_get_user_cache_dir();
	g_autofree char *path = g_build_filename(folder, "runs", NULL);
	g_autofree char *runs = g_malloc0(sizeof(Runs));

	/* Inputs are far smaller than the file, so one copy goes into each part that is read. */
	for (size_t i = 0; i < MIN(size, sizeof(RunsReport)); i++)
		runs[offsetof(Runs, programs) + i] = runs[offsetof(Runs, audited) + i] = (char)data[i];
	g_assert_true(folder_make(folder, NULL) && file_write(path, runs, sizeof(Runs), 0600, NULL));
	g_autoptr(json_t) summary = twins_kit_read_runs(folder, NULL);
	g_autofree char *text = document_format(summary);
	g_assert_true(g_utf8_validate(text, -1, NULL));
	g_assert_cmpint(document_integer(summary, "native"), >=, 0);
	g_assert_cmpint(document_integer(summary, "emulated"), >=, 0);
	return 0;
}

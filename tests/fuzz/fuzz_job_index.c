#include "base/files.h"
#include "base/paths.h"
#include "job/folder.h"
#include "job/index.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_summary(const char *line, size_t size)
{
	g_autofree JobSummary *summary = job_summary_parse(line, size, true);
	g_autoptr(GString) text = g_string_new(NULL);

	if (!summary)
		return;
	json_decref(job_summary_details(summary));
	job_summary_format(summary, text);
	g_autofree JobSummary *again = job_summary_parse(text->str, text->len, false);
	g_assert_true(!again || again->status == summary->status);
}

/* The input is a summary from a host, and then also an index of jobs that do not exist. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *state = g_build_filename(g_get_user_cache_dir(), "state", NULL);

	g_setenv("XDG_STATE_HOME", state, TRUE);
	g_autofree char *folder = paths_state(NULL, NULL);
	g_autofree char *path = paths_state("job-index-1", NULL);
	check_summary(size ? (const char *)data : "", size);
	g_assert_true(folder_make(folder, NULL) && file_write(path, data, (gssize)size, 0600, NULL));
	g_autoptr(GPtrArray) summaries = job_index_list(job_folder_load, size % 2);
	g_assert_cmpuint(summaries->len, ==, 0);
	return 0;
}

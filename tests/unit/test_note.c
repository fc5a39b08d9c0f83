#include "base/files.h"
#include "base/paths.h"
#include "driver/jobs/note.h"

#define JOB "20261225-120000-a1b2c3"

static void store(const char *kind, const char *text)
{
	g_autofree char *path = paths_state(kind, JOB, NULL);
	g_autofree char *folder = g_path_get_dirname(path);

	g_assert_true(folder_make(folder, NULL) && file_write(path, text, -1, 0644, NULL));
}

static void expect_sample(const char *sample)
{
	g_autofree char *text = file_read(sample, 4096, NULL, NULL);

	store("submitted", text);

	g_auto(Note) note = note_load(JOB "@elsewhere");
	g_assert_cmpstr(note.job, ==, JOB "@lapras");
	g_assert_cmpstr(note.folders.output, ==, "/home/porter/out");
	g_assert_cmpstr(note.folders.ports, ==, "/home/porter/ports");
	g_assert_cmpstr(note.sign_key, ==, "porter@example.org");
	g_assert_cmpstr(note.gpu_host, ==, "board");
}

static void test_format_1(void)
{
	store("to-sign", "porter@example.org");
	store("gpu-hosts", "board");
	expect_sample("tests/fixtures/formats/submitted-1.json");
}

static void test_format_2(void)
{
	expect_sample("tests/fixtures/formats/submitted-2.json");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, NULL);
	g_test_add_func("/note/format-1", test_format_1);
	g_test_add_func("/note/format-2", test_format_2);
	return g_test_run();
}

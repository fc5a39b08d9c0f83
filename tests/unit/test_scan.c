/* Real files of each format, damaged at random, under the sanitizers. */
#include <string.h>

#include "base/child.h"
#include "base/files.h"
#include "inspect/check.h"

static bool passes(const uint8_t *data, size_t size)
{
	const CheckRules rules = { STRINGS("gfx90a:xnack-"), .needs_code = true, .needs_every_file = true };
	g_autoptr(Scan) scan = scan_new(NULL, g_get_tmp_dir());
	/* A copy of the exact size, so that a read past the end is seen. */
	g_autofree uint8_t *copy = g_memdup2(data, size);
	MemorySource memory;

	g_assert_true(scan_span(scan, span_of_memory(&memory, copy, size), "input", NULL));
	g_autoptr(json_t) report = check_report(scan, &rules);
	g_assert_nonnull(report);
	return document_flag(report, "ok");
}

/* Most bytes are padding, so aim at those that are not, with numbers that make sums wrap. */
static void damage(uint8_t *data, size_t size, GRand *random)
{
	static const uint64_t numbers[] = { 0,	       1, 64, 0xffff, UINT32_MAX, INT64_MAX, UINT64_MAX - 7,
					    UINT64_MAX };
	size_t at = g_rand_int_range(random, 0, (int)size - 8);

	while (data[at] == 0 && at < size - 8)
		at++;
	if (g_rand_boolean(random))
		data[at] = g_rand_int(random);
	else
		memcpy(data + at, &numbers[g_rand_int_range(random, 0, G_N_ELEMENTS(numbers))], 8);
}

static void try_seed(const char *path, GRand *random)
{
	size_t size;
	g_autofree uint8_t *data = (uint8_t *)file_read(path, 1 << 20, &size, NULL);
	int caught = 0;

	g_assert_true(passes(data, size));
	/* An archive that is cut between two members is a good, shorter one. */
	bool is_archive = g_str_has_suffix(path, ".a") || g_str_has_suffix(path, ".tar");
	for (size_t kept = 1; kept < size; kept += g_rand_int_range(random, 1, 100))
		g_assert_true(!passes(data, kept) || is_archive);
	for (int round = 0; round < 500; round++) {
		g_autofree uint8_t *copy = g_memdup2(data, size);
		for (int count = g_rand_int_range(random, 1, 12); count > 0; count--)
			damage(copy, size, random);
		caught += !passes(copy, size);
	}
	g_assert_cmpint(caught, >, 0);
}

static void test_damage(void)
{
	g_autoptr(Scratch) folder = scratch_new(g_get_tmp_dir(), NULL);
	g_autoptr(GRand) random = g_rand_new_with_seed(6);
	g_autoptr(GError) error = NULL;

	child_check(&(Child){ STRINGS("tests/fuzz/make-gpu-seeds", folder) }, NULL, &error);
	g_assert_no_error(error);
	g_auto(GStrv) names = folder_list(folder);
	g_assert_cmpuint(g_strv_length(names), ==, 8);
	for (char **name = names; *name; name++) {
		g_autofree char *path = g_build_filename(folder, *name, NULL);
		g_test_message("%s", *name);
		try_seed(path, random);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/scan/damage-never-crashes-and-a-cut-file-never-passes", test_damage);
	return g_test_run();
}

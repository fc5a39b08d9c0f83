#include <string.h>

#include "base/child.h"
#include "base/files.h"
#include "gpu/gpus.h"
#include "gpu/recipe.h"
#include "inspect/target.h"
#include "parser_properties.h"

static void test_lists_as_people_write_them(void)
{
	static const char *const cases[][2] = {
		{ "gfx906;gfx1030", "gfx1030 gfx906" },
		{ " gfx906, gfx1030 ,;\r\n", "gfx1030 gfx906" },
		{ "\"gfx906\xc2\xa0gfx1030\"", "gfx1030 gfx906" },
		{ "gfx90a:xnack+:sramecc-", "gfx90a:sramecc-:xnack+" },
		{ "gfx90a-xnack- gfx90a:xnack+", "gfx90a:xnack+ gfx90a:xnack-" },
		{ "fiji polaris10 gfx803 carrizo:xnack-", "gfx801:xnack- gfx803" },
		{ "gfx9-4-generic:sramecc+,amdgcnspirv", "amdgcnspirv gfx9-4-generic:sramecc+" },
		{ "sm_90a;compute_120f,gfx1100", "compute_120f gfx1100 sm_90a" },
		{ "gfx1400:xnack+ gfx14-generic", "gfx14-generic gfx1400:xnack+" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;
		g_auto(GStrv) ids = target_list_parse(cases[i][0], &error);
		g_assert_no_error(error);
		g_autofree char *joined = g_strjoinv(" ", ids);
		g_assert_cmpstr(joined, ==, cases[i][1]);
	}
}

static void test_bad_lists_say_why(void)
{
	static const char *const cases[][2] = {
		{ " ;, ", "is empty" },
		{ "GFX1100", "Did you mean gfx1100?" },
		{ "1100", "Did you mean gfx1100?" },
		{ "gxf90a", "Did you mean gfx90a?" },
		{ "gfx11000", "Did you mean gfx1100?" },
		{ "gfx11_generic", "Did you mean gfx11-generic?" },
		{ "sm_8", "A target looks like" },
		{ "sm90", "A target looks like" },
		{ "sm_90b", "A target looks like" },
		{ "sm_90:xnack+", "sm_90 has no xnack" },
		{ "$(reboot)", "is not a GPU target" },
		{ "native", "something else on each host" },
		{ "gfx1100:xnack-", "gfx1100 has no xnack" },
		{ "gfx906:xnack", "unknown feature 'xnack'" },
		{ "gfx906:", "unknown feature ''" },
		{ "gfx906:xnack+:xnack-", "names xnack twice" },
		{ "gfx906,gfx1030,gfx906:xnack+", "cannot be built together" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;
		g_assert_null(target_list_parse(cases[i][0], &error));
		g_assert_error(error, FERRY_ERROR, ERROR_INPUT);
		if (!strstr(error->message, cases[i][1]))
			g_error("%s gave: %s", cases[i][0], error->message);
	}
}

static void test_suggestions(void)
{
	g_assert_cmpstr(target_suggest("gfx1300"), ==, "gfx1030");
	g_assert_cmpstr(target_suggest("gfx960:xnack-"), ==, "gfx906");
	g_assert_null(target_suggest("gfx1030"));
	g_assert_null(target_suggest("sm_90"));
	g_assert_null(target_suggest(TARGET_SPIRV));
}

static void test_verdicts(void)
{
	static const char *const cases[][3] = {
		{ "gfx1030", "gfx1030", "exact" },
		{ "gfx1031", "gfx1030", "missing" },
		{ "gfx1031", "gfx10-3-generic", "covered" },
		{ "gfx10-3-generic", "gfx1030", "missing" },
		{ "gfx906:xnack-", "gfx9-generic", "covered" },
		{ "gfx908", "gfx9-generic", "missing" },
		{ "gfx906:xnack-", "gfx906", "covered" },
		{ "gfx906:xnack-", "gfx906:xnack+", "missing" },
		{ "gfx906", "gfx906:xnack-", "partial" },
		{ "gfx90a", "gfx90a:xnack- gfx90a:xnack+", "covered" },
		{ "gfx90a", "gfx90a:sramecc+:xnack- gfx90a:sramecc-:xnack+", "partial" },
		{ "gfx942", "gfx942:xnack- gfx9-4-generic:xnack+", "covered" },
		{ "gfx1201", "gfx1100 amdgcnspirv", "spirv" },
		{ "amdgcnspirv", "gfx1100", "missing" },
		/* These six were tried on an H100. */
		{ "sm_90", "sm_90", "exact" },
		{ "sm_90", "sm_90a", "covered" },
		{ "sm_90", "sm_80", "missing" },
		{ "sm_90", "compute_80", "ptx" },
		{ "sm_90", "compute_90a", "ptx" },
		{ "sm_90", "compute_100", "missing" },
		{ "sm_89", "compute_75 sm_86", "covered" },
		{ "sm_86", "sm_89", "missing" },
		{ "sm_103", "sm_100a", "missing" },
		{ "sm_103", "sm_100f", "covered" },
		{ "sm_120", "compute_100f compute_90a", "missing" },
		{ "compute_90", "sm_90", "missing" },
		{ "compute_90", "compute_80", "covered" },
		{ "sm_90", "amdgcnspirv", "missing" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_auto(GStrv) present = g_strsplit(cases[i][1], " ", -1);
		g_assert_cmpstr(verdict_name(target_judge(cases[i][0], (const char *const *)present)), ==,
				cases[i][2]);
	}
}

static void test_any_text_is_refused_or_canonical(void)
{
	static const char *const pieces[] = {
		"gfx", "90a",	 "1100",     "9",	 "-", ":",    "+",
		";",   "xnack+", "sramecc-", "-generic", " ", "\xff", "gfx906"
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(6);
	int accepted = 0;

	for (int round = 0; round < 3000; round++) {
		g_autoptr(GString) text = g_string_new(NULL);
		for (int count = g_rand_int_range(random, 1, 5); count > 0; count--)
			g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
		g_auto(GStrv) ids = target_list_parse(text->str, NULL);
		if (!ids)
			continue;
		g_autofree char *canonical = g_strjoinv(",", ids);
		g_auto(GStrv) again = target_list_parse(canonical, NULL);
		g_assert_cmpstrv(again, ids);
		accepted++;
	}
	g_assert_cmpint(accepted, >, 10);
}

static void add_node(const char *topology, const char *node, const char *properties)
{
	g_autofree char *folder = g_build_filename(topology, "nodes", node, NULL);
	g_autofree char *path = g_build_filename(folder, "properties", NULL);

	g_assert_true(folder_make(folder, NULL));
	g_assert_true(!properties || file_write(path, properties, -1, 0644, NULL));
}

static void test_topology(void)
{
	g_autoptr(Scratch) topology = scratch_new(g_get_tmp_dir(), NULL);
	g_autofree char *folder = g_strconcat("PKGFERRY_KFD_TOPOLOGY=", topology, NULL);
	g_autofree char *dev = g_strconcat("PKGFERRY_DEV_FOLDER=", topology, NULL);
	static const char *const cases[][3] = {
		{ "HSA_OVERRIDE_GFX_VERSION=9.0.12", "HSA_OVERRIDE_GFX_VERSION_2=11.0.0",
		  "gfx90c gfx90c gfx1100" },
		{ "HSA_OVERRIDE_GFX_VERSION=11.0", "HSA_OVERRIDE_GFX_VERSION_10=11.0.0",
		  "gfx906:sramecc- gfx1030 gfx1151" },
		{ "ROCR_VISIBLE_DEVICES=1", "HSA_OVERRIDE_GFX_VERSION_2=11.0.0", "gfx1100" },
		{ "ROCR_VISIBLE_DEVICES=1, 0", "CUDA_VISIBLE_DEVICES=", "gfx1151 gfx1030" },
		{ "ROCR_VISIBLE_DEVICES=1,0", "HIP_VISIBLE_DEVICES=1", "gfx1030" },
		{ "ROCR_VISIBLE_DEVICES=0,0,1", "", "gfx1030" },
		{ "ROCR_VISIBLE_DEVICES=2,0", "", "" },
		{ "ROCR_VISIBLE_DEVICES=", "", "" },
		{ "ROCR_VISIBLE_DEVICES=GPU-00000000000000FF,0", "", "gfx1151 gfx1030" },
		{ "ROCR_VISIBLE_DEVICES=GPU-000", "", "" },
	};

	/* The runtime can reach neither node 1, which the cgroup hides, nor 2, which has no render node. */
	add_node(topology, "0", "cpu_cores_count 8\nsimd_count 0\n");
	add_node(topology, "1", NULL);
	add_node(topology, "2", "simd_count 4\ngfx_target_version 90006\ncapability 524288\n");
	add_node(topology, "3",
		 "simd_count 4\ngfx_target_version 100300\ndrm_render_minor 128\nunique_id 1\n");
	add_node(topology, "10",
		 "simd_count 4\ngfx_target_version 110501\ndrm_render_minor 129\nunique_id 255\n");
	for (const char *const *name = STRINGS("renderD128", "renderD129"); *name; name++) {
		g_autofree char *node = g_build_filename(topology, "dri", *name, NULL);
		g_assert_true(folder_make(node, NULL));
	}
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(json_t) gpus = gpus_find(STRINGS(folder, dev, NO_NVIDIA, cases[i][0], cases[i][1]));
		g_autoptr(GString) found = g_string_new(NULL);
		document_each(gpu, gpus)
			g_string_append_printf(found, "%s%s", found->len ? " " : "",
					       gpu_effective_target(gpu));
		g_assert_cmpstr(found->str, ==, cases[i][2]);
	}
}

static void test_recipes_that_name_targets(void)
{
	enum {
		NEVER,
		WITH_HIP_IN_THE_ROOT,
		ALWAYS
	};
	static const struct {
		int when;
		const char *text;
	} cases[] = {
		{ ALWAYS, "build() {\n  /opt/rocm/bin/hipcc --amdgpu-target=gfx1030 a.hip\n}" },
		{ ALWAYS,
		  "check() { true; }\nbuild() {\n  clang++ --offload-arch=${T:-gfx11-generic} a.hip\n}" },
		{ ALWAYS, "optdepends=('a: (b)')\nbuild() { nvcc -arch=sm_90a a.cu; }" },
		{ WITH_HIP_IN_THE_ROOT,
		  "_t='gfx90a:xnack-;gfx1100'\nbuild() { CXX=hipcc cmake -DGPU_TARGETS=$_t; }" },
		{ WITH_HIP_IN_THE_ROOT, "build() { cmake -D GPU_TARGETS=\"$(rocm-supported-gfx)\"; }" },
		{ NEVER, "build() { CXX=hipcc cmake; }" },
		{ NEVER, "build() { hipcc a.hip # --offload-arch=gfx1030\n}" },
		{ NEVER, "pkgdesc='For gfx1030'\nsource=(gfx1030.patch fix-gfx90a)" },
		{ NEVER, "optdepends=('a: (b)'\n  'c: for gfx1030')" },
		{ NEVER, "check() {\n  hipcc --offload-arch=gfx1030 a.hip\n}\npackage() { :; }" },
		{ NEVER, "check() { hipcc --offload-arch=gfx1030 a.hip; }" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_test_message("%s", cases[i].text);
		g_assert_cmpint(gpu_recipe_names_targets(cases[i].text, false), ==, cases[i].when == ALWAYS);
		g_assert_cmpint(gpu_recipe_names_targets(cases[i].text, true), ==, cases[i].when != NEVER);
	}
}

static void test_any_topology_gives_valid_targets(void)
{
	property_try(property_gpu_topology,
		     STRINGS("simd_count 4\n", "gfx_target_version ", "capability ", "9", "0", "110501",
			     "67108864", ".", "\n"),
		     500);
}

static void test_captured_topologies(void)
{
	static const char *const cases[][2] = {
		{ "gfx90a-mi210", "8 x gfx90a:sramecc+" },
		{ "gfx942-mi300-cpx", "63 x gfx942:sramecc+" },
		{ "gfx900-vega10-old-kernel", "2 x unknown (PCI device 6860)" },
	};

	if (!file_exists("../shared/data/kfd")) {
		g_test_skip("../shared/data/kfd is absent");
		return;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *topology =
			g_strconcat("PKGFERRY_KFD_TOPOLOGY=../shared/data/kfd/", cases[i][0], NULL);
		g_autoptr(json_t) gpus = gpus_find(STRINGS(topology, NO_NVIDIA));
		g_autofree char *text = gpus_describe(gpus);
		g_assert_cmpstr(text, ==, cases[i][1]);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/gpu-target/lists-as-people-write-them", test_lists_as_people_write_them);
	g_test_add_func("/gpu-target/bad-lists-say-why", test_bad_lists_say_why);
	g_test_add_func("/gpu-target/suggestions", test_suggestions);
	g_test_add_func("/gpu-target/verdicts", test_verdicts);
	g_test_add_func("/gpu-target/any-text-is-refused-or-canonical",
			test_any_text_is_refused_or_canonical);
	g_test_add_func("/gpu-target/topology", test_topology);
	g_test_add_func("/gpu-target/recipes-that-name-targets", test_recipes_that_name_targets);
	g_test_add_func("/gpu-target/any-topology", test_any_topology_gives_valid_targets);
	g_test_add_func("/gpu-target/captured-topologies", test_captured_topologies);
	return g_test_run();
}

#include "driver/farm/placement.h"

#define LIST(...) ((char *[]){ __VA_ARGS__, NULL })
#define GIB (INT64_C(1) << 30)
#define NATIVE .is_native = true, .slots = 1
#define EMULATING .can_emulate = true, .slots = 1

/* `expected` has, for each job, its host's index or '-'. */
static void check(PlacementHost *hosts, size_t host_count, PlacementJob *jobs, size_t job_count,
		  const char *expected)
{
	g_autoptr(GPtrArray) all = g_ptr_array_new();
	g_autoptr(GPtrArray) ready = g_ptr_array_new();
	g_autoptr(GString) outcome = g_string_new(NULL);

	for (size_t i = 0; i < host_count; i++)
		g_ptr_array_add(all, &hosts[i]);
	for (size_t i = 0; i < job_count; i++)
		g_ptr_array_add(ready, &jobs[i]);
	placement_assign(ready, all);
	for (size_t i = 0; i < job_count; i++)
		g_string_append_c(outcome, (char)(jobs[i].host ? '0' + (jobs[i].host - hosts) : '-'));
	g_assert_cmpstr(outcome->str, ==, expected);
}

#define assert_placed(hosts, jobs, expected)                                                                 \
	check(hosts, G_N_ELEMENTS(hosts), jobs, G_N_ELEMENTS(jobs), expected)

static void test_longest_chain_gets_the_native_host(void)
{
	PlacementHost hosts[] = { { EMULATING }, { NATIVE }, { .slots = 4 }, { NATIVE, .is_lost = true } };
	PlacementJob jobs[] = { { .chain = 1 }, { .chain = 9 }, { .chain = 5 } };

	assert_placed(hosts, jobs, "-10");
}

static void test_forbidden_emulation_waits(void)
{
	PlacementHost hosts[] = { { EMULATING }, { NATIVE, .busy_slots = 1 } };
	PlacementJob jobs[] = { { .needs_native = true, .chain = 9 }, { .chain = 1 } };
	g_autofree char *obstacle = placement_obstacle(&hosts[0], &jobs[0]);

	assert_placed(hosts, jobs, "-0");
	g_assert_cmpstr(obstacle, ==, "would have to emulate, which the port forbids");
	g_assert_null(placement_obstacle(&hosts[1], &jobs[0]));
}

static void test_a_list_rules_out_its_kind_of_host(void)
{
	PlacementHost hosts[] = { { NATIVE, .traits = LIST("sv39", "thead") },
				  { EMULATING },
				  { NATIVE, .traits = LIST("sv48") } };
	PlacementJob jobs[] = { { .lists = LIST("sv39-blacklist.txt", "qemu-user-blacklist.txt"),
				  .chain = 9 },
				{ .lists = LIST("thead-blacklist.txt"), .chain = 5 },
				{ .lists = LIST("sg2042-blacklist.txt"), .chain = 1 } };

	assert_placed(hosts, jobs, "210");
}

static void test_labels_and_scarce_hosts(void)
{
	PlacementHost hosts[] = { { NATIVE, .labels = LIST("sv48", "fast") },
				  { NATIVE, .labels = LIST("fast") } };
	PlacementJob jobs[] = { { .chain = 9 },
				{ .labels = LIST("fast", "sv48") },
				{ .labels = LIST("rvv") } };
	g_autofree char *obstacle = placement_obstacle(&hosts[0], &jobs[2]);

	assert_placed(hosts, jobs, "10-");
	g_assert_cmpstr(obstacle, ==, "lacks the label rvv");
}

static void test_gpus(void)
{
	PlacementHost hosts[] = {
		{ NATIVE },
		{ NATIVE, .gpus = LIST("gfx1030") },
		{ NATIVE, .gpus = LIST("gfx90a:sramecc+:xnack-") },
	};
	PlacementJob jobs[] = {
		{ .needs_gpu = true, .gpu_targets = LIST("gfx103") },
		{ .gpu_targets = LIST("gfx1100", "gfx90a") },
		{ .needs_gpu = true },
		{ .gpu_targets = LIST("gfx1030") },
	};

	assert_placed(hosts, jobs, "-210");
}

static void test_memory_is_shared(void)
{
	PlacementHost hosts[] = {
		{ .is_native = true, .slots = 4, .memory = 4 * GIB },
		{ .is_native = true, .slots = 4, .memory = 16 * GIB },
	};
	PlacementJob jobs[] = {
		{ .memory = 10 * GIB }, { .memory = 5 * GIB }, { .memory = 3 * GIB }, { .memory = 3 * GIB }
	};

	assert_placed(hosts, jobs, "110-");
	placement_release(&jobs[0]);
	g_assert_cmpint(hosts[1].busy_memory, ==, 5 * GIB);
	g_assert_cmpuint(hosts[1].busy_slots, ==, 1);
}

static void test_too_large_takes_the_largest(void)
{
	PlacementHost hosts[] = { { NATIVE, .memory = 4 * GIB }, { EMULATING, .memory = 8 * GIB } };
	PlacementJob jobs[] = { { .memory = 64 * GIB } };

	assert_placed(hosts, jobs, "1");
}

static void test_large_job_is_not_starved(void)
{
	PlacementHost hosts[] = {
		{ .is_native = true,
		  .slots = 4,
		  .memory = 16 * GIB,
		  .busy_slots = 1,
		  .busy_memory = 4 * GIB },
	};
	PlacementJob jobs[] = { { .memory = 15 * GIB, .chain = 9 }, { .memory = GIB, .chain = 1 } };

	assert_placed(hosts, jobs, "--");
}

static void test_layers_then_load(void)
{
	g_autoptr(GHashTable) layers = g_hash_table_new(g_str_hash, g_str_equal);
	PlacementHost hosts[] = {
		{ .is_native = true, .slots = 2 },
		{ .is_native = true, .slots = 3, .busy_slots = 1, .layers = layers },
		{ .is_native = true, .slots = 2 },
	};
	PlacementJob jobs[] = { { .dependencies = LIST("cmake", "rocm-llvm") }, { 0 }, { 0 } };

	g_hash_table_add(layers, "rocm-llvm");
	assert_placed(hosts, jobs, "102");
}

static void test_shunned_host(void)
{
	g_autoptr(GPtrArray) shunned = g_ptr_array_new();
	PlacementHost hosts[] = { { NATIVE }, { EMULATING } };
	PlacementJob jobs[] = { { .shunned = shunned } };

	g_ptr_array_add(shunned, &hosts[0]);
	assert_placed(hosts, jobs, "1");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/placement/longest-chain", test_longest_chain_gets_the_native_host);
	g_test_add_func("/placement/forbidden-emulation", test_forbidden_emulation_waits);
	g_test_add_func("/placement/labels", test_labels_and_scarce_hosts);
	g_test_add_func("/placement/gpus", test_gpus);
	g_test_add_func("/placement/memory", test_memory_is_shared);
	g_test_add_func("/placement/too-large", test_too_large_takes_the_largest);
	g_test_add_func("/placement/not-starved", test_large_job_is_not_starved);
	g_test_add_func("/placement/layers", test_layers_then_load);
	g_test_add_func("/placement/shunned", test_shunned_host);
	g_test_add_func("/placement/lists", test_a_list_rules_out_its_kind_of_host);
	return g_test_run();
}

#include "agent/launch/slurm.h"
#include "model/need.h"

#include <string.h>

static const char NODES[] = "2000|(null)|(null)\n"
			    "16000+|riscv64,sv48|(null)\n"
			    "64000|big|nic:1,gpu:mi210:2(S:0,1)\n"
			    "a stray line\n";

/* `rest` is JSON with single quotes, for the keys of a request besides its profile. */
static void assert_options(const char *rest, const char *expected)
{
	g_autofree char *text = g_strdup_printf(
		"{'profile': {'name': 'p', 'files': [], 'settings': {'profile': {'Arch': 'riscv64'}}}, %s}",
		rest);
	g_autoptr(json_t) request = json_loads(g_strdelimit(text, "'", '"'), 0, NULL);
	g_autoptr(json_t) nodes = slurm_parse_nodes(NODES, NULL);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_autoptr(GError) error = NULL;

	slurm_add_resources(builder, request, nodes, &error);
	g_assert_no_error(error);

	g_auto(GStrv) options = g_strv_builder_end(builder);
	g_autofree char *joined = g_strjoinv(" ", options);
	g_assert_cmpstr(joined, ==, expected);
}

static void test_nodes(void)
{
	g_autoptr(json_t) nodes = slurm_parse_nodes(NODES, NULL);
	g_autofree char *text = json_dumps(nodes, JSON_COMPACT);

	g_assert_cmpstr(g_strdelimit(text, "\"", '\''), ==,
			"[{'memory':2000,'features':[],'gres':[]},"
			"{'memory':16000,'features':['riscv64','sv48'],'gres':[]},"
			"{'memory':64000,'features':['big'],'gres':['nic','gpu']}]");
}

static void test_native_nodes(void)
{
	assert_options("'launcher': {'Partition': 'p'}", "--prefer=riscv64 --partition=p");
	assert_options("'port': {'Labels': 'sv48'}", "--constraint=sv48 --prefer=sv48&riscv64");
	assert_options("'port': {'Emulate': 'no', 'Labels': 'fast'}, 'launcher': {'Labels': 'fast'}",
		       "--constraint=riscv64");
	assert_options("'port': {'Labels': 'big'}", "--constraint=big");
}

static void test_memory(void)
{
	assert_options("'launcher': {'memory': 4294967296}", "--mem=5120M --prefer=riscv64");
	assert_options("'launcher': {'memory': 4000}", "--mem=512M --prefer=riscv64");
	assert_options("'port': {'Memory': '32G', 'Emulate': 'no'}", "--constraint=riscv64 --mem=16000M");
	assert_options("'port': {'Memory': '32G'}", "--mem=32768M");
	assert_options("'launcher': {'memory': 4000, 'Sbatch': '--mem-per-cpu=2G'}", "--prefer=riscv64");
}

static void test_own_memory(void)
{
	assert_options("'launcher': {'memory': 4000, 'Sbatch': '--mem=16G'}", "--prefer=riscv64");
	assert_options("'launcher': {'memory': 4294967296, 'Sbatch': '--mem 0'}", "--prefer=riscv64");
	assert_options("'launcher': {'memory': 4294967296, 'Sbatch': '--mem 4000'}",
		       "--mem=5120M --prefer=riscv64");
}

static void test_partitions(void)
{
	const char *text = "1|a|(null)|short*\n2|b|(null)|long\n3|c|(null)|gpu\n";
	g_autoptr(json_t) usual = slurm_parse_nodes(text, NULL);
	g_autoptr(json_t) named = slurm_parse_nodes(text, "gpu,short");
	g_autoptr(json_t) launcher = json_pack("{ss}", "Sbatch", "--partition=x --comment 'a b' -pgpu");
	g_autofree char *partition = slurm_own_option(launcher, "partition", 'p');

	g_assert_cmpuint(json_array_size(usual), ==, 1);
	g_assert_true(slurm_nodes_offer(usual, "features", "a"));
	g_assert_cmpuint(json_array_size(named), ==, 2);
	g_assert_false(slurm_nodes_offer(named, "features", "b"));
	g_assert_cmpstr(partition, ==, "gpu");
}

static Need after(Need before, Status status, const char *cause, int64_t peak)
{
	g_autoptr(json_t) record = json_object();

	record_status_set(record, status);
	record_cause_set(record, cause);
	record_peak_memory_set(record, peak);
	host_facts_parallel_set(record_host_open(record), 8);
	host_facts_allotted_memory_set(record_host(record), 1000);
	return need_after(before, record);
}

static void test_needs(void)
{
	g_assert_cmpint(after((Need){ 0 }, STATUS_FAILED, "compile-error", 10).memory, ==, 0);
	g_assert_cmpint(after((Need){ 500, 8 }, STATUS_FAILED, "compile-error", 10).memory, ==, 500);
	g_assert_cmpint(after((Need){ 500, 8 }, STATUS_CANCELLED, "", 700).memory, ==, 700);
	g_assert_cmpint(after((Need){ 500, 8 }, STATUS_OK, "", 10).memory, ==, 10);

	Need killed = after((Need){ 0 }, STATUS_FAILED, "oom-kill", 10);
	g_assert_cmpuint(need_parallel(killed, 8, 1000), ==, 4);
	g_assert_cmpuint(need_parallel(killed, 8, 2000), ==, 8);
	g_assert_cmpuint(need_parallel(killed, 8, 1), ==, 1);
	g_assert_cmpuint(need_parallel((Need){ 990, 4 }, 64, 1000), ==, 4);
	g_assert_cmpuint(need_parallel((Need){ 100, 4 }, 64, 1000), ==, 32);
}

static void test_gpus(void)
{
	assert_options("'options': {'require_gpu': true}", "--gres=gpu:1");
	assert_options("'options': {'require_gpu': true}, 'launcher': {'Gres': 'gpu:mi210:1'}",
		       "--gres=gpu:mi210:1");
}

static void test_any_text_gives_plain_names(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(7);

	for (int round = 0; round < 2000; round++) {
		g_autofree char *text = g_strdup(NODES);

		for (int i = 0; i < 3; i++)
			text[g_rand_int_range(random, 0, sizeof(NODES) - 1)] =
				"|,:()\n\xff"[g_rand_int_range(random, 0, 7)];

		g_autoptr(json_t) nodes = slurm_parse_nodes(text, NULL);
		document_each(node, nodes)
			document_each(name, json_object_get(node, "gres"))
				g_assert_null(strpbrk(json_string_value(name), ",:()\n"));
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/slurm/nodes", test_nodes);
	g_test_add_func("/slurm/native-nodes", test_native_nodes);
	g_test_add_func("/slurm/memory", test_memory);
	g_test_add_func("/slurm/own-memory", test_own_memory);
	g_test_add_func("/slurm/partitions", test_partitions);
	g_test_add_func("/slurm/needs", test_needs);
	g_test_add_func("/slurm/gpus", test_gpus);
	g_test_add_func("/slurm/any-text", test_any_text_gives_plain_names);
	return g_test_run();
}

#include "driver/farm/plan/plan.h"

#include <string.h>

#include "base/child.h"
#include "recipe/dependency.h"

/* A recipe is "NAME KEY=VALUE...", at version 1-1 unless it says otherwise. Without a pkgname it has one
 * package. A leading '=' marks it current, '?' unchecked and '!' held. "@NAME VERSION DEPENDENCY..." is a
 * package of the profile's repositories; those come last. */
static void add_line(Plan *plan, const char *line)
{
	const char *marks = "!=?";
	const char *mark = strchr(marks, *line);
	g_auto(GStrv) words = g_strsplit(line + (mark || *line == '@'), " ", -1);
	g_autoptr(GString) text = g_string_new(NULL);

	if (*line == '@') {
		plan_add_package(plan, false, words[0], words[1], STRINGS(NULL),
				 (const char *const *)words + 2);
		return;
	}
	g_string_printf(text, "pkgbase = %s\npkgrel = 1\n%s", words[0],
			strstr(line, "pkgver") ? "" : "pkgver = 1\n");
	for (char **word = words + 1; *word; word++)
		g_string_append_printf(text, "%s\n", *word);
	if (!strstr(line, "pkgname"))
		g_string_append_printf(text, "pkgname = %s\n", words[0]);

	g_autoptr(Srcinfo) srcinfo = srcinfo_parse(text->str, text->len, NULL);
	g_assert_nonnull(srcinfo);
	plan_add_recipe(plan, srcinfo, mark ? RECIPE_HELD + (mark - marks) : RECIPE_WANTED, NULL);
}

static json_t *solve(const char *const *lines)
{
	g_autoptr(Plan) plan = plan_new("riscv64", false);

	for (; *lines; lines++)
		add_line(plan, *lines);
	return plan_solve(plan);
}

/* "a b:nocheck(0) b:again(0,1) c:blocked" */
static void assert_steps(const json_t *plan, const char *expected)
{
	g_autoptr(GString) text = g_string_new(NULL);

	document_each(step, json_object_get(plan, "steps")) {
		const json_t *after = json_object_get(step, "after");

		g_string_append_printf(text, "%s%s%s%s%s", text->len ? " " : "",
				       document_text(step, "pkgbase"),
				       document_flag(step, "nocheck") ? ":nocheck" : "",
				       document_flag(step, "recheck") ? ":again" : "",
				       document_flag(step, "blocked") ? ":blocked" : "");
		document_each(index, after)
			g_string_append_printf(text, "%s%d", index_index ? "," : "(",
					       (int)json_integer_value(index));
		g_string_append(text, json_array_size(after) ? ")" : "");
	}
	g_assert_cmpstr(text->str, ==, expected);
}

static void assert_json(const json_t *plan, const char *key, const char *expected)
{
	g_autofree char *text = json_dumps(json_object_get(plan, key), JSON_COMPACT);

	g_assert_cmpstr(g_strdelimit(text, "\"", '\''), ==, expected);
}

typedef struct {
	const char *name;
	const char *lines[8];
	const char *steps;
} Case;

static const Case CASES[] = {
	{ "kinds", { "d depends=a makedepends=b checkdepends=c", "c", "b", "a" }, "a b c d(0,1,2)" },
	{ "architecture", { "a depends_riscv64=b depends_x86_64=cuda", "b" }, "b a(0)" },
	{ "provider", { "a depends=hip>=6", "old provides=hip=5", "new provides=hip=6.1" }, "new a(0) old" },
	{ "name-before-provider", { "a depends=z", "ng provides=z", "z" }, "z a(0) ng" },
	{ "provider-without-version", { "a depends=v>=1", "b provides=v" }, "a:blocked b" },
	{ "library", { "a depends=libz.so=1-64", "z provides=libz.so" }, "z a(0)" },
	{ "epoch", { "a depends=b>=9", "b epoch=1" }, "b a(0)" },
	{ "split", { "a makedepends=y", "b pkgname=x pkgname=y depends=x" }, "b a(0)" },
	{ "package-depends", { "b pkgname=b depends=c", "c" }, "c b(0)" },
	{ "package-depends-is-no-cycle",
	  { "u makedepends=extra", "b pkgname=b pkgname=extra depends=c", "c depends=b" },
	  "b c(0) u(0,1)" },
	{ "run-time-loop",
	  { "u depends=a", "a pkgname=a depends=b", "b pkgname=b depends=a" },
	  "a b u(0,1)" },
	{ "missing-at-run-time", { "b pkgname=b depends=gone", "u depends=b" }, "b u:blocked(0)" },
	{ "hint-does-not-block", { "b pkgname=b depends=c", "c depends=gone" }, "c:blocked b" },
	{ "check-cycle",
	  { "a checkdepends=b", "b depends=a", "c depends=a" },
	  "a:nocheck b(0) c(0) a:again(0,1)" },
	{ "check-self", { "a checkdepends=a" }, "a:nocheck a:again(0)" },
	{ "check-hub",
	  { "t checkdepends=x checkdepends=y", "x checkdepends=t", "y checkdepends=t" },
	  "t:nocheck x(0) y(0) t:again(0,1,2)" },
	{ "check-with-old", { "a checkdepends=b", "b depends=a", "@b 0-1" }, "a b(0)" },
	{ "check-before-old",
	  { "a depends=b", "b checkdepends=a", "@b 0-1" },
	  "b:nocheck a(0) b:again(0,1)" },
	{ "bootstrap-from-repository", { "a makedepends=b", "b makedepends=a", "@a 0-1" }, "b a(0)" },
	{ "bootstrap-provider", { "rust makedepends=rust", "rust-bin provides=rust" }, "rust-bin rust(0)" },
	{ "provider-outside-cycle",
	  { "a makedepends=v", "b depends=a provides=v", "c provides=v" },
	  "c a(0) b(1)" },
	{ "held", { "a depends=b", "!b depends=c", "c" }, "c a(0)" },
	{ "through-repository", { "a depends=up", "b", "@up 1-1 b" }, "b a(0)" },
	{ "broken-repository", { "a depends=up", "@up 1-1 gone" }, "a:blocked" },
	{ "change-spreads", { "a", "=b depends=a", "=c makedepends=b", "=d" }, "a b(0) c(1)" },
	{ "changed-goes-first", { "=b depends=a", "a depends=b", "@a 1-1", "@b 1-1" }, "a b(0)" },
	{ "unchecked", { "?a checkdepends=b", "=b depends=a" }, "a:again" },
};

static void test_case(const void *data)
{
	const Case *test = data;
	g_autoptr(json_t) plan = solve(test->lines);

	assert_steps(plan, test->steps);
	assert_json(plan, "cycles", "[]");
}

static void test_missing(void)
{
	g_autoptr(json_t) plan = solve(STRINGS("a depends=b>=2 makedepends=gone", "b", "c depends=a", "d"));

	assert_steps(plan, "a:blocked b c:blocked(0) d");
	assert_json(plan, "missing", "['b>=2','gone']");
	assert_json(plan, "missing_details",
		    "[{'dependency':'b>=2','needed_by':['a'],'blocks':['a','c'],'offered':'b=1-1'},"
		    "{'dependency':'gone','needed_by':['a'],'blocks':['a','c']}]");
}

static void test_cycles(void)
{
	g_autoptr(json_t) plan = solve(STRINGS("a makedepends=v", "b depends=a provides=v", "c depends=a",
					       "d", "go makedepends=go"));

	assert_steps(plan, "c:blocked d");
	assert_json(plan, "cycles", "[['a','b'],['go']]");
	assert_json(plan, "cycle_details",
		    "[{'edges':[{'from':'a','to':'b','kind':'makedepends','dependency':'v'},"
		    "{'from':'b','to':'a','kind':'depends','dependency':'a'}],'blocks':['a','b','c']},"
		    "{'edges':[{'from':'go','to':'go','kind':'makedepends','dependency':'go'}],'blocks':['go'"
		    "]}]");
}

static void test_duplicates(void)
{
	g_autoptr(json_t) plan = solve(STRINGS("u depends=x", "x", "big pkgver=2 pkgname=x"));

	assert_steps(plan, "big x u(0,1)");
	assert_json(plan, "duplicates", "[{'pkgname':'x','pkgbases':['x','big']}]");
}

static void test_long_chain(void)
{
	g_autoptr(Plan) plan = plan_new("riscv64", false);

	for (int i = 0; i < 20000; i++) {
		g_autofree char *line = g_strdup_printf("p%d depends=p%d", i, i + 1);
		add_line(plan, line);
	}

	g_autoptr(json_t) solved = plan_solve(plan);
	g_assert_cmpuint(json_array_size(json_object_get(solved, "steps")), ==, 20000);
	assert_json(solved, "missing", "['p20000']");
}

enum {
	SIZE = 12
};

/* Hard edges lead to lower numbers, so there is always a full order; check edges lead anywhere. */
static json_t *solve_random(GRand *random, char kinds[SIZE][SIZE])
{
	g_autoptr(Plan) plan = plan_new("riscv64", false);

	for (int from = SIZE - 1; from >= 0; from--) {
		g_autoptr(GString) line = g_string_new(NULL);

		g_string_printf(line, "%d", from);
		for (int to = 0; to < SIZE; to++) {
			kinds[from][to] = "dc      "[g_rand_int_range(random, to < from ? 0 : 1, 8)];
			if (kinds[from][to] != ' ')
				g_string_append_printf(line, " %sdepends=%d",
						       kinds[from][to] == 'c' ? "check" : "", to);
		}
		add_line(plan, line->str);
	}
	return plan_solve(plan);
}

static void test_random_orders_are_valid(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(7);

	for (int round = 0; round < 300; round++) {
		char kinds[SIZE][SIZE];
		g_autoptr(json_t) plan = solve_random(random, kinds);
		unsigned built_by[2 * SIZE] = { 0 }; /* a step's recipe and all that it waits for, as bits */
		unsigned checked = 0;

		document_each(step, json_object_get(plan, "steps")) {
			int recipe = (int)g_ascii_strtoll(document_text(step, "pkgbase"), NULL, 10);
			bool nocheck = document_flag(step, "nocheck");

			document_each(index, json_object_get(step, "after")) {
				g_assert_cmpint(json_integer_value(index), <, step_index);
				built_by[step_index] |= built_by[json_integer_value(index)];
			}
			for (int to = 0; to < SIZE; to++)
				if (kinds[recipe][to] == 'd' || (kinds[recipe][to] == 'c' && !nocheck))
					g_assert_true(built_by[step_index] & 1U << to);
			built_by[step_index] |= 1U << recipe;
			checked |= nocheck ? 0 : 1U << recipe;
		}
		g_assert_cmpuint(checked, ==, (1U << SIZE) - 1);
	}
}

static void test_versions(void)
{
	g_assert_true(dependency_is_met("a", "a"));
	g_assert_true(dependency_is_met("a=1.0", "a=1.0-3"));
	g_assert_true(dependency_is_met("a>=1.9", "a=1.10-1"));
	g_assert_true(dependency_is_met("a<=2", "a=2-1"));
	g_assert_false(dependency_is_met("a<2", "a=2-1"));
	g_assert_false(dependency_is_met("a>2", "a=2-1"));
	g_assert_false(dependency_is_met("a=1.0-2", "a=1.0-3"));
	g_assert_false(dependency_is_met("a>=1", "a"));
	g_assert_false(dependency_is_met("a", "ab=1"));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_set_nonfatal_assertions();
	for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
		g_autofree char *path = g_strconcat("/plan/order/", CASES[i].name, NULL);
		g_test_add_data_func(path, &CASES[i], test_case);
	}
	g_test_add_func("/plan/missing", test_missing);
	g_test_add_func("/plan/cycles", test_cycles);
	g_test_add_func("/plan/duplicates", test_duplicates);
	g_test_add_func("/plan/long-chain", test_long_chain);
	g_test_add_func("/plan/random", test_random_orders_are_valid);
	g_test_add_func("/plan/versions", test_versions);
	return g_test_run();
}

/* From a table to a routing, and from a routing to the dispatcher's choice. */
#include <sanitizer/lsan_interface.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/files.h"
#include "twins/kit.h"
#include "twins/table.h"

/* NOLINTBEGIN(bugprone-suspicious-include): the dispatcher is no part of the modules' archive */
#include "../../src/twins/dispatcher/routing.c"
#include "../../src/twins/dispatcher/rules.c"
#include "../../src/twins/dispatcher/runs.c"
#include "../../src/twins/dispatcher/words.c"
/* NOLINTEND(bugprone-suspicious-include) */

#define DEBIAN_TABLE "profiles/common/debian/" TWINS_TABLE_FILE
#define ARCH_TABLE "profiles/common/arch/" TWINS_TABLE_FILE
#define HEAD "[twins]\nLibraryPath = /usr/lib\n"
#define GCC "/usr/bin/riscv64-linux-gnu-gcc-14"
#define CC1 "/usr/libexec/gcc/riscv64-linux-gnu/14/cc1"
#define LD "/usr/bin/riscv64-linux-gnu-ld.bfd"
#define CLANG "/usr/lib/llvm-17/bin/clang"
#define GO_COMPILE "/usr/lib/go-1.24/pkg/tool/linux_riscv64/compile"
#define ROCM_CLANG "/opt/rocm/lib/llvm/bin/clang-19"

static char *scratch;

static char *write_file(const char *name, const char *text)
{
	char *path = g_build_filename(scratch, name, NULL);

	g_assert_true(file_write(path, text, -1, 0644, NULL));
	return path;
}

static TwinsTable *load_text(const char *text, GError **error)
{
	g_autofree char *path = write_file("twins.conf", text);

	return twins_table_load(path, machine_find("riscv64"), error);
}

static GString *routing_of(const TwinsTable *table)
{
	GString *routing = twins_routing_new(table, "ld.so", false);

	for (guint i = 0; i < table->entries->len; i++)
		if (!((TwinEntry *)table->entries->pdata[i])->is_for_made)
			twins_routing_add(routing, table, table->entries->pdata[i], "1:15.2.1+r22-3");
	return routing;
}

static TwinsTable *load_shipped(const char *path, const char *machine)
{
	g_autoptr(GError) error = NULL;
	TwinsTable *table = twins_table_load(path, machine_find(machine), &error);

	g_autoptr(json_t) packages = json_array();

	g_assert_no_error(error);
	for (const char *const *name =
		     STRINGS("gcc-14-riscv64-linux-gnu", "gcc-14-aarch64-linux-gnu", "clang-17", "clang-19",
			     "lld-17", "llvm-17", "python3.13-minimal", "libperl5.40", "golang-1.24-go");
	     *name; name++)
		json_array_append_new(packages, json_pack("{ss}", "name", *name));
	g_autofree char *folder = g_build_filename(scratch, "opt/rocm/lib/llvm/bin", NULL);
	g_assert_true(folder_make(folder, NULL));
	g_free(write_file(ROCM_CLANG, ""));
	twins_table_fit(table, packages, (GStrv)STRINGS(scratch));
	return table;
}

/* The command starts with the program's canonical path. The twin root is this machine's own. */
static bool is_twinned(const TwinsTable *table, const char *variable, const char *command)
{
	g_autoptr(GString) text = routing_of(table);
	g_auto(GStrv) argv = g_strsplit(command, " ", -1);
	char *environment[] = { "PATH=/usr/bin", "LANG=C.UTF-8", NULL, NULL, NULL };
	g_auto(GStrv) variables = g_strsplit(variable ?: "", ",", 2);
	char **saved = environ;
	Routing routing;
	Twin twin;

	for (char *at = text->str;
	     (at = memmem(at, text->str + text->len - at, TWINS_ROOT, strlen(TWINS_ROOT)));)
		memset(at, '/', strlen(TWINS_ROOT));
	g_assert_true(routing_parse(&routing, text->str, text->len));
	if (!routing_find(&routing, argv[0], &twin))
		return false;
	twin.path = "/bin/sh";
	memcpy(environment + 2, variables, g_strv_length(variables) * sizeof(*variables));
	environ = environment;
	__lsan_disable();
	bool is_allowed =
		!rules_object(&routing, &twin, &(Call){ argv[0], argv[0], argv, getenv("BUILDING") });
	__lsan_enable();
	environ = saved;
	return is_allowed;
}

typedef struct {
	bool is_twinned;
	const char *command;
	const char *variables;
} Choice;

static void check_choices(const char *path, const Choice *choices, size_t count)
{
	g_autoptr(TwinsTable) table = load_shipped(path, "riscv64");

	for (size_t i = 0; i < count; i++)
		if (is_twinned(table, choices[i].variables, choices[i].command) != choices[i].is_twinned)
			g_test_fail_printf("%s %s", choices[i].variables ?: "", choices[i].command);
}

static void test_debian_choices(void)
{
	static const Choice choices[] = {
		{ true, "/usr/bin/sed s/a/b/" },
		{ true, "/usr/bin/[ a ]" },
		{ false, "/usr/bin/se" },
		{ false, "/build/pkg/usr/bin/sed" },
		{ false, "/usr/bin/grep flags /proc/cpuinfo" },
		{ false, "/usr/bin/sed p", "LANG=de_DE.ISO-8859-1" },
		{ false, "/usr/bin/sed p", "LC_ALL=de_DE" },
		{ true, "/usr/bin/sed p", "LC_ALL=en_US.utf8" },
		{ true, "/usr/bin/sed p", "LD_PRELOAD=" },
		{ true, "/usr/bin/sed p", "LD_PRELOAD=libfakeroot-sysv.so" },
		{ false, "/usr/bin/sed p", "LD_PRELOAD=libfakeroot-sysv.so:/build/mine.so" },
		{ true, "/usr/bin/sed p", "LD_LIBRARY_PATH=/nowhere" },
		{ false, "/usr/bin/sed p", "LD_LIBRARY_PATH=$ORIGIN/../lib" },
		{ false, "/usr/bin/gawk @load\"time\"" },
		{ true, "/usr/bin/printf %s-%5d%% a 1" },
		{ false, "/usr/bin/printf %-8.3Lf 1" },
		{ true, "/usr/bin/seq -w 1 100" },
		{ false, "/usr/bin/seq 0 .5 1" },
		{ false, "/usr/bin/seq 1e3" },
		{ true, "/usr/bin/sort -zu -k2,2n config.log" },
		{ false, "/usr/bin/sort -rg" },
		{ false, "/usr/bin/sort -k 2,2gr" },
		{ false, "/usr/bin/sort --key=2g" },
		{ false, "/usr/bin/sort --sort general-numeric" },
		{ false, CC1 " a.h --output-pch a.h.gch" },
		{ true, GCC " -O2 -c a.c" },
		{ false, GCC " -dumpspecs" },
		{ false, GCC " -### a.c" },
		{ false, GCC " -march=native a.c" },
		{ false, GCC " a.o", "LIBRARY_PATH=/opt/lib" },
		{ true, GCC " -c a.o", "LIBRARY_PATH=/opt/lib,COLLECT_GCC=gcc" },
		{ true, CC1 " -nostdinc -finput-charset=UTF-8 a.c" },
		{ false, CC1 " -fplugin=./mine.so a.c" },
		{ false, CC1 " -fexec-charset=IBM1047 a.c" },
		{ false, CC1 " -isysroot /other a.c" },
		{ true, LD " -plugin-opt=x a.o", "LD_LIBRARY_PATH=/usr/lib/riscv64-linux-gnu/libfakeroot" },
		{ true, LD " a.o", "LD_LIBRARY_PATH=/nowhere" },
		{ false, LD " -plugin /bin/sh a.o" },
		{ false, LD " a.o -plugin" },
		{ true, CLANG " -x hip --offload-arch=gfx1030 -c a.cpp" },
		{ false, CLANG " -Xclang -load -Xclang mine.so a.c" },
		{ true, "/usr/bin/perl -w /opt/rocm/bin/hipcc.pl a.cpp" },
		{ false, "/usr/bin/perl Makefile.PL /usr/bin/automake" },
		{ false, "/usr/bin/perl -MConfig -e1" },
		{ true, "/usr/bin/python3.13 /usr/bin/meson setup" },
		{ false, "/usr/bin/python3.13 setup.py build" },
		{ false, "/usr/bin/python3.13" },
		{ true, "/usr/bin/python3.13 -m build", "BUILDING=1" },
		{ false, "/usr/bin/python3.13 -", "BUILDING=1" },
		{ false, "/usr/bin/python3.13 -VV", "BUILDING=1" },
		{ true, "/usr/bin/perl Makefile.PL -v", "BUILDING=1" },
		{ false, "/usr/bin/perl -V", "BUILDING=1" },
		{ true, "/usr/bin/perl -MExtUtils::Command::MM -e test_harness" },
		{ true, GO_COMPILE " a.go", "GOARCH=riscv64" },
		{ false, GO_COMPILE " a.go" },
		{ true, "/usr/bin/rustc --extern a=liba.rmeta b.rs" },
		{ false, "/usr/bin/rustc --extern a=liba.so b.rs" },
		{ false, "/usr/bin/rustc -vV" },
		{ true, "/usr/bin/gdb --batch -nx -iex set auto-load no -ex file a -ex save gdb-index ." },
		{ false, "/usr/bin/gdb --batch -ex run a" },
	};

	check_choices(DEBIAN_TABLE, choices, G_N_ELEMENTS(choices));
}

static void test_arch_choices(void)
{
	static const Choice choices[] = {
		{ true, "/usr/lib/gcc/riscv64-unknown-linux-gnu/15.2.1/cc1plus a.cpp" },
		{ false, "/usr/bin/gcc -c a.c" },
		{ true, "/usr/lib/go/pkg/tool/linux_riscv64/link a.a", "GOARCH=riscv64" },
		{ true, "/usr/bin/python15.2 setup.py", "BUILDING=1" },
		{ false, "/usr/bin/python15.2 -m pytest" },
		{ true, "/usr/bin/as -o a.o" },
		{ true, ROCM_CLANG " -cc1 -triple amdgcn-amd-amdhsa -aux-triple riscv64-unknown-linux-gnu" },
		{ false,
		  ROCM_CLANG " -cc1 -triple riscv64-unknown-linux-gnu -aux-triple amdgcn-amd-amdhsa -S" },
		{ false, ROCM_CLANG " -x hip -c a.cpp" },
		{ true, "/opt/rocm/lib/llvm/bin/lld -flavor gnu -m elf64_amdgpu --no-undefined -shared" },
		{ false, "/opt/rocm/lib/llvm/bin/lld -m elf64lriscv a.o" },
	};

	check_choices(ARCH_TABLE, choices, G_N_ELEMENTS(choices));
}

static void test_argument_files(void)
{
	g_autoptr(TwinsTable) table = load_shipped(DEBIAN_TABLE, "riscv64");
	g_autofree char *plain = write_file("plain", "-O2\n'-DNAME=a -fplugin=b'\n");
	g_autofree char *inner = write_file("inner", "-O2 \"-fplug\"in\\=./mine.so");
	g_autofree char *at_inner = g_strconcat("@", inner, NULL);
	g_autofree char *outer = write_file("outer", at_inner);
	g_autofree char *at_loop = g_strconcat("@", scratch, "/loop", NULL);
	g_autofree char *loop = write_file("loop", at_loop);
	const char *const paths[] = { plain, "/absent", inner, outer, loop, "/dev/null" };

	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
		g_autofree char *command = g_strconcat(CC1 " @", paths[i], NULL);
		g_assert_cmpint(is_twinned(table, NULL, command), ==, i < 2);
	}
}

static void test_library_path(void)
{
	g_autoptr(TwinsTable) table = load_shipped(DEBIAN_TABLE, "riscv64");
	g_autofree char *variable = g_strconcat("LD_LIBRARY_PATH=/nowhere:", scratch, NULL);
	g_autofree char *text = g_strdup_printf("[twins]\nLibraryPath = %s\n[twin sed]\nPackages = sed\n"
						"Programs = sed\n",
						scratch);
	g_autoptr(TwinsTable) using_scratch = load_text(text, NULL);

	g_assert_true(is_twinned(using_scratch, variable, "/usr/bin/sed"));
	g_free(write_file("libmine.so.1", ""));
	g_assert_false(is_twinned(using_scratch, variable, "/usr/bin/sed"));
	g_assert_true(is_twinned(table, variable, "/usr/bin/sed"));
	g_assert_false(is_twinned(table, variable, LD));
}

static const TwinEntry *find_entry(const TwinsTable *table, const char *name)
{
	for (guint i = 0; i < table->entries->len; i++)
		if (g_str_equal(((TwinEntry *)table->entries->pdata[i])->name, name))
			return table->entries->pdata[i];
	g_assert_not_reached();
}

static bool has_entry(const GString *routing, const char *entry)
{
	return memmem(routing->str, routing->len, entry, strlen(entry) + 1);
}

static void test_later_compilers_need_no_edit(void)
{
	g_autoptr(TwinsTable) table = load_shipped(DEBIAN_TABLE, "riscv64");
	g_autoptr(json_t) packages = json_pack("[{ss} {ss} {ss}]", "name", "gcc-17-riscv64-linux-gnu", "name",
					       "clang-23", "name", "clang-23-doc");

	twins_table_fit(table, packages, NULL);
	g_autoptr(GString) routing = routing_of(table);
	g_assert_true(has_entry(routing, ROUTING_PROGRAM "/usr/libexec/gcc/riscv64-linux-gnu/17/cc1"));
	g_assert_true(has_entry(routing, ROUTING_PROGRAM "/usr/lib/llvm-23/bin/clang"));
	g_assert_cmpstr(find_entry(table, "gcc")->sample, ==, "gcc-17-plugin-dev");
	g_assert_false(has_entry(routing, ROUTING_PART "clang-17"));
}

static void test_a_recipe_has_the_targets_layout(void)
{
	g_autoptr(TwinsTable) table = load_shipped(ARCH_TABLE, "riscv64");
	g_autoptr(GString) found = routing_of(table);

	((TwinEntry *)find_entry(table, "gcc"))->uses_recipe = true;
	g_autoptr(GString) made = routing_of(table);
	g_assert_false(has_entry(found, ROUTING_PROGRAM "/usr/bin/gcc"));
	g_assert_true(has_entry(found, ROUTING_INCLUDE "/usr/local/include"));
	g_assert_true(has_entry(made, ROUTING_TWIN TWINS_ROOT "/opt/twin/usr/bin/gcc"));
	g_assert_true(has_entry(made, ROUTING_TWIN TWINS_ROOT
				"/opt/twin/usr/lib/gcc/riscv64-unknown-linux-gnu/15.2.1/cc1"));
}

static void test_versions(void)
{
	g_autoptr(TwinsTable) debian = load_shipped(DEBIAN_TABLE, "aarch64");
	g_autoptr(TwinsTable) arch = load_shipped(ARCH_TABLE, "loong64");

	g_assert_true(twins_same_version(find_entry(debian, "gcc")->rebuild, "14.2.0-19", "14.2.0-19.1"));
	g_assert_false(twins_same_version(find_entry(debian, "gcc")->rebuild, "14.2.0-19", "14.2.0-18.1"));
	g_assert_false(twins_same_version(find_entry(debian, "bash")->rebuild, "5.2.37-2", "5.2.37-2.131"));
	g_assert_true(twins_same_version(find_entry(arch, "sed")->rebuild, "4.9-3.1", "4.9-3"));
	g_assert_false(twins_same_version(find_entry(arch, "sed")->rebuild, "4.9-3", "4.9-4"));
	g_assert_false(twins_same_version(find_entry(arch, "sed")->rebuild, "4.9.1-3", "4.9-3"));
	g_assert_true(twins_same_version(find_entry(arch, "gcc")->rebuild, "15.1.0-3", "15.1.0-1"));
	g_assert_false(twins_same_version(find_entry(arch, "gcc")->rebuild, "15.1.1+r7-1", "15.1.0-1"));
	g_assert_cmpstr(find_entry(arch, "gcc")->twin_packages[0], ==, "loongarch64-linux-gnu-gcc");
	g_assert_cmpstr(find_entry(debian, "binutils")->packages[0], ==, "binutils-aarch64-linux-gnu");
}

static void test_faulty_tables(void)
{
	static const char *const cases[][2] = {
		{ "", "lacks LibraryPath" },
		{ HEAD "Format = 2\n", "Upgrade" },
		{ HEAD "Rebuild = (\n", ":3: *regular expression" },
		{ HEAD "[twin a]\nPrograms = a\n", "lacks Packages" },
		{ HEAD "[twin a/b]\nPrograms = a\n", "[twin a], which is missing" },
		{ HEAD "[twin a]\nPackages = a=\n", ":4: *NAME=TWIN-NAME" },
		{ HEAD "[twin a]\nPackages = a\nProgramss = a\n", ":5: *LIST.TOPIC" },
		{ HEAD "[twin a]\nPackages = a\nProgram = a\n", ":5: unknown key" },
		{ HEAD "[twin a]\nPackages = a-{arch}\n", ":4: *no variables but" },
		{ HEAD "[twin a]\nPackages = a\nReplace = /a=>/longer\n", ":5: *no longer than" },
		{ HEAD "[twin a]\nPackages = a\nReplace = /a\n", ":5: *OLD=>NEW" },
		{ HEAD "[twin a]\nPackages = a\nRedirect = =>/a\n", ":5: *OLD=>NEW" },
		{ HEAD "[twin a]\nPackages = a\nIncludes.x = c:include\n", ":5: *absolute" },
		{ HEAD "[twin a]\nPackages = a\nAudit = maybe\n", ":5: *yes or no" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;
		g_autofree char *pattern = g_strconcat("*", cases[i][1], "*", NULL);
		g_assert_null(load_text(cases[i][0], &error));
		g_assert_error(error, FERRY_ERROR, ERROR_INPUT);
		if (!g_pattern_match_simple(pattern, error->message))
			g_test_fail_printf("'%s' lacks '%s'", error->message, cases[i][1]);
	}
}

static void test_table_as_saved_on_windows(void)
{
	g_autofree char *clean = file_read(DEBIAN_TABLE, 1 << 20, NULL, NULL);
	g_autoptr(GString) text = g_string_new(clean);

	g_string_replace(text, "\n", " \r\n", 0);
	g_string_prepend(text, "\xef\xbb\xbf");
	g_autoptr(TwinsTable) table = load_shipped(DEBIAN_TABLE, "riscv64");
	g_autofree char *path = write_file("twins.conf", text->str);
	g_autoptr(TwinsTable) saved = load_shipped(path, "riscv64");
	g_autoptr(GString) expected = routing_of(table);
	g_autoptr(GString) found = routing_of(saved);
	g_assert_cmpmem(found->str, found->len, expected->str, expected->len);
}

/* A damaged table is refused, or gives a routing in which every program has its twin. */
static void test_damaged_tables(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(4);
	g_autofree char *clean = file_read(ARCH_TABLE, 1 << 20, NULL, NULL);
	static const char marks[] = "=[]/{}. \n>:";
	int accepted = 0;

	for (int round = 0; round < 25; round++) {
		g_autofree char *text = g_strdup(clean);
		for (int i = 0; i < 2; i++)
			text[g_rand_int_range(random, 0, strlen(clean))] =
				marks[g_rand_int_range(random, 0, strlen(marks))];
		g_autoptr(TwinsTable) table = load_text(text, NULL);
		if (!table)
			continue;
		g_autoptr(GString) bytes = routing_of(table);
		Routing routing;
		Twin twin;
		g_assert_true(routing_parse(&routing, bytes->str, bytes->len));
		for (const char *program = routing_get(routing.parts, ROUTING_PROGRAM); program;
		     program = routing_next(routing.parts, ROUTING_PROGRAM, program))
			g_assert_true(routing_find(&routing, program, &twin) &&
				      g_str_has_prefix(twin.path, TWINS_ROOT));
		accepted++;
	}
	g_assert_cmpint(accepted, >, 0);
}

static json_t *read_back(const Runs *runs)
{
	g_autofree char *path = g_build_filename(scratch, "runs", NULL);

	g_assert_true(file_write(path, runs, sizeof(*runs), 0644, NULL));
	return twins_kit_read_runs(scratch, NULL);
}

static void test_runs(void)
{
	g_autofree Runs *runs = g_new0(Runs, 1);

	runs_program(runs, "sed", "")->native += 2;
	runs_program(runs, "perl", "")->emulated_nanoseconds = 1500000000;
	runs_program(runs, "perl", "")->emulated++;
	for (int i = 0; i < 3 * RUNS_PROGRAM_LIMIT; i++) {
		g_autofree char *name = g_strdup_printf("test-%d", i);
		runs_program(runs, name, "")->emulated++;
	}
	runs_report(&runs->shortfall, "make", "load a.so");
	runs_report(&runs->shortfall, "bash", "load b.so");
	g_autoptr(json_t) summary = read_back(runs);
	const json_t *costliest = json_array_get(json_object_get(summary, "programs"), 0);
	g_assert_cmpint(document_integer(summary, "native"), ==, 2);
	g_assert_cmpint(document_integer(summary, "emulated"), ==, 3 * RUNS_PROGRAM_LIMIT + 1);
	g_assert_cmpstr(document_text(costliest, "name"), ==, "perl");
	g_assert_cmpfloat(json_real_value(json_object_get(costliest, "seconds")), ==, 1.5);
	g_assert_cmpstr(document_text(json_object_get(summary, "shortfall"), "twin"), ==, "make");
	g_assert_null(json_object_get(summary, "difference"));

	/* A build may write anything there. */
	memset(runs, 0xff, sizeof(*runs));
	g_autoptr(json_t) garbage = read_back(runs);
	g_autofree char *digest = document_digest(garbage);
	g_assert_cmpint(document_integer(garbage, "native"), >, 0);
}

static void test_unwrap(void)
{
	static const char *const cases[][2] = {
		{ TWINS_ROOT "/ld.so --preload x --argv0 cc /twin -c", "cc -c" },
		{ SANDBOX_QEMU " -0 cc -- /usr/bin/cc -c", "cc -c" },
		{ SANDBOX_QEMU " -cpu rv64 -0 cc -- /usr/bin/cc -c", "cc -c" },
		{ SANDBOX_QEMU " /usr/bin/cc cc -c", "cc -c" },
		{ "ld.so --argv0 cc /twin", "ld.so --argv0 cc /twin" },
		{ TWINS_ROOT "/ld.so --argv0 cc", TWINS_ROOT "/ld.so --argv0 cc" },
		{ "", "" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_auto(GStrv) argv = g_strsplit(cases[i][0], " ", -1);
		g_auto(GStrv) command = twins_kit_unwrap((const char *const *)argv);
		g_autofree char *text = g_strjoinv(" ", command);
		g_assert_cmpstr(text, ==, cases[i][1]);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_autoptr(Scratch) folder = scratch_new(g_get_tmp_dir(), NULL);

	scratch = folder;
	g_test_add_func("/twins/debian-choices", test_debian_choices);
	g_test_add_func("/twins/arch-choices", test_arch_choices);
	g_test_add_func("/twins/argument-files", test_argument_files);
	g_test_add_func("/twins/library-path", test_library_path);
	g_test_add_func("/twins/versions", test_versions);
	g_test_add_func("/twins/later-compilers", test_later_compilers_need_no_edit);
	g_test_add_func("/twins/recipe-layout", test_a_recipe_has_the_targets_layout);
	g_test_add_func("/twins/faulty-tables", test_faulty_tables);
	g_test_add_func("/twins/table-as-saved-on-windows", test_table_as_saved_on_windows);
	g_test_add_func("/twins/damaged-tables", test_damaged_tables);
	g_test_add_func("/twins/runs", test_runs);
	g_test_add_func("/twins/unwrap", test_unwrap);
	return g_test_run();
}

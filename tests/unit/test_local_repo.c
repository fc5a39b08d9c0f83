#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/files.h"
#include "repo/database.h"
#include "store/store.h"
#include "store/tree.h"

static char *in_scratch(const char *name)
{
	return g_build_filename(g_get_user_cache_dir(), g_test_get_path(), name, NULL);
}

static char *run(const char *folder, const char *const *argv)
{
	g_autoptr(GError) error = NULL;
	char *output = NULL;

	child_check(&(Child){ .argv = argv, .folder = folder }, &output, &error);
	g_assert_no_error(error);
	return output;
}

static void write_text(const char *folder, const char *name, const char *text)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);

	g_assert_true(file_write(path, text, -1, 0644, NULL));
}

static char *make_package(const char *name, const char *base, const char *version, const char *more)
{
	g_autofree char *parent = in_scratch("made");
	g_autoptr(Scratch) folder = scratch_new(parent, NULL);
	g_autofree char *pkginfo = g_strdup_printf("# made by a test\npkgname = %s\npkgbase = %s\npkgver = "
						   "%s\npkgdesc = \narch = riscv64\nsize = 1\n%s",
						   name, base, version, more);
	char *path = g_strdup_printf("%s/%s-%s-riscv64.pkg.tar.gz", parent, name, version);

	write_text(folder, ".PKGINFO", pkginfo);
	write_text(folder, "payload", name);
	g_free(run(folder, STRINGS("bsdtar", "-czf", path, ".PKGINFO", "payload")));
	return path;
}

static void add(const char *folder, const char *name, const char *version, const char *more)
{
	g_autofree char *file = make_package(name, name, version, more);
	g_autoptr(json_t) build = json_pack("{ss}", "inputs", version);
	g_autoptr(GError) error = NULL;

	local_repo_add(folder, name, STRINGS(file), build, NULL, &error);
	g_assert_no_error(error);
}

static void assert_pacman(const char *folder, const char *name, const char *const *operation,
			  const char *expected)
{
	g_autofree char *dbpath = in_scratch("pacman");
	g_autofree char *text = g_strdup_printf(
		"[options]\nArchitecture = riscv64\nSigLevel = Never\n[%s]\nServer = file://%s\n", name,
		folder);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	g_assert_true(folder_make(dbpath, NULL));
	write_text(dbpath, "conf", text);
	if (geteuid() != 0)
		g_strv_builder_add_many(builder, "unshare", "-r", NULL);
	g_strv_builder_add_many(builder, "pacman", "--config=conf", "--logfile=log", "--dbpath", dbpath,
				NULL);
	g_strv_builder_addv(builder, (const char **)operation);

	g_auto(GStrv) argv = g_strv_builder_end(builder);
	g_autofree char *output = run(dbpath, (const char *const *)argv);
	if (!g_str_has_suffix(output, expected))
		g_error("pacman printed \"%s\", not \"%s\"", output, expected);
}

static LocalRepo *open_repo(const char *folder)
{
	g_autoptr(GError) error = NULL;
	LocalRepo *repo = local_repo_open(folder, "riscv64", &error);

	g_assert_no_error(error);
	return repo;
}

static void assert_refused(const char *folder, const char *arch, const char *cause)
{
	g_autoptr(GError) error = NULL;

	g_assert_null(local_repo_open(folder, arch, &error));
	g_assert_error(error, FERRY_ERROR, ERROR_INPUT);
	g_assert_nonnull(strstr(error->message, cause));
}

static void test_pacman_reads_it(void)
{
	g_autofree char *folder = in_scratch("rocm");

	add(folder, "lib", "1-1", "provides = virtual=3\n");
	add(folder, "app", "1-1", "depend = virtual>=2\n");
	assert_pacman(folder, "rocm", STRINGS("-Syp", "--print-format=%n %v", "app"), "lib 1-1\napp 1-1\n");
	assert_pacman(folder, "rocm", STRINGS("-Fyl", "app"), "app payload\n");

	/* Within the same second, too. */
	add(folder, "lib", "1:2-1", "provides = virtual=3\n");
	assert_pacman(folder, "rocm", STRINGS("-Syp", "--print-format=%n %v", "app"), "lib 1:2-1\napp 1-1\n");
	assert_refused(folder, "x86_64", "one --local-repo for each architecture");
}

static void test_dropped_split_package_goes(void)
{
	g_autofree char *folder = in_scratch("local");
	g_autofree char *main = make_package("a", "a", "1-1", "");
	g_autofree char *docs = make_package("a-docs", "a", "1-1", "");
	g_autoptr(json_t) build = json_object();
	g_autofree char *signature = g_strconcat(main, ".sig", NULL);
	g_autofree char *published = g_build_filename(folder, strrchr(signature, '/'), NULL);

	g_assert_true(file_write(signature, "signed", -1, 0644, NULL));
	g_assert_true(local_repo_add(folder, "a", STRINGS(main, docs), build, NULL, NULL));
	/* Only a writer with a key can tell whose signature that is, and sign the database with it. */
	g_assert_false(file_exists(published));
	assert_pacman(folder, "pkgferry", STRINGS("-Syl"), "pkgferry a 1-1\npkgferry a-docs 1-1\n");
	add(folder, "a", "2-1", "");
	assert_pacman(folder, "pkgferry", STRINGS("-Syl"), "pkgferry a 2-1\n");
}

static void test_shared_with_repo_add(void)
{
	g_autofree char *folder = in_scratch("made");
	g_autofree char *first = make_package("first", "first", "1-1", "");
	g_autofree char *third = make_package("third", "third", "1-1", "");

	g_free(run(folder, STRINGS("repo-add", "-q", "mine.db.tar.zst", first)));
	add(folder, "second", "1-1", "depend = first\n");
	g_free(run(folder, STRINGS("repo-add", "-q", "mine.db.tar.zst", third)));
	assert_pacman(folder, "mine", STRINGS("-Syl"), "mine first 1-1\nmine second 1-1\nmine third 1-1\n");

	g_autoptr(LocalRepo) repo = open_repo(folder);
	g_assert_cmpuint(package_set_list(local_repo_packages(repo))->len, ==, 3);
	g_assert_null(local_repo_build(repo, "first"));
	g_assert_true(local_repo_holds_build(repo, local_repo_build(repo, "second")));
}

static void *add_five(void *letter)
{
	g_autofree char *folder = in_scratch("busy");

	for (int i = 0; i < 5; i++) {
		g_autofree char *name = g_strdup_printf("%s%d", (char *)letter, i);

		add(folder, name, "1-1", "");

		g_autoptr(LocalRepo) repo = open_repo(folder);
		g_assert_true(local_repo_holds_build(repo, local_repo_build(repo, name)));
	}
	return NULL;
}

static void test_concurrent_writers(void)
{
	g_autofree char *folder = in_scratch("busy");
	GThread *threads[] = { g_thread_new(NULL, add_five, "a"), g_thread_new(NULL, add_five, "b"),
			       g_thread_new(NULL, add_five, "c") };

	for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
		g_thread_join(threads[i]);

	g_autoptr(LocalRepo) repo = open_repo(folder);
	g_assert_cmpuint(package_set_list(local_repo_packages(repo))->len, ==, 15);
}

static void test_damage(void)
{
	g_autofree char *folder = in_scratch("r");
	g_autofree char *junk = in_scratch("junk-1-1-any.pkg.tar.gz");
	g_autoptr(json_t) build = json_object();

	add(folder, "a", "1-1", "");
	write_text(folder, "r.db.tar.gz.lck", "pkgferry\n"); /* as a killed driver leaves it */
	add(folder, "b", "1-1", "");
	g_assert_true(file_write(junk, "junk", -1, 0644, NULL));
	g_assert_false(local_repo_add(folder, "a", STRINGS(junk), build, NULL, NULL));
	write_text(folder, "b-1-1-riscv64.pkg.tar.gz", "cut");

	LocalRepo *repo = open_repo(folder);
	g_assert_true(local_repo_holds_build(repo, local_repo_build(repo, "a")));
	g_assert_false(local_repo_holds_build(repo, local_repo_build(repo, "b")));
	local_repo_close(repo);

	write_text(folder, LOCAL_REPO_NOTES, "{\"format\": 3}");
	assert_refused(folder, "riscv64", "newer than this pkgferry");
	write_text(folder, LOCAL_REPO_NOTES, "{\"format\": 1");
	assert_refused(folder, "riscv64", "Restore it, or remove it");
	write_text(folder, "r.db.tar.gz", "not an archive");
	assert_refused(folder, "riscv64", "r.db.tar.gz");
	write_text(folder, "other.db.tar.xz", "");
	assert_refused(folder, "riscv64", "more than one database");
}

static void test_export_and_extend(void)
{
	g_autofree char *folder = in_scratch("r");
	g_autoptr(GPtrArray) wanted = g_ptr_array_new();
	g_autoptr(json_t) added = json_array();

	add(folder, "app", "1-1", "depend = virtual\ndepend = glibc\n");
	add(folder, "lib", "1-1", "provides = virtual\n");
	add(folder, "unrelated", "1-1", "");
	g_ptr_array_add(wanted, "app");

	g_autoptr(LocalRepo) repo = open_repo(folder);
	g_autoptr(GPtrArray) packages = package_set_closure(local_repo_packages(repo), NULL, wanted);
	g_autoptr(json_t) tree = local_repo_export(repo, packages, NULL);
	g_assert_cmpuint(json_array_size(tree), ==, 3);
	g_assert_true(store_has(document_text(tree_find(tree, "lib-1-1-riscv64.pkg.tar.gz"), "sha256")));

	g_autofree char *newer = make_package("lib", "lib", "2-1", "");
	g_assert_true(tree_add_file(added, "lib-2-1-riscv64.pkg.tar.gz", newer, NULL));

	json_array_insert(added, 0, tree_find(tree, "lib-1-1-riscv64.pkg.tar.gz"));
	json_array_insert(added, 0, tree_find(tree, "app-1-1-riscv64.pkg.tar.gz"));

	g_autoptr(json_t) extended = local_repo_from_files(added, NULL);
	g_autofree char *database = store_path(document_text(tree_find(extended, "local.db"), "sha256"));
	g_autofree char *listing = run(NULL, STRINGS("bsdtar", "-tf", database));
	g_assert_cmpstr(listing, ==, "app-1-1/\napp-1-1/desc\nlib-2-1/\nlib-2-1/desc\n");
	g_assert_true(tree_validate(extended, NULL));
}

static void test_format_1(void)
{
	g_autoptr(LocalRepo) repo = open_repo("tests/fixtures/formats/local-repo-1");
	const json_t *build = local_repo_build(repo, "hello");

	g_assert_true(document_flag(build, "stage0"));
	g_assert_cmpuint(strlen(document_text(build, "inputs")), ==, 64);
	g_assert_cmpint(document_integer(local_repo_usage(repo, "hello"), "peak_memory"), ==, 52428800);
}

static void test_format_2(void)
{
	g_autoptr(LocalRepo) repo = open_repo("tests/fixtures/formats/local-repo-2");
	const json_t *used = json_object_get(local_repo_build(repo, "hello"), "used");

	g_assert_cmpstr(document_text(json_object_get(used, "files"), "PKGBUILD"), ==, "3456789abcdef012");
	g_assert_nonnull(local_repo_rebuild_mark(repo, "hello"));
}

static void test_damaged_entries_are_refused_or_safe(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(7);
	g_autofree char *sha256 = g_strnfill(64, 'a');
	unsigned accepted = 0;

	for (int round = 0; round < 2000; round++) {
		g_autoptr(GString) desc = g_string_new(NULL);

		g_string_printf(desc, "%%FILENAME%%\na.pkg.tar\n\n%%SHA256SUM%%\n%s\n\n", sha256);
		repo_entry_translate("pkgname = a\npkgver = 1-1\ndepend = b\ndepend = %NAME%\n", desc);
		desc->str[g_rand_int_range(random, 0, (int)desc->len)] =
			"\n/%."[g_rand_int_range(random, 0, 4)];

		g_autoptr(RepoPackage) package = repo_package_parse(desc->str);
		accepted += package != NULL;
		g_assert_true(!package ||
			      (!strchr(package->filename, '/') && g_str_equal(package->name, "a")));
	}
	g_assert_cmpuint(accepted, >, 100);
}

int main(int argc, char **argv)
{
	g_autoptr(Scratch) scratch = scratch_new(g_get_tmp_dir(), NULL);

	g_setenv("XDG_CACHE_HOME", scratch, true);
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/local-repo/pacman", test_pacman_reads_it);
	g_test_add_func("/local-repo/dropped-split-package", test_dropped_split_package_goes);
	g_test_add_func("/local-repo/repo-add", test_shared_with_repo_add);
	g_test_add_func("/local-repo/concurrent-writers", test_concurrent_writers);
	g_test_add_func("/local-repo/damage", test_damage);
	g_test_add_func("/local-repo/export", test_export_and_extend);
	g_test_add_func("/local-repo/format-1", test_format_1);
	g_test_add_func("/local-repo/format-2", test_format_2);
	g_test_add_func("/local-repo/damaged-entries", test_damaged_entries_are_refused_or_safe);
	return g_test_run();
}

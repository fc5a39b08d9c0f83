#include "job/ccache.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/embed.h"
#include "base/files.h"
#include "base/lock.h"
#include "base/node.h"
#include "job/folder.h"
#include "root/packages.h"

#define CACHE_INSIDE SANDBOX_RUN "/ccache"
#define COMPILER_CHECK SANDBOX_RUN "/ccache-compiler"
#define STATISTICS "ccache-statistics"

EMBED_FILE(ccache_script, "src/job/scripts/ccache.sh");
EMBED_FILE(ccache_compiler_script, "src/job/scripts/ccache_compiler.sh");

void ccache_add_to_root(Job *job)
{
	RootSource source = job_root_source(job);
	g_autoptr(GError) fault = NULL;

	if (!job->options.ccache || root_package(job->root, CCACHE_PACKAGE))
		return;
	g_autoptr(json_t) packages =
		root_list_with(&source, job->root->installed, STRINGS(CCACHE_PACKAGE), &fault);
	Root *root = packages ? root_from_packages(&source, job->base, packages, &fault) : NULL;
	if (!root) {
		reporter_warn(job->reporter, "building without ccache: %s", fault->message);
		job->options.ccache = false;
		return;
	}
	root_free(job->root);
	job->root = root;
}

static void list_additions(const Job *job, GString *conf)
{
	g_autoptr(json_t) added =
		packages_without(job->root->installed, record_installed(job->record), BY_NAME);
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

	packages_each(package, added)
		g_ptr_array_add(names, g_strjoin("-", package.name, package.version, package.arch, NULL));
	g_ptr_array_add(names, NULL);
	job_append_array(conf, "pkgferry_additions", (char **)names->pdata);
}

/* A wrapper such as hipcc stays the same while the compiler behind it is upgraded, so the whole root counts.
 * And whoever turns twins off wants to see the emulated compiler's work. */
static void identify_compilers(const Job *job, Sandbox *sandbox)
{
	g_autofree char *skipped = g_strjoinv(" ", job->options.skip_twins);
	g_autofree char *identity =
		g_strjoin(" ", *job->root->keys, twin_mode_name(job->options.twins), skipped, NULL);
	g_autoptr(GString) binds = g_string_new(NULL);

	for (guint i = 0; i < job->options.binds->len; i++) {
		const Bind *bind = &g_array_index(job->options.binds, Bind, i);
		g_autofree char *source = bind_host_path(bind);
		g_autofree char *target = g_canonicalize_filename(bind->target ?: source, "/");
		g_string_append_printf(binds, "%s\n", target);
	}
	sandbox_setenv(sandbox, "PKGFERRY_CCACHE_ROOT", identity);
	sandbox_setenv(sandbox, "PKGFERRY_CCACHE_BINDS", binds->str);
	sandbox_add_file(sandbox, COMPILER_CHECK, ccache_compiler_script);
}

char *ccache_lock_path(const char *scratch, const char *pkgbase)
{
	return g_strconcat(scratch, "/locks/ccache-", pkgbase, NULL);
}

bool ccache_enter(const Job *job, Sandbox *sandbox, GError **error)
{
	static const char *const variables[][2] = {
		{ "CCACHE_DIR", CACHE_INSIDE },
		{ "CCACHE_STATSLOG", "/logdest/" STATISTICS },
		{ "CCACHE_COMPILERCHECK", "/bin/bash " COMPILER_CHECK " %compiler%" },
		{ "CCACHE_TEMPDIR", "/tmp/.ccache-temporary" },
		/* A header that configure has just written is judged by its content, like any other. */
		{ "CCACHE_SLOPPINESS", "include_file_mtime,include_file_ctime" },
		{ "CMAKE_C_COMPILER_LAUNCHER", "ccache" },
		{ "CMAKE_CXX_COMPILER_LAUNCHER", "ccache" },
		{ "CMAKE_HIP_COMPILER_LAUNCHER", "ccache" },
	};
	const char *pkgbase = record_pkgbase(job->record);

	if (!job->options.ccache || !*pkgbase)
		return true;
	g_autofree char *owner = g_strdup_printf("%s-%u", job->profile->arch, job->identity.builder_uid);
	g_autofree char *folder = paths_scratch("ccache", owner, pkgbase, NULL);
	g_autofree char *lock = ccache_lock_path(node_scratch(NULL), pkgbase);
	/* The lock stays until this process ends. */
	if (lock_take(lock, LOCK_SHARED, "the compiler cache", job->reporter, error) < 0 ||
	    !folder_make(folder, error))
		return false;
	if (chown(folder, job->identity.builder_uid, job->identity.builder_gid) < 0 ||
	    utimensat(AT_FDCWD, folder, NULL, 0) < 0)
		return error_set_errno(error, ERROR_HOST, "cannot give %s to the builder", folder);
	sandbox_mount(sandbox, MOUNT_WRITABLE, folder, CACHE_INSIDE);
	for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
		sandbox_setenv(sandbox, variables[i][0], variables[i][1]);
	identify_compilers(job, sandbox);
	g_autoptr(GString) conf = g_string_new(g_hash_table_lookup(sandbox->files, "/etc/makepkg.conf"));
	list_additions(job, conf);
	g_string_append(conf, ccache_script);
	sandbox_add_file(sandbox, "/etc/makepkg.conf", conf->str);
	return true;
}

void ccache_report(Job *job)
{
	g_autofree char *logdest = job_work_path(job->id, "logdest");
	int fd = job->options.ccache ? file_open_beneath(logdest, STATISTICS, NULL) : -1;
	FILE *statistics = fd >= 0 ? fdopen(fd, "r") : NULL;
	int hits = 0, misses = 0;
	char line[256];

	if (!statistics)
		return;
	while (fgets(line, sizeof(line), statistics)) {
		hits += g_str_equal(line, "direct_cache_hit\n") ||
			g_str_equal(line, "preprocessed_cache_hit\n");
		misses += g_str_equal(line, "cache_miss\n");
	}
	fclose(statistics);
	reporter_step(job->reporter, "ccache: %d hits, %d misses", hits, misses);
	record_ccache_set(job->record, json_pack("{si si}", "hits", hits, "misses", misses));
}

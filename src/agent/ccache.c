#include "agent/ccache.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/job_folder.h"
#include "base/files.h"
#include "base/paths.h"

#define CACHE_INSIDE SANDBOX_RUN "/ccache"
#define STATISTICS "ccache-statistics"

/* Links in PATH catch compilers that are called by name, and only those that the root has, so that a
 * configure script finds what it would without. CMake's launchers catch those that are called by path. */
static const char makepkg_conf[] =
	"if [[ $PATH != /tmp/.ccache:* ]]; then\n"
	"  [[ -d /tmp/.ccache ]] || mkdir /tmp/.ccache\n"
	"  for _compiler in cc c++ gcc g++ clang clang++ \"$CHOST\"-{gcc,g++}; do\n"
	"    if [[ ! -L /tmp/.ccache/$_compiler ]] && type -P \"$_compiler\" >/dev/null; then\n"
	"      ln -s /usr/bin/ccache \"/tmp/.ccache/$_compiler\"\n"
	"    fi\n"
	"  done\n"
	"  export PATH=/tmp/.ccache:$PATH\n"
	"fi\n";

bool ccache_enter(const Job *job, Sandbox *sandbox, GError **error)
{
	static const char *const variables[][2] = {
		{ "CCACHE_DIR", CACHE_INSIDE },
		{ "CCACHE_STATSLOG", "/logdest/" STATISTICS },
		{ "CCACHE_TEMPDIR", "/tmp/.ccache-temporary" },
		/* A header that configure has just written is judged by its content, like any other. */
		{ "CCACHE_SLOPPINESS", "include_file_mtime,include_file_ctime" },
		{ "CMAKE_C_COMPILER_LAUNCHER", "ccache" },
		{ "CMAKE_CXX_COMPILER_LAUNCHER", "ccache" },
		{ "CMAKE_HIP_COMPILER_LAUNCHER", "ccache" },
	};
	const char *pkgbase = document_string(json_object_get(job->record, "recipe"), "pkgbase");

	if (!job->options.ccache || !pkgbase)
		return true;
	g_autofree char *owner = g_strdup_printf("%s-%u", job->profile->arch, job->identity.builder_uid);
	g_autofree char *folder = paths_cache("ccache", owner, pkgbase, NULL);
	if (!folder_make(folder, error))
		return false;
	if (chown(folder, job->identity.builder_uid, job->identity.builder_gid) < 0 ||
	    utimensat(AT_FDCWD, folder, NULL, 0) < 0)
		return error_set_errno(error, ERROR_HOST, "cannot give %s to the builder", folder);
	sandbox_mount(sandbox, MOUNT_WRITABLE, folder, CACHE_INSIDE);
	for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
		sandbox_setenv(sandbox, variables[i][0], variables[i][1]);
	/* A wrapper such as hipcc stays the same while the compiler behind it is upgraded. */
	g_autofree char *check = g_strconcat("string:", *job->root->keys, NULL);
	sandbox_setenv(sandbox, "CCACHE_COMPILERCHECK", check);
	g_autofree char *text =
		g_strconcat(g_hash_table_lookup(sandbox->files, "/etc/makepkg.conf"), makepkg_conf, NULL);
	sandbox_add_file(sandbox, "/etc/makepkg.conf", text);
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
	json_object_set_new(job->record, "ccache", json_pack("{si si}", "hits", hits, "misses", misses));
}

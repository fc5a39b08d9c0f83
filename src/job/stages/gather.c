/* Sends the errands of a build ahead of it, in a describe job, while the driver is there. The build may start
 * hours later, and gets the answers with its request. Roots are resolved, and as a rule not installed.
 *
 * Packages that are not built yet have stand-ins, which hold the metadata that their recipes promise. Nothing
 * here fails: the build comes upon the same fault, and has the log for it. */
#include "job/stages/stages.h"

#include <string.h>

#include "base/archives.h"
#include "job/folder.h"
#include "job/sources/sources.h"
#include "model/downloads.h"
#include "store/errands.h"
#include "store/store.h"
#include "store/tree.h"

static char *promised_metadata(const Srcinfo *srcinfo, const char *pkgname, const char *arch)
{
	static const char *const keys[][2] = { { "depends", "depend" },
					       { "provides", "provides" },
					       { "conflicts", "conflict" } };
	g_autofree char *version = srcinfo_version(srcinfo);
	GString *text = g_string_new(NULL);

	g_string_printf(text, "pkgname = %s\npkgbase = %s\npkgver = %s\narch = any\nsize = 0\n", pkgname,
			srcinfo_pkgbase(srcinfo), version);
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		g_auto(GStrv) values = srcinfo_values(srcinfo, pkgname, keys[i][0], arch);
		for (char **value = values; *value; value++)
			g_string_append_printf(text, "%s = %s\n", keys[i][1], *value);
	}
	return g_string_free(text, FALSE);
}

static bool write_stand_in(const char *path, const char *metadata)
{
	g_autoptr(ArchiveWriter) tar = archive_write_new();
	g_autoptr(ArchiveEntry) entry = archive_entry_new();

	archive_entry_set_pathname(entry, ".PKGINFO");
	archive_entry_set_mode(entry, AE_IFREG | 0644);
	archive_entry_set_size(entry, (la_int64_t)strlen(metadata));
	archive_write_set_format_ustar(tar);
	return archive_write_open_filename(tar, path) == ARCHIVE_OK &&
	       archive_write_header(tar, entry) == ARCHIVE_OK &&
	       archive_write_data(tar, metadata, strlen(metadata)) >= 0 &&
	       archive_write_close(tar) == ARCHIVE_OK;
}

json_t *gather_stand_ins(const Srcinfo *srcinfo, const char *arch)
{
	g_auto(GStrv) pkgnames = srcinfo_pkgnames(srcinfo);
	g_autofree char *version = srcinfo_version(srcinfo);
	g_autoptr(Scratch) scratch = store_scratch(NULL);
	json_t *tree = json_array();

	for (char **pkgname = pkgnames; scratch && *pkgname; pkgname++) {
		g_autofree char *name = g_strconcat(*pkgname, "-", version, "-any.pkg.tar", NULL);
		g_autofree char *path = g_build_filename(scratch, name, NULL);
		g_autofree char *metadata = promised_metadata(srcinfo, *pkgname, arch);

		if (!srcinfo_excludes(srcinfo, *pkgname, arch) && write_stand_in(path, metadata))
			tree_add_file(tree, name, path, NULL);
	}
	return tree;
}

/* The packages of the jobs before it may change the base too. */
static bool foresee_base(Job *job)
{
	if (!json_array_size(request_farm_upstream(job->request)))
		return true;
	g_clear_pointer(&job->twins, twins_free);
	g_clear_pointer(&job->base, root_free);
	return stage_upstream(job, NULL) && stage_base(job, NULL);
}

/* Twins from an archive need their libraries from there too, and only the root's files tell which those are.
 */
static bool needs_root_installed(const Job *job)
{
	return job->twins && profile_get(job->twins->profile, "profile", "Archive");
}

static bool gather_root(Job *job)
{
	g_autoptr(GError) fault = NULL;

	errands_current()->only_lists = !needs_root_installed(job);
	if (!foresee_base(job) || !stage_root(job, &fault))
		return false;
	job_prepare_twins(job, job->root, NULL);
	errands_current()->only_lists = true;
	return true;
}

bool stage_gather(Job *job, GError **error G_GNUC_UNUSED)
{
	Reporter *reporter = job->reporter;

	if (!request_gathers(job->request))
		return true;
	job->reporter = NULL;
	if (job->twins)
		job->twins->build.reporter = NULL;
	if (gather_root(job)) {
		sources_gather(job);
		stage_namcap(job, NULL);
		gpu_test_gather(job);
		twin_sample_gather(job);
	}
	job->reporter = reporter;
	return true;
}

#include "root/shared_files.h"

#include <fcntl.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/files.h"
#include "model/record.h"
#include "root/layer.h"

#define XATTR_LABEL "security.selinux"

enum {
	COMPARE_BLOCK = 64 * 1024
};

/* The roots of some layers, which have as many of the packages as all layers do. */
static GPtrArray *find_lenders(const json_t *digests)
{
	GPtrArray *roots = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(json_t) wanted = json_copy((json_t *)digests);
	g_autofree char *layers = layer_path(NULL, NULL);
	g_auto(GStrv) keys = folder_list(layers);

	for (char **key = keys; *key && json_object_size(wanted); key++) {
		g_autofree char *path = layer_path(*key, LAYER_DESCRIPTION);
		g_autoptr(json_t) layer =
			digest_is_valid(*key) ? document_load(path, RECORD_SIZE_LIMIT, NULL) : NULL;
		size_t count = json_object_size(wanted);
		const char *digest;
		json_t *value;

		json_object_foreach(json_object_get(layer, LAYER_DIGESTS), digest, value)
			json_object_del(wanted, digest);
		if (json_object_size(wanted) < count)
			g_ptr_array_add(roots, layer_path(*key, "root"));
	}
	return roots;
}

static bool looks_alike(const struct stat *a, const struct stat *b)
{
	return a->st_size == b->st_size && a->st_mode == b->st_mode && a->st_uid == b->st_uid &&
	       a->st_gid == b->st_gid && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
	       a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* Such as capabilities, or the overlay's marks. SELinux labels every file. */
static bool has_attributes(int fd)
{
	char names[sizeof(XATTR_LABEL)] = "";
	ssize_t size = flistxattr(fd, names, sizeof(names));

	return size < 0 ? errno != ENOTSUP : size > 0 && !g_str_equal(names, XATTR_LABEL);
}

/* A script may have changed either one. */
static bool has_same_content(int first, int second)
{
	char ours[COMPARE_BLOCK], theirs[COMPARE_BLOCK];
	ssize_t size;

	while ((size = read(first, ours, sizeof(ours))) > 0)
		if (read(second, theirs, size) != size || memcmp(ours, theirs, size) != 0)
			return false;
	return size == 0;
}

/* The link is made from the open file, so the lender needs no lock against gc. */
static bool borrow(const FTSENT *own, const char *lender, const char *relative, const char *spare)
{
	g_autofree char *path = g_build_filename(lender, relative, NULL);
	struct stat status;

	if (lstat(path, &status) < 0 || !looks_alike(own->fts_statp, &status))
		return false;
	g_auto(Fd) theirs = file_open_beneath(lender, relative, NULL);
	g_auto(Fd) ours = file_open(own->fts_path, O_RDONLY, 0, NULL);
	g_autofree char *opened = g_strdup_printf("/proc/self/fd/%d", theirs);
	return theirs >= 0 && !has_attributes(ours) && !has_attributes(theirs) &&
	       has_same_content(ours, theirs) &&
	       linkat(AT_FDCWD, opened, AT_FDCWD, spare, AT_SYMLINK_FOLLOW) == 0 &&
	       rename(spare, own->fts_path) == 0;
}

void layer_share_files(const char *folder, const json_t *digests)
{
	g_autoptr(GPtrArray) lenders = find_lenders(digests);
	g_autofree char *root = g_build_filename(folder, "root", NULL);
	g_autofree char *spare = g_build_filename(folder, "link", NULL);
	FTS *tree =
		lenders->len ? fts_open((char *[]){ root, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL) : NULL;

	for (const FTSENT *entry; tree && (entry = fts_read(tree));)
		for (guint i = 0;
		     entry->fts_info == FTS_F && entry->fts_statp->st_size > 0 && i < lenders->len; i++)
			if (borrow(entry, lenders->pdata[i], entry->fts_path + strlen(root), spare))
				break;
	if (tree)
		fts_close(tree);
	unlink(spare);
}

#include "diagnose/build_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"

enum {
	DEPTH_LIMIT = 64
};

static bool is_of_type(int folder, const struct dirent *entry, unsigned char type)
{
	struct stat status;

	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type == type;
	return fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       IFTODT(status.st_mode) == type;
}

static int is_walked(const struct dirent *entry)
{
	static const char *const skipped[] = { ".", "..", ".git", ".hg", ".svn", NULL };

	return !g_strv_contains(skipped, entry->d_name);
}

static void walk(int folder, const char *prefix, int depth, TreeVisitor visit, void *data)
{
	struct dirent **entries = NULL;
	int count = scandirat(folder, ".", &entries, is_walked, alphasort);

	for (int i = 0; i < count; i++) {
		g_autofree char *path = g_strconcat(prefix, entries[i]->d_name, NULL);
		if (is_of_type(folder, entries[i], DT_REG))
			visit(&(TreeFile){ folder, entries[i]->d_name, path }, data);
	}
	for (int i = 0; i < count; i++) {
		g_autofree char *path = g_strconcat(prefix, entries[i]->d_name, "/", NULL);
		g_auto(Fd) inner = -1;
		if (depth < DEPTH_LIMIT && is_of_type(folder, entries[i], DT_DIR))
			inner = openat(folder, entries[i]->d_name,
				       O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		if (inner >= 0)
			walk(inner, path, depth + 1, visit, data);
		free(entries[i]);
	}
	free(entries);
}

void build_tree_walk(const char *folder, TreeVisitor visit, void *data)
{
	g_auto(Fd) top = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (top >= 0)
		walk(top, "", 0, visit, data);
}

char *build_tree_read(const TreeFile *file, size_t limit)
{
	g_auto(Fd) fd =
		openat(file->folder, file->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || (uint64_t)status.st_size > limit)
		return NULL;
	char *text = g_malloc(status.st_size + 1);
	ssize_t size = read(fd, text, status.st_size);
	text[MAX(size, 0)] = '\0';
	return text;
}

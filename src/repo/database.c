/* pacman's database archives, and the entries that packages make in them. */
#include "repo/database.h"

#include <string.h>

#include "base/archives.h"
#include "base/digest.h"
#include "base/files.h"
#include "recipe/srcinfo.h"
#include "repo/archive.h"
#include "repo/ledger.h"

enum {
	FILE_LIST_LIMIT = 256 * 1024 * 1024,
};

bool repo_archive_failed(struct archive *archive, ErrorCode code, const char *path, GError **error)
{
	const char *cause = archive_error_string(archive);

	return error_set(error, code | error_cause_in(cause), "%s: %s", path,
			 cause ? cause : "the archive is damaged");
}

ArchiveReader *repo_archive_open(const char *path, GError **error)
{
	g_autoptr(ArchiveReader) archive = archive_read_new();

	archive_read_support_format_empty(archive);
	if (!tar_open(archive, path)) {
		repo_archive_failed(archive, ERROR_INPUT, path, error);
		return NULL;
	}
	return g_steal_pointer(&archive);
}

/* A name outside the locale draws only a warning. */
int repo_archive_next(ArchiveReader *archive, ArchiveEntry **member, const char *path, GError **error)
{
	int status = archive_read_next_header(archive, member);

	if (status == ARCHIVE_EOF)
		return 0;
	if ((status == ARCHIVE_OK || status == ARCHIVE_WARN) && archive_entry_pathname(*member))
		return 1;
	repo_archive_failed(archive, ERROR_INPUT, path, error);
	return -1;
}

static char *read_text(ArchiveReader *archive, ArchiveEntry *member, int limit, const char *path,
		       GError **error)
{
	int64_t size = archive_entry_size(member);

	if (size < 0 || size > limit) {
		error_set(error, ERROR_INPUT, "%s: %s is larger than %d MiB", path,
			  archive_entry_pathname(member), limit >> 20);
		return NULL;
	}

	g_autofree char *text = g_malloc0(size + 1);
	if (archive_read_data(archive, text, size) != size) {
		repo_archive_failed(archive, ERROR_INPUT, path, error);
		return NULL;
	}
	return g_steal_pointer(&text);
}

/* A field is its heading and the lines up to an empty one. Returns the first of those, or NULL. */
static const char *field_find(const char *desc, const char *heading)
{
	size_t length = strlen(heading);

	for (const char *field = desc; field; field = strstr(field, "\n\n")) {
		field += strspn(field, "\n");
		if (strncmp(field, heading, length) == 0 && field[length] == '\n')
			return field + length + 1;
	}
	return NULL;
}

static GStrv field_values(const char *desc, const char *heading)
{
	g_autoptr(GPtrArray) values = g_ptr_array_new();

	for (const char *line = field_find(desc, heading); line && *line && *line != '\n';) {
		const char *end = strchrnul(line, '\n');

		g_ptr_array_add(values, g_strndup(line, end - line));
		line = end + (*end != '\0');
	}
	g_ptr_array_add(values, NULL);
	return (GStrv)g_ptr_array_steal(values, NULL);
}

static char *field_value(const char *desc, const char *heading, const char *otherwise)
{
	const char *line = field_find(desc, heading) ?: "";
	size_t length = strcspn(line, "\n");

	return length ? g_strndup(line, length) : g_strdup(otherwise);
}

GStrv repo_package_values(const RepoPackage *package, const char *heading)
{
	return field_values(package->desc ?: "", heading);
}

char *repo_package_path(const RepoPackage *package)
{
	return g_build_filename(package->folder, package->filename, NULL);
}

RepoPackage *repo_package_parse(const char *desc)
{
	g_autoptr(RepoPackage) package = g_new0(RepoPackage, 1);
	g_autofree char *size = field_value(desc, "%CSIZE%", "-1");

	package->name = field_value(desc, "%NAME%", "");
	package->base = field_value(desc, "%BASE%", package->name);
	package->version = field_value(desc, "%VERSION%", "");
	package->arch = field_value(desc, "%ARCH%", "any");
	package->filename = field_value(desc, "%FILENAME%", "");
	package->sha256 = field_value(desc, "%SHA256SUM%", "");
	package->size = g_ascii_strtoll(size, NULL, 10);
	package->provides = field_values(desc, "%PROVIDES%");
	package->depends = field_values(desc, "%DEPENDS%");
	package->desc = g_strdup(desc);
	if (!srcinfo_name_is_valid(package->name) || !srcinfo_name_is_valid(package->base) ||
	    !file_name_is_plain(package->version) || !file_name_is_plain(package->filename) ||
	    !digest_is_valid(package->sha256))
		return NULL;
	return g_steal_pointer(&package);
}

void repo_entry_translate(const char *pkginfo, GString *desc)
{
	static const char *const fields[][2] = {
		{ "pkgname = ", "NAME" },
		{ "pkgbase = ", "BASE" },
		{ "pkgver = ", "VERSION" },
		{ "pkgdesc = ", "DESC" },
		{ "group = ", "GROUPS" },
		{ "size = ", "ISIZE" },
		{ "url = ", "URL" },
		{ "license = ", "LICENSE" },
		{ "arch = ", "ARCH" },
		{ "builddate = ", "BUILDDATE" },
		{ "packager = ", "PACKAGER" },
		{ "replaces = ", "REPLACES" },
		{ "conflict = ", "CONFLICTS" },
		{ "provides = ", "PROVIDES" },
		{ "depend = ", "DEPENDS" },
		{ "optdepend = ", "OPTDEPENDS" },
		{ "makedepend = ", "MAKEDEPENDS" },
		{ "checkdepend = ", "CHECKDEPENDS" },
	};
	g_auto(GStrv) lines = g_strsplit_set(pkginfo, "\n", -1);

	for (char **line = lines; *line; line++)
		g_strstrip(*line);
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
		size_t start = desc->len;

		for (char **line = lines; *line; line++) {
			if (!g_str_has_prefix(*line, fields[i][0]))
				continue;
			if (desc->len == start)
				g_string_append_printf(desc, "%%%s%%\n", fields[i][1]);
			g_string_append_printf(desc, "%s\n", *line + strlen(fields[i][0]));
		}
		if (desc->len > start)
			g_string_append_c(desc, '\n');
	}
}

RepoPackage *repo_package_describe(const char *pkginfo, const char *filename, int64_t size,
				   const char *sha256)
{
	g_autoptr(GString) desc = g_string_new(NULL);

	g_string_printf(desc, "%%FILENAME%%\n%s\n\n%%CSIZE%%\n%" G_GINT64_FORMAT "\n\n%%SHA256SUM%%\n%s\n\n",
			filename, size, sha256);
	repo_entry_translate(pkginfo, desc);
	return repo_package_parse(desc->str);
}

void repo_entry_free(RepoEntry *entry)
{
	g_clear_pointer(&entry->package, repo_package_free);
	if (entry->files)
		g_string_free(entry->files, true);
	json_decref(entry->libraries);
	g_free(entry);
}

static bool scan_package(const char *path, char **pkginfo, GString *files, LibraryScan *libraries,
			 GError **error)
{
	g_autoptr(ArchiveReader) archive = repo_archive_open(path, error);
	ArchiveEntry *member;
	int status = -1;

	while (archive && (status = repo_archive_next(archive, &member, path, error)) > 0) {
		const char *name = archive_entry_pathname(member);

		if (files && files->len > FILE_LIST_LIMIT)
			return error_set(error, ERROR_INPUT, "%s: its list of files is too long", path);
		if (files && *name != '.' && !strchr(name, '\n')) {
			g_string_append_printf(files, "%s\n", name);
			if (!library_scan_add(libraries, archive, member, error))
				return false;
		}
		if (*pkginfo || !g_str_equal(name, ".PKGINFO"))
			continue;
		*pkginfo = read_text(archive, member, LOCAL_REPO_TEXT_LIMIT, path, error);
		if (!*pkginfo || !files)
			return *pkginfo != NULL;
	}
	return status == 0;
}

RepoEntry *repo_entry_read(const char *path, const char *filename, const char *sha256, bool with_files,
			   GError **error)
{
	g_autoptr(RepoEntry) entry = g_new0(RepoEntry, 1);
	g_autofree char *pkginfo = NULL;
	g_autoptr(LibraryScan) libraries = library_scan_new(path);

	entry->files = with_files ? g_string_new("%FILES%\n") : NULL;
	if (!scan_package(path, &pkginfo, entry->files, libraries, error))
		return NULL;
	entry->package = repo_package_describe(pkginfo ?: "", filename, file_size(path), sha256);
	if (!entry->package) {
		error_set(error, ERROR_INPUT, "%s is not a package: it has no valid .PKGINFO", filename);
		return NULL;
	}
	if (with_files)
		entry->libraries = library_scan_finish(libraries, entry->package);
	return g_steal_pointer(&entry);
}

GPtrArray *repo_db_read(const char *path, GError **error)
{
	g_autoptr(GPtrArray) packages = g_ptr_array_new_with_free_func((GDestroyNotify)repo_package_free);

	if (file_size(path) < 0 && errno == ENOENT)
		return g_steal_pointer(&packages);

	g_autoptr(ArchiveReader) archive = repo_archive_open(path, error);
	ArchiveEntry *member;
	int status = -1;

	while (archive && (status = repo_archive_next(archive, &member, path, error)) > 0) {
		if (!g_str_has_suffix(archive_entry_pathname(member), "/desc"))
			continue;

		g_autofree char *desc = read_text(archive, member, LOCAL_REPO_TEXT_LIMIT, path, error);
		if (!desc)
			return NULL;

		RepoPackage *package = repo_package_parse(desc);
		if (!package) {
			error_set(error, ERROR_INPUT,
				  "%s: %s lacks a valid name, version, file name or SHA256SUM", path,
				  archive_entry_pathname(member));
			return NULL;
		}
		g_ptr_array_add(packages, package);
	}
	return status == 0 ? g_steal_pointer(&packages) : NULL;
}

bool repo_db_visit_files(const char *path, FileListVisitor visit, void *data, GError **error)
{
	g_autoptr(ArchiveReader) archive = repo_archive_open(path, error);
	ArchiveEntry *member;
	int status = -1;

	while (archive && (status = repo_archive_next(archive, &member, path, error)) > 0) {
		const char *name = archive_entry_pathname(member);

		if (!g_str_has_suffix(name, "/files"))
			continue;

		g_autofree char *package = g_strndup(name, strcspn(name, "/"));
		g_autofree char *text = read_text(archive, member, FILE_LIST_LIMIT, path, error);
		if (!text)
			return false;
		visit(package, (char *)field_find(text, "%FILES%") ?: strchr(text, '\0'), data);
	}
	return status == 0;
}

char *repo_db_sibling(const char *database, const char *kind)
{
	const char *suffix = g_strrstr(database, ".db.tar");

	return g_strdup_printf("%.*s.%s%s", (int)(suffix - database), database, kind, suffix + strlen(".db"));
}

char *repo_db_name(const char *database)
{
	char *name = g_path_get_basename(database);

	*g_strrstr(name, ".db.tar") = '\0';
	return name;
}

char *package_file_parse(const char *file, char **version)
{
	const char *suffix = g_strrstr(file, ".pkg.tar"), *rest = suffix ? suffix + strlen(".pkg.tar") : "";

	if (!suffix || *file == '.' || !file_name_is_plain(file) || (*rest && strrchr(rest, '.') != rest) ||
	    g_str_equal(rest, ".sig"))
		return NULL;

	g_autofree char *name = g_strndup(file, suffix - file);
	char *dashes[3];
	for (int i = 0; i < 3; i++) {
		if (!(dashes[i] = strrchr(name, '-')))
			return NULL;
		*dashes[i] = '\0';
	}
	*version = g_strconcat(dashes[2] + 1, "-", dashes[1] + 1, NULL);
	return g_steal_pointer(&name);
}

char *repo_db_entry_name(const char *entry)
{
	char *name = g_strndup(entry, strcspn(entry, "/"));

	for (int i = 0; i < 2 && strchr(name, '-'); i++)
		*strrchr(name, '-') = '\0';
	return name;
}

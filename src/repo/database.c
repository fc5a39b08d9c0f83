/* pacman's database archives, and the entries that packages make in them. */
#include "repo/database.h"

#include <string.h>

#include "base/archives.h"
#include "base/digest.h"
#include "base/files.h"
#include "recipe/srcinfo.h"

enum {
	FILE_LIST_LIMIT = 256 * 1024 * 1024,
};

static bool archive_failed(struct archive *archive, ErrorCode code, const char *path, GError **error)
{
	const char *cause = archive_error_string(archive);

	return error_set(error, code | error_cause_in(cause), "%s: %s", path,
			 cause ? cause : "the archive is damaged");
}

static ArchiveReader *open_archive(const char *path, GError **error)
{
	g_autoptr(ArchiveReader) archive = archive_read_new();

	archive_read_support_format_empty(archive);
	if (!tar_open(archive, path)) {
		archive_failed(archive, ERROR_INPUT, path, error);
		return NULL;
	}
	return g_steal_pointer(&archive);
}

/* 1 for a member, 0 at the end, -1 for an error. A name outside the locale draws only a warning. */
static int next_member(ArchiveReader *archive, ArchiveEntry **member, const char *path, GError **error)
{
	int status = archive_read_next_header(archive, member);

	if (status == ARCHIVE_EOF)
		return 0;
	if ((status == ARCHIVE_OK || status == ARCHIVE_WARN) && archive_entry_pathname(*member))
		return 1;
	archive_failed(archive, ERROR_INPUT, path, error);
	return -1;
}

static char *read_text(ArchiveReader *archive, ArchiveEntry *member, const char *path, GError **error)
{
	int64_t size = archive_entry_size(member);

	if (size < 0 || size > LOCAL_REPO_TEXT_LIMIT) {
		error_set(error, ERROR_INPUT, "%s: %s is larger than %d MiB", path,
			  archive_entry_pathname(member), LOCAL_REPO_TEXT_LIMIT >> 20);
		return NULL;
	}

	g_autofree char *text = g_malloc0(size + 1);
	if (archive_read_data(archive, text, size) != size) {
		archive_failed(archive, ERROR_INPUT, path, error);
		return NULL;
	}
	return g_steal_pointer(&text);
}

/* A field is its heading and the lines up to an empty one. */
static GStrv field_values(char **lines, const char *heading)
{
	g_autoptr(GStrvBuilder) values = g_strv_builder_new();
	const char *current = NULL;

	for (; *lines; lines++) {
		if (!**lines)
			current = NULL;
		else if (!current)
			current = *lines;
		else if (g_str_equal(current, heading))
			g_strv_builder_add(values, *lines);
	}
	return g_strv_builder_end(values);
}

static char *field_value(char **lines, const char *heading, const char *otherwise)
{
	g_auto(GStrv) values = field_values(lines, heading);

	return g_strdup(*values ? *values : otherwise);
}

RepoPackage *repo_package_parse(const char *desc)
{
	g_auto(GStrv) lines = g_strsplit_set(desc, "\n", -1);
	g_autoptr(RepoPackage) package = g_new0(RepoPackage, 1);
	g_autofree char *size = field_value(lines, "%CSIZE%", "-1");

	package->name = field_value(lines, "%NAME%", "");
	package->base = field_value(lines, "%BASE%", package->name);
	package->version = field_value(lines, "%VERSION%", "");
	package->arch = field_value(lines, "%ARCH%", "any");
	package->filename = field_value(lines, "%FILENAME%", "");
	package->sha256 = field_value(lines, "%SHA256SUM%", "");
	package->size = g_ascii_strtoll(size, NULL, 10);
	package->provides = field_values(lines, "%PROVIDES%");
	package->depends = field_values(lines, "%DEPENDS%");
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
	g_free(entry);
}

static bool scan_package(const char *path, char **pkginfo, GString *files, GError **error)
{
	g_autoptr(ArchiveReader) archive = open_archive(path, error);
	ArchiveEntry *member;
	int status = -1;

	while (archive && (status = next_member(archive, &member, path, error)) > 0) {
		const char *name = archive_entry_pathname(member);

		if (files && files->len > FILE_LIST_LIMIT)
			return error_set(error, ERROR_INPUT, "%s: its list of files is too long", path);
		if (files && *name != '.' && !strchr(name, '\n'))
			g_string_append_printf(files, "%s\n", name);
		if (*pkginfo || !g_str_equal(name, ".PKGINFO"))
			continue;
		*pkginfo = read_text(archive, member, path, error);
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

	entry->files = with_files ? g_string_new("%FILES%\n") : NULL;
	if (!scan_package(path, &pkginfo, entry->files, error))
		return NULL;
	entry->package = repo_package_describe(pkginfo ?: "", filename, file_size(path), sha256);
	if (!entry->package) {
		error_set(error, ERROR_INPUT, "%s is not a package: it has no valid .PKGINFO", filename);
		return NULL;
	}
	return g_steal_pointer(&entry);
}

GPtrArray *repo_db_read(const char *path, GError **error)
{
	g_autoptr(GPtrArray) packages = g_ptr_array_new_with_free_func((GDestroyNotify)repo_package_free);

	if (!file_exists(path))
		return g_steal_pointer(&packages);

	g_autoptr(ArchiveReader) archive = open_archive(path, error);
	ArchiveEntry *member;
	int status = -1;

	while (archive && (status = next_member(archive, &member, path, error)) > 0) {
		if (!g_str_has_suffix(archive_entry_pathname(member), "/desc"))
			continue;

		g_autofree char *desc = read_text(archive, member, path, error);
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

static bool copy_kept(ArchiveReader *reader, ArchiveWriter *writer, GHashTable *removed, const char *path,
		      GError **error)
{
	ArchiveEntry *member;
	int status;

	while ((status = next_member(reader, &member, path, error)) > 0) {
		const char *name = archive_entry_pathname(member);
		g_autofree char *folder = g_strndup(name, strcspn(name, "/"));

		if (!g_hash_table_contains(removed, folder) &&
		    (archive_write_header(writer, member) < ARCHIVE_WARN || !tar_copy_data(reader, writer)))
			return archive_failed(archive_errno(writer) ? writer : reader, ERROR_HOST, path,
					      error);
	}
	return status == 0;
}

/* Without `text`, a folder. */
static bool write_member(ArchiveWriter *writer, const RepoPackage *package, const char *name,
			 const char *text)
{
	g_autofree char *path = g_strconcat(package->name, "-", package->version, "/", name, NULL);
	g_autoptr(ArchiveEntry) member = archive_entry_new();
	la_ssize_t size = text ? (la_ssize_t)strlen(text) : 0;

	archive_entry_set_pathname(member, path);
	archive_entry_set_mode(member, text ? AE_IFREG | 0644 : AE_IFDIR | 0755);
	archive_entry_set_size(member, size);
	return archive_write_header(writer, member) >= ARCHIVE_WARN &&
	       (!text || archive_write_data(writer, text, size) == size);
}

bool repo_db_rewrite(const char *from, const char *to, GHashTable *removed, const GPtrArray *entries,
		     bool with_files, GError **error)
{
	g_autoptr(ArchiveReader) reader = NULL;
	g_autoptr(ArchiveWriter) writer = archive_write_new();

	if (from && file_exists(from) && !(reader = open_archive(from, error)))
		return false;
	archive_write_set_format_pax_restricted(writer);
	archive_write_add_filter(writer, reader ? archive_filter_code(reader, 0) : ARCHIVE_FILTER_GZIP);
	/* Only gzip has this option. Without its time stamp, equal content gives equal bytes. */
	archive_write_set_filter_option(writer, "gzip", "timestamp", NULL);
	if (archive_write_open_filename(writer, to) != ARCHIVE_OK)
		return archive_failed(writer, ERROR_HOST, to, error);
	if (reader && !copy_kept(reader, writer, removed, from, error))
		return false;
	for (guint i = 0; i < entries->len; i++) {
		const RepoEntry *entry = entries->pdata[i];

		if (!write_member(writer, entry->package, "", NULL) ||
		    !write_member(writer, entry->package, "desc", entry->package->desc) ||
		    (with_files && !write_member(writer, entry->package, "files", entry->files->str)))
			return archive_failed(writer, ERROR_HOST, to, error);
	}
	return archive_write_close(writer) == ARCHIVE_OK || archive_failed(writer, ERROR_HOST, to, error);
}

bool repo_db_write(const GPtrArray *packages, const char *path, GError **error)
{
	g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);

	for (guint i = 0; i < packages->len; i++)
		g_ptr_array_add(entries, g_memdup2(&(RepoEntry){ packages->pdata[i] }, sizeof(RepoEntry)));
	return repo_db_rewrite(NULL, path, NULL, entries, false, error);
}

#include "repo/ledger.h"

#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "base/digest.h"
#include "base/files.h"
#include "base/machine.h"
#include "base/paths.h"
#include "inspect/elf_file.h"
#include "inspect/linkage.h"
#include "repo/archive.h"
#include "repo/database.h"

#define LEDGER_FILE "pkgferry-libraries.jsonl"

enum {
	LEDGER_SIZE_LIMIT = 1024 * 1024 * 1024,
	IN_MEMORY_BYTES = 16 * 1024 * 1024,
	NAME_LIMIT = 64 * 1024, /* of each kind, in one package */
};

struct LibraryScan {
	const char *path;
	json_t *sonames, *private; /* sets */
	json_t *needs;		   /* a set for each machine's name */
};

LibraryScan *library_scan_new(const char *path)
{
	return g_memdup2(&(LibraryScan){ path, json_object(), json_object(), json_object() },
			 sizeof(LibraryScan));
}

void library_scan_free(LibraryScan *scan)
{
	json_decref(scan->sonames);
	json_decref(scan->private);
	json_decref(scan->needs);
	g_free(scan);
}

bool library_is_public(const char *path)
{
	return fnmatch("?(usr/)lib?(64)/*", path, FNM_EXTMATCH | FNM_PATHNAME) == 0 ||
	       fnmatch("?(usr/)lib/*-linux-gnu*/*", path, FNM_EXTMATCH | FNM_PATHNAME) == 0;
}

static void add_name(json_t *set, const char *path)
{
	const char *slash = strrchr(path, '/');

	if (json_object_size(set) < NAME_LIMIT)
		json_object_set_new(set, slash ? slash + 1 : path, json_true());
}

/* A file that only looks like ELF, such as a test's data, has nothing to say. */
static void read_elf(LibraryScan *scan, json_t *provided, const ElfHeader *header, Span span)
{
	const Machine *machine = machine_from_elf(header->machine, header->is_64_bit, header->is_big_endian);
	g_autoptr(GPtrArray) needed = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) search_path = g_ptr_array_new_with_free_func(g_free);
	const ElfFile elf = { .header = *header, .span = span };
	g_autofree char *soname = NULL;

	if (!elf_file_dynamic(&elf, needed, search_path, NULL) || !elf_file_soname(&elf, &soname, NULL))
		return;
	if (soname)
		add_name(provided, soname);
	for (guint i = 0; machine && i < needed->len; i++)
		add_name(document_object(scan->needs, machine->name), needed->pdata[i]);
}

static bool read_large_elf(LibraryScan *scan, json_t *provided, const ElfHeader *header,
			   ArchiveReader *archive, uint8_t *buffer, GError **error)
{
	g_autofree char *folder = paths_cache(NULL);
	g_auto(Fd) fd = folder_make(folder, error) ? spill_file_open(folder, error) : -1;
	g_autoptr(FileSource) source = NULL;
	la_ssize_t size = IN_MEMORY_BYTES;
	uint64_t total = 0;

	if (fd < 0)
		return false;
	for (; size > 0; size = archive_read_data(archive, buffer, IN_MEMORY_BYTES)) {
		if (!fd_write_all(fd, buffer, size))
			return error_set_errno(error, ERROR_HOST, "cannot unpack %s into %s", scan->path,
					       folder);
		total += size;
	}
	if (size < 0)
		return repo_archive_failed(archive, ERROR_INPUT, scan->path, error);
	read_elf(scan, provided, header, span_of_file(&source, fd, total));
	return true;
}

bool library_scan_add(LibraryScan *scan, ArchiveReader *archive, ArchiveEntry *member, GError **error)
{
	const char *path = archive_entry_pathname(member);
	json_t *provided = library_is_public(path) ? scan->sonames : scan->private;
	la_ssize_t size = MIN(archive_entry_size(member), IN_MEMORY_BYTES);
	uint8_t start[ELF_HEADER_BYTES];
	MemorySource memory;
	ElfHeader header;

	if (archive_entry_filetype(member) == AE_IFDIR || g_str_has_prefix(path, "usr/lib/debug/"))
		return true;
	/* The loader goes by the file's name, which may be a link's. */
	if (linkage_is_library(strrchr(path, '/') ?: path))
		add_name(provided, path);
	if (size < ELF_HEADER_BYTES)
		return true;
	if (archive_read_data(archive, start, sizeof(start)) != sizeof(start))
		return repo_archive_failed(archive, ERROR_INPUT, scan->path, error);
	if (memcmp(start, ELFMAG, SELFMAG) != 0 || !elf_header_parse(start, sizeof(start), &header, NULL) ||
	    !header.segment_count)
		return true;

	g_autofree uint8_t *buffer = memcpy(g_malloc(size), start, sizeof(start));
	if (archive_read_data(archive, buffer + ELF_HEADER_BYTES, size - ELF_HEADER_BYTES) !=
	    size - ELF_HEADER_BYTES)
		return repo_archive_failed(archive, ERROR_INPUT, scan->path, error);
	if (size == IN_MEMORY_BYTES)
		return read_large_elf(scan, provided, &header, archive, buffer, error);
	read_elf(scan, provided, &header, span_of_memory(&memory, buffer, size));
	return true;
}

static json_t *sorted(const json_t *set)
{
	g_auto(GStrv) names = document_sorted_keys(set);

	return document_new_strings((const char *const *)names);
}

/* Programs for another machine, such as firmware, do not load this one's libraries. */
json_t *library_scan_finish(LibraryScan *scan, const RepoPackage *package)
{
	const Machine *own = machine_find(package->arch);
	g_autoptr(json_t) needs = json_object();
	json_t *line = json_object(), *names, *value;
	const char *machine, *name;

	json_object_foreach(scan->needs, machine, names)
		json_object_foreach(names, name, value)
			if ((!own || g_str_equal(machine, own->name)) &&
			    !json_object_get(scan->sonames, name) && !json_object_get(scan->private, name))
				json_object_set(needs, name, value);
	line_sha256_set(line, package->sha256);
	line_pkgbase_set(line, package->base);
	line_sonames_set(line, sorted(scan->sonames));
	line_private_set(line, sorted(scan->private));
	line_needs_set(line, sorted(needs));
	return line;
}

static char *read_lines(const char *folder)
{
	g_autofree char *path = g_build_filename(folder, LEDGER_FILE, NULL);

	return file_read(path, LEDGER_SIZE_LIMIT, NULL, NULL);
}

void ledger_load(json_t *ledger, const char *folder)
{
	g_autofree char *text = read_lines(folder);

	for (char *rest = text, *row; (row = strsep(&rest, "\n"));) {
		g_autoptr(json_t) line = *row ? json_loads(row, 0, NULL) : NULL;
		json_t *earlier = json_object_get(ledger, line_sha256(line));

		if (earlier)
			json_object_update(earlier, line);
		else if (line_needs(line))
			json_object_set(ledger, line_sha256(line), line);
	}
}

bool ledger_has(const RepoPackage *package)
{
	g_autofree char *text = read_lines(package->folder);

	return text && strstr(text, package->sha256);
}

/* The break comes first, so that a line which a kill cut short does not spoil the next. */
static void format_line(GString *text, const json_t *line)
{
	g_autofree char *row = json_dumps(line, JSON_COMPACT);

	g_string_append_printf(text, "\n%s", row);
}

void ledger_append(const char *folder, const json_t *line)
{
	g_autofree char *path = g_build_filename(folder, LEDGER_FILE, NULL);
	g_auto(Fd) fd = file_open(path, O_WRONLY | O_CREAT | O_APPEND, 0644, NULL);
	g_autoptr(GString) text = g_string_new(NULL);

	format_line(text, line);
	if (fd >= 0)
		fd_write_all(fd, text->str, text->len);
}

bool ledger_save(json_t *ledger, const char *folder, GError **error)
{
	g_autofree char *path = g_build_filename(folder, LEDGER_FILE, NULL);
	g_autoptr(GString) text = g_string_new(NULL);
	const char *sha256;
	json_t *line;

	json_object_foreach(ledger, sha256, line)
		format_line(text, line);
	return file_write(path, text->str, (gssize)text->len, 0644, error);
}

json_t *ledger_line(json_t *ledger, const RepoPackage *package)
{
	if (json_object_get(ledger, package->sha256))
		return json_object_get(ledger, package->sha256);

	/* Another file's libraries must not be kept under this digest. */
	g_autofree char *path = repo_package_path(package);
	g_autofree char *sha256 = digest_of_file(path, NULL);
	g_autoptr(RepoEntry) entry = g_strcmp0(sha256, package->sha256) == 0
					     ? repo_entry_read(path, package->filename, sha256, true, NULL)
					     : NULL;

	if (!entry)
		return NULL;
	ledger_append(package->folder, entry->libraries);
	json_object_set(ledger, sha256, entry->libraries);
	return entry->libraries;
}

bool strings_hold(const json_t *strings, const char *text)
{
	document_each(item, strings)
		if (g_strcmp0(json_string_value(item), text) == 0)
			return true;
	return false;
}

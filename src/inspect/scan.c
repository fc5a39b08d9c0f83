#include "inspect/scan.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "inspect/formats.h"
#include "inspect/linkage.h"

enum {
	/* What a scan may remember: about 40,000 files with GPU code. */
	MEMORY_LIMIT = 16 << 20,
	ITEM_COST = 120,
	TARGET_COST = 40,
};

/* Containers of GPU code that have no magic of their own. */
static const struct {
	const char *pattern, *what;
} opaque_names[] = {
	{ "*.kdb", "MIOpen's database of kernels" },
	{ "*.kdb.bz2", "MIOpen's database of kernels" },
	{ "rocfft_kernel_cache.db", "rocFFT's database of kernels" },
	{ "*.aks2", "AOTriton's archive of kernels" },
	{ "*.@(hsaco|co|hipfb|fatbin|cubin).@(gz|xz|bz2|zst|zlib)", "a compressed code object" },
};

static void spend(Scan *scan, size_t cost)
{
	scan->memory_left -= MIN(scan->memory_left, cost);
}

static char *remember(Scan *scan, const char *text)
{
	spend(scan, text ? ITEM_COST + strlen(text) : 0);
	return g_strdup(text);
}

static bool check_memory(const Scan *scan, const Collection *collection, const char *path, GError **error)
{
	return scan->memory_left > 0 ||
	       error_set(error, ERROR_FAILED,
			 "%s: too many files with GPU code or findings for one check\n"
			 "The limit is about 40,000. Check fewer at a time.",
			 collection->name ? collection->name : path);
}

void scan_add_finding(Scan *scan, FindingKind kind, const Collection *collection, const char *path,
		      const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	ScanFinding finding = { kind, collection, remember(scan, path), g_strdup_vprintf(format, arguments) };
	va_end(arguments);
	spend(scan, strlen(finding.text));
	g_ptr_array_add(scan->findings, g_memdup2(&finding, sizeof(finding)));
}

static const char *opaque_kind(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(opaque_names); i++)
		if (fnmatch(opaque_names[i].pattern, name, FNM_EXTMATCH) == 0)
			return opaque_names[i].what;
	return NULL;
}

bool scan_add_name(Scan *scan, Collection *collection, const char *path, GError **error)
{
	g_autofree char *name = g_path_get_basename(path);
	const char *opaque = opaque_kind(name);
	bool in_package = collection->kind == COLLECTION_PACKAGE;

	if (in_package && package_has_name(name))
		opaque = "a package within a package";
	if (opaque)
		scan_add_finding(scan, FINDING_UNINSPECTED, collection, path, "%s cannot be inspected",
				 opaque);
	if (tensile_is_index(name))
		g_ptr_array_add(collection->indexes, remember(scan, path));
	if (in_package && linkage_is_library(name))
		g_hash_table_add(collection->libraries, remember(scan, name));
	return check_memory(scan, collection, path, error);
}

static void add_code(Scan *scan, Collection *collection, const char *path, const Contents *contents)
{
	GPtrArray *code = contents->code;
	GpuFile file = { remember(scan, path), g_ptr_array_ref(code), g_array_ref(contents->images) };

	for (guint i = 0; i < code->len; i++)
		spend(scan, ITEM_COST + TARGET_COST * g_strv_length(((CodeSet *)code->pdata[i])->targets));
	g_ptr_array_add(collection->files, g_memdup2(&file, sizeof(file)));
}

bool scan_add_file(Scan *scan, Collection *collection, const char *path, Span file, GError **error)
{
	g_autoptr(Contents) contents = contents_new(collection->machine);
	bool in_package = collection->kind == COLLECTION_PACKAGE;

	contents->keeps_images = scan->keeps_images;
	if (!contents_read(contents, file, error))
		return false;
	if (contents->code->len)
		add_code(scan, collection, path, contents);
	linkage_check_search_path(contents, in_package ? path : NULL);
	for (FindingKind kind = 0; kind < FINDING_KINDS; kind++)
		if (contents->findings[kind])
			scan_add_finding(scan, kind, collection, path, "%s", contents->findings[kind]);
	for (guint i = 0; in_package && i < contents->needed->len; i++) {
		const char *library = contents->needed->pdata[i];
		if (!linkage_is_runtime(library) && !g_hash_table_contains(collection->needed, library))
			g_hash_table_insert(collection->needed, remember(scan, library),
					    remember(scan, path));
	}
	return check_memory(scan, collection, path, error);
}

bool scan_span(Scan *scan, Span file, const char *name, GError **error)
{
	Collection *files = scan->collections->pdata[0];
	g_autofree char *base_name = g_path_get_basename(name);

	if (!opaque_kind(base_name) && (package_has_name(name) || package_has_magic(file)))
		return package_scan(scan, file, name, error);
	return scan_add_name(scan, files, name, error) && scan_add_file(scan, files, name, file, error);
}

static bool scan_folder(Scan *scan, Collection *collection, const char *relative, GError **error);

/* Links are not followed: what they point to is listed under its own name, or is not the folder's. */
static bool scan_folder_entry(Scan *scan, Collection *collection, const char *relative, GError **error)
{
	g_autofree char *path = g_build_filename(collection->name, relative, NULL);
	g_autoptr(FileSource) source = NULL;
	struct stat status;

	if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
		return true;
	g_auto(Fd) fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status) < 0) {
		scan_add_finding(scan, FINDING_DAMAGED, collection, relative, "it cannot be read: %s",
				 g_strerror(errno));
		return true;
	}
	if (S_ISDIR(status.st_mode)) {
		fd_close(&fd);
		return scan_folder(scan, collection, relative, error);
	}
	Span file = span_of_file(&source, fd, status.st_size);
	if (package_has_name(path))
		return package_scan(scan, file, path, error);
	return scan_add_name(scan, collection, relative, error) &&
	       scan_add_file(scan, collection, relative, file, error);
}

static bool scan_folder(Scan *scan, Collection *collection, const char *relative, GError **error)
{
	g_autofree char *path = g_build_filename(collection->name, relative, NULL);
	g_auto(GStrv) names = folder_list(path);

	for (char **name = names; *name; name++) {
		g_autofree char *inner = g_build_filename(relative, *name, NULL);
		if (!scan_folder_entry(scan, collection, inner, error))
			return false;
	}
	return true;
}

bool scan_path(Scan *scan, const char *path, GError **error)
{
	g_auto(Fd) fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	g_autoptr(FileSource) source = NULL;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_set_errno(error, ERROR_INPUT, "cannot read %s", path);
	if (S_ISDIR(status.st_mode))
		return scan_folder(scan, scan_add_collection(scan, COLLECTION_FOLDER, path), "", error);
	if (!S_ISREG(status.st_mode))
		return error_set(error, ERROR_INPUT,
				 "%s is neither a file nor a folder\nSave its data in a file, and name that.",
				 path);
	return scan_span(scan, span_of_file(&source, fd, status.st_size), path, error);
}

static void gpu_file_free(void *data)
{
	GpuFile *file = data;

	g_free(file->path);
	g_ptr_array_unref(file->code);
	g_array_unref(file->images);
	g_free(file);
}

Collection *scan_add_collection(Scan *scan, CollectionKind kind, const char *name)
{
	Collection *collection = g_new0(Collection, 1);

	collection->kind = kind;
	collection->name = remember(scan, name);
	collection->machine = scan->machine;
	collection->files = g_ptr_array_new_with_free_func(gpu_file_free);
	collection->indexes = g_ptr_array_new_with_free_func(g_free);
	collection->provides = g_ptr_array_new_with_free_func(g_free);
	collection->depends = g_ptr_array_new_with_free_func(g_free);
	collection->libraries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	collection->needed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_ptr_array_add(scan->collections, collection);
	return collection;
}

static void collection_free(void *data)
{
	Collection *collection = data;

	g_free(collection->name);
	g_ptr_array_unref(collection->files);
	g_ptr_array_unref(collection->indexes);
	g_ptr_array_unref(collection->provides);
	g_ptr_array_unref(collection->depends);
	g_hash_table_unref(collection->libraries);
	g_hash_table_unref(collection->needed);
	g_free(collection);
}

static void finding_free(void *data)
{
	ScanFinding *finding = data;

	g_free(finding->path);
	g_free(finding->text);
	g_free(finding);
}

Scan *scan_new(const Machine *machine, const char *spill_folder)
{
	Scan *scan = g_new0(Scan, 1);

	scan->machine = machine;
	scan->spill_folder = g_strdup(spill_folder);
	scan->collections = g_ptr_array_new_with_free_func(collection_free);
	scan->findings = g_ptr_array_new_with_free_func(finding_free);
	scan->memory_left = MEMORY_LIMIT;
	scan_add_collection(scan, COLLECTION_FILES, NULL);
	return scan;
}

void scan_free(Scan *scan)
{
	g_free(scan->spill_folder);
	g_ptr_array_unref(scan->collections);
	g_ptr_array_unref(scan->findings);
	g_free(scan);
}

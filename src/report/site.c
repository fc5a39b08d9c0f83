#include "report/site.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/files.h"
#include "base/request.h"
#include "report/excerpt.h"

#define DATA_FILE "data.js"
#define OWN_MARK "<meta name=\"generator\" content=\"pkgferry report\">"

/* The files of page/ are part of the program: each one's name and text, both ended by a NUL. index.html is
 * written first, as it marks the folder. */
#define EMBED(name) ".asciz \"" name "\"\n.incbin \"src/report/page/" name "\"\n.byte 0\n"
/* clang-format off */
__asm__(".pushsection .rodata\n.globl site_page_files\n.hidden site_page_files\n.balign 2\nsite_page_files:\n"
	EMBED("index.html") EMBED("report.css") EMBED("model.js") EMBED("widgets.js") EMBED("graph.js")
	EMBED("lists.js") EMBED("package.js") EMBED("log.js") EMBED("main.js")
	".byte 0\n.popsection");
/* clang-format on */
extern const char site_page_files[] __attribute__((visibility("hidden")));

static const char *after(const char *text)
{
	return text + strlen(text) + 1;
}

static bool is_own_folder(const char *folder)
{
	g_autofree char *path = g_build_filename(folder, "index.html", NULL);
	g_autofree char *index = file_read(path, 1024 * 1024, NULL, NULL);

	return index && strstr(index, OWN_MARK);
}

static bool check_free(const char *folder, const char *name, GError **error)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);

	return !file_exists(path) ||
	       error_set(error, ERROR_INPUT, "%s is not from an earlier report\nGive -o another folder.",
			 path);
}

static bool check_folder(const char *folder, GError **error)
{
	if (is_own_folder(folder))
		return true;
	for (const char *name = site_page_files; *name; name = after(after(name)))
		if (!check_free(folder, name, error))
			return false;
	return check_free(folder, DATA_FILE, error);
}

bool site_open(const char *folder, GError **error)
{
	g_autofree char *logs = g_build_filename(folder, "logs", NULL);

	if (!check_folder(folder, error))
		return false;
	if (!folder_make(logs, error))
		return error_recode(error, ERROR_INPUT);
	for (const char *name = site_page_files; *name; name = after(after(name))) {
		g_autofree char *path = g_build_filename(folder, name, NULL);
		if (!file_write(path, after(name), -1, 0644, error))
			return false;
	}
	return true;
}

/* A page that is opened from a folder may load scripts, but may not read files. */
static bool write_script(const char *path, const char *start, const json_t *value, const char *end,
			 GError **error)
{
	g_autofree char *json = json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(8));
	g_autofree char *script = g_strconcat(start, json, end, NULL);

	return file_write(path, script, -1, 0644, error);
}

static char *log_path(const char *folder, const char *name, const char *suffix)
{
	return g_strconcat(folder, "/logs/", name, suffix, NULL);
}

bool site_add_log(const char *folder, const char *name, int fd, const char *sha256, int64_t key_line,
		  GError **error)
{
	g_autofree char *plain = log_path(folder, name, ".txt");
	g_autofree char *script = log_path(folder, name, ".js");
	g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, false, error);
	if (!file)
		return false;

	size_t size = g_mapped_file_get_length(file);
	const char *text = size ? g_mapped_file_get_contents(file) : "";
	g_autofree char *found = digest_of_data(text, size);
	g_autoptr(json_t) log =
		json_pack("{ss sb so}", "name", name, "altered", sha256 && !g_str_equal(sha256, found),
			  "parts", excerpt_parts(text, size, key_line));
	return file_write(plain, text, size, 0644, error) &&
	       write_script(script, "showLog(", log, ");\n", error);
}

bool site_has_log(const char *folder, const char *name, int64_t changed)
{
	g_autofree char *plain = log_path(folder, name, ".txt");
	g_autofree char *script = log_path(folder, name, ".js");
	struct stat status;

	return stat(script, &status) == 0 && status.st_mtime > changed && file_exists(plain);
}

static void remove_other_logs(const char *folder, GHashTable *kept)
{
	g_autofree char *logs = g_build_filename(folder, "logs", NULL);
	g_auto(GStrv) files = folder_list(logs);

	for (char **file = files; *file; file++) {
		g_autofree char *name = g_strndup(*file, strcspn(*file, "."));
		g_autofree char *path = g_build_filename(logs, *file, NULL);
		const char *suffix = *file + strlen(name);
		if (job_id_is_valid(name) && (g_str_equal(suffix, ".js") || g_str_equal(suffix, ".txt")) &&
		    !g_hash_table_contains(kept, name))
			unlink(path);
	}
}

bool site_close(const char *folder, const json_t *data, GHashTable *logs, GError **error)
{
	g_autofree char *path = g_build_filename(folder, DATA_FILE, NULL);

	if (!write_script(path, "const report = ", data, ";\n", error))
		return false;
	remove_other_logs(folder, logs);
	return true;
}

#include "report/site.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/embed.h"
#include "base/files.h"
#include "model/request.h"

static size_t line_length(const char *log, size_t size, size_t at)
{
	const char *end = memchr(log + at, '\n', size - at);

	return end ? (size_t)(end - log) - at : size - at;
}

static json_t *shown_line(const char *line, size_t length, size_t most)
{
	size_t kept = MIN(length, most);

	while (kept < length && kept + 3 > most && (line[kept] & 0xc0) == 0x80)
		kept--;
	g_autofree char *text = g_utf8_make_valid(line, kept);
	return kept < length ? json_sprintf("%s [%zu more bytes]", text, length - kept) : json_string(text);
}

json_t *excerpt_parts(const char *log, size_t size, int64_t key_line)
{
	json_t *parts = json_array();
	json_t *lines = NULL;
	int64_t total = 0, number = 1;

	for (size_t at = 0; at < size; at += line_length(log, size, at) + 1)
		total++;
	bool has_key = key_line > 0 && key_line <= total;
	for (size_t at = 0, length; at < size; at += length + 1, number++) {
		length = line_length(log, size, at);
		bool near_key = has_key && ABS(number - key_line) <= EXCERPT_AROUND_KEY;
		if (!near_key && number > EXCERPT_HEAD && number <= total - EXCERPT_TAIL) {
			lines = NULL;
			continue;
		}
		if (!lines) {
			lines = json_array();
			json_array_append_new(
				parts, json_pack("{sI so}", "first", (json_int_t)number, "lines", lines));
		}
		size_t most = number == key_line ? EXCERPT_KEY_LINE_BYTES : EXCERPT_LINE_BYTES;
		json_array_append_new(lines, shown_line(log + at, length, most));
	}
	return parts;
}

#define DATA_FILE "data.js"
#define OWN_MARK "<meta name=\"generator\" content=\"pkgferry report\">"

/* Without it, a browser guesses the encoding of a plain log, since few servers name one. */
#define UTF8_MARK "\xef\xbb\xbf"

#define PAGE_FOLDER "src/report/page/"

EMBED_FILE(page_index_html, PAGE_FOLDER "index.html");
EMBED_FILE(page_report_css, PAGE_FOLDER "report.css");
EMBED_FILE(page_model_js, PAGE_FOLDER "model.js");
EMBED_FILE(page_widgets_js, PAGE_FOLDER "widgets.js");
EMBED_FILE(page_graph_js, PAGE_FOLDER "graph.js");
EMBED_FILE(page_lists_js, PAGE_FOLDER "lists.js");
EMBED_FILE(page_repository_js, PAGE_FOLDER "repository.js");
EMBED_FILE(page_visits_js, PAGE_FOLDER "visits.js");
EMBED_FILE(page_package_js, PAGE_FOLDER "package.js");
EMBED_FILE(page_log_js, PAGE_FOLDER "log.js");
EMBED_FILE(page_main_js, PAGE_FOLDER "main.js");

/* index.html is written first, as it marks the folder. */
static const struct {
	const char *name, *text;
} page_files[] = {
	{ "index.html", page_index_html }, { "report.css", page_report_css },
	{ "model.js", page_model_js },	   { "widgets.js", page_widgets_js },
	{ "graph.js", page_graph_js },	   { "lists.js", page_lists_js },
	{ "package.js", page_package_js }, { "log.js", page_log_js },
	{ "main.js", page_main_js },	   { "repository.js", page_repository_js },
	{ "visits.js", page_visits_js },
};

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
	for (size_t i = 0; i < G_N_ELEMENTS(page_files); i++)
		if (!check_free(folder, page_files[i].name, error))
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
	for (size_t i = 0; i < G_N_ELEMENTS(page_files); i++) {
		g_autofree char *path = g_build_filename(folder, page_files[i].name, NULL);
		if (!file_write(path, page_files[i].text, -1, 0644, error))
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

static GMappedFile *write_plain(const char *path, int fd, const Secrets *known, GError **error)
{
	g_auto(Fd) copy =
		folder_remove(path, error) ? file_open(path, O_RDWR | O_CREAT | O_EXCL, 0644, error) : -1;

	if (copy < 0 ||
	    !((fd_write_all(copy, UTF8_MARK, strlen(UTF8_MARK)) && secrets_copy(known, fd, copy)) ||
	      error_set_errno(error, ERROR_HOST, "cannot write %s", path)))
		return NULL;
	return g_mapped_file_new_from_fd(copy, false, error);
}

bool site_add_log(const char *folder, const char *name, int fd, const Secrets *known, const char *sha256,
		  int64_t key_line, GError **error)
{
	g_autofree char *plain = log_path(folder, name, ".txt");
	g_autofree char *script = log_path(folder, name, ".js");
	g_autoptr(Digest) digest = digest_new();
	g_autoptr(GMappedFile) file = write_plain(plain, fd, known, error);
	if (!file)
		return false;

	size_t size = g_mapped_file_get_length(file) - strlen(UTF8_MARK);
	const char *text = g_mapped_file_get_contents(file) + strlen(UTF8_MARK);
	digest_add_fd(digest, fd, 0, -1);
	g_autofree char *found = digest_hex(digest);
	g_autoptr(json_t) log =
		json_pack("{ss sb so}", "name", name, "altered", sha256 && !g_str_equal(sha256, found),
			  "parts", excerpt_parts(text, size, key_line));
	return write_script(script, "showLog(", log, ");\n", error);
}

bool site_has_log(const char *folder, const char *name, int64_t changed)
{
	g_autofree char *plain = log_path(folder, name, ".txt");
	g_autofree char *script = log_path(folder, name, ".js");
	g_auto(Fd) fd = file_open(plain, O_RDONLY, 0, NULL);
	char head[sizeof(UTF8_MARK)] = "";
	struct stat status;

	/* One without the mark is from a release that hid no secrets. */
	return stat(script, &status) == 0 && status.st_mtime > changed && fd >= 0 &&
	       read(fd, head, strlen(UTF8_MARK)) > 0 && g_str_equal(head, UTF8_MARK);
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

static void remove_other_replay_files(const char *folder, GHashTable *kept)
{
	g_autofree char *replays = g_build_filename(folder, SITE_REPLAY_FOLDER, NULL);
	g_auto(GStrv) files = folder_list(replays);

	for (char **file = files; *file; file++) {
		g_autofree char *name = g_strndup(*file, strcspn(*file, "."));
		g_autofree char *path = g_build_filename(replays, *file, NULL);
		bool is_record =
			job_id_is_valid(name) && g_str_equal(*file + strlen(name), SITE_RECORD_SUFFIX);
		if ((is_record || digest_is_valid(name)) && !g_hash_table_contains(kept, *file))
			unlink(path);
	}
	rmdir(replays);
}

bool site_close(const char *folder, const json_t *data, GHashTable *logs, GHashTable *replay_files,
		GError **error)
{
	g_autofree char *path = g_build_filename(folder, DATA_FILE, NULL);

	if (!write_script(path, "const report = ", data, ";\n", error))
		return false;
	remove_other_logs(folder, logs);
	remove_other_replay_files(folder, replay_files);
	return true;
}

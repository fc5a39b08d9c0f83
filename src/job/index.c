#include "job/index.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/files.h"
#include "base/paths.h"
#include "job/folder.h"

#define INDEX_FILE "job-index-1"

enum {
	SUM_DIGITS = 8
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

/* "STEM SIZE.TIME", or NULL if the job has no record. */
static char *find_stamp(const char *id)
{
	g_autofree char *path = job_folder_path(id, "record.json");
	g_autofree char *stem = job_id_stem(id);
	struct stat status;

	return stat(path, &status) == 0
		       ? g_strdup_printf("%s %jd.%jd%09ld", stem, (intmax_t)status.st_size,
					 (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec)
		       : NULL;
}

static void format_line(const char *stamp, const JobSummary *summary, GString *text)
{
	g_autoptr(GString) line = g_string_new(stamp);

	job_summary_format(summary, g_string_append_c(line, ' '));
	g_string_append_printf(text, "%08lx %s\n", crc32_z(0, (const Bytef *)line->str, line->len),
			       line->str);
}

static void append(const char *stamp, const JobSummary *summary)
{
	g_autofree char *path = paths_state(INDEX_FILE, NULL);
	g_auto(Fd) fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
	g_autoptr(GString) line = g_string_new(NULL);

	format_line(stamp, summary, line);
	fd_write_all(fd, line->str, line->len);
}

static void take_line(GHashTable *known, const char *line, size_t length, bool with_details)
{
	const char *stamp = line + SUM_DIGITS + 1, *end = line + length;
	const char *stem_end = length > SUM_DIGITS ? memchr(stamp, ' ', end - stamp) : NULL;
	const char *stamp_end = stem_end ? memchr(stem_end + 1, ' ', end - stem_end - 1) : NULL;
	bool is_whole = stamp_end &&
			g_ascii_strtoull(line, NULL, 16) == crc32_z(0, (const Bytef *)stamp, end - stamp);
	JobSummary *summary =
		is_whole ? job_summary_parse(stamp_end + 1, end - stamp_end - 1, with_details) : NULL;

	if (summary)
		g_hash_table_insert(known, g_strndup(stamp, stamp_end - stamp), summary);
}

/* The summaries, by stamp. */
static GHashTable *read_index(bool with_details)
{
	GHashTable *known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_autofree char *path = paths_state(INDEX_FILE, NULL);
	g_autoptr(FILE) file = fopen(path, "re");
	g_autofree char *line = NULL;
	size_t room = 0;

	for (ssize_t length; file && (length = getline(&line, &room, file)) > 0;)
		take_line(known, line, length - 1, with_details);
	return known;
}

/* The stamp was taken first, so a record that is replaced meanwhile makes a line that never counts. */
static JobSummary *read_record(const char *stem, const char *stamp, RecordLoader *load)
{
	g_autoptr(json_t) saved = job_folder_load(stem, NULL);
	g_autoptr(json_t) settled = saved && !record_is_finished(saved) ? load(stem, NULL) : NULL;
	JobSummary *summary = saved ? job_summary_new(settled ?: saved) : NULL;

	if (summary && record_is_finished(saved))
		append(stamp, summary);
	return summary;
}

GPtrArray *job_index_list(RecordLoader *load, bool with_details)
{
	GPtrArray *summaries = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) known = read_index(with_details);
	g_auto(GStrv) stems = job_folder_list();

	for (char **stem = stems; *stem; stem++) {
		g_autofree char *stamp = find_stamp(*stem);
		g_autofree char *key = NULL;
		JobSummary *summary = NULL;

		if (stamp && !g_hash_table_steal_extended(known, stamp, (void **)&key, (void **)&summary))
			summary = read_record(*stem, stamp, load);
		if (summary && !with_details)
			summary->details = "";
		if (summary)
			g_ptr_array_add(summaries, summary);
	}
	return summaries;
}

void job_index_add(const json_t *record)
{
	g_autofree char *stamp = request_action(record_request(record)) == ACTION_DESCRIBE
					 ? NULL
					 : find_stamp(record_job(record));
	g_autofree JobSummary *summary = stamp ? job_summary_new(record) : NULL;

	if (summary)
		append(stamp, summary);
}

void job_index_compact(void)
{
	g_autofree char *path = paths_state(INDEX_FILE, NULL);
	g_autoptr(GHashTable) known = read_index(true);
	g_autoptr(GString) text = g_string_new(NULL);
	g_auto(GStrv) stems = job_folder_list();

	for (char **stem = stems; *stem; stem++) {
		g_autofree char *stamp = find_stamp(*stem);
		const JobSummary *summary = stamp ? g_hash_table_lookup(known, stamp) : NULL;

		if (summary)
			format_line(stamp, summary, text);
	}
	if (text->len)
		file_write(path, text->str, (gssize)text->len, 0600, NULL);
	else
		remove(path);
}

#include "diagnose/log_reader.h"

#include <archive.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"

enum {
	HEAD_SIZE = 64 * 1024,
	BLOCK_SIZE = 128 * 1024,
};

struct LogReader {
	char *name;
	Fd fd;
	struct archive *archive;
	GString *head;
	bool head_was_given;
	bool ended;
	char *damage;
};

void log_reader_free(LogReader *reader)
{
	archive_read_free(reader->archive);
	fd_close(&reader->fd);
	g_string_free(reader->head, true);
	g_free(reader->damage);
	g_free(reader->name);
	g_free(reader);
}

static void note_damage(LogReader *reader)
{
	const char *why = archive_error_string(reader->archive);

	reader->damage = g_strdup(why ? why : "the compressed data ends early");
	reader->ended = true;
}

static bool read_block(LogReader *reader, const char **data, size_t *size)
{
	la_int64_t offset;

	if (reader->ended)
		return false;
	int status = archive_read_data_block(reader->archive, (const void **)data, size, &offset);
	reader->ended = status != ARCHIVE_OK;
	if (reader->ended && status != ARCHIVE_EOF)
		note_damage(reader);
	return !reader->ended;
}

static void read_head(LogReader *reader)
{
	struct archive_entry *entry;
	const char *data;
	size_t size;

	archive_read_support_filter_gzip(reader->archive);
	archive_read_support_filter_xz(reader->archive);
	archive_read_support_filter_zstd(reader->archive);
	archive_read_support_filter_bzip2(reader->archive);
	archive_read_support_format_empty(reader->archive);
	archive_read_support_format_raw(reader->archive);
	int status = archive_read_open_fd(reader->archive, reader->fd, BLOCK_SIZE);
	if (status == ARCHIVE_OK)
		status = archive_read_next_header(reader->archive, &entry);
	reader->ended = status != ARCHIVE_OK;
	if (reader->ended && status != ARCHIVE_EOF)
		note_damage(reader);
	while (reader->head->len < HEAD_SIZE && read_block(reader, &data, &size))
		g_string_append_len(reader->head, data, size);
}

static bool check_head(const LogReader *reader, GError **error)
{
	const char *head = reader->head->str;

	if (!reader->head->len && reader->damage)
		return error_set(error, ERROR_INPUT, "cannot read %s: %s", reader->name, reader->damage);
	if (g_str_has_prefix(head, "\xff\xfe") || g_str_has_prefix(head, "\xfe\xff"))
		return error_set(error, ERROR_INPUT,
				 "%s is UTF-16 text\nConvert it with 'iconv -f UTF-16 -t UTF-8'.",
				 reader->name);
	if (g_str_has_prefix(head, "PK\3\4") ||
	    (reader->head->len > 262 && memcmp(head + 257, "ustar", 5) == 0))
		return error_set(error, ERROR_INPUT, "%s is an archive\nUnpack it, and name one file of it.",
				 reader->name);
	return true;
}

LogReader *log_reader_open(const char *path, GError **error)
{
	bool is_input = g_str_equal(path, "-");
	g_autoptr(LogReader) reader = g_new0(LogReader, 1);

	reader->name = g_strdup(is_input ? "standard input" : path);
	reader->archive = archive_read_new();
	reader->head = g_string_new(NULL);
	reader->fd = is_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
	if (reader->fd < 0) {
		error_set_errno(error, ERROR_INPUT, "cannot read %s", reader->name);
		return NULL;
	}
	if (!is_input && g_file_test(path, G_FILE_TEST_IS_DIR)) {
		error_set(error, ERROR_INPUT, "%s is a folder\nName a file in it.", path);
		return NULL;
	}
	read_head(reader);
	return check_head(reader, error) ? g_steal_pointer(&reader) : NULL;
}

const GString *log_reader_head(const LogReader *reader)
{
	return reader->head;
}

bool log_reader_next(LogReader *reader, const char **data, size_t *size)
{
	if (reader->head_was_given)
		return read_block(reader, data, size);
	reader->head_was_given = true;
	*data = reader->head->str;
	*size = reader->head->len;
	return true;
}

const char *log_reader_damage(const LogReader *reader)
{
	return reader->damage;
}

char *log_reader_rest(LogReader *reader, size_t limit, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);
	const char *data;
	size_t size;

	while (text->len <= limit && log_reader_next(reader, &data, &size))
		g_string_append_len(text, data, size);
	if (text->len > limit)
		error_set(error, ERROR_INPUT, "%s is larger than the limit of %zu MiB", reader->name,
			  limit >> 20);
	else if (reader->damage)
		error_set(error, ERROR_INPUT, "cannot read %s: %s", reader->name, reader->damage);
	else
		return g_string_free(g_steal_pointer(&text), false);
	return NULL;
}

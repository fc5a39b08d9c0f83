#include "driver/replay/bundle.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/archives.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "driver/replay/request.h"
#include "driver/replay/supply.h"
#include "model/record.h"
#include "model/request.h"
#include "store/store.h"
#include "store/tree.h"

enum {
	BLOCK_SIZE = 256 * 1024
};

/* Has the job's host pack its mirror of each repository. One that it does not have is added to `lacking`. */
static bool pack_repositories(PastBuild *past, Connection *local, json_t *lacking, GError **error)
{
	if (past->repositories)
		return true;
	past->repositories = json_array();
	document_each(source, record_sources(past->record)) {
		if (!document_string(source, "commit"))
			continue;
		/* The job may itself have been the replay of a bundle. */
		json_t *brought = tree_find(request_repositories(record_request(past->record)),
					    document_text(source, "name"));
		if (json_array_append(past->repositories, brought) == 0)
			continue;
		json_t *call = call_new(CALL_PACK, NULL);
		call_url_set(call, document_text(source, "url"));
		call_mirror_set(call, document_string(source, "mirror"));
		g_autoptr(json_t) packed =
			connection_call(past->connection ? past->connection : local, call, error);
		g_autoptr(json_t) file = json_pack("{ss}", "path", document_text(source, "name"));
		if (!packed)
			return false;
		if (digest_is_valid(call_sha256(packed)))
			json_object_update_missing(file, packed);
		else
			document_set_string(file, "kind", "clone");
		json_array_append(document_string(file, "sha256") ? past->repositories : lacking, file);
	}
	return true;
}

/* The digest of each file, with the path that it can be read from. */
static json_t *gather(PastBuild *past, Connection *local, GError **error)
{
	g_autoptr(json_t) clones = json_array();
	g_autoptr(json_t) paths = json_object();

	if (!pack_repositories(past, local, clones, error))
		return NULL;
	g_autoptr(json_t) request = replay_request_pin(past);
	g_autoptr(json_t) needs = supply_list_needs(request);
	g_autoptr(json_t) lacking = supply_host(past, local, request, needs, error);
	if (!lacking)
		return NULL;
	json_array_extend(lacking, clones);
	/* A replay could download these itself, but a bundle must have them. */
	if (!json_array_size(lacking))
		document_each(need, needs)
			if (!store_has(document_text(need, "sha256")))
				json_array_append(lacking, need);
	if (json_array_size(lacking)) {
		g_autofree char *list = supply_describe(lacking);
		error_set(error, ERROR_HOST,
			  "the bundle needs what can no longer be had:%s\nMake it where the job ran, or name "
			  "a folder that has these files.",
			  list);
		return NULL;
	}
	document_each(need, needs) {
		g_autofree char *path = store_path(document_text(need, "sha256"));
		json_object_set_new(paths, document_text(need, "sha256"), json_string_nocheck(path));
	}
	/* The results are only for comparing. */
	g_autoptr(json_t) results = record_files(past->record);
	document_each(result, results) {
		g_autofree char *path = past_build_result(past, result);
		if (path)
			json_object_set_new(paths, document_text(result, "sha256"),
					    json_string_nocheck(path));
		else
			reporter_warn(connection_reporter(local), "%s is gone, and is left out",
				      document_text(result, "name"));
	}
	return g_steal_pointer(&paths);
}

static bool cannot_write(ArchiveWriter *tar, GError **error)
{
	return error_set(error, ERROR_HOST, "cannot write the bundle: %s", g_strerror(archive_errno(tar)));
}

static bool begin_entry(ArchiveWriter *tar, const char *name, int64_t size, GError **error)
{
	g_autoptr(ArchiveEntry) entry = archive_entry_new();

	archive_entry_set_pathname(entry, name);
	archive_entry_set_mode(entry, AE_IFREG | 0644);
	archive_entry_set_size(entry, size);
	return archive_write_header(tar, entry) == ARCHIVE_OK || cannot_write(tar, error);
}

static bool write_text(ArchiveWriter *tar, const char *name, const char *text, GError **error)
{
	return begin_entry(tar, name, strlen(text), error) &&
	       (archive_write_data(tar, text, strlen(text)) >= 0 || cannot_write(tar, error));
}

static bool write_file(ArchiveWriter *tar, const char *sha256, const char *path, GError **error)
{
	g_autofree char *name = g_strconcat(REPLAY_BUNDLE_FILES, sha256, NULL);
	g_autofree char *block = g_malloc(BLOCK_SIZE);
	g_autoptr(Digest) digest = digest_new();
	g_auto(Fd) fd = file_open(path, O_RDONLY, 0, error);

	if (fd < 0 || !begin_entry(tar, name, file_size(path), error))
		return false;
	for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(fd, block, BLOCK_SIZE))) > 0;) {
		digest_add(digest, block, size);
		if (archive_write_data(tar, block, size) < 0)
			return cannot_write(tar, error);
		if (interrupt_is_pending())
			return error_set(error, ERROR_INTERRUPTED, "interrupted; no bundle was written");
	}
	g_autofree char *found = digest_hex(digest);
	if (g_str_equal(found, sha256))
		return true;
	store_verify(sha256);
	return error_set(error, ERROR_HOST,
			 "%s is corrupt\nRun the command again, which gets it anew if it can.", path);
}

static bool write_tar(const PastBuild *past, json_t *paths, int fd, Reporter *reporter, GError **error)
{
	g_autoptr(ArchiveWriter) tar = archive_write_new();
	g_auto(GStrv) digests = document_sorted_keys(paths);
	g_autoptr(json_t) index = json_pack("{si sO sO so}", "format", REPLAY_BUNDLE_FORMAT, "record",
					    past->record, "repositories", past->repositories, "files",
					    document_new_strings((const char *const *)digests));
	g_autofree char *text = json_dumps(index, JSON_INDENT(1) | JSON_REAL_PRECISION(15));
	g_autofree char *seal = digest_of_data(text, strlen(text));

	archive_write_set_format_gnutar(tar);
	archive_write_set_bytes_per_block(tar, 0);
	if (archive_write_open_fd(tar, fd) != ARCHIVE_OK)
		return cannot_write(tar, error);
	if (!write_text(tar, REPLAY_BUNDLE_INDEX, text, error) ||
	    !write_text(tar, REPLAY_BUNDLE_SEAL, seal, error))
		return false;
	for (int i = 0; digests[i]; i++) {
		reporter_progress(reporter, "packing", i, json_object_size(paths));
		if (!write_file(tar, digests[i], document_text(paths, digests[i]), error))
			return false;
	}
	reporter_progress(reporter, NULL, 0, 0);
	return (archive_write_close(tar) == ARCHIVE_OK || cannot_write(tar, error)) &&
	       (fsync(fd) == 0 || error_set_errno(error, ERROR_HOST, "cannot write the bundle"));
}

int replay_bundle_write(PastBuild *past, Connection *local, const char *path, GError **error)
{
	g_autofree char *partial = g_strconcat(path, ".XXXXXX.part", NULL);
	g_auto(Fd) fd = g_mkstemp_full(partial, O_WRONLY | O_CLOEXEC, 0666);

	if (fd < 0) {
		error_set_errno(error, ERROR_INPUT, "cannot write %s", path);
		return -1;
	}
	g_autoptr(json_t) paths = gather(past, local, error);
	if (paths && write_tar(past, paths, fd, connection_reporter(local), error) &&
	    file_rename(partial, path, error))
		return (int)json_object_size(paths);
	unlink(partial);
	return -1;
}

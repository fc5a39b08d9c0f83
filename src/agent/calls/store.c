/* Files on their way into and out of the host's store. An upload is incoming/SHA256.PID.upload until it is
 * whole; a later one goes on from the longest that it finds. */
#include "agent/calls/calls.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/files.h"
#include "store/store.h"

#define UPLOAD_SUFFIX ".upload"

static const char *digest_argument(const json_t *object, GError **error)
{
	const char *sha256 = call_sha256(object);

	if (digest_is_valid(sha256) && call_offset(object) >= 0)
		return sha256;
	error_set(error, ERROR_HOST, "the driver sent a damaged digest or offset");
	return NULL;
}

static bool is_upload_of(const char *name, const char *sha256)
{
	return g_str_has_prefix(name, sha256) && g_str_has_suffix(name, UPLOAD_SUFFIX);
}

static char *longest_upload(const char *incoming, char **names, const char *sha256)
{
	char *longest = NULL;

	for (; *names; names++) {
		if (!is_upload_of(*names, sha256))
			continue;
		g_autofree char *path = g_build_filename(incoming, *names, NULL);
		if (!longest || file_size(path) > file_size(longest)) {
			g_free(longest);
			longest = g_steal_pointer(&path);
		}
	}
	return longest;
}

json_t *answer_missing(Wire *wire G_GNUC_UNUSED, const json_t *call, GError **error)
{
	g_autofree char *incoming = store_incoming(error);
	g_autoptr(json_t) missing = json_array();

	if (!incoming)
		return NULL;
	g_auto(GStrv) names = folder_list(incoming);
	document_each(file, call_files(call)) {
		const char *sha256 = digest_argument(file, error);
		if (!sha256)
			return NULL;
		if (store_has(sha256))
			continue;
		g_autofree char *partial = longest_upload(incoming, names, sha256);
		int64_t offset = partial ? file_size(partial) : 0;
		json_t *wanted = json_object();
		call_sha256_set(wanted, sha256);
		call_offset_set(wanted, CLAMP(offset, 0, call_size(file)));
		json_array_append_new(missing, wanted);
	}
	return g_steal_pointer(&missing);
}

/* Without `held`, spares those that an agent is still at. */
static void remove_uploads(const char *incoming, const char *sha256, bool held)
{
	g_auto(GStrv) names = folder_list(incoming);

	for (char **name = names; *name; name++) {
		if (!is_upload_of(*name, sha256))
			continue;
		g_autofree char *path = g_build_filename(incoming, *name, NULL);
		g_auto(Fd) fd = open(path, O_RDWR | O_CLOEXEC);
		if (held || flock(fd, LOCK_EX | LOCK_NB) == 0)
			unlink(path);
	}
}

/* Opens `path` with the first `offset` bytes in it. An earlier upload is taken over if its agent is gone,
 * and copied if that still waits on a dead link. */
static int continue_upload(const char *incoming, const char *path, const char *sha256, int64_t offset,
			   GError **error)
{
	g_auto(GStrv) names = folder_list(incoming);
	g_autofree char *partial = offset ? longest_upload(incoming, names, sha256) : NULL;
	g_auto(Fd) earlier = partial ? open(partial, O_RDWR | O_CLOEXEC) : -1;
	g_auto(Fd) fd = -1;

	if (earlier >= 0 && flock(earlier, LOCK_EX | LOCK_NB) == 0 && rename(partial, path) == 0)
		fd = g_steal_fd(&earlier);
	else if ((fd = file_open(path, O_RDWR | O_CREAT | O_TRUNC, 0644, error)) < 0)
		return -1;
	flock(fd, LOCK_EX | LOCK_NB);
	/* Or each silence of a poor link would leave another copy. */
	if (offset)
		remove_uploads(incoming, sha256, false);
	/* If the earlier one is gone, the gap fails the digest and the driver starts over. */
	if ((earlier >= 0 && !fd_copy(earlier, fd, offset)) || ftruncate(fd, offset) < 0 ||
	    lseek(fd, offset, SEEK_SET) < 0) {
		error_set_errno(error, ERROR_HOST, "cannot write %s", path);
		return -1;
	}
	return g_steal_fd(&fd);
}

static bool receive_data(Wire *wire, int fd, int64_t left, Digest *digest, GError **error)
{
	for (Frame frame; left > 0; left -= (int64_t)frame.size) {
		if (!wire_receive(wire, &frame, error))
			return false;
		if (frame.message || (int64_t)frame.size > left)
			return error_set(error, ERROR_HOST,
					 "an upload is not of the size that was announced");
		if (!fd_write_all(fd, frame.data, frame.size))
			return error_set_errno(error, ERROR_HOST, "cannot store a file on %s",
					       g_get_host_name());
		digest_add(digest, frame.data, frame.size);
	}
	return true;
}

/* The reply says whether the file arrived intact. */
json_t *answer_put(Wire *wire, const json_t *call, GError **error)
{
	const char *sha256 = digest_argument(call, error);
	g_autofree char *incoming = sha256 ? store_incoming(error) : NULL;
	int64_t offset = call_offset(call);
	g_autoptr(Digest) digest = digest_new();

	if (!incoming)
		return NULL;
	g_autofree char *path = g_strdup_printf("%s/%s.%d" UPLOAD_SUFFIX, incoming, sha256, getpid());
	g_auto(Fd) fd = continue_upload(incoming, path, sha256, offset, error);
	if (fd >= 0)
		digest_add_fd(digest, fd, 0, offset);
	if (fd < 0 || !receive_data(wire, fd, call_size(call) - offset, digest, error)) {
		if (!error_is(*error, ERROR_LINK))
			unlink(path);
		return NULL;
	}
	g_autofree char *found = digest_hex(digest);
	bool intact = g_str_equal(found, sha256);
	/* Another upload of the same file may have finished first, and removed this one. */
	if (intact && !store_adopt(path, sha256, error)) {
		if (!store_has(sha256))
			return NULL;
		g_clear_error(error);
	}
	remove_uploads(incoming, sha256, true);
	return json_boolean(intact);
}

json_t *answer_get(Wire *wire, const json_t *call, GError **error)
{
	const char *sha256 = digest_argument(call, error);
	int64_t offset = call_offset(call);

	if (!sha256)
		return NULL;
	if (!store_has(sha256)) {
		error_set(error, ERROR_FAILED, "the store on %s no longer has %s", g_get_host_name(), sha256);
		return NULL;
	}
	g_autofree char *path = store_path(sha256);
	g_auto(Fd) fd = file_open(path, O_RDONLY, 0, error);
	return fd >= 0 && wire_send_file(wire, fd, &offset, -1, NULL, error) ? json_true() : NULL;
}

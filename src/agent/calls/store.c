/* Files on their way into and out of the host's store. An upload is incoming/SHA256.PID.upload until it is
 * whole; a later one goes on from the longest that it finds. */
#include "agent/calls/calls.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/files.h"
#include "base/relay.h"
#include "job/gc/gc.h"
#include "sandbox/sandbox.h"
#include "store/partial.h"
#include "store/store.h"
#include "twins/made.h"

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

static json_t *make_room(void *room, Reporter *reporter, GError **error)
{
	Identity identity;

	if (identity_load(&identity, NULL) && !identity_enter(&identity, error))
		return NULL;
	gc_make_room(room, reporter);
	return json_true();
}

/* This comes before any upload and any job, so it also makes room for them. */
json_t *answer_missing(Wire *wire G_GNUC_UNUSED, const json_t *call, GError **error)
{
	g_autofree char *incoming = store_incoming(error);
	g_autoptr(json_t) missing = json_array();
	Room room = { 0 };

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
		room.size += CLAMP(call_size(file), 0, INT64_MAX - room.size);
	}
	if (gc_lacks_room(&room))
		json_decref(relay_call(make_room, &room, NULL, NULL));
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

/* An earlier upload's agent may still wait on a dead link, so each has a file of its own. */
static bool continue_upload(Partial *upload, const char *incoming, const char *sha256, int64_t offset,
			    GError **error)
{
	g_auto(GStrv) names = folder_list(incoming);
	g_autofree char *earlier = offset ? longest_upload(incoming, names, sha256) : NULL;
	/* If the earlier one is gone, the gap fails the digest and the driver starts over. */
	bool ok = partial_take_over(upload, earlier, offset, error);

	/* Or each silence of a poor link would leave another copy. */
	if (offset)
		remove_uploads(incoming, sha256, false);
	return ok;
}

static bool receive_data(Wire *wire, Partial *upload, int64_t left, GError **error)
{
	for (Frame frame; left > 0; left -= (int64_t)frame.size) {
		if (!wire_receive(wire, &frame, error))
			return false;
		if (frame.message || (int64_t)frame.size > left)
			return error_set(error, ERROR_HOST,
					 "an upload is not of the size that was announced");
		if (!partial_append(upload, frame.data, frame.size))
			return error_set_errno(error, ERROR_HOST, "cannot store a file on %s",
					       g_get_host_name());
	}
	return true;
}

/* The reply says whether the file arrived intact. */
json_t *answer_put(Wire *wire, const json_t *call, GError **error)
{
	const char *sha256 = digest_argument(call, error);
	g_autofree char *incoming = sha256 ? store_incoming(error) : NULL;
	int64_t offset = call_offset(call);

	if (!incoming)
		return NULL;
	g_autofree char *path = g_strdup_printf("%s/%s.%d" UPLOAD_SUFFIX, incoming, sha256, getpid());
	g_autoptr(Partial) upload = partial_new(path);
	if (!continue_upload(upload, incoming, sha256, offset, error) ||
	    !receive_data(wire, upload, call_size(call) - offset, error)) {
		if (!error_is(*error, ERROR_LINK))
			unlink(path);
		return NULL;
	}
	bool intact = partial_matches(upload, sha256);
	/* Another upload of the same file may have finished first, and removed this one. */
	if (intact && !partial_store(upload, error)) {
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

json_t *answer_twin(Wire *wire G_GNUC_UNUSED, const json_t *call, GError **error)
{
	return made_update(call_entry(call), error);
}

#include "wire_properties.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/child.h"
#include "base/digest.h"
#include "base/files.h"
#include "model/record.h"
#include "model/request.h"
#include "wire/wire.h"

/* Reads those bytes, and writes to `output`, which it takes. */
static Wire *wire_over(const void *data, size_t size, int output)
{
	int input = memfd_create("input", MFD_CLOEXEC);

	g_assert_true(fd_write_all(input, data, size) && lseek(input, 0, SEEK_SET) == 0);
	return wire_new(input, output, -1, 60);
}

/* Receives frames until the first error, and returns the bytes that sending them gives. */
static GBytes *echo_frames(const void *data, size_t size, ErrorCode *ending)
{
	g_auto(Fd) output = memfd_create("output", MFD_CLOEXEC);
	g_autoptr(Wire) wire = wire_over(data, size, dup(output));
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", output);
	g_autoptr(GError) error = NULL;

	for (Frame frame; wire_has_frame(wire), wire_receive(wire, &frame, &error);) {
		g_assert_true(frame.message ? json_is_object(frame.message)
					    : frame.size > 0 && frame.size <= WIRE_DATA_LIMIT);
		g_assert_true(frame.message ? wire_send(wire, frame.message, NULL)
					    : wire_send_data(wire, frame.data, frame.size, NULL));
	}
	*ending = error->code;
	char *echo = file_read(path, G_MAXINT, &size, NULL);
	return g_bytes_new_take(echo, size);
}

static void check_marker(const uint8_t *data, size_t size)
{
	g_autoptr(Wire) wire = wire_over(data, size, memfd_create("output", MFD_CLOEXEC));
	bool is_there = size && memmem(data, size, WIRE_AGENT_MARKER, strlen(WIRE_AGENT_MARKER));

	g_assert_cmpint(wire_await_marker(wire, WIRE_AGENT_MARKER, false, NULL), ==, is_there);
}

void property_wire(const uint8_t *data, size_t size)
{
	ErrorCode ending;
	g_autoptr(GBytes) once = echo_frames(data, size, &ending);

	g_assert_true(ending == ERROR_LINK || ending == ERROR_HOST);
	check_marker(data, size);
	/* A real near the largest may not survive rounding to the wire's 15 digits. */
	if (memmem(g_bytes_get_data(once, NULL), g_bytes_get_size(once), "e308", strlen("e308")))
		return;
	g_autoptr(GBytes) twice = echo_frames(g_bytes_get_data(once, NULL), g_bytes_get_size(once), &ending);
	g_assert_cmpint(ending, ==, ERROR_LINK);
	g_assert_true(g_bytes_equal(once, twice));
}

static void check_stays_in_its_folder(const char *name)
{
	g_assert_true(file_name_is_plain(name) && !strchr(".-", name[0]));
}

void property_record(const uint8_t *data, size_t size)
{
	g_autoptr(json_t) record = json_loadb((const char *)data, size, 0, NULL);
	g_autoptr(GError) error = NULL;

	if (!record_validate(record, &error)) {
		g_assert_true(error_is(error, ERROR_INPUT));
		return;
	}
	g_autoptr(json_t) files = record_files(record);
	g_autofree char *stem = job_id_stem(record_job(record));
	g_autofree char *own_name = record_file_name(record, ".ferry.json");
	check_stays_in_its_folder(own_name);
	document_each(file, files) {
		const char *name = document_string(file, "name");
		check_stays_in_its_folder(name);
		g_assert_true(strstr(name, ".pkg.tar") || strstr(name, stem));
		g_assert_true(!record_is_finished(record) ||
			      digest_is_valid(document_string(file, "sha256")));
	}
	g_assert_cmpint(record_exit_status(record), <=, ERROR_HOST);
}

void property_request(const uint8_t *data, size_t size)
{
	g_autoptr(json_t) request = json_loadb((const char *)data, size, 0, NULL);
	g_autoptr(GError) error = NULL;

	if (!request_validate(request, &error)) {
		g_assert_true(error_is(error, ERROR_INPUT));
		return;
	}
	g_autoptr(json_t) files = request_files(request);
	g_autofree char *stem = job_id_stem(request_job(request));
	check_stays_in_its_folder(stem);
	document_each(file, files)
		g_assert_true(digest_is_valid(document_string(file, "sha256")));
	/* Or a host would take a job whose record nobody can read. */
	g_autoptr(json_t) record = record_new(request);
	g_assert_true(record_validate(record, NULL));
}

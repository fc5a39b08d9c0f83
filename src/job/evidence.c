#include "job/evidence.h"

#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "job/folder.h"

#define FLAGS_FILE "pkgferry-flags"
#define FAILURE_FILE "pkgferry-failure"

enum {
	EVIDENCE_LIMIT = 64 * 1024
};

/* The strings of a file that ends each with a NUL. */
static json_t *read_fields(const char *id, const char *name)
{
	g_autofree char *logdest = job_work_path(id, "logdest");
	g_auto(Fd) fd = file_open_beneath(logdest, name, NULL);
	g_autofree char *text = g_malloc(EVIDENCE_LIMIT);
	ssize_t size = fd < 0 ? 0 : read(fd, text, EVIDENCE_LIMIT);
	json_t *fields = json_array();

	for (const char *at = text, *end; size > 0 && (end = memchr(at, '\0', text + size - at));
	     at = end + 1)
		json_array_append_new(fields, document_new_string(at));
	return fields;
}

json_t *evidence_flags(const char *id)
{
	g_autoptr(json_t) fields = read_fields(id, FLAGS_FILE);
	json_t *flags = json_array_size(fields) ? json_object() : NULL;

	for (size_t i = 0; i + 1 < json_array_size(fields); i += 2)
		json_object_set(flags, json_string_value(json_array_get(fields, i)),
				json_array_get(fields, i + 1));
	return flags;
}

json_t *evidence_failure(const char *id)
{
	g_autoptr(json_t) fields = read_fields(id, FAILURE_FILE);

	return json_pack("{sO sO}", "folder", json_array_get(fields, 0), "text", json_array_get(fields, 1));
}

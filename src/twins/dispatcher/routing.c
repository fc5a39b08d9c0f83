#include "routing.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *after(const char *text)
{
	return text + strlen(text) + 1;
}

/* The first entry that starts with `key`, or the end. */
static const char *seek(const char *entry, const char *end, const char *key)
{
	size_t length = strlen(key);

	while (entry < end && (entry[0] != key[0] || strncmp(entry, key, length) != 0))
		entry = after(entry);
	return entry;
}

bool routing_parse(Routing *routing, const char *data, size_t size)
{
	if (size == 0 || data[size - 1] != '\0')
		return false;
	const char *first_part = seek(data, data + size, ROUTING_PART);
	routing->general = (Entries){ data, first_part };
	routing->parts = (Entries){ first_part, data + size };
	return true;
}

bool routing_load(Routing *routing)
{
	int fd = open(TWINS_ROUTING, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;
	/* Not fstat(2): fakeroot would ask its daemon. */
	off_t size = lseek(fd, 0, SEEK_END);
	const char *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
	close(fd);
	return data != MAP_FAILED && routing_parse(routing, data, size);
}

const char *routing_get(Entries entries, const char *key)
{
	const char *entry = seek(entries.start, entries.end, key);

	return entry < entries.end ? entry + strlen(key) : NULL;
}

const char *routing_next(Entries entries, const char *key, const char *value)
{
	return routing_get((Entries){ after(value), entries.end }, key);
}

bool routing_find(const Routing *routing, const char *program, Twin *twin)
{
	for (const char *start = routing->parts.start; start < routing->parts.end; start = twin->part.end) {
		twin->part = (Entries){ start, seek(after(start), routing->parts.end, ROUTING_PART) };
		routing_each(path, twin->part, ROUTING_PROGRAM)
			if (strcmp(path, program) == 0) {
				twin->path = routing_next(twin->part, ROUTING_TWIN, path);
				return twin->path != NULL;
			}
	}
	return false;
}

bool path_resolve(const char *path, char *resolved)
{
	char link[32];
	int fd = open(path, O_PATH | O_CLOEXEC);

	if (fd < 0)
		return false;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	ssize_t length = readlink(link, resolved, PATH_MAX - 1);
	close(fd);
	if (length < 0)
		return false;
	resolved[length] = '\0';
	return true;
}

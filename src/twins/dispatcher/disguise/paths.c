/* A twin differs from the target's program in the paths that were compiled into it. These put the
 * target's in their place, so that no option has to be added and every option keeps its meaning. */
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "disguise.h"

/* gcc's struct default_include, from cppdefault.h. */
typedef struct {
	const char *folder;
	const char *component;
	char is_for_cxx;
	char is_cxx_aware;
	char add_sysroot;
	char multilib;
} GccInclude;

static void protect(void *start, size_t size, int protection)
{
	size_t offset = (uintptr_t)start % getpagesize();

	if (mprotect((char *)start - offset, size + offset, protection) < 0)
		abort();
}

/* A rule is OLD=>NEW, for the end of a string. NEW is no longer than OLD. */
static void replace(char *start, size_t size, int protection, const char *rule)
{
	const char *arrow = strstr(rule, "=>");
	size_t length = arrow - rule;
	char *end = start + size;

	for (char *found = start; (found = memmem(found, end - found, rule, length)); found += length) {
		if (found + length == end || found[length] != '\0')
			continue;
		protect(found, length, protection | PROT_WRITE);
		strncpy(found, arrow + 2, length);
		protect(found, length, protection);
	}
}

static char *segment_start(const struct dl_phdr_info *program, const ElfW(Phdr) * segment)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return (char *)(program->dlpi_addr + segment->p_vaddr);
}

/* Makes the program's variables that point at one thing point at another. */
static void repoint(const struct dl_phdr_info *program, const void *old, const void *new)
{
	for (int i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
			continue;
		char *start = segment_start(program, segment), *end = start + segment->p_filesz;
		for (char *at = start; (at = memmem(at, end - at, &old, sizeof(old))); at += sizeof(old)) {
			protect(at, sizeof(new), PROT_READ | PROT_WRITE);
			memcpy(at, &new, sizeof(new));
		}
	}
}

static int repoint_in_program(struct dl_phdr_info *program, size_t size, void *data)
{
	const void **pair = data;

	(void)size;
	repoint(program, pair[0], pair[1]);
	return 1;
}

void disguise_repoint(const void *function, const void *other)
{
	dl_iterate_phdr(repoint_in_program, (const void *[]){ function, other });
}

/* A rule is OLD=>NEW, for a whole string. NEW may be longer, since OLD stays where it is. */
static void redirect(const struct dl_phdr_info *program, char *start, size_t size, const char *rule)
{
	const char *arrow = strstr(rule, "=>");
	size_t length = arrow - rule;
	char *end = start + size;

	for (char *found = start; (found = memmem(found, end - found, rule, length)); found += length)
		if (found + length < end && found[length] == '\0')
			repoint(program, found, arrow + 2);
}

/* The target's program, or NULL. */
static const char *map_target(const Disguise *disguise, size_t *size)
{
	int fd = open(disguise->program, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return NULL;
	*size = lseek(fd, 0, SEEK_END);
	const char *data = mmap(NULL, *size, PROT_READ, MAP_PRIVATE, fd, 0);
	close(fd);
	return data == MAP_FAILED ? NULL : data;
}

/* Puts the target's string that starts with `prefix` in place of the twin's. */
static void borrow(const Disguise *disguise, char *start, size_t size, int protection, const char *prefix)
{
	char *own = memmem(start, size, prefix, strlen(prefix));
	size_t target_size = 0;
	const char *target = own ? map_target(disguise, &target_size) : NULL;
	const char *text = target ? memmem(target, target_size, prefix, strlen(prefix)) : NULL;

	if (!own)
		return;
	size_t room = strlen(own);
	if (!text || strnlen(text, target + target_size - text) > room) {
		disguise_start_anew("hold the text that starts with", prefix);
		abort();
	}
	protect(own, room, protection | PROT_WRITE);
	strncpy(own, text, room);
	protect(own, room, protection);
}

static bool is_constant(const ElfW(Phdr) * segment)
{
	return segment->p_type == PT_LOAD && !(segment->p_flags & PF_W);
}

/* Strings follow the code, in its segment or in the next. */
static bool may_hold_strings(const struct dl_phdr_info *program, int index)
{
	const ElfW(Phdr) *segment = &program->dlpi_phdr[index];

	return is_constant(segment) &&
	       !(segment->p_flags & PF_X && index + 1 < program->dlpi_phnum && is_constant(segment + 1));
}

static int replace_in_program(struct dl_phdr_info *program, size_t size, void *data)
{
	const Disguise *disguise = data;

	(void)size;
	for (int i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
		if (!may_hold_strings(program, i))
			continue;
		char *start = segment_start(program, segment);
		routing_each(rule, disguise->twin.part, ROUTING_REDIRECT)
			redirect(program, start, segment->p_filesz, rule);
		int protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0);
		routing_each(rule, disguise->twin.part, ROUTING_REPLACE)
			replace(start, segment->p_filesz, protection, rule);
		routing_each(prefix, disguise->twin.part, ROUTING_BORROW)
			borrow(disguise, start, segment->p_filesz, protection, prefix);
	}
	return 1; /* The program comes first, and its libraries stay as they are. */
}

void disguise_replace_strings(const Disguise *disguise)
{
	if (routing_get(disguise->twin.part, ROUTING_REPLACE) ||
	    routing_get(disguise->twin.part, ROUTING_REDIRECT) ||
	    routing_get(disguise->twin.part, ROUTING_BORROW))
		dl_iterate_phdr(replace_in_program, (void *)disguise);
}

/* An entry is FOLDER, "c++:" FOLDER if only C++ searches it, or "c:" FOLDER for C headers that know
 * nothing of C++. */
static GccInclude parse_include(const char *entry)
{
	bool is_for_cxx = strncmp(entry, "c++:", 4) == 0;
	bool is_plain_c = strncmp(entry, "c:", 2) == 0;

	return (GccInclude){ strchr(entry, '/'), NULL, is_for_cxx, !is_plain_c };
}

void disguise_set_includes(const Disguise *disguise)
{
	size_t count = 0, room = 0;

	if (!routing_get(disguise->twin.part, ROUTING_INCLUDE))
		return;
	GccInclude *table = dlsym(RTLD_DEFAULT, "cpp_include_defaults");
	if (!table)
		abort();
	while (table[room].folder)
		room++;
	/* The pages may hold code too. They stay writable, which harms nothing. */
	protect(table, (room + 1) * sizeof(*table), PROT_READ | PROT_WRITE | PROT_EXEC);
	routing_each(entry, disguise->twin.part, ROUTING_INCLUDE) {
		if (count == room)
			abort();
		table[count++] = parse_include(entry);
	}
	table[count] = (GccInclude){ NULL };
}

#include "runs.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	PROBE_LIMIT = 32
};

Runs *runs_map(void)
{
	int fd = open(TWINS_RUNS, O_RDWR | O_CLOEXEC);
	Runs *runs = MAP_FAILED;

	if (fd < 0)
		return NULL;
	if (lseek(fd, 0, SEEK_END) == sizeof(Runs))
		runs = mmap(NULL, sizeof(Runs), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	return runs == MAP_FAILED ? NULL : runs;
}

/* FNV-1a, never 0. */
static uint64_t hash_text(uint64_t hash, const char *text)
{
	for (; *text; text++)
		hash = (hash ^ (unsigned char)*text) * UINT64_C(1099511628211);
	return hash | 1;
}

RunsProgram *runs_program(Runs *runs, const char *name, const char *rule)
{
	uint64_t hash = hash_text(hash_text(UINT64_C(14695981039346656037), name), rule);

	for (uint64_t i = 0; i < PROBE_LIMIT; i++) {
		RunsProgram *program = &runs->programs[1 + (hash / 2 + i) % (RUNS_PROGRAM_LIMIT - 1)];
		uint64_t found = 0;
		if (atomic_compare_exchange_strong(&program->hash, &found, hash)) {
			memcpy(program->name, name, strnlen(name, RUNS_NAME_SIZE - 1));
			memcpy(program->rule, rule, strnlen(rule, RUNS_RULE_SIZE - 1));
		}
		if (found == 0 || found == hash)
			return program;
	}
	return &runs->programs[0];
}

void runs_report(RunsReport *report, const char *twin, const char *text)
{
	if (atomic_exchange(&report->is_set, 1))
		return;
	snprintf(report->twin, sizeof(report->twin), "%s", twin);
	snprintf(report->text, sizeof(report->text), "%s", text);
}

/* Linked into the pkgferry that the end-to-end tests run. A detached job has no standard error, and a
 * sandbox's processes have neither descriptors nor the host's files. So every report also goes into the
 * file REPORTS, through a mapping that children inherit. sanitizers.py reads it. */
#include <fcntl.h>
#include <sanitizer/asan_interface.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct {
	uint64_t used;
	char text[];
} Reports;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the run-times call these */
void __ubsan_get_current_report_data(const char **kind, const char **message, const char **file,
				     unsigned *line, unsigned *column, char **address);
void __ubsan_on_report(void);
const char *__ubsan_default_options(void);
int __wrap_clone(int (*function)(void *), void *stack, int flags, void *data);

static Reports *reports;
static size_t room;

static void keep_report(const char *text)
{
	size_t size = strlen(text);
	uint64_t start = __atomic_fetch_add(&reports->used, size, __ATOMIC_RELAXED);

	if (start < room)
		memcpy(reports->text + start, text, size < room - start ? size : room - start);
}

void __ubsan_on_report(void)
{
	const char *kind, *message, *file;
	unsigned line, column;
	char *address, text[1024];

	__ubsan_get_current_report_data(&kind, &message, &file, &line, &column, &address);
	snprintf(text, sizeof(text), "%s:%u:%u: runtime error: %s\n", file, line, column, message);
	keep_report(text);
}

/* Most processes end by _exit() or a signal, so leaks are left to the unit tests. Some tests limit memory. */
const char *__asan_default_options(void)
{
	return "detect_leaks=0:quarantine_size_mb=16:malloc_context_size=12";
}

const char *__ubsan_default_options(void)
{
	return "print_stacktrace=1";
}

/* ASan cannot follow a process onto another stack. This child has a copy of its parent's, as after fork(). */
int __wrap_clone(int (*function)(void *), void *stack __attribute__((unused)), int flags, void *data)
{
	long child = syscall(SYS_clone, flags, NULL, NULL, NULL, NULL);

	if (child == 0)
		_exit(function(data));
	return (int)child;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

__attribute__((constructor)) static void map_reports(void)
{
	int fd = open(REPORTS, O_RDWR);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 ||
	    (reports = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) == MAP_FAILED) {
		perror("cannot map " REPORTS ", which 'make run-tests' makes");
		_exit(1);
	}
	close(fd);
	room = status.st_size - sizeof(Reports);
	__asan_set_error_report_callback(keep_report);
}

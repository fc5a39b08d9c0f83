#include "audit.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch.h"
#include "runs.h"

enum {
	BLOCK_SIZE = 64 * 1024
};

typedef struct {
	const Routing *routing;
	const Twin *twin;
	Call call;
	Words outputs; /* the files that such a call may write */
	bool reads_input;
} Audit;

/* What a command asks of a compiler. */
typedef struct {
	Words inputs;
	const char *result; /* of -o, or NULL */
	char step;	    /* the last one, as its option's letter: E, S or c; 0 for a link */
	bool writes_dependencies;
} Request;

typedef struct {
	int status;
	int output;
	int *files; /* for each of the audit's outputs: a descriptor, or -1 if it was not written */
} Outcome;

static bool is_file(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static void add_with_suffix(Words *outputs, const char *path, const char *suffix)
{
	const char *dot = strrchr(basename(path), '.');
	int length = dot ? dot - path : (int)strlen(path);

	words_add(outputs, text_format("%.*s.%s", length, path, suffix));
}

/* Only files that are this call's own may be listed: other compilers run beside it. */
static void add_outputs(Audit *audit, const Request *request, const char *path, bool is_named)
{
	if (is_named)
		words_add(&audit->outputs, path);
	else
		add_with_suffix(&audit->outputs, path, request->step == 'S' ? "s" : "o");
	if (request->writes_dependencies)
		add_with_suffix(&audit->outputs, path, "d");
	if (request->step == 'c')
		add_with_suffix(&audit->outputs, path, "dwo");
}

/* The file that this argument tells the compiler to write, or NULL. */
static const char *named_output(char *const *argument)
{
	static const char *const options[] = { "-o", "-MF", "-Wp,-MD,", "-Wp,-MMD,", "-dependency-file" };

	for (size_t i = 0; i < sizeof(options) / sizeof(*options); i++) {
		const char *rest = text_after(argument[0], options[i]);
		/* Many of clang's and ld's long options start with -o, but none names a file with a suffix.
		 */
		if (rest && (i > 0 || !*rest || (strchr(rest, '.') && !strchr(rest, '='))))
			return *rest ? rest : argument[1];
	}
	return NULL;
}

static void note_option(Request *request, const char *option)
{
	if (strcmp(option, "-E") == 0 || strcmp(option, "-M") == 0 || strcmp(option, "-MM") == 0 ||
	    strcmp(option, "-fsyntax-only") == 0)
		request->step = 'E';
	else if (request->step != 'E' && (strcmp(option, "-c") == 0 || strcmp(option, "-S") == 0))
		request->step = option[1];
	else if (strcmp(option, "-MD") == 0 || strcmp(option, "-MMD") == 0)
		request->writes_dependencies = true;
}

/* False if the call has no input, and so is a question or reads a pipe that is not ours to drain. */
static bool study_arguments(Audit *audit, const Words *arguments)
{
	Request request = { 0 };

	for (char **at = arguments->items; at && *at; at++) {
		const char *argument = *at;
		const char *output = named_output(at);
		if (output && argument[1] == 'o')
			request.result = output;
		else if (output)
			words_add(&audit->outputs, output);
		else if (strcmp(argument, "-") == 0 || strcmp(argument, "/dev/stdin") == 0)
			audit->reads_input = true;
		else if (argument[0] == '-')
			note_option(&request, argument);
		else if (is_file(argument))
			words_add(&request.inputs, argument);
		at += output && output == at[1];
	}
	if (request.result || !request.step)
		add_outputs(audit, &request, request.result ?: "a.out", true);
	else
		for (size_t i = 0; request.step != 'E' && i < request.inputs.count; i++)
			add_outputs(audit, &request, basename(request.inputs.items[i]), false);
	return request.inputs.count > 0 || audit->reads_input;
}

static int new_buffer(void)
{
	int fd = memfd_create("audit", MFD_CLOEXEC);

	if (fd < 0)
		die("memfd_create");
	return fd;
}

/* Makes standard input a file, which can be read more than once. */
static void buffer_input(void)
{
	static char block[BLOCK_SIZE];
	int buffer = new_buffer();

	for (ssize_t size; (size = read(STDIN_FILENO, block, sizeof(block))) > 0;)
		if (write(buffer, block, size) != size)
			die("cannot keep standard input");
	dup2(buffer, STDIN_FILENO);
	close(buffer);
	lseek(STDIN_FILENO, 0, SEEK_SET);
}

static int run_quietly(const Audit *audit, bool as_twin, int output)
{
	int status;
	pid_t child = fork();

	if (child == 0) {
		dup2(output, STDOUT_FILENO);
		dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
		setenv(TWINS_SWITCH, as_twin ? "on" : "off", true);
		if (as_twin)
			launch_twin(audit->routing, audit->twin, &audit->call);
		launch_emulated(&audit->call);
	}
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		die("cannot audit");
	if (audit->reads_input)
		lseek(STDIN_FILENO, 0, SEEK_SET);
	return status;
}

/* Takes away a file that has changed since `before`, so that the next run must write its own. */
static int take_if_written(const char *path, const struct stat *before)
{
	struct stat now;

	if (lstat(path, &now) < 0 || !S_ISREG(now.st_mode) ||
	    (now.st_ino == before->st_ino && now.st_ctim.tv_sec == before->st_ctim.tv_sec &&
	     now.st_ctim.tv_nsec == before->st_ctim.tv_nsec))
		return -1;
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	unlink(path);
	return fd;
}

static Outcome run(const Audit *audit, bool as_twin)
{
	size_t count = audit->outputs.count;
	struct stat *before = calloc(count + 1, sizeof(*before));
	Outcome outcome = { .output = new_buffer(), .files = calloc(count + 1, sizeof(int)) };

	if (!before || !outcome.files)
		die("no memory");
	for (size_t i = 0; i < count; i++)
		lstat(audit->outputs.items[i], &before[i]);
	outcome.status = run_quietly(audit, as_twin, outcome.output);
	for (size_t i = 0; i < count; i++)
		outcome.files[i] = take_if_written(audit->outputs.items[i], &before[i]);
	free(before);
	return outcome;
}

static bool same_content(int one, int other)
{
	static char blocks[2][BLOCK_SIZE];

	if (one < 0 || other < 0)
		return one == other;
	for (off_t offset = 0;; offset += BLOCK_SIZE) {
		ssize_t size = pread(one, blocks[0], BLOCK_SIZE, offset);
		if (size < 0 || pread(other, blocks[1], BLOCK_SIZE, offset) != size ||
		    memcmp(blocks[0], blocks[1], size) != 0)
			return false;
		if (size < BLOCK_SIZE)
			return true;
	}
}

/* What differs, or NULL. */
static const char *find_difference(const Audit *audit, const Outcome *one, const Outcome *other)
{
	if (one->status != other->status)
		return "the exit status";
	for (size_t i = 0; i < audit->outputs.count; i++)
		if (!same_content(one->files[i], other->files[i]))
			return audit->outputs.items[i];
	return same_content(one->output, other->output) ? NULL : "the standard output";
}

static _Noreturn void fail(const Audit *audit, const Call *call, const char *difference, Runs *runs)
{
	char folder[PATH_MAX];
	char *text = text_format("%s differs in %s: %s", difference, getcwd(folder, sizeof(folder)) ?: "?",
				 words_join(call->argv));

	/* A configure script would swallow the failure, so the agent is told as well. */
	if (runs)
		runs_report(&runs->difference, routing_get(audit->twin->part, ROUTING_PART), text);
	dprintf(STDERR_FILENO, "pkgferry: error: twin audit: %s\n", text);
	_exit(EXIT_FAILURE);
}

void audit_call(const Routing *routing, const Twin *twin, const Call *call, Runs *runs)
{
	Audit audit = { routing, twin, *call };
	Words arguments = { 0 };
	Words command = { 0 };

	if (!rules_read_arguments(twin, call, &arguments) || !study_arguments(&audit, &arguments))
		return;
	if (audit.reads_input)
		buffer_input();
	words_add_all(&command, call->argv);
	routing_each(argument, twin->part, ROUTING_AUDIT_ARGUMENT)
		words_add(&command, argument);
	audit.call.argv = command.items;

	sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
	Outcome emulated = run(&audit, false);
	Outcome native = run(&audit, true);
	const char *difference = find_difference(&audit, &emulated, &native);
	if (difference) {
		Outcome again = run(&audit, false);
		if (!find_difference(&audit, &emulated, &again))
			fail(&audit, call, difference, runs);
	}
	signal(SIGCHLD, on_child);
	if (runs)
		atomic_fetch_add(difference ? &runs->unrepeatable : &runs->audited, 1);
	setenv(TWINS_SWITCH, "on", true);
}

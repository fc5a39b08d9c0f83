#include "twins/kit.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/digest.h"
#include "base/embed.h"
#include "base/files.h"
#include "store/tree.h"
#include "twins/routing.h"

#ifndef KIT_FOLDER
#define KIT_FOLDER "build/kit"
#endif

EMBED_FILE(kit_dispatcher, KIT_FOLDER "/dispatcher");
EMBED_FILE(kit_disguise, KIT_FOLDER "/disguise.so");
EMBED_FILE(kit_time_limits, "src/twins/time_limits.sh");

#define RUNS_FILE "runs"

static size_t span(const char *start, const char *end)
{
	return (uintptr_t)end - (uintptr_t)start;
}

/* `inside` is the file's path in a sandbox. A kit is made anew for each job, so nothing is synced. */
static bool put(const char *folder, const char *inside, const char *data, size_t size, GError **error)
{
	g_autofree char *path = g_build_filename(folder, basename(inside), NULL);
	g_auto(Fd) fd = file_open(path, O_WRONLY | O_CREAT | O_TRUNC, 0755, error);

	return fd >= 0 && ((fchmod(fd, 0755) == 0 && fd_write_all(fd, data, size)) ||
			   error_set_errno(error, ERROR_HOST, "cannot write %s", path));
}

bool twins_kit_write_dispatcher(const char *folder, GError **error)
{
	return put(folder, TWINS_TIME_LIMITS, kit_time_limits, strlen(kit_time_limits), error) &&
	       put(folder, TWINS_DISPATCHER, kit_dispatcher, span(kit_dispatcher, kit_dispatcher_end), error);
}

bool twins_kit_write(const char *folder, const json_t *files, GError **error)
{
	return twins_kit_write_dispatcher(folder, error) &&
	       put(folder, TWINS_DISGUISE, kit_disguise, span(kit_disguise, kit_disguise_end), error) &&
	       tree_write(files, folder, -1, -1, error);
}

bool twins_kit_set_routing(const char *folder, const GString *routing, GError **error)
{
	return put(folder, TWINS_ROUTING, routing->str, routing->len, error);
}

bool twins_kit_reset_runs(const char *folder, const Identity *identity, GError **error)
{
	g_autofree char *path = g_build_filename(folder, RUNS_FILE, NULL);

	if (!folder_remove(path, error))
		return false;
	g_auto(Fd) fd = file_open(path, O_WRONLY | O_CREAT | O_EXCL, 0600, error);
	if (fd < 0)
		return false;
	/* With its blocks in place, a full disk cannot kill a process that counts. */
	errno = posix_fallocate(fd, 0, sizeof(Runs));
	return (errno == 0 && fchmod(fd, 0666) == 0 &&
		fchown(fd, identity->root_uid, identity->root_gid) == 0) ||
	       error_set_errno(error, ERROR_HOST, "cannot make %s", path);
}

bool twins_kit_set_building(const char *folder, bool is_building, GError **error)
{
	g_autofree char *path = g_build_filename(folder, RUNS_FILE, NULL);
	g_auto(Fd) fd = file_open(path, O_WRONLY, 0, error);

	return fd >= 0 && (fd_write_all(fd, is_building ? "1" : "0", 1) ||
			   error_set_errno(error, ERROR_HOST, "cannot write %s", path));
}

char *twins_kit_digest(void)
{
	g_autoptr(Digest) digest = digest_new();

	digest_add(digest, kit_dispatcher, span(kit_dispatcher, kit_dispatcher_end));
	digest_add(digest, kit_disguise, span(kit_disguise, kit_disguise_end));
	return digest_hex(digest);
}

char *twins_kit_loader(void)
{
	Dl_info loader;

	return g_path_get_basename(dladdr((void *)getauxval(AT_BASE), &loader) ? loader.dli_fname : "ld.so");
}

void twins_kit_set_cpu(Sandbox *sandbox, const char *cpu)
{
	sandbox_add_file(sandbox, TWINS_CPU, cpu);
}

void twins_kit_attach_dispatcher(const char *folder, Sandbox *sandbox)
{
	sandbox_mount(sandbox, MOUNT_READ_ONLY, folder, TWINS_KIT);
	g_free(sandbox->interpreter);
	sandbox->interpreter = g_strdup(TWINS_DISPATCHER);
}

void twins_kit_attach(const char *folder, const char *const *layers, Sandbox *sandbox)
{
	g_autofree char *runs = g_build_filename(folder, RUNS_FILE, NULL);

	twins_kit_attach_dispatcher(folder, sandbox);
	sandbox_mount(sandbox, MOUNT_WRITABLE, runs, TWINS_RUNS);
	sandbox_mount_layers(sandbox, layers, TWINS_ROOT);
}

/* The build may have filled the field to its brim. */
static void set_text(json_t *object, const char *key, const char *field, size_t size)
{
	g_autofree char *text = g_strndup(field, size);

	document_set_string(object, key, text);
}

static int64_t count_of(uint64_t number)
{
	return MIN(number, (uint64_t)G_MAXINT64 / RUNS_PROGRAM_LIMIT);
}

static void add_report(json_t *summary, const char *key, const RunsReport *report)
{
	if (!report->is_set)
		return;
	set_text(document_object(summary, key), "twin", report->twin, sizeof(report->twin));
	set_text(document_object(summary, key), "text", report->text, sizeof(report->text));
}

static int by_cost(const void *left, const void *right)
{
	const RunsProgram *one = left, *other = right;

	if (one->emulated_nanoseconds != other->emulated_nanoseconds)
		return one->emulated_nanoseconds < other->emulated_nanoseconds ? 1 : -1;
	return strncmp(one->name, other->name, sizeof(one->name));
}

static json_t *new_seconds(uint64_t nanoseconds)
{
	return json_real(round(nanoseconds / 1e7) / 100);
}

static bool has_name(const RunsProgram *program, const char *name)
{
	return strncmp(program->name, name, sizeof(program->name)) == 0;
}

static void add_rules(json_t *entry, const Runs *runs, const char *name)
{
	for (const RunsProgram *part = runs->programs; part < runs->programs + RUNS_PROGRAM_LIMIT; part++) {
		if (!part->emulated || !*part->rule || !has_name(part, name))
			continue;
		json_t *rule = json_pack("{sI so}", "calls", (json_int_t)count_of(part->emulated), "seconds",
					 new_seconds(part->emulated_nanoseconds));
		set_text(rule, "rule", part->rule, sizeof(part->rule));
		json_array_append_new(document_array(entry, "rules"), rule);
	}
}

/* One entry for each name, the costliest first. */
static GArray *sum_programs(const Runs *runs)
{
	GArray *sums = g_array_new(FALSE, FALSE, sizeof(RunsProgram));

	for (const RunsProgram *part = runs->programs; part < runs->programs + RUNS_PROGRAM_LIMIT; part++) {
		guint i = 0;
		if (!part->native && !part->emulated)
			continue;
		while (i < sums->len && !has_name(&g_array_index(sums, RunsProgram, i), part->name))
			i++;
		if (i == sums->len) {
			g_array_append_vals(sums, part, 1);
			continue;
		}
		RunsProgram *sum = &g_array_index(sums, RunsProgram, i);
		sum->native += part->native;
		sum->emulated += part->emulated;
		sum->emulated_nanoseconds += part->emulated_nanoseconds;
	}
	g_array_sort(sums, by_cost);
	return sums;
}

static void add_programs(json_t *summary, Runs *runs)
{
	json_t *programs = document_array(summary, "programs");
	int64_t native = 0, emulated = 0;

	g_strlcpy(runs->programs[0].name, "(others)", RUNS_NAME_SIZE);
	qsort(runs->programs, RUNS_PROGRAM_LIMIT, sizeof(RunsProgram), by_cost);
	g_autoptr(GArray) sums = sum_programs(runs);
	for (guint i = 0; i < sums->len; i++) {
		const RunsProgram *program = &g_array_index(sums, RunsProgram, i);
		json_t *entry = json_object();
		set_text(entry, "name", program->name, sizeof(program->name));
		document_set_integer(entry, "native", count_of(program->native));
		document_set_integer(entry, "emulated", count_of(program->emulated));
		json_object_set_new(entry, "seconds", new_seconds(program->emulated_nanoseconds));
		add_rules(entry, runs, program->name);
		json_array_append_new(programs, entry);
		native += count_of(program->native);
		emulated += count_of(program->emulated);
	}
	document_set_integer(summary, "native", native);
	document_set_integer(summary, "emulated", emulated);
}

json_t *twins_kit_read_runs(const char *folder, GError **error)
{
	g_autofree char *path = g_build_filename(folder, RUNS_FILE, NULL);
	g_auto(Fd) fd = file_open(path, O_RDONLY, 0, error);
	g_autofree Runs *runs = g_new0(Runs, 1);

	if (fd < 0)
		return NULL;
	if (read(fd, runs, sizeof(*runs)) < 0) {
		error_set_errno(error, ERROR_HOST, "cannot read %s", path);
		return NULL;
	}
	json_t *summary = json_object();
	add_programs(summary, runs);
	if (runs->audited || runs->unrepeatable) {
		document_set_integer(summary, "audited", count_of(runs->audited));
		document_set_integer(summary, "unrepeatable", count_of(runs->unrepeatable));
	}
	add_report(summary, "difference", &runs->difference);
	add_report(summary, "shortfall", &runs->shortfall);
	return summary;
}

/* The dispatcher's commands are:   LOADER OPTION... --argv0 NAME TWIN ARGUMENT...
 *                                  QEMU [-cpu CPU] -0 NAME -- PROGRAM ARGUMENT...
 * and the kernel's is:             QEMU PROGRAM NAME ARGUMENT... */
GStrv twins_kit_unwrap(const char *const *argv)
{
	guint count = g_strv_length((char **)argv);
	guint name = 0, rest = 1;

	if (count >= 3 && g_str_has_prefix(argv[0], TWINS_ROOT "/")) {
		for (name = 1; name < count && !g_str_equal(argv[name - 1], "--argv0");)
			name++;
		rest = name + 2;
	} else if (count >= 3 && g_str_has_prefix(argv[0], SANDBOX_RUN "/")) {
		name = g_str_equal(argv[1], "-cpu") ? 4 : 2;
		rest = name + (argv[1][0] == '-' ? 3 : 1);
	}
	if (rest > count)
		return g_strdupv((char **)argv);
	return strings_join(STRINGS(argv[name]), (const char *const *)argv + rest);
}

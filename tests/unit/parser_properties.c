#include "parser_properties.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>

#include "base/child.h"
#include "base/files.h"
#include "diagnose/diagnose.h"
#include "driver/jobs/log_times.h"
#include "gpu/gpus.h"
#include "inspect/target.h"

enum {
	SEARCHED_SIZE = 100 /* on more text, some expressions take for ever */
};

static Rules *load_rules(const char *text, size_t size)
{
	g_auto(Fd) fd = memfd_create("rules", MFD_CLOEXEC);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autoptr(GError) error = NULL;

	g_assert_true(fd_write_all(fd, text, size));
	Rules *rules = rules_load_files(STRINGS(path), &error);
	g_assert_true((rules != NULL) != (error != NULL));
	return rules;
}

void property_rule_keywords(const uint8_t *data, size_t size)
{
	g_autofree char *input = g_strndup(size ? (const char *)data : "", size);
	const char *rest = strchrnul(input, '\n');
	g_autofree char *file = g_strdup_printf("[error any]\nMatch=%.*s\n", (int)(rest - input), input);
	g_autofree char *text = g_strndup(rest, SEARCHED_SIZE);
	g_autoptr(Rules) rules = load_rules(file, strlen(file));
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(guint));
	const char *end = text + strlen(text);

	if (rules && g_regex_match(((Pattern *)rules->patterns->pdata[0])->regex, text, 0, NULL))
		g_assert_nonnull(keywords_find(rules->keywords, text, text, end, end, ids));
}

void property_rules(const uint8_t *data, size_t size)
{
	g_autoptr(Rules) rules = load_rules((const char *)data, size);

	if (!rules)
		return;
	g_autoptr(Diagnoser) diagnoser = diagnoser_new(rules);
	diagnoser_feed(diagnoser, (const char *)data, size);
	g_autoptr(json_t) diagnosis = diagnoser_finish(diagnoser, size % 2);
	g_autofree char *text = json_dumps(diagnosis, 0);
	g_assert_nonnull(text);
}

void property_gpu_topology(const uint8_t *data, size_t size)
{
	g_autoptr(Scratch) topology = scratch_new(g_get_tmp_dir(), NULL);
	g_autofree char *node = g_build_filename(topology, "nodes/1", NULL);
	g_autofree char *path = g_build_filename(node, "properties", NULL);
	g_autofree char *override = g_strdup_printf("HSA_OVERRIDE_GFX_VERSION=%.*s", (int)MIN(size, 8),
						    size ? (const char *)data : "");
	Target target;

	g_assert_true(folder_make(node, NULL) &&
		      file_write(path, size ? (const char *)data : "", (gssize)size, 0644, NULL));
	g_autofree char *folder = g_strconcat("PKGFERRY_KFD_TOPOLOGY=", topology, NULL);
	g_autoptr(json_t) gpus = gpus_find(STRINGS(folder, override, NO_NVIDIA));
	g_autofree char *description = gpus_describe(gpus);
	const char *found = gpu_effective_target(json_array_get(gpus, 0));
	g_assert_cmpuint(json_array_size(gpus), ==, *description != '\0');
	g_assert_true(!found || target_parse(found, &target, NULL));
}

typedef struct {
	GString *log;
	double seconds;
} Replay;

static void take_line(Slice line, bool is_start, double seconds, void *data)
{
	Replay *replay = data;

	g_assert_true(isfinite(seconds) && seconds >= replay->seconds);
	g_assert_true(is_start == (!replay->log->len || replay->log->str[replay->log->len - 1] == '\n'));
	g_string_append_len(replay->log, line.start, (gssize)slice_size(line));
	replay->seconds = seconds;
}

void property_log_times(const uint8_t *data, size_t size)
{
	const char *text = size ? (const char *)data : "";
	g_autoptr(GString) log = g_string_new(NULL);
	g_autoptr(LogTimes) times = log_times_new(
		g_string_append_len(g_string_new("pkgferry-times 1 "), text, (gssize)size), size % 2);
	Replay replay = { log };

	log_times_feed(times, text, size / 2, take_line, &replay);
	log_times_feed(times, text + size / 2, size - size / 2, take_line, &replay);
	g_assert_cmpmem(log->str, log->len, text, size);
}

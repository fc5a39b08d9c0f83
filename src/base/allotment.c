#include "base/allotment.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"

#define CGROUPS "/sys/fs/cgroup"

enum {
	KERNEL_FILE_LIMIT = 1024 * 1024,
	SET_COUNT = 8, /* for the 8192 processors that Linux can have */
};

typedef cpu_set_t Processors[SET_COUNT];

/* GLib counts those of the whole machine before 2.80. */
unsigned allotment_visible_processors(void)
{
	Processors set;

	return sched_getaffinity(0, sizeof(set), set) == 0 ? (unsigned)CPU_COUNT_S(sizeof(set), set)
							   : g_get_num_processors();
}

/* They start anywhere, so that several jobs spread over the machine. */
void allotment_pin(unsigned count)
{
	unsigned visible = allotment_visible_processors();
	unsigned index = (unsigned)g_random_int_range(0, (int)visible);
	Processors set;

	if (sched_getaffinity(0, sizeof(set), set) < 0)
		return;
	for (size_t processor = 0; processor < sizeof(set) * CHAR_BIT; processor++)
		if (CPU_ISSET_S(processor, sizeof(set), set) && index++ % visible >= count)
			CPU_CLR_S(processor, sizeof(set), set);
	sched_setaffinity(0, sizeof(set), set);
}

/* A controller of version 1 has a line of its own. The others are in the one tree of version 2. */
char *allotment_cgroup(const char *controller)
{
	g_autofree char *text = file_read("/proc/self/cgroup", KERNEL_FILE_LIMIT, NULL, NULL);
	g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", -1);
	g_autofree char *unified = NULL;

	for (char **line = lines; *line; line++) {
		g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
		if (g_strv_length(fields) < 3)
			continue;
		g_auto(GStrv) controllers = g_strsplit(fields[1], ",", -1);
		if (g_strv_contains((const char *const *)controllers, controller))
			return g_build_filename(CGROUPS, fields[1], fields[2], NULL);
		if (!*controllers && !unified)
			unified = g_build_filename(CGROUPS, fields[2], NULL);
	}
	return g_steal_pointer(&unified);
}

/* No limit, be it absent, "max" or -1, is 0. */
static int64_t parse_limit(const char *text)
{
	return MAX(g_ascii_strtoll(text ?: "", NULL, 10), 0);
}

static int64_t tighter(int64_t limit, int64_t other)
{
	return other > 0 ? MIN(limit, other) : limit;
}

static int64_t read_limit(const char *folder, const char *name, unsigned word)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	g_autofree char *text = file_read(path, KERNEL_FILE_LIMIT, NULL, NULL);

	return parse_limit(text && word ? strchr(text, ' ') : text);
}

static int64_t read_quota(const char *folder)
{
	int64_t quota = read_limit(folder, "cpu.max", 0) ?: read_limit(folder, "cpu.cfs_quota_us", 0);
	int64_t period = read_limit(folder, "cpu.max", 1) ?: read_limit(folder, "cpu.cfs_period_us", 0);

	return period ? (quota + period - 1) / period : 0;
}

static int64_t read_memory(const char *folder)
{
	return read_limit(folder, "memory.max", 0) ?: read_limit(folder, "memory.limit_in_bytes", 0);
}

/* Each cgroup above ours limits it too. */
static int64_t within_cgroups(int64_t limit, const char *controller, int64_t (*read)(const char *folder))
{
	g_autofree char *folder = allotment_cgroup(controller);

	for (; folder && g_str_has_prefix(folder, CGROUPS); *strrchr(folder, '/') = '\0')
		limit = tighter(limit, read(folder));
	return limit;
}

/* Slurm may grant processors and memory without enforcing either. */
static int64_t slurms_processors(void)
{
	return MIN(parse_limit(g_getenv("SLURM_CPUS_ON_NODE") ?: g_getenv("SLURM_CPUS_PER_TASK")),
		   G_MAXUINT16);
}

unsigned allotment_processors(void)
{
	return (unsigned)tighter(within_cgroups(allotment_visible_processors(), "cpu", read_quota),
				 slurms_processors());
}

int64_t allotment_memory(void)
{
	int64_t physical = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	int64_t mebibytes =
		parse_limit(g_getenv("SLURM_MEM_PER_NODE"))
			?: MIN(parse_limit(g_getenv("SLURM_MEM_PER_CPU")), G_MAXINT32) * slurms_processors();

	return tighter(within_cgroups(physical, "memory", read_memory), MIN(mebibytes, G_MAXINT32) << 20);
}

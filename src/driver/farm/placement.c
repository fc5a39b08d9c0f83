#include "driver/farm/placement.h"

#include <string.h>

#include "inspect/target.h"
#include "port/lists.h"

/* What speaks for a host, weightiest first. */
enum {
	MERIT_NATIVE,
	MERIT_GPU,
	MERIT_NOT_SCARCE, /* no waiting job depends on this host alone */
	MERIT_LAYERS,
	MERIT_FREE_SHARE,
	MERIT_COUNT
};

typedef struct {
	const GPtrArray *hosts;
	unsigned
		*demand; /* for each host, the undecided jobs that fit only some hosts, and this among them */
	bool *is_reserved; /* it drains for a job that needs its memory */
} Round;

static const char *missing_label(const PlacementHost *host, const PlacementJob *job)
{
	for (char **label = job->labels; label && *label; label++)
		if (!host->labels || !g_strv_contains((const char *const *)host->labels, *label))
			return *label;
	return NULL;
}

static bool has_gpu_for(const PlacementHost *host, const PlacementJob *job)
{
	for (char **gpu = host->gpus; gpu && *gpu; gpu++) {
		if (!job->gpu_targets || !*job->gpu_targets)
			return job->needs_gpu;
		/* Partial counts: the GPU's xnack mode is left to the test. */
		if (g_str_equal(*gpu, "*") ||
		    target_judge(*gpu, (const char *const *)job->gpu_targets) != VERDICT_MISSING)
			return true;
	}
	return false;
}

static const char *find_obstacle(const PlacementHost *host, const PlacementJob *job)
{
	if (job->shunned && g_ptr_array_find(job->shunned, host, NULL))
		return "could not run it";
	if (port_lists_against(job->lists, host->traits, !host->is_native))
		return "is ruled out by a list";
	if (!host->is_native && job->needs_native)
		return "would have to emulate, which the port forbids";
	if (!host->is_native && !host->can_emulate)
		return "has no emulator for the architecture";
	if (host->memory < job->least_memory)
		return "has too little memory for it";
	if (host->address_bits < job->least_address_bits)
		return "has too small an address space for it";
	if (job->needs_gpu && !has_gpu_for(host, job))
		return "has no GPU for it";
	return missing_label(host, job) ? "lacks a label" : NULL;
}

char *placement_obstacle(const PlacementHost *host, const PlacementJob *job)
{
	const char *label = missing_label(host, job);
	const char *list = port_lists_against(job->lists, host->traits, !host->is_native);

	if (list)
		return g_strdup_printf("is ruled out by %s", list);
	if (label)
		return g_strdup_printf("lacks the label %s", label);
	return g_strdup(find_obstacle(host, job));
}

/* A job that no host is large enough for takes the largest: it may get by with fewer cores, or with swap. */
static int64_t memory_wanted(const GPtrArray *hosts, const PlacementJob *job)
{
	int64_t largest = 0;

	for (guint i = 0; i < hosts->len; i++) {
		const PlacementHost *host = hosts->pdata[i];

		if (!host->is_lost && !find_obstacle(host, job))
			largest = MAX(largest, host->memory ? host->memory : INT64_MAX);
	}
	return MIN(job->memory, largest);
}

static bool fits(const PlacementHost *host, const PlacementJob *job, int64_t memory)
{
	return !host->is_lost && !find_obstacle(host, job) && (!host->memory || host->memory >= memory);
}

static bool has_room(const PlacementHost *host, int64_t memory)
{
	return host->busy_slots < host->slots + (host->hands_over && host->packaging) &&
	       (!host->busy_slots || !host->memory || host->busy_memory + memory <= host->memory);
}

static void count_demand(Round *round, const PlacementJob *job, int change)
{
	int64_t memory = memory_wanted(round->hosts, job);
	bool is_choosy = false;

	for (guint i = 0; i < round->hosts->len; i++) {
		const PlacementHost *host = round->hosts->pdata[i];
		is_choosy |= !host->is_lost && !fits(host, job, memory);
	}
	for (guint i = 0; is_choosy && i < round->hosts->len; i++)
		if (fits(round->hosts->pdata[i], job, memory))
			round->demand[i] += change;
}

static void weigh(const Round *round, guint index, const PlacementJob *job, double *merits)
{
	const PlacementHost *host = round->hosts->pdata[index];
	unsigned free_slots = host->slots - host->busy_slots;

	merits[MERIT_NATIVE] = host->is_native;
	merits[MERIT_GPU] = has_gpu_for(host, job);
	merits[MERIT_NOT_SCARCE] = round->demand[index] < free_slots;
	merits[MERIT_LAYERS] = 0;
	for (char **name = job->dependencies; host->layers && name && *name; name++)
		merits[MERIT_LAYERS] += g_hash_table_contains(host->layers, *name);
	merits[MERIT_FREE_SHARE] = (double)free_slots / host->slots;
}

static bool is_better(const double *merits, const double *best)
{
	for (int i = 0; i < MERIT_COUNT; i++)
		if (merits[i] != best[i])
			return merits[i] > best[i];
	return false;
}

/* Small jobs would keep a large one waiting for ever, so one host takes no more of them. */
static void reserve(Round *round, const PlacementJob *job, int64_t memory)
{
	int64_t most_free = INT64_MIN;
	bool *chosen = NULL;

	for (guint i = 0; i < round->hosts->len; i++) {
		const PlacementHost *host = round->hosts->pdata[i];

		if (fits(host, job, memory) && !round->is_reserved[i] &&
		    host->memory - host->busy_memory > most_free) {
			most_free = host->memory - host->busy_memory;
			chosen = &round->is_reserved[i];
		}
	}
	if (chosen)
		*chosen = true;
}

static void place(Round *round, PlacementJob *job)
{
	int64_t memory = memory_wanted(round->hosts, job);
	PlacementHost *chosen = NULL;
	double best[MERIT_COUNT];

	count_demand(round, job, -1);
	for (guint i = 0; i < round->hosts->len; i++) {
		PlacementHost *host = round->hosts->pdata[i];
		double merits[MERIT_COUNT];

		if (round->is_reserved[i] || !fits(host, job, memory) || !has_room(host, memory))
			continue;
		weigh(round, i, job, merits);
		if (!chosen || is_better(merits, best)) {
			chosen = host;
			memcpy(best, merits, sizeof(best));
		}
	}
	if (chosen)
		placement_claim(job, chosen);
	else
		reserve(round, job, memory);
}

static int compare_chains(const void *left_job, const void *right_job)
{
	double left = (*(PlacementJob *const *)left_job)->chain;
	double right = (*(PlacementJob *const *)right_job)->chain;

	return (left < right) - (left > right);
}

void placement_assign(GPtrArray *ready, const GPtrArray *hosts)
{
	g_autofree unsigned *demand = g_new0(unsigned, hosts->len);
	g_autofree bool *is_reserved = g_new0(bool, hosts->len);
	Round round = { hosts, demand, is_reserved };

	g_ptr_array_sort(ready, compare_chains);
	for (guint i = 0; i < ready->len; i++)
		count_demand(&round, ready->pdata[i], 1);
	for (guint i = 0; i < ready->len; i++)
		place(&round, ready->pdata[i]);
}

void placement_claim(PlacementJob *job, PlacementHost *host)
{
	job->host = host;
	host->busy_slots++;
	host->busy_memory += job->memory;
}

void placement_release(PlacementJob *job)
{
	job->host->packaging -= job->is_packaging;
	job->is_packaging = false;
	job->host->busy_slots--;
	job->host->busy_memory -= job->memory;
	job->host = NULL;
}

void placement_note_packaging(PlacementJob *job)
{
	job->host->packaging += !job->is_packaging;
	job->is_packaging = true;
}

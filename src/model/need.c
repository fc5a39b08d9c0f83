#include "model/need.h"

/* More than any machine has, and small enough to calculate with. */
#define MEMORY_LIMIT (INT64_C(1) << 50)

static Need need_new(int64_t memory, int64_t parallel)
{
	return (Need){ CLAMP(memory, 0, MEMORY_LIMIT), CLAMP(parallel, 0, G_MAXUINT16) };
}

Need need_from_json(const json_t *object)
{
	return need_new(launcher_memory(object), launcher_parallel(object));
}

void need_to_json(Need need, json_t *object)
{
	launcher_memory_set(object, need.memory);
	launcher_parallel_set(object, need.parallel);
}

Need need_after(Need before, const json_t *record)
{
	const json_t *host = record_host(record);
	Need seen = need_new(record_peak_memory(record), host_facts_parallel(host));
	const char *out_of_memory = error_cause_name(CAUSE_OOM_KILL);
	bool is_whole = record_status(record) == STATUS_OK && !record_resumed_from(record) &&
			!document_integer(record_ccache(record), "hits");

	if (is_whole && seen.memory)
		return seen;
	/* It then gets twice the memory, or else half the processes. */
	if (g_str_equal(record_cause(record), out_of_memory) ||
	    g_strcmp0(record_error_cause(record), out_of_memory) == 0) {
		int64_t had = CLAMP(host_facts_allotted_memory(host), seen.memory, MEMORY_LIMIT);
		return need_new(MAX(2 * had, before.memory), seen.parallel);
	}
	return before.memory && seen.memory > before.memory ? seen : before;
}

/* What has fitted is kept, or a package whose peak is one large link would lose a process at every build.
 * Beyond that, a fifth of the memory stays free. */
unsigned need_parallel(Need need, unsigned processors, int64_t memory)
{
	if (!need.memory || !need.parallel)
		return processors;
	double fitting = (double)need.parallel * (double)memory / (double)need.memory;
	double parallel = MIN(fitting, MAX((double)need.parallel, fitting * 0.8));
	return (unsigned)CLAMP(parallel, 1, processors);
}

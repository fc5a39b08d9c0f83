#include "job/parallel.h"

#include "base/allotment.h"
#include "base/files.h"
#include "base/paths.h"

enum {
	NOTE_FORMAT = 1,
	NOTE_SIZE_LIMIT = 4096,
};

static char *note_path(const json_t *request)
{
	g_autoptr(Profile) profile = profile_from_document(request_profile(request), NULL);

	if (!profile || !file_name_is_plain(profile->arch) || request_action(request) != ACTION_BUILD)
		return NULL;
	return paths_state("needs", profile->arch, request_name(request), NULL);
}

Need parallel_recall(const json_t *request)
{
	g_autofree char *path = note_path(request);
	g_autoptr(json_t) note = path ? document_load(path, NOTE_SIZE_LIMIT, NULL) : NULL;

	return need_from_json(document_integer(note, "format") == NOTE_FORMAT ? note : NULL);
}

/* Forgetting costs only a worse guess. */
void parallel_remember(const json_t *record)
{
	g_autofree char *path = note_path(record_request(record));
	g_autofree char *folder = path ? g_path_get_dirname(path) : NULL;
	g_autoptr(json_t) note = json_pack("{si}", "format", NOTE_FORMAT);
	Need need = need_after(parallel_recall(record_request(record)), record);

	need_to_json(need, note);
	if (path && need.memory && folder_make(folder, NULL))
		document_save(note, path, NULL);
}

void parallel_choose(Job *job)
{
	const json_t *launcher = request_launcher(job->request);
	json_t *host = record_host(job->record);
	int64_t memory = MIN(allotment_memory(), launcher_memory_limit(launcher) ?: INT64_MAX);
	unsigned processors = allotment_processors();
	unsigned parallel = MIN(need_parallel(need_from_json(launcher), processors, memory),
				need_parallel(parallel_recall(job->request), processors, memory));

	host_facts_allotted_memory_set(host, memory);
	if (request_makeflags(job->request))
		return;
	host_facts_parallel_set(host, parallel);
	if (parallel == processors)
		return;
	g_autofree char *size = g_format_size(memory);
	reporter_note(job->reporter, "Using %u of %u processors, since more would not fit into %s", parallel,
		      processors, size);
	/* ninja reads no variable, but counts the processors. */
	allotment_pin(parallel);
}

void parallel_enter(const Job *job, Sandbox *sandbox)
{
	unsigned parallel = (unsigned)host_facts_parallel(record_host(job->record)) ?: allotment_processors();
	g_autofree char *flag = g_strdup_printf("-j%u", parallel);

	sandbox_setenv(sandbox, "MAKEFLAGS", flag);
	if (request_makeflags(job->request) || parallel >= allotment_visible_processors())
		return;
	/* No program in the sandbox can see a quota or Slurm's grant. The last of these is for nproc. */
	for (const char *const *name =
		     STRINGS("CMAKE_BUILD_PARALLEL_LEVEL", "CARGO_BUILD_JOBS", "OMP_NUM_THREADS");
	     *name; name++)
		sandbox_setenv(sandbox, *name, flag + 2);
}

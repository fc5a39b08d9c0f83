#include "job/sources/sources.h"
#include "base/child.h"
#include "base/embed.h"
#include "job/stages/stages.h"
#include "model/record.h"
#include "model/request.h"

EMBED_FILE(sources_script, "src/job/scripts/sources.sh");

int source_script_run(const Sandbox *sandbox, const char *const *arguments, Reporter *reporter,
		      GError **error)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	g_strv_builder_add_many(builder, "bash", "-c", sources_script, "sources", NULL);
	g_strv_builder_addv(builder, (const char **)arguments);
	g_auto(GStrv) argv = g_strv_builder_end(builder);
	return sandbox_run(sandbox, (const char *const *)argv, reporter, error);
}

const char *source_pin(const Job *job, const Source *source, const char *field)
{
	document_each(pin, request_pinned_sources(job->request))
		if (g_strv_contains(STRINGS(source->label, source->name), document_text(pin, "name")))
			return document_string(pin, field);
	return NULL;
}

bool stage_sources(Job *job, GError **error)
{
	bool checksums = !sources_skip_check(&job->options, "--skipchecksums");
	g_autoptr(GPtrArray) sources = sources_list(job->srcinfo, job->profile->arch, checksums, error);
	g_autoptr(json_t) entries = json_object();

	if (!sources)
		return false;
	bool ok = source_files_provide(job, sources, entries, error) &&
		  source_repositories_provide(job, sources, entries, error);
	json_t *recorded = record_sources_open(job->record);
	for (guint i = 0; i < sources->len; i++)
		json_array_append(recorded, json_object_get(entries, ((Source *)sources->pdata[i])->name));
	return ok && source_signatures_verify(job, sources, error);
}

#include "job/sources/sources.h"
#include "base/embed.h"
#include "job/folder.h"
#include "job/stages/stages.h"
#include "store/offline.h"
#include "store/store.h"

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

File source_pin(const Job *job, const Source *source)
{
	files_each(pin, request_pinned_sources(job->request))
		if (g_strv_contains(STRINGS(source->label, source->name), pin.name))
			return pin;
	return file_from_json(NULL);
}

void sources_list_lacking(const Job *job, GError **error)
{
	bool checksums = !sources_skip_check(&job->options, "--skipchecksums");
	g_autoptr(GPtrArray) sources = sources_list(job->srcinfo, job->profile->arch, checksums, NULL);

	for (guint i = 0; sources && i < sources->len; i++) {
		const Source *source = sources->pdata[i];
		bool is_clone = source->kind == SOURCE_VCS;
		if (is_clone ? source_repository_is_remote(job, source) : source_file_is_remote(job, source))
			offline_lacks(error, is_clone ? "clone" : "source", "%s (%s)", source->label,
				      source->url);
	}
}

void sources_gather(Job *job)
{
	bool checksums = !sources_skip_check(&job->options, "--skipchecksums");
	g_autoptr(GPtrArray) sources = sources_list(job->srcinfo, job->profile->arch, checksums, NULL);

	if (sources && !job->options.offline)
		source_files_gather(job, sources);
	sources_list_lacking(job, NULL);
}

#define SENT_KEYS SANDBOX_RUN "/keys"

/* The statuses of check_signatures in sources.sh. */
enum {
	SCRIPT_UNKNOWN_KEY = 3
};

static GStrv script_arguments(const Job *job, const GPtrArray *sources)
{
	g_auto(GStrv) keys = srcinfo_values(job->srcinfo, NULL, "validpgpkeys", NULL);
	g_autofree char *key_list = g_strjoinv(" ", keys);
	g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();

	g_strv_builder_add_many(arguments, "check_signatures", SENT_KEYS, key_list, NULL);
	for (guint i = 0; i < sources->len; i++)
		g_strv_builder_add(arguments, ((const Source *)sources->pdata[i])->entry);
	return g_strv_builder_end(arguments);
}

/* Gives the builder the recipe's keys first. */
static bool verify_signatures(Job *job, const GPtrArray *sources, GError **error)
{
	if (!sources_are_signed(sources) || sources_skip_check(&job->options, "--skippgpcheck"))
		return true;
	g_autoptr(Sandbox) sandbox = job_sandbox(job, job->root, error);
	if (!sandbox)
		return false;
	files_each(key, request_keys(job->request)) {
		g_autofree char *stored = key.sha256 ? store_path(key.sha256) : NULL;
		g_autofree char *target = g_strdup_printf(SENT_KEYS "/%zu", key_index);
		g_autofree char *lent = stored ? job_work_lend(job->id, stored, error) : NULL;
		if (stored && !lent)
			return false;
		if (lent)
			sandbox_mount(sandbox, MOUNT_READ_ONLY, lent, target);
	}

	g_auto(GStrv) arguments = script_arguments(job, sources);
	int status = source_script_run(sandbox, (const char *const *)arguments, job->reporter, error);
	if (status <= 0)
		return status == 0;
	source_files_distrust(job, sources);
	if (status == SCRIPT_UNKNOWN_KEY) {
		return error_set(
			error, ERROR_FAILED | CAUSE_PGP_UNKNOWN_KEY,
			"a source is signed with an unknown public key\nList the key in validpgpkeys, and "
			"put "
			"it into the recipe's keys/pgp/FINGERPRINT.asc or into your own gpg keyring.");
	}
	return error_set(
		error, ERROR_FAILED,
		"a source's PGP signature could not be verified\nThe log says which and why. Check the "
		"file, its signature and validpgpkeys; --skippgpcheck builds without the check.");
}

bool stage_sources(Job *job, GError **error)
{
	bool checksums = !sources_skip_check(&job->options, "--skipchecksums");
	g_autoptr(GPtrArray) sources = sources_list(job->srcinfo, job->profile->arch, checksums, error);
	g_autoptr(GHashTable) entries =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)json_decref);

	if (!sources)
		return false;
	if (job->options.offline)
		sources_list_lacking(job, error);
	if (*error)
		return false;
	bool ok = source_files_provide(job, sources, entries, error) &&
		  source_repositories_provide(job, sources, entries, error);
	json_t *recorded = record_sources_open(job->record);
	for (guint i = 0; i < sources->len; i++)
		json_array_append(recorded,
				  g_hash_table_lookup(entries, ((Source *)sources->pdata[i])->name));
	return ok && verify_signatures(job, sources, error);
}

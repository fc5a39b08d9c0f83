#include "driver/farm/history.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"
#include "model/options.h"
#include "model/record.h"
#include "model/request.h"

enum {
	SUMMARY_FORMAT = 1
};

/* A need that no host meets is passed over: a changed recipe may get by without. */
static bool adopt_need(const Farm *farm, Step *step, const PlacementJob *wish)
{
	for (guint i = 0; i < farm->hosts->len; i++) {
		const PlacementHost *host = farm->hosts->pdata[i];
		g_autofree char *obstacle = placement_obstacle(host, wish);

		if (!obstacle && !host->is_lost) {
			step->place = *wish;
			return true;
		}
	}
	return false;
}

/* Returns whether the step asks for more than it did. */
static bool apply_needs(const Farm *farm, Step *step, const json_t *usage)
{
	PlacementJob wish = step->place;
	bool has_grown = false;

	wish.needs_native = true;
	if (usage_needs_native(usage) && !step->place.needs_native)
		has_grown |= adopt_need(farm, step, &wish);
	wish = step->place;
	wish.least_address_bits = usage_needs_address_bits(usage);
	if (wish.least_address_bits > step->place.least_address_bits)
		has_grown |= adopt_need(farm, step, &wish);
	wish = step->place;
	wish.least_memory = usage_needs_memory(usage);
	if (wish.least_memory > step->place.least_memory)
		has_grown |= adopt_need(farm, step, &wish);
	return has_grown;
}

static Need known_need(const json_t *usage)
{
	if (usage_need(usage))
		return need_from_json(usage_need(usage));
	return (Need){ usage_has_failed(usage) ? 0 : usage_peak_memory(usage) };
}

/* What the hosts remember, by pkgbase: for a repository that has not seen the package yet. */
static GHashTable *usage_on_hosts(const Farm *farm)
{
	GHashTable *usage = g_hash_table_new(g_str_hash, g_str_equal);

	for (guint i = 0; i < farm->hosts->len; i++)
		document_each(job, inventory_jobs(((FarmHost *)farm->hosts->pdata[i])->inventory))
			if (record_status(job) == STATUS_OK)
				g_hash_table_insert(usage, (char *)record_name(job), job);
	return usage;
}

/* A step that was never timed takes the mean. */
void history_recall(Farm *farm, const LocalRepo *repo, guint first)
{
	g_autoptr(GHashTable) on_hosts = usage_on_hosts(farm);
	double total = 0;
	unsigned known = 0;

	for (guint i = first; i < farm->steps->len; i++) {
		Step *step = farm->steps->pdata[i];
		const json_t *usage = local_repo_usage(repo, step->name);
		const json_t *job = g_hash_table_lookup(on_hosts, step->name);

		step->reported_job = g_strdup(usage_job(usage));
		step->reported_failure = usage_has_failed(usage);
		step->need = usage ? known_need(usage) : (Need){ record_peak_memory(job) };
		step->place.memory =
			MAX(step->place.memory, usage ? usage_peak_memory(usage) : record_peak_memory(job));
		step->place.chain = usage ? usage_seconds(usage) : inventory_job_seconds(job);
		apply_needs(farm, step, usage);
		total += step->place.chain;
		known += step->place.chain > 0;
	}
	for (guint i = first; i < farm->steps->len; i++) {
		Step *step = farm->steps->pdata[i];

		if (step->place.chain <= 0)
			step->place.chain = known ? total / known : 1;
	}
}

/* More counts than makes a good build stale: any option, a key or a dependency's next version may mend a
 * failure. */
static char *digest_inputs(const Farm *farm, const Step *step, const LocalRepo *repo)
{
	const json_t *request = step->recipe->request;
	g_autoptr(GPtrArray) local = step_local_packages(farm, step, repo, false);
	g_autoptr(json_t) inputs = json_pack("[O o O? O? b o]", step->recipe->ingredients,
					     options_without(request_options(request), OPTION_DRIVERS),
					     request_port_settings(request), request_keys(request),
					     step->nocheck, survey_stamps(repo, step->name, local));

	for (char **name = step->place.dependencies; *name; name++) {
		const RepoPackage *package = package_set_satisfier(farm->survey->upstream, *name);

		json_array_append_new(inputs, document_new_string(package ? package->version : NULL));
	}
	return document_digest(inputs);
}

static void learn_needs(json_t *usage, const char *cause, const FarmHost *host)
{
	const PlacementHost *place = &host->place;

	usage_was_emulated_set(usage, !place->is_native);
	if (g_str_equal(cause, "qemu-user") && !place->is_native)
		usage_needs_native_set(usage, true);
	if (g_str_equal(cause, "address-space"))
		usage_needs_address_bits_set(usage, MAX(place->address_bits + 1, 48));
	/* Hosts of one size report slightly different amounts. */
	if (g_str_equal(cause, "oom-kill") && place->memory)
		usage_needs_memory_set(usage,
				       MAX(usage_needs_memory(usage), place->memory + place->memory / 10));
}

static void note_failure(json_t *usage, const Farm *farm, const Step *step, const json_t *record)
{
	g_autofree char *output = g_canonicalize_filename(step_output(farm, step), NULL);
	g_autofree char *log = g_build_filename(output, record_log_name(record), NULL);
	const char *text = *record_key_line(record) ? record_key_line(record) : record_error_message(record);
	g_autofree char *line = g_strndup(text, error_summary_length(text));

	usage_failure_set(usage,
			  json_pack("{ss ss ss so}", "job", record_job(record), "cause", record_cause(record),
				    "text", line, "log", document_new_string(log)));
}

/* A build that failed has shown only that it needs at least so much; one that ran out of memory, more. */
json_t *history_after(const Farm *farm, const Step *step, const FarmHost *host, const json_t *record,
		      const LocalRepo *repo)
{
	json_t *usage = json_deep_copy(local_repo_usage(repo, step->name)) ?: json_object();
	bool is_good = record_status(record) == STATUS_OK;
	int64_t memory = record_peak_memory(record);
	double seconds = record_seconds(record);

	if (g_str_equal(record_cause(record), "oom-kill"))
		memory += memory / 2;
	Need need = need_after(known_need(usage), record);
	need_to_json(need, usage_need_open(usage));
	usage_job_set(usage, record_job(record));
	usage_peak_memory_set(usage, is_good ? memory : MAX(memory, usage_peak_memory(usage)));
	usage_seconds_set(usage, is_good ? seconds : MAX(seconds, usage_seconds(usage)));
	usage_has_failed_set(usage, !is_good);
	usage_failed_inputs_set(usage, NULL);
	if (is_good)
		usage_failure_set(usage, NULL);
	/* A job that was cancelled, lost or failed by its host says nothing about the package. */
	if (record_status(record) != STATUS_FAILED || record_exit_status(record) == ERROR_HOST)
		return usage;

	g_autofree char *inputs = digest_inputs(farm, step, repo);
	note_failure(usage, farm, step, record);
	usage_failed_inputs_set(usage, inputs);
	learn_needs(usage, record_cause(record), host);
	return usage;
}

bool history_moves(const Farm *farm, Step *step)
{
	g_autoptr(LocalRepo) repo = local_repo_open(farm->repo, farm->survey->arch, NULL);
	const json_t *usage = repo ? local_repo_usage(repo, step->name) : NULL;
	step->need = known_need(usage);
	step->place.memory = MAX(step->place.memory, usage_peak_memory(usage));
	return apply_needs(farm, step, usage);
}

/* Whether the farm now has a better kind of host than the one on which it failed. */
static bool has_outgrown(const Step *step, const json_t *usage)
{

	const char *cause = document_text(usage_failure(usage), "cause");

	return (g_str_equal(cause, "qemu-user") && usage_was_emulated(usage) && step->place.needs_native) ||
	       (g_str_equal(cause, "address-space") &&
		step->place.least_address_bits >= usage_needs_address_bits(usage)) ||
	       (g_str_equal(cause, "oom-kill") &&
		step->place.least_memory >= MAX(usage_needs_memory(usage), 1));
}

char *history_forbids(const Farm *farm, const Step *step)
{
	if (!farm->options->detach || farm->options->retry_failed || step->rebuild || !step->reported_failure)
		return NULL;

	g_autoptr(LocalRepo) repo = local_repo_open(farm->repo, farm->survey->arch, NULL);
	const json_t *usage = repo ? local_repo_usage(repo, step->name) : NULL;
	g_autofree char *inputs = usage ? digest_inputs(farm, step, repo) : NULL;

	if (g_strcmp0(inputs, usage_failed_inputs(usage)) != 0 || has_outgrown(step, usage))
		return NULL;
	return g_strdup_printf(
		"no input has changed since job %s failed (%s); --retry-failed builds it again",
		usage_job(usage), document_text(usage_failure(usage), "cause"));
}

/* A step that is under way has no verdict yet. Adds to `usages` what to remember once the user is told. */
static json_t *list_news(const Farm *farm, const LocalRepo *repo, json_t *usages)
{
	g_autoptr(GHashTable) unsettled = g_hash_table_new(g_str_hash, g_str_equal);
	json_t *news = json_array();

	for (guint i = 0; i < farm->steps->len; i++) {
		const Step *step = farm->steps->pdata[i];

		if (step->state != STEP_BUILT)
			g_hash_table_insert(unsettled, (char *)step->name, (void *)step);
	}
	for (guint i = 0; i < farm->survey->recipes->len; i++) {
		const Srcinfo *srcinfo = ((Recipe *)farm->survey->recipes->pdata[i])->srcinfo;
		const char *pkgbase = srcinfo_pkgbase(srcinfo);
		const Step *step = g_hash_table_lookup(unsettled, pkgbase);
		const json_t *usage = local_repo_usage(repo, pkgbase);
		bool is_failing = step && usage_failure(usage);

		if (is_failing == usage_is_announced(usage) ||
		    (step && (step->state != STEP_FAILED || !is_failing)))
			continue;

		g_autofree char *version = srcinfo_version(srcinfo);
		json_t *item = json_pack("{ss ss ss ss?}", "pkgbase", pkgbase, "version", version, "state",
					 is_failing ? "failing" : "fixed", "job",
					 built_job(local_repo_build(repo, pkgbase)));
		json_t *told = json_deep_copy(usage);

		if (is_failing)
			json_object_update(item, usage_failure(usage));
		json_array_append_new(news, item);
		usage_is_announced_set(told, is_failing);
		json_object_set_new(usages, pkgbase, told);
	}
	return news;
}

/* Standard output may be a script's, so the command's goes to standard error. */
static bool run_notify(const char *command, const json_t *summary, GError **error)
{
	g_autofree char *text = document_format(summary);
	g_auto(Fd) input = memfd_create("summary", MFD_CLOEXEC);

	if (input < 0 || !fd_write_all(input, text, strlen(text)) || lseek(input, 0, SEEK_SET) < 0)
		return error_set_errno(error, ERROR_HOST, "cannot pass the summary to --notify");

	GPid child = child_start(&(Child){ STRINGS("sh", "-c", command) },
				 (int[]){ input, STDERR_FILENO, STDERR_FILENO }, 3, NULL, error);
	int status = child ? child_wait(child) : 0;
	return child &&
	       (status == 0 ||
		error_set(error, ERROR_HOST,
			  "the command of --notify ended with status %d\nThe next run tells it again.",
			  status));
}

bool history_announce(const Farm *farm, GError **error)
{
	if (!farm->options->notify)
		return true;

	g_autoptr(LocalRepo) repo = local_repo_open(farm->repo, farm->survey->arch, error);
	g_autoptr(json_t) usages = json_object();
	if (!repo)
		return false;

	g_autoptr(json_t) summary =
		json_pack("{si ss so}", "format", SUMMARY_FORMAT, "profile",
			  farm->options->settings.profile->name, "packages", list_news(farm, repo, usages));
	g_clear_pointer(&repo, local_repo_close);
	return !json_object_size(usages) || (run_notify(farm->options->notify, summary, error) &&
					     local_repo_note_usage(farm->repo, usages, error));
}

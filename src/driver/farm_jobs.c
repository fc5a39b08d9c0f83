/* A step's job. Its request has `farm`: {key, run, against: {pkgbase: stamp}, upstream: [job]}, by which a
 * later driver knows it. `upstream` are jobs on the same cluster whose packages it builds against. */
#include "driver/farm_state.h"

#include "base/record.h"
#include "base/request.h"
#include "driver/jobs.h"
#include "driver/submitted.h"

/* What comes after a job on a cluster takes the local packages that it needs from that job's request. */
static GPtrArray *find_packages(const Farm *farm, const Step *step, const LocalRepo *repo)
{
	bool hands_on = farm_is_one_cluster(farm) && step->dependents->len;

	return survey_local_packages(farm->survey, repo, step->recipe, step->nocheck, hands_on);
}

static json_t *find_stamps(const Farm *farm, const Step *step, const LocalRepo *repo)
{
	g_autoptr(GPtrArray) packages =
		survey_local_packages(farm->survey, repo, step->recipe, step->nocheck, false);

	return survey_stamps(repo, step->name, packages);
}

/* The stamps of the earlier steps, whose builds have the names of their jobs. */
static json_t *stamps_to_come(const Step *step)
{
	json_t *stamps = json_object();

	for (guint i = 0; i < step->after->len; i++) {
		const Step *earlier = step->after->pdata[i];
		g_autofree char *stamp = job_id_stem(earlier->job);

		if (earlier->recipe != step->recipe)
			document_set_string(stamps, earlier->name, stamp);
	}
	return stamps;
}

static json_t *describe_step(const Farm *farm, const Step *step, const LocalRepo *repo)
{
	json_t *against = find_stamps(farm, step, repo);
	json_t *upstream = json_array();

	json_object_update_new(against, stamps_to_come(step));
	for (guint i = 0; i < step->after->len; i++) {
		const Step *earlier = step->after->pdata[i];

		if (earlier->state != STEP_BUILT)
			json_array_append_new(upstream, json_string(earlier->job));
	}
	return json_pack("{ss ss so so}", "key", step->key, "run", farm->run, "against", against, "upstream",
			 upstream);
}

static bool add_repository(const Farm *farm, const Step *step, json_t *request, GError **error)
{
	g_autoptr(LocalRepo) repo = local_repo_open(farm->repo, farm->survey->arch, error);
	g_autoptr(GPtrArray) packages = repo ? find_packages(farm, step, repo) : NULL;
	g_autoptr(json_t) tree = packages ? local_repo_export(repo, packages, error) : NULL;

	if (!tree)
		return false;
	if (packages->len)
		json_object_set(document_object(request, "inputs"), "repository", tree);
	json_object_set_new(request, "farm", describe_step(farm, step, repo));
	return true;
}

json_t *step_submit(const Farm *farm, const Step *step, char **job, Connection *connection, GError **error)
{
	g_autoptr(json_t) request = json_deep_copy(step->recipe->request);

	if (step->nocheck)
		json_object_set_new(document_object(request, "options"), "nocheck", json_true());
	if (!build_request_readdress(request, farm->options->settings.profile, connection, error) ||
	    !add_repository(farm, step, request, error))
		return NULL;
	if (step->place.needs_native)
		document_set_string(document_object(request, "port"), "Emulate", "no");
	json_object_set_new(request, "launcher", host_launcher(connection_host(connection)));
	if (step->last_peak)
		document_set_integer(document_object(request, "launcher"), "memory", step->last_peak);
	*job = g_strdup(document_text(request, "job"));
	submitted_remember(*job, connection_host(connection), step_output(farm, step));
	submitted_note(*job, "recipe", step->recipe->folder);
	submitted_note(*job, "ports", farm->options->settings.ports);
	return jobs_submit(connection, request, error);
}

/* A job that was queued ahead names only the steps right before it, and what the repository held then. */
static bool has_same_packages(const Farm *farm, const Step *step, const json_t *described)
{
	g_autoptr(LocalRepo) repo = local_repo_open(farm->repo, farm->survey->arch, NULL);
	g_autoptr(json_t) direct = stamps_to_come(step);
	g_autoptr(json_t) expected = repo ? find_stamps(farm, step, repo) : NULL;
	bool was_ahead = document_flag(described, "ahead");
	const char *pkgbase;
	json_t *stamp;

	json_object_update(expected, direct);
	json_object_foreach(expected, pkgbase, stamp) {
		json_t *used = json_object_get(json_object_get(described, "against"), pkgbase);

		if (!json_equal(used, stamp) && (!was_ahead || json_object_get(direct, pkgbase)))
			return false;
	}
	return expected;
}

/* A failure is reported once; the run after that tries again. */
static bool is_worth_collecting(const Farm *farm, const Step *step, const char *id, const json_t *job)
{
	if (!record_is_finished(job))
		return true;
	if (farm->options->rebuild)
		return false;
	return record_has_status(job, "ok") ||
	       (record_has_status(job, "failed") && g_strcmp0(id, step->reported_job) > 0);
}

void step_adopt(const Farm *farm, Step *step)
{
	for (guint i = 0; i < farm->hosts->len; i++) {
		FarmHost *host = farm->hosts->pdata[i];
		const json_t *job = g_hash_table_lookup(host->jobs_by_key, step->key);
		g_autofree char *id = job && !host->place.is_lost ? farm_host_job_id(host, job) : NULL;

		if (!id || g_strcmp0(id, step->job) < 0 || !is_worth_collecting(farm, step, id, job))
			continue;
		if (!has_same_packages(farm, step, json_object_get(job, "farm"))) {
			g_hash_table_remove(host->jobs_by_key, step->key);
			continue;
		}
		step_set_job(step, host, id);
		step->job_has_ended = record_is_finished(job);
		step->job_has_failed = record_has_status(job, "failed");
	}
}

/* A build that failed has shown only that it needs at least so much; one that ran out of memory, more. */
static json_t *describe_usage(const json_t *record, const json_t *earlier)
{
	int64_t memory = document_integer(record, "peak_memory");
	double seconds = record_seconds(record);

	if (g_str_equal(document_text(json_object_get(record, "diagnosis"), "cause"), "oom-kill"))
		memory += memory / 2;
	if (!record_has_status(record, "ok")) {
		memory = MAX(memory, document_integer(earlier, "peak_memory"));
		seconds = MAX(seconds, json_number_value(json_object_get(earlier, "seconds")));
	}
	return json_pack("{ss sI sf}", "job", document_text(record, "job"), "peak_memory", (json_int_t)memory,
			 "seconds", seconds);
}

static json_t *describe_build(const Farm *farm, const Step *step, const json_t *record, const LocalRepo *repo)
{
	const json_t *earlier = local_repo_build(repo, step->name);
	g_autofree char *stem = job_id_stem(document_text(record, "job"));
	/* Running check() changes nothing for the dependents. */
	bool keeps_stamp = document_flag(step->entry, "recheck") && document_string(earlier, "stamp");

	return json_pack("{ss ss ss ss ss so sb sb}", "job", document_text(record, "job"), "version",
			 document_text(step->entry, "version"), "inputs", step->recipe->inputs, "stamp",
			 keeps_stamp ? document_text(earlier, "stamp") : stem, "run", farm->run, "against",
			 find_stamps(farm, step, repo), "nocheck", step->nocheck, "stage0",
			 document_flag(record, "stage0"));
}

bool step_publish(const Farm *farm, const Step *step, const json_t *record, GError **error)
{
	LocalRepo *repo = local_repo_open(farm->repo, farm->survey->arch, error);

	if (!repo)
		return false;

	g_autoptr(json_t) usage = describe_usage(record, local_repo_usage(repo, step->name));
	g_autoptr(json_t) build = describe_build(farm, step, record, repo);
	g_auto(GStrv) files = record_artifact_paths(record, step_output(farm, step));

	local_repo_close(repo);
	if (record_has_status(record, "ok") &&
	    !local_repo_add(farm->repo, step->name, (const char *const *)files, build, error))
		return false;
	return local_repo_note_usage(farm->repo, step->name, usage, error);
}

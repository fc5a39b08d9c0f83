/* A step's job: its request, finding it again, and its results. */
#include "driver/farm/state.h"

#include "driver/farm/history.h"
#include "driver/jobs/jobs.h"
#include "driver/jobs/note.h"
#include "model/record.h"
#include "model/request.h"

GPtrArray *step_local_packages(const Farm *farm, const Step *step, const LocalRepo *repo, bool hands_on)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	bool is_tested = build_request_add_test_needs(step->recipe->request, names);
	GPtrArray *packages =
		survey_local_packages(farm->survey, repo, step->recipe, step->nocheck, hands_on || is_tested);
	g_autoptr(GPtrArray) for_tests =
		package_set_closure(local_repo_packages(repo), farm->survey->upstream, names);

	for (guint i = 0; i < for_tests->len; i++)
		if (!g_ptr_array_find(packages, for_tests->pdata[i], NULL))
			g_ptr_array_add(packages, for_tests->pdata[i]);
	return packages;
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

static void describe_step(const Farm *farm, const Step *step, const LocalRepo *repo, json_t *request)
{
	json_t *against = find_stamps(farm, step, repo);
	json_t *upstream = json_array();

	json_object_update_new(against, stamps_to_come(step));
	for (guint i = 0; i < step->after->len; i++) {
		const Step *earlier = step->after->pdata[i];

		if (earlier->state != STEP_BUILT)
			json_array_append_new(upstream, json_string(earlier->job));
	}
	request_farm_key_set(request, step->key);
	request_farm_run_set(request, farm->run);
	request_farm_against_set(request, against);
	request_farm_upstream_set(request, upstream);
}

static bool add_repository(const Farm *farm, const Step *step, json_t *request, GError **error)
{
	g_autoptr(LocalRepo) repo = local_repo_open(farm->repo, farm->survey->arch, error);
	/* What comes after a job on a cluster takes the local packages that it needs from that job's request.
	 */
	bool hands_on = farm_is_one_cluster(farm) && step->dependents->len;
	g_autoptr(GPtrArray) packages = repo ? step_local_packages(farm, step, repo, hands_on) : NULL;
	g_autoptr(json_t) tree = packages ? local_repo_export(repo, packages, error) : NULL;

	if (!tree)
		return false;
	if (packages->len)
		request_repository_set(request, json_incref(tree));
	describe_step(farm, step, repo, request);
	return true;
}

json_t *step_submit(const Farm *farm, const Step *step, char **job, Connection *connection, GError **error)
{
	g_autoptr(json_t) request = json_deep_copy(step->recipe->request);

	if (step->nocheck)
		json_object_set_new(request_options_open(request), "nocheck", json_true());
	if (!build_request_readdress(request, farm->options->settings.profile, connection, error) ||
	    !add_repository(farm, step, request, error) ||
	    !farm_twins_await(farm, request, connection, error))
		return NULL;
	if (step->place.needs_native)
		document_set_string(request_port_settings_open(request), "Emulate", "no");
	request_launcher_set(request, host_launcher(connection_host(connection)));
	if (step->need.memory)
		need_to_json(step->need, request_launcher_open(request));
	request_published_set(request, json_deep_copy(step->published));
	*job = g_strdup(request_job(request));
	const JobFolders folders = { step_output(farm, step), step->recipe->folder,
				     farm->options->settings.ports };
	return note_create(request, connection_host(connection), &folders, true, error)
		       ? jobs_submit(connection, request, error)
		       : NULL;
}

/* A job that was queued ahead names only the steps right before it, and what the repository held then. */
static bool has_same_packages(const Farm *farm, const Step *step, const LocalRepo *repo, const json_t *job)
{
	g_autoptr(json_t) direct = stamps_to_come(step);
	g_autoptr(json_t) expected = find_stamps(farm, step, repo);
	bool was_ahead = inventory_job_was_ahead(job);
	const char *pkgbase;
	json_t *stamp;

	json_object_update(expected, direct);
	json_object_foreach(expected, pkgbase, stamp) {
		json_t *used = json_object_get(inventory_job_against(job), pkgbase);

		if (!json_equal(used, stamp) && (!was_ahead || json_object_get(direct, pkgbase)))
			return false;
	}
	return true;
}

/* A failure is collected once. */
static bool is_worth_collecting(const Step *step, const char *id, const json_t *job)
{
	bool is_new = g_strcmp0(id, step->reported_job) > 0;

	if (record_status(job) == STATUS_OK)
		return is_new || !step->reported_failure;
	return !record_is_finished(job) || (record_status(job) == STATUS_FAILED && is_new);
}

/* One from before the repository's build may have missed news that only --rebuild brings. */
static bool still_serves(const Farm *farm, const Step *step, const char *id, const json_t *job)
{
	g_autoptr(LocalRepo) repo = local_repo_open(farm->repo, farm->survey->arch, NULL);

	return repo && g_strcmp0(id, built_job(local_repo_build(repo, step->name))) >= 0 &&
	       has_same_packages(farm, step, repo, job);
}

void step_adopt(const Farm *farm, Step *step)
{
	for (guint i = 0; i < farm->hosts->len; i++) {
		FarmHost *host = farm->hosts->pdata[i];
		const json_t *job = g_hash_table_lookup(host->jobs_by_key, step->key);
		g_autofree char *id =
			job && !host->place.is_lost ? host_job_id(host->host, record_job(job)) : NULL;

		if (!id || g_strcmp0(id, step->job) < 0 || !is_worth_collecting(step, id, job))
			continue;
		if (!still_serves(farm, step, id, job)) {
			g_hash_table_remove(host->jobs_by_key, step->key);
			continue;
		}
		step_set_job(step, host, id);
		step->job_has_ended = record_is_finished(job);
		step->job_has_failed = record_status(job) == STATUS_FAILED;
	}
}

bool step_publish(const Farm *farm, const Step *step, const FarmHost *host, json_t *record, GError **error)
{
	LocalRepo *repo = local_repo_open(farm->repo, farm->survey->arch, error);

	if (!repo)
		return false;

	g_autoptr(json_t) usage =
		json_pack("{so}", step->name, history_after(farm, step, host, record, repo));
	g_auto(Note) note = note_load(record_job(record));
	const Publication publication = {
		.repository = farm->repo,
		.output = step_output(farm, step),
		/* Nobody installs from an unnamed repository. */
		.sign_key = farm->options->local_repo ? farm->sign_key ?: note.sign_key : NULL,
		.run = farm->run,
		.upstream = farm->survey->upstream,
		.rebuild = step->rebuild,
		.is_recheck = plan_entry_is_recheck(step->entry),
		.is_unchanged = step->is_unchanged,
	};

	local_repo_close(repo);
	return (record_status(record) != STATUS_OK || publication_add(&publication, record, error)) &&
	       local_repo_note_usage(farm->repo, usage, error);
}

/* Turns a plan into steps that know what they need of a host. */
#include "driver/farm/state.h"

#include "driver/farm/history.h"
#include "driver/farm/ingredients.h"
#include "gpu/settings.h"
#include "model/record.h"
#include "port/lists.h"
#include "recipe/dependency.h"

void step_free(Step *step)
{
	g_strfreev(step->place.gpu_targets);
	g_strfreev(step->place.lists);
	g_strfreev(step->place.labels);
	g_strfreev(step->place.dependencies);
	g_ptr_array_unref(step->place.shunned);
	g_ptr_array_unref(step->after);
	g_ptr_array_unref(step->dependents);
	g_free(step->key);
	g_free(step->rebuild);
	json_decref(step->published);
	g_free(step->reported_job);
	g_free(step->job);
	g_free(step);
}

const char *step_state_name(StepState state)
{
	static const char *const names[] = { "waiting", "running", "built", "failed", "blocked" };

	return names[state];
}

bool step_is_ready(const Step *step)
{
	for (guint i = 0; i < step->after->len; i++)
		if (((Step *)step->after->pdata[i])->state != STEP_BUILT)
			return false;
	return true;
}

const char *step_output(const Farm *farm, const Step *step)
{
	return farm->options->output ? farm->options->output : step->recipe->folder;
}

static void note_state(Step *step, StepState state, const char *reason)
{
	step->state = state;
	document_set_string(step->entry, "state", step_state_name(state));
	plan_entry_reason_set(step->entry, reason ?: step->reason);
}

void step_set_state(Farm *farm, Step *step, StepState state, const char *reason)
{
	farm->is_dirty = true;
	note_state(step, state, reason);
	if (state != STEP_FAILED && state != STEP_BLOCKED)
		return;

	g_autofree char *consequence = g_strconcat("it needs ", step->name, NULL);
	g_autoptr(GPtrArray) queue = g_ptr_array_copy(step->dependents, NULL, NULL);

	for (guint i = 0; i < queue->len; i++) {
		Step *dependent = queue->pdata[i];

		if (dependent->state != STEP_WAITING)
			continue;
		note_state(dependent, STEP_BLOCKED, consequence);
		document_set_string(dependent->entry, "blocked_by", step->name);
		g_ptr_array_extend(queue, dependent->dependents, NULL, NULL);
	}
}

void step_set_job(Step *step, FarmHost *host, const char *job)
{
	g_free(step->job);
	step->job = g_strdup(job);
	step->job_host = host;
	step->job_has_ended = step->job_has_failed = false;
	document_set_string(step->entry, "job", job);
	document_set_string(step->entry, "host", host ? host_label(host->host) : NULL);
}

static GStrv dependency_names(const Farm *farm, const Step *step)
{
	g_autoptr(GPtrArray) dependencies = g_ptr_array_new_with_free_func(g_free);

	survey_add_dependencies(farm->survey, step->recipe, step->nocheck, false, dependencies);

	GStrv names = g_new0(char *, dependencies->len + 1);
	for (guint i = 0; i < dependencies->len; i++)
		names[i] = dependency_name(dependencies->pdata[i]);
	return names;
}

static void find_needs(const Farm *farm, Step *step)
{
	g_auto(Options) options = options_resolve(step->recipe->request);
	g_autoptr(GpuSettings) gpu = gpu_settings_parse(step->recipe->request, NULL);
	PlacementJob *place = &step->place;

	place->needs_native = port_forbids_emulation(&options, step->recipe->srcinfo, farm->survey->arch);
	place->lists = port_lists_naming(&options, step->recipe->srcinfo, farm->survey->arch);
	place->needs_gpu = options_need_gpu(&options);
	place->gpu_targets = gpu && (gpu->needs_code || gpu->needs_gpu) && !gpu->test_host
				     ? g_strdupv(gpu->targets)
				     : NULL;
	place->labels = g_strdupv(options.labels);
	place->dependencies = dependency_names(farm, step);
	place->shunned = g_ptr_array_new();
	place->memory = options.memory;
}

void step_find_key(const Farm *farm, Step *step, LocalRepo *repo)
{
	g_auto(GStrv) pkgnames = srcinfo_pkgnames(step->recipe->srcinfo);

	json_decref(step->published);
	step->published = local_repo_published(repo, step->name, (const char *const *)pkgnames);
	if (farm->sign_key)
		sonames_add_taken(farm, step, repo);

	g_autoptr(json_t) identity =
		json_pack("[s O O b s?]", farm->repo_id, step->recipe->ingredients, step->published,
			  step->nocheck, step->rebuild ?: plan_entry_soname(step->entry));
	g_free(step->key);
	step->key = document_digest(identity);
}

static void find_purpose(Step *step, const LocalRepo *repo)
{
	const Recipe *recipe = step->recipe;
	const json_t *used = survey_used(repo, recipe);
	g_autofree char *change =
		used ? ingredients_change(used, recipe->ingredients, recipe->request, recipe->folder) : NULL;

	step->reason = g_intern_string(plan_entry_reason(step->entry));
	if (!plan_entry_is_recheck(step->entry))
		step->rebuild = g_strdup(local_repo_rebuild_mark(repo, step->name));
	step->is_unchanged = used && !change && !step->rebuild;
}

void step_wait_for(Step *step, Step *earlier)
{
	g_ptr_array_add(step->after, earlier);
	g_ptr_array_add(earlier->dependents, step);
}

Step *step_new(const Farm *farm, json_t *entry, LocalRepo *repo)
{
	Step *step = g_new0(Step, 1);

	step->entry = entry;
	step->name = plan_entry_pkgbase(entry);
	step->recipe = g_hash_table_lookup(farm->survey->by_pkgbase, step->name);
	step->nocheck = plan_entry_is_nocheck(entry);
	step->after = g_ptr_array_new();
	step->dependents = g_ptr_array_new();
	find_purpose(step, repo);
	step_find_key(farm, step, repo);

	find_needs(farm, step);
	note_state(step, STEP_WAITING, NULL);
	/* A lone recipe is tried anyway, so that its failure has a log and a record. */
	if (plan_entry_is_blocked(entry) && !farm->shows_log)
		note_state(step, STEP_BLOCKED, "a dependency is missing or in a cycle");
	return step;
}

static void add_up_chains(Farm *farm)
{
	for (guint i = farm->steps->len; i-- > 0;) {
		Step *step = farm->steps->pdata[i];
		double longest = 0;

		for (guint k = 0; k < step->dependents->len; k++)
			longest = MAX(longest, ((Step *)step->dependents->pdata[k])->place.chain);
		step->place.chain += longest;
	}
}

static bool refuse_duplicates(const json_t *plan, GError **error)
{
	const json_t *duplicate = json_array_get(plan_duplicates(plan), 0);
	g_auto(GStrv) makers = document_strings(plan_duplicate_pkgbases(duplicate));

	return !duplicate || error_set(error, ERROR_INPUT,
				       "%s and %s both make %s, and a repository holds only one\n"
				       "Leave out one of them, or rename the package in a port.",
				       makers[0], makers[1], plan_duplicate_pkgname(duplicate));
}

/* Better to learn this before the builds than after them. */
static bool refuse_unsigned(const Farm *farm, const LocalRepo *repo, GError **error)
{
	const GPtrArray *packages = package_set_list(local_repo_packages(repo));
	g_autoptr(GHashTable) planned = g_hash_table_new(g_str_hash, g_str_equal);

	if (farm->sign_key || !farm->steps->len)
		return true;
	for (guint i = 0; i < farm->steps->len; i++)
		g_hash_table_add(planned, (char *)((Step *)farm->steps->pdata[i])->name);
	for (guint i = 0; i < packages->len; i++) {
		const RepoPackage *package = packages->pdata[i];
		g_autofree char *path = local_repo_path(repo, package);

		if (!package->is_public && g_hash_table_contains(planned, package->base) &&
		    !local_repo_refuse_unsigned_successor(path, error))
			return false;
	}
	return local_repo_refuse_unsigned(farm->repo, error);
}

/* The marks outlast the run, so that a later one builds and collects what this one leaves. With --detach the
 * same command comes again and again, and starts anew only once all are done. */
static json_t *mark_rebuilds(const Farm *farm, const LocalRepo *repo)
{
	json_t *marks = json_object();

	for (guint i = 0; farm->options->rebuild && i < farm->survey->recipes->len; i++) {
		const char *pkgbase = srcinfo_pkgbase(((Recipe *)farm->survey->recipes->pdata[i])->srcinfo);

		if (!local_repo_rebuild_mark(repo, pkgbase))
			document_set_string(marks, pkgbase, farm->run);
	}
	if (farm->options->detach && json_object_size(marks) < farm->survey->recipes->len)
		json_object_clear(marks);
	return marks;
}

static bool update_notes(Farm *farm, GError **error)
{
	g_autoptr(LocalRepo) repo = local_repo_open(farm->repo, farm->survey->arch, error);

	if (!repo)
		return false;

	g_autoptr(json_t) recalled = survey_recall(farm->survey, repo, farm->options->output);
	g_autoptr(json_t) marks = mark_rebuilds(farm, repo);

	g_clear_pointer(&repo, local_repo_close);
	return local_repo_amend_builds(farm->repo, recalled, error) &&
	       local_repo_note_rebuilds(farm->repo, marks, error);
}

bool farm_make_steps(Farm *farm, GError **error)
{
	g_autoptr(LocalRepo) repo =
		update_notes(farm, error) ? local_repo_open(farm->repo, farm->survey->arch, error) : NULL;

	if (!repo)
		return false;
	farm->plan = survey_plan(farm->survey, repo, false);

	document_each(entry, plan_steps(farm->plan)) {
		Step *step = step_new(farm, entry, repo);

		g_ptr_array_add(farm->steps, step);
		document_each(index, plan_entry_after(entry))
			step_wait_for(step, farm->steps->pdata[json_integer_value(index)]);
	}
	history_recall(farm, repo, 0);
	add_up_chains(farm);
	return refuse_duplicates(farm->plan, error) && refuse_unsigned(farm, repo, error);
}

bool farm_is_one_cluster(const Farm *farm)
{
	return farm->hosts->len == 1 && ((FarmHost *)farm->hosts->pdata[0])->is_cluster;
}

/* The plan is only for others to look at, so a full disk does not stop the farm here. */
void farm_save_plan(Farm *farm)
{
	const char *const folders[] = { farm->options->output, farm->options->local_repo };
	g_autofree char *now = record_now();

	document_set_string(farm->plan, "updated", now);
	for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
		g_autofree char *path =
			folders[i] ? g_build_filename(folders[i], FARM_PLAN_FILE, NULL) : NULL;

		if (path)
			document_save(farm->plan, path, NULL);
	}
	farm->is_dirty = false;
}

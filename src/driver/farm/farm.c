/* Sets a farm up, and winds it down. */
#include "driver/farm/state.h"

#include "base/child.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/paths.h"
#include "driver/farm/history.h"
#include "driver/farm/survey/survey.h"
#include "driver/jobs/output.h"
#include "model/options.h"
#include "model/request.h"
#include "port/lists.h"
#include "recipe/recipe.h"
#include "repo/signing.h"

static void farm_clear(Farm *farm)
{
	g_ptr_array_unref(farm->workers);
	farm_twins_free(farm->twins);
	g_async_queue_unref(farm->news);
	g_ptr_array_unref(farm->steps);
	json_decref(farm->plan);
	g_free(farm->run);
	g_free(farm->repo_id);
	g_free(farm->repo);
	g_clear_pointer(&farm->survey, survey_free);
	g_clear_pointer(&farm->hosts, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Farm, farm_clear)

/* The same command finds the same one again. */
static char *unnamed_repository(const Farm *farm)
{
	g_autoptr(Digest) digest = digest_new();

	digest_add_field(digest, farm->survey->arch);
	for (guint i = 0; i < farm->survey->recipes->len; i++) {
		g_autofree char *folder =
			g_canonicalize_filename(((Recipe *)farm->survey->recipes->pdata[i])->folder, NULL);
		digest_add_field(digest, folder);
	}

	g_autofree char *name = digest_hex(digest);
	return paths_cache("farm", name, NULL);
}

static bool open_repository(Farm *farm, GError **error)
{
	farm->repo =
		farm->options->local_repo ? g_strdup(farm->options->local_repo) : unnamed_repository(farm);

	g_autoptr(LocalRepo) repo = local_repo_open(farm->repo, farm->survey->arch, error);
	if (!repo)
		return false;

	const GPtrArray *packages = package_set_list(local_repo_packages(repo));
	for (guint i = 0; i < packages->len && !profile_is_stage0(farm->options->settings.profile); i++) {
		const char *pkgbase = ((RepoPackage *)packages->pdata[i])->base;

		if (built_is_stage0(local_repo_build(repo, pkgbase))) {
			reporter_warn(farm->observer->reporter,
				      "%s holds packages that were built on stage 0, against Debian's "
				      "libraries, such as %s",
				      farm->repo, pkgbase);
			break;
		}
	}
	g_clear_pointer(&repo, local_repo_close);
	farm->repo_id = local_repo_identity(farm->repo, error);
	return farm->repo_id || (!error_is(*error, ERROR_INTERRUPTED) && error_recode(error, ERROR_INPUT));
}

static bool check_has_recipes(const Survey *survey, GError **error)
{
	const json_t *blacklisted = json_array_get(survey->blacklisted, 0);

	return survey->recipes->len || json_array_size(survey->unreadable) ||
	       port_blacklist_admits(survey->ports, plan_entry_pkgbase(blacklisted), error);
}

/* Until the recipes are described this is a guess, which mostly spares the hosts a second question. */
static json_t *list_pkgbases(const Survey *survey)
{
	json_t *names = json_object();

	for (guint i = 0; i < survey->recipes->len; i++) {
		const Recipe *recipe = survey->recipes->pdata[i];
		g_autofree char *name = recipe->srcinfo ? g_strdup(srcinfo_pkgbase(recipe->srcinfo))
							: recipe_likely_pkgbase(recipe->folder);

		json_object_set_new(names, name, json_true());
	}
	return names;
}

static bool prepare(Farm *farm, GError **error)
{
	const FarmOptions *options = farm->options;
	const BuildSettings *settings = &options->settings;
	Reporter *reporter = farm->observer->reporter;
	g_auto(Options) given = options_resolve_given(settings->options);

	farm->sign_key = given.sign ? signing_chosen_key() : NULL;
	farm->survey = survey_new(settings->profile->arch, given.nocheck, options->folders, "PKGBUILD",
				  settings->ports, error);
	if (!farm->survey || !open_repository(farm, error))
		return false;
	farm->survey->tries_faulty = true;
	g_autoptr(json_t) guessed = list_pkgbases(farm->survey);
	farm->hosts =
		farm_hosts_greet(options->hosts, settings->profile, options->slots, guessed, reporter, error);
	if (!farm->hosts ||
	    !survey_describe(farm->survey, settings, farm->hosts, STRINGS(farm->repo, options->output),
			     reporter, error) ||
	    !check_has_recipes(farm->survey, error) ||
	    !survey_ask_repositories(farm->survey, settings, farm->hosts, farm->repo, reporter, error))
		return false;
	g_autoptr(json_t) names = list_pkgbases(farm->survey);
	if (!farm_hosts_widen(farm->hosts, names, reporter, error))
		return false;
	farm->status = farm->survey->status;
	farm->shows_log = farm->survey->recipes->len == 1;
	return farm_make_steps(farm, error);
}

static bool deliver_package(const Farm *farm, const LocalRepo *repo, const RepoPackage *package,
			    GError **error)
{
	const Recipe *recipe = g_hash_table_lookup(farm->survey->by_pkgbase, package->base);
	const char *job = built_job(local_repo_build(repo, package->base));
	g_autofree char *path = local_repo_path(repo, package);

	if (!recipe || !job_id_is_valid(job))
		return true;

	g_autofree char *copy = output_copy_package(farm->options->output ?: recipe->folder, package->base,
						    job, path, package->sha256, error);
	return copy && (!farm->sign_key || signing_ensure(copy, farm->sign_key, error));
}

/* An unnamed repository is about to go, and an earlier run may have had another output folder. */
static bool deliver_held(const Farm *farm, GError **error)
{
	g_autoptr(LocalRepo) repo = local_repo_open(farm->repo, farm->survey->arch, error);
	const GPtrArray *packages = repo ? package_set_list(local_repo_packages(repo)) : NULL;
	g_autoptr(GHashTable) held = g_hash_table_new(g_str_hash, g_str_equal);

	document_each(recipe, plan_held(farm->plan))
		g_hash_table_add(held, (char *)plan_entry_pkgbase(recipe));
	for (guint i = 0; packages && i < packages->len; i++)
		if (g_hash_table_contains(held, ((RepoPackage *)packages->pdata[i])->base) &&
		    !deliver_package(farm, repo, packages->pdata[i], error))
			return false;
	return repo;
}

/* A package whose next build is under way stays unsigned, since that build may have its version. */
static bool sign_repository(const Farm *farm, GError **error)
{
	g_autoptr(json_t) pending = json_object();

	for (guint i = 0; i < farm->steps->len; i++) {
		const Step *step = farm->steps->pdata[i];

		if (step->state == STEP_WAITING || step->state == STEP_RUNNING)
			json_object_set_new(pending, step->name, json_true());
	}
	return !farm->sign_key || local_repo_sign(farm->repo, farm->sign_key, pending, error);
}

/* A rebuild that was refused or has failed is not tried again unasked. */
static bool drop_rebuilds(const Farm *farm, bool was_refused, GError **error)
{
	g_autoptr(json_t) marks = json_object();

	for (guint i = 0; i < farm->steps->len; i++) {
		const Step *step = farm->steps->pdata[i];

		if (was_refused
			    ? g_strcmp0(step->rebuild, farm->run) == 0
			    : step->rebuild && (step->state == STEP_FAILED || step->state == STEP_BLOCKED))
			json_object_set_new(marks, step->name, json_null());
	}
	document_each(cycle, plan_cycles(farm->plan))
		document_each(pkgbase, farm->options->rebuild ? cycle : NULL)
			json_object_set_new(marks, json_string_value(pkgbase), json_null());
	return local_repo_note_rebuilds(farm->repo, marks, error);
}

static void conclude(Farm *farm)
{
	g_autoptr(GError) error = NULL;
	bool is_complete = !json_array_size(plan_cycles(farm->plan)) && !farm->survey->status;

	if (!is_complete)
		farm->status = MAX(farm->status, ERROR_FAILED);
	for (guint i = 0; i < farm->steps->len; i++) {
		const Step *step = farm->steps->pdata[i];

		is_complete &= step->state == STEP_BUILT;
		if (step->state == STEP_BLOCKED)
			farm->status = MAX(farm->status, ERROR_FAILED);
		if (step->state == STEP_WAITING && step->job)
			document_set_string(step->entry, "state", "queued");
	}
	if (!interrupt_is_pending() &&
	    !(drop_rebuilds(farm, false, &error) &&
	      (farm->options->local_repo ? sign_repository(farm, &error) : deliver_held(farm, &error)) &&
	      history_announce(farm, &error))) {
		reporter_warn(farm->observer->reporter, "%s", error->message);
		farm->status = MAX(farm->status, error_exit_status(error));
	}
	farm_twins_update_plan(farm);
	document_set_integer(farm->plan, "status", farm->status);
	farm_save_plan(farm);
	if (is_complete && !error && !interrupt_is_pending() && !farm->options->local_repo)
		folder_remove(farm->repo, NULL);
}

json_t *farm_run(const FarmOptions *options, FarmObserver *observer, GError **error)
{
	g_auto(Farm) farm = {
		.options = options,
		.observer = observer,
		.run = g_uuid_string_random(),
		.steps = g_ptr_array_new_with_free_func((GDestroyNotify)step_free),
		.workers = g_ptr_array_new_with_free_func((GDestroyNotify)worker_free),
		.twins = farm_twins_new(),
		.news = g_async_queue_new_full((GDestroyNotify)task_free),
	};

	if (!prepare(&farm, error)) {
		drop_rebuilds(&farm, true, NULL);
		return NULL;
	}
	observer->planned(observer, farm.plan);
	farm_schedule(&farm);
	conclude(&farm);
	return json_incref(farm.plan);
}

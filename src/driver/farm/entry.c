#include "driver/farm/entry.h"

#include "base/interrupt.h"
#include "driver/farm/forecast.h"
#include "port/port.h"

bool farm_is_wanted(const BuildOptions *options)
{
	const char *folder = *options->operands;

	if (options->resume)
		return false;
	return options->local_repo || options->notify || (options->hosts && options->hosts[1]) ||
	       (folder && (options->operands[1] || survey_is_folder_of_recipes(folder)));
}

json_t *farm_build(const BuildOptions *options, FarmObserver *observer, GError **error)
{
	const char *chosen = build_options_output(options->output, NULL);

	interrupt_catch();
	g_autoptr(GPtrArray) hosts = build_options_hosts(options, error);
	g_autoptr(Profile) profile = hosts ? build_options_farm_profile(options, hosts, error) : NULL;
	g_autofree char *output = profile && chosen ? build_options_make_output(chosen, NULL, error) : NULL;
	if (!profile || (chosen && !output))
		return NULL;

	const FarmOptions farm = {
		.settings = build_options_settings(options, profile),
		.hosts = hosts,
		.folders = *options->operands ? (const char *const *)options->operands : STRINGS("."),
		.local_repo = options->local_repo,
		.output = output,
		.slots = options->slots,
		.rebuild = options->rebuild,
		.detach = options->detach,
		.retry_failed = options->retry_failed,
		.notify = options->notify,
	};
	return farm_run(&farm, observer, error);
}

static Survey *find_recipes(const BuildOptions *options, const char *arch, GError **error)
{
	return survey_new(arch, options->given.nocheck, (const char *const *)options->operands,
			  options->trusts_srcinfo ? ".SRCINFO" : "PKGBUILD", options->ports, error);
}

/* With neither a profile nor a host, there are no repositories to ask but the local one. */
static Survey *survey_alone(const BuildOptions *options, Reporter *reporter, GError **error)
{
	const char *arch = options->arch ? options->arch : machine_host_name();
	g_autofree char *patch = g_strconcat(arch, ".patch", NULL);

	if (!srcinfo_name_is_valid(arch)) {
		error_set(error, ERROR_INPUT, "'%s' cannot be an architecture\nGive one such as riscv64.",
			  arch);
		return NULL;
	}

	g_autoptr(Survey) survey = find_recipes(options, arch, error);
	if (!survey || !survey_trust_srcinfo(survey, patch, reporter, error))
		return NULL;
	return g_steal_pointer(&survey);
}

static bool read_recipes(const BuildOptions *options, Reporter *reporter, Survey *survey,
			 const BuildSettings *settings, const GPtrArray *hosts, GError **error)
{
	g_autofree char *patch = port_patch_name(settings->profile);
	const char *output = options->output ? options->output : g_getenv("PKGDEST");

	if (options->trusts_srcinfo)
		return survey_trust_srcinfo(survey, patch, reporter, error);
	return survey_describe(survey, settings, hosts, STRINGS(options->local_repo, output), reporter,
			       error);
}

static json_t *make_plan(const BuildOptions *options, Survey *survey, GError **error)
{
	g_autoptr(LocalRepo) repo =
		options->local_repo ? local_repo_open(options->local_repo, survey->arch, error) : NULL;

	if (repo)
		json_decref(survey_recall(survey, repo, options->output));
	return repo || !options->local_repo ? survey_plan(survey, repo, options->rebuild) : NULL;
}

static json_t *preview_with_hosts(const BuildOptions *options, Reporter *reporter, GError **error)
{
	interrupt_catch();

	g_autoptr(GPtrArray) named = build_options_hosts(options, error);
	g_autoptr(Profile) profile = named ? build_options_farm_profile(options, named, error) : NULL;
	g_autoptr(Survey) survey = profile ? find_recipes(options, profile->arch, error) : NULL;
	g_autoptr(GPtrArray) hosts =
		survey ? farm_hosts_greet(named, profile, 0, NULL, reporter, error) : NULL;
	const BuildSettings settings = build_options_settings(options, profile);

	if (!hosts || !read_recipes(options, reporter, survey, &settings, hosts, error) ||
	    !survey_ask_repositories(survey, &settings, hosts, options->local_repo, reporter, error))
		return NULL;
	g_autoptr(json_t) plan = make_plan(options, survey, error);
	return plan && forecast_twins(plan, survey, options, profile, hosts, reporter, error)
		       ? g_steal_pointer(&plan)
		       : NULL;
}

json_t *farm_preview(const BuildOptions *options, Reporter *reporter, GError **error)
{
	if (!options->trusts_srcinfo || options->profile || options->hosts)
		return preview_with_hosts(options, reporter, error);
	g_autoptr(Survey) survey = survey_alone(options, reporter, error);
	return survey ? make_plan(options, survey, error) : NULL;
}

#include "cli/commands.h"

#include "base/interrupt.h"
#include "cli/commands/build_farm.h"
#include "cli/view/farm_console.h"
#include "cli/view/plan.h"
#include "cli/view/print.h"
#include "driver/farm/survey/hosts.h"
#include "port/port.h"

typedef struct {
	const BuildOptions *options;
	const FarmFlags *flags;
	bool trusts_srcinfo;
	Reporter *reporter;
} Planning;

static Survey *find_recipes(const Planning *planning, const char *arch, GError **error)
{
	const BuildOptions *options = planning->options;

	return survey_new(arch, options->given.nocheck, (const char *const *)options->operands,
			  planning->trusts_srcinfo ? ".SRCINFO" : "PKGBUILD", options->ports, error);
}

/* With neither a profile nor a host, there are no repositories to ask but the local one. */
static Survey *survey_alone(const Planning *planning, GError **error)
{
	const char *arch = planning->options->arch ? planning->options->arch : machine_host_name();
	g_autofree char *patch = g_strconcat(arch, ".patch", NULL);

	if (!srcinfo_name_is_valid(arch)) {
		error_set(error, ERROR_INPUT, "'%s' cannot be an architecture\nGive one such as riscv64.",
			  arch);
		return NULL;
	}

	g_autoptr(Survey) survey = find_recipes(planning, arch, error);
	if (!survey || !survey_trust_srcinfo(survey, patch, planning->reporter, error))
		return NULL;
	return g_steal_pointer(&survey);
}

static bool read_recipes(const Planning *planning, Survey *survey, const BuildSettings *settings,
			 const GPtrArray *hosts, GError **error)
{
	g_autofree char *patch = port_patch_name(settings->profile);
	const char *output = planning->options->output ? planning->options->output : g_getenv("PKGDEST");

	if (planning->trusts_srcinfo)
		return survey_trust_srcinfo(survey, patch, planning->reporter, error);
	if (!survey_describe(survey, settings, hosts, STRINGS(planning->flags->local_repo, output),
			     planning->reporter, error))
		return false;
	for (guint i = 0; i < survey->recipes->len; i++) {
		Recipe *recipe = survey->recipes->pdata[i];

		if (recipe->fault) {
			g_propagate_error(error, g_steal_pointer(&recipe->fault));
			return false;
		}
	}
	return true;
}

static Survey *survey_with_hosts(const Planning *planning, GError **error)
{
	interrupt_catch();

	g_autoptr(GPtrArray) named = build_farm_hosts(planning->options, error);
	g_autoptr(Profile) profile = named ? build_farm_profile(planning->options, named, error) : NULL;
	g_autoptr(Survey) survey = profile ? find_recipes(planning, profile->arch, error) : NULL;
	g_autoptr(GPtrArray) hosts =
		survey ? farm_hosts_greet(named, profile, 0, planning->reporter, error) : NULL;
	const BuildSettings settings = build_options_settings(planning->options, profile);

	if (!hosts || !read_recipes(planning, survey, &settings, hosts, error) ||
	    !survey_ask_repositories(survey, &settings, hosts, planning->flags->local_repo,
				     planning->reporter, error))
		return NULL;
	return g_steal_pointer(&survey);
}

static json_t *make_plan(const BuildOptions *options, const FarmFlags *flags, bool trusts_srcinfo,
			 GError **error)
{
	g_autoptr(FarmConsole) console = farm_console_new(stderr);
	const Planning planning = { options, flags, trusts_srcinfo, farm_console_reporter(console) };
	bool is_alone = trusts_srcinfo && !options->profile && !options->hosts;
	g_autoptr(Survey) survey =
		is_alone ? survey_alone(&planning, error) : survey_with_hosts(&planning, error);

	if (!survey)
		return NULL;

	g_autoptr(LocalRepo) repo =
		flags->local_repo ? local_repo_open(flags->local_repo, survey->arch, error) : NULL;
	if (repo)
		json_decref(survey_recall(survey, repo, options->output));
	return repo || !flags->local_repo ? survey_plan(survey, repo, flags->rebuild) : NULL;
}

int cmd_plan(char **argv, GError **error)
{
	static const Usage usage = { "DIR...",
				     "Shows what `build` would do with these options, and in which order.", 1,
				     -1 };
	g_auto(FarmFlags) flags = { 0 };
	gboolean trusts_srcinfo = false;
	gboolean dot = false;
	const GOptionEntry entries[] = {
		FARM_OPTIONS(flags),
		FLAG_OPTION("trust-srcinfo", 0, trusts_srcinfo,
			    "Read .SRCINFO files, which needs no build root"),
		FLAG_OPTION("dot", 0, dot, "Print the graph for Graphviz"),
		{ NULL },
	};
	g_autoptr(BuildOptions) options = build_options_parse(argv, &usage, entries, error);

	if (!options)
		return ERROR_INPUT;
	if (dot && options->json)
		return error_set(error, ERROR_INPUT,
				 "--dot and --json both want standard output\nGive one of them.");

	g_autoptr(json_t) plan = make_plan(options, &flags, trusts_srcinfo, error);
	if (!plan)
		return ERROR_INPUT;
	if (options->json)
		print_json(plan);
	else if (dot)
		plan_print_dot(stdout, plan);
	else
		plan_print_text(stdout, plan);
	return 0;
}

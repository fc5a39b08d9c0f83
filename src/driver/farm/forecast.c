#include "driver/farm/forecast.h"

#include "driver/farm/plan/plan.h"
#include "driver/twins/orders.h"
#include "driver/twins/overview.h"
#include "model/items.h"

static const Host *find_maker(const GPtrArray *hosts)
{
	for (guint i = 0; i < hosts->len; i++) {
		const FarmHost *host = hosts->pdata[i];
		if (!host->place.is_lost && !host->place.is_native && host->host->makes_twins)
			return host->host;
	}
	return NULL;
}

/* The Packages of the steps that others wait for, with each one's step in `step_by_name`. */
static json_t *list_awaited(const json_t *plan, const Survey *survey, json_t *step_by_name)
{
	json_t *packages = json_array();

	document_each(step, plan_steps(plan))
		document_each(index, plan_entry_is_recheck(step) ? NULL : plan_entry_after(step)) {
			const json_t *earlier = json_array_get(plan_steps(plan), json_integer_value(index));
			const Recipe *recipe =
				g_hash_table_lookup(survey->by_pkgbase, plan_entry_pkgbase(earlier));
			g_auto(GStrv) names = srcinfo_pkgnames(recipe->srcinfo);
			for (char **name = names; *name; name++) {
				if (json_object_get(step_by_name, *name))
					continue;
				json_object_set(step_by_name, *name, index);
				json_t *package = json_object();
				package_name_set(package, *name);
				json_array_append_new(packages, package);
			}
		}
	return packages;
}

static bool add_own_tools(json_t *plan, const Profile *profile, const json_t *packages,
			  const json_t *step_by_name, GError **error)
{
	g_autoptr(GPtrArray) tools = twins_tools_among(profile, packages, error);

	for (guint i = 0; tools && i < tools->len; i++) {
		json_t *outcome = json_object();
		json_array_append_new(order_tools_open(outcome), json_string(tools->pdata[i]));
		outcome_state_set(outcome, SUPPLY_MISSING);
		json_array_append(plan_entry_after_open(outcome),
				  json_object_get(step_by_name, tools->pdata[i]));
		json_array_append_new(plan_twins_open(plan), outcome);
	}
	return tools;
}

bool forecast_twins(json_t *plan, const Survey *survey, const BuildOptions *options, const Profile *profile,
		    const GPtrArray *hosts, Reporter *reporter, GError **error)
{
	const Host *maker = find_maker(hosts);

	if (!maker || survey->recipes->len < 2 || !json_array_size(plan_steps(plan)) ||
	    options->trusts_srcinfo || options->given.offline || options->given.twins == TWINS_OFF ||
	    !profile_get(profile, "twins", "Profile"))
		return true;
	reporter_step(reporter, "Choosing the twins on %s...", host_label(maker));
	g_autoptr(Connection) connection = connection_new(maker, NULL);
	g_autoptr(GError) fault = NULL;
	g_autoptr(json_t) step_by_name = json_object();
	g_autoptr(json_t) packages = list_awaited(plan, survey, step_by_name);
	g_autoptr(json_t) lacking = twins_lacking(options, profile, step_by_name, connection, &fault);
	if (error_is(fault, ERROR_INTERRUPTED)) {
		g_propagate_error(error, g_steal_pointer(&fault));
		return false;
	}
	if (fault)
		reporter_warn(reporter, "the plan may lack some twins: %s", fault->message);
	document_each(outcome, lacking)
		if (outcome_state(outcome) != SUPPLY_MADE)
			json_array_append(plan_twins_open(plan), outcome);
	return add_own_tools(plan, profile, packages, step_by_name, error);
}

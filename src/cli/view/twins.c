#include "cli/view/results.h"

#include "cli/view/print.h"
#include "driver/twins/orders.h"

static void add_row(GPtrArray *rows, const char *tool, const char *twin, const char *detail)
{
	g_ptr_array_add(rows, g_strdupv((GStrv)STRINGS(tool, twin, detail)));
}

/* The job that is making a twin for the tool, or NULL. */
static const char *find_job(const json_t *twins, const char *tool)
{
	document_each(outcome, twins_orders(twins))
		document_each(name, outcome_state(outcome) == SUPPLY_MAKING ? order_tools(outcome) : NULL)
			if (g_strcmp0(json_string_value(name), tool) == 0)
				return made_job(outcome);
	return NULL;
}

void twins_print(const json_t *twins)
{
	g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);

	if (twins_reason(twins)) {
		print(stdout, "No twins: %s\n", twins_reason(twins));
		return;
	}
	add_row(rows, "TOOL", "TWIN", "DETAIL");
	document_each(twin, twins_used(twins)) {
		Package package = package_from_json(json_array_get(twin_packages(twin), 0));
		g_autofree char *detail = g_strjoin(" ", package.name, package.version, NULL);
		add_row(rows, twin_name(twin), twin_origin(twin), detail);
	}
	document_each(twin, twins_unused(twins)) {
		const char *job = find_job(twins, twin_name(twin));
		g_autofree char *progress = job ? g_strdup_printf("job %s is making it", job) : NULL;
		add_row(rows, twin_name(twin), "none", progress ?: twins_reason(twin) ?: "");
	}
	print_table(stdout, rows);
}

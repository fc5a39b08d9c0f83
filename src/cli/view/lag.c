#include "cli/view/results.h"

#include "cli/view/print.h"
#include "port/upkeep.h"
#include "repo/lag.h"

static void print_entries(const json_t *entries, bool has_fetched)
{
	g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);

	g_ptr_array_add(rows, g_strdupv((char **)STRINGS("PKGBASE", "STATE", "PORT", "UPSTREAM", "BLOCKS",
							 has_fetched ? "RECIPE" : NULL)));
	document_each(entry, entries) {
		g_autofree char *blocks = g_strdup_printf("%" G_GINT64_FORMAT, lag_entry_blocks(entry));
		FetchStatus status = lag_entry_fetch_status(entry);

		if (lag_entry_state(entry) != LAG_CURRENT || (status && status != FETCH_UNCHANGED))
			g_ptr_array_add(rows,
					g_strdupv((char **)STRINGS(lag_entry_pkgbase(entry),
								   LAG_STATES[lag_entry_state(entry)],
								   lag_entry_version(entry) ?: "-",
								   lag_entry_upstream(entry) ?: "-", blocks,
								   status ? FETCH_STATUSES[status] : NULL)));
	}
	if (rows->len > 1)
		print_table(stdout, rows);
}

void lag_print(const json_t *lag)
{
	g_autoptr(GString) totals = g_string_new(NULL);
	g_autoptr(json_t) verdicts = json_array();
	bool has_fetched = false;

	document_each(entry, lag_packages(lag)) {
		has_fetched |= lag_entry_fetch_status(entry) != FETCH_NOT_TRIED;
		if (lag_entry_patch(entry) &&
		    !g_str_equal(port_verdict_status(lag_entry_patch(entry)), "applies"))
			json_array_append(verdicts, lag_entry_patch(entry));
	}
	print_entries(lag_packages(lag), has_fetched);
	fflush(stdout);
	document_each(entry, lag_packages(lag))
		if (lag_entry_fetch_message(entry))
			print(stderr, YELLOW "==> WARNING:" PLAIN " %s: %s\n", lag_entry_pkgbase(entry),
			      lag_entry_fetch_message(entry));
	if (json_array_size(verdicts))
		port_print_verdicts(verdicts);
	for (const char *const *state = LAG_STATES; *state; state++)
		if (document_integer(lag_counts(lag), *state))
			g_string_append_printf(totals, "%s%" G_GINT64_FORMAT " %s", totals->len ? ", " : "",
					       document_integer(lag_counts(lag), *state), *state);
	print(stderr, HEADING(GREEN, "%s against %s: %s"), lag_profile(lag), lag_upstream(lag),
	      totals->len ? totals->str : "no packages");
}

#include "cli/view/results.h"

#include "cli/view/print.h"
#include "port/upkeep.h"

void port_print_notes(const GString *notes)
{
	g_auto(GStrv) lines = g_strsplit(notes->str, "\n", -1);

	for (char **line = lines; *line && **line; line++)
		print(stderr, BLUE "  ->" PLAIN " %s\n", *line);
}

void port_print_verdicts(const json_t *verdicts)
{
	static const char *const kinds[][3] = {
		{ "applies", GREEN, "apply" },
		{ "fuzz", YELLOW, "apply with fuzz" },
		{ "upstream", YELLOW, "already upstream" },
		{ "fails", RED, "fail" },
		{ PORT_MISNAMED, RED, "misnamed" },
		{ PORT_NO_RECIPE, "", "without a recipe" },
	};
	g_autoptr(GString) totals = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		int count = 0;
		document_each(verdict, verdicts) {
			if (!g_str_equal(port_verdict_status(verdict), kinds[i][0]))
				continue;
			g_auto(GStrv) notes = document_strings(port_verdict_notes(verdict));
			g_autofree char *joined = g_strjoinv("; ", notes);
			print(stdout, "%s%-10s" PLAIN "%s%s%s\n", kinds[i][1], kinds[i][0],
			      port_verdict_pkgbase(verdict), *joined ? ": " : "", joined);
			count++;
		}
		if (count)
			g_string_append_printf(totals, "%s%d %s", totals->len ? ", " : "", count,
					       kinds[i][2]);
	}
	fflush(stdout);
	print(stderr, HEADING(GREEN, "Patches: %s"), totals->len ? totals->str : "none");
}

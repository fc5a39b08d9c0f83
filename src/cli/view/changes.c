#include "cli/view/changes.h"

#include "base/digest.h"
#include "cli/view/print.h"

static char *shown(const char *value)
{
	if (digest_is_valid(value))
		return g_strndup(value, 12);
	return g_strdup(*value ? value : "(empty)");
}

void changes_report(FILE *stream, const json_t *changes)
{
	g_autofree char *heading = NULL;

	document_each(change, changes) {
		const char *name = document_text(change, "name");
		g_autofree char *old = shown(document_text(change, "old"));
		g_autofree char *new = shown(document_text(change, "new"));
		g_autofree char *title =
			g_strjoin(" ", document_text(change, "kind"), document_string(change, "file"), NULL);
		if (g_strcmp0(heading, title) != 0) {
			print(stream, BOLD "%s" PLAIN "\n", title);
			g_free(heading);
			heading = g_steal_pointer(&title);
		}
		if (!document_string(change, "old"))
			print(stream, "  " GREEN "+" PLAIN " %s: %s\n", name, new);
		else if (!document_string(change, "new"))
			print(stream, "  " RED "-" PLAIN " %s: %s\n", name, old);
		else
			print(stream, "    %s: %s -> %s\n", name, old, new);
	}
}

#include "cli/changes_report.h"

#include "base/digest.h"
#include "cli/print.h"

static char *shown(const char *value)
{
	if (digest_is_valid(value))
		return g_strndup(value, 12);
	return g_strdup(*value ? value : "(empty)");
}

void changes_report(FILE *stream, const json_t *changes)
{
	const char *kind = NULL;

	document_each(change, changes) {
		const char *name = document_text(change, "name");
		g_autofree char *old = shown(document_text(change, "old"));
		g_autofree char *new = shown(document_text(change, "new"));
		if (g_strcmp0(kind, document_text(change, "kind")) != 0)
			print(stream, BOLD "%s" PLAIN "\n", kind = document_text(change, "kind"));
		if (!document_string(change, "old"))
			print(stream, "  " GREEN "+" PLAIN " %s: %s\n", name, new);
		else if (!document_string(change, "new"))
			print(stream, "  " RED "-" PLAIN " %s: %s\n", name, old);
		else
			print(stream, "    %s: %s -> %s\n", name, old, new);
	}
}

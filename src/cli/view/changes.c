#include "cli/view/results.h"

#include "cli/view/print.h"
#include "driver/replay/replay.h"
#include "model/compare.h"
#include "model/record.h"

enum {
	FILES_SHOWN = 30
};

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
		const char *name = change_name(change);
		g_autofree char *old = shown(change_old(change) ?: "");
		g_autofree char *new = shown(change_new(change) ?: "");
		g_autofree char *title =
			g_strjoin(" ", change_kind(change), document_string(change, "file"), NULL);
		if (g_strcmp0(heading, title) != 0) {
			print(stream, BOLD "%s" PLAIN "\n", title);
			g_free(heading);
			heading = g_steal_pointer(&title);
		}
		if (!change_old(change))
			print(stream, "  " GREEN "+" PLAIN " %s: %s\n", name, new);
		else if (!change_new(change))
			print(stream, "  " RED "-" PLAIN " %s: %s\n", name, old);
		else
			print(stream, "    %s: %s -> %s\n", name, old, new);
	}
}

static const char *const headlines[][2] = {
	{ "identical", "The outcome is the same: the packages are identical to the byte" },
	{ "same-error", "The outcome is the same: it fails with the same error" },
	{ "same-buildinfo", "The .BUILDINFO is the same; name the package itself to compare its files" },
	{ "packages-differ", "The outcome differs: the packages are not identical" },
	{ "other-error", "The outcome differs: it fails with another error" },
	{ "other-buildinfo", "The outcome differs: the .BUILDINFO is not the same" },
	{ "builds-now", "The outcome differs: it builds now" },
	{ "fails-now", "The outcome differs: it fails now" },
};

static void report_package(const json_t *package)
{
	const json_t *files = json_object_get(package, "files");

	print(stderr, "    %-9s %s\n", document_text(package, "status"), document_text(package, "name"));
	if (!g_str_equal(document_text(package, "status"), "differs"))
		return;
	if (!json_array_size(files))
		print(stderr, "      %s\n",
		      files ? "its files are the same; only their packing differs"
			    : "the original is not at hand, so its files cannot be compared");
	for (size_t i = 0; i < MIN(json_array_size(files), FILES_SHOWN); i++)
		print(stderr, "      %-9s %s\n", document_text(json_array_get(files, i), "change"),
		      document_text(json_array_get(files, i), "path"));
	if (json_array_size(files) > FILES_SHOWN)
		print(stderr, "      and %zu more; --json lists them\n",
		      json_array_size(files) - FILES_SHOWN);
}

void replay_report(const json_t *verdict, const json_t *original)
{
	const json_t *diagnosis = record_diagnosis(original);
	bool same = replay_is_same(verdict);

	for (size_t i = 0; i < G_N_ELEMENTS(headlines); i++)
		if (g_str_equal(headlines[i][0], replay_outcome(verdict)))
			print(stderr, HEADING("%s", "%s"), same ? GREEN : YELLOW, headlines[i][1]);
	if (!same && document_string(diagnosis, "cause"))
		print(stderr, "    before   %s: %s\n", document_text(diagnosis, "cause"),
		      document_text(diagnosis, "text"));
	document_each(package, json_object_get(verdict, "packages"))
		report_package(package);
	if (!json_array_size(json_object_get(verdict, "drift")))
		return;
	print(stderr, HEADING(YELLOW, "These inputs were not the recorded ones"));
	changes_report(stderr, json_object_get(verdict, "drift"));
}

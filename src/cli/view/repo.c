#include "cli/view/results.h"

#include "cli/view/print.h"
#include "repo/upkeep.h"

enum {
	NOTES_SHOWN = 10
};

static void print_items(const char *verb, const json_t *items)
{
	document_each(item, items)
		print(stdout, "%s %s %s%s\n", verb, repo_item_package(item), repo_item_version(item),
		      repo_item_is_debug(item) ? " (debug)" : "");
}

void repo_print_changes(const json_t *report, bool is_dry_run)
{
	print_items("published", repo_report_moved(report));
	print_items("added", repo_report_added(report));
	print_items("removed", repo_report_removed(report));
	document_each(file, repo_report_pruned(report))
		print(stdout, "%s %s\n", is_dry_run ? "would delete" : "deleted", json_string_value(file));
}

void repo_print_check(const json_t *report, bool is_publish)
{
	size_t problems = json_array_size(repo_report_problems(report));
	size_t notes = json_array_size(repo_report_notes(report));
	int count = (int)repo_report_count(report);

	document_each(note, repo_report_notes(report))
		if (note_index < NOTES_SHOWN)
			print(stdout, "note: %s: %s\n", repo_finding_package(note),
			      repo_finding_message(note));
	if (notes > NOTES_SHOWN)
		print(stdout, "note: --json lists %zu more\n", notes - NOTES_SHOWN);
	document_each(problem, repo_report_problems(report))
		print(stdout, "%s: %s\n", repo_finding_package(problem), repo_finding_message(problem));
	repo_print_changes(report, false);
	fflush(stdout);
	if (problems)
		print(stderr, HEADING(RED, "%s %s %zu problem%s%s"), repo_report_name(report),
		      is_publish ? "would have" : "has", problems, problems == 1 ? "" : "s",
		      is_publish ? ", so nothing was published" : "");
	else
		print(stderr, HEADING(GREEN, "%s is sound, with %d package%s"), repo_report_name(report),
		      count, count == 1 ? "" : "s");
}

#include "cli/view/results.h"

#include "cli/view/print.h"
#include "driver/twins/orders.h"
#include "repo/local_repo.h"
#include "root/stage0/stage0.h"

enum {
	NAMES_SHOWN = 8,
	EDGES_SHOWN = 20,
	STEPS_SHOWN = 20,
};

/* "a, b, c and 5 more" */
static char *join_some(const json_t *names)
{
	GString *text = g_string_new(NULL);
	size_t count = json_array_size(names);

	for (size_t i = 0; i < MIN(count, NAMES_SHOWN); i++)
		g_string_append_printf(text, "%s%s", i ? ", " : "",
				       json_string_value(json_array_get(names, i)));
	if (count > NAMES_SHOWN)
		g_string_append_printf(text, " and %zu more", count - NAMES_SHOWN);
	return g_string_free(text, false);
}

static const char *step_remark(const json_t *step)
{
	if (document_flag(step, "recheck"))
		return " (again, with check)";
	return document_flag(step, "nocheck") ? " (nocheck)" : "";
}

static void print_step(FILE *stream, const json_t *steps, size_t index)
{
	const json_t *step = json_array_get(steps, index);
	g_autoptr(json_t) names = json_array();

	document_each(earlier, json_object_get(step, "after"))
		json_array_append(names, json_object_get(json_array_get(steps, json_integer_value(earlier)),
							 "pkgbase"));

	g_autofree char *after = join_some(names);
	print(stream, "%4zu. " BOLD "%s" PLAIN " %s%s%s%s%s: %s\n", index + 1, document_text(step, "pkgbase"),
	      document_text(step, "version"), step_remark(step),
	      document_flag(step, "blocked") ? YELLOW " [blocked]" PLAIN : "", *after ? ", after " : "",
	      after, document_text(step, "reason"));
}

static void print_blocked(FILE *stream, const json_t *cause)
{
	g_autofree char *blocks = join_some(json_object_get(cause, "blocks"));

	if (*blocks)
		print(stream, "      blocks %s\n", blocks);
}

static void print_missing(FILE *stream, const json_t *missing)
{
	bool has_unknown_name = false;

	if (json_array_size(missing))
		print(stream, HEADING(YELLOW, "Nothing provides:"));
	document_each(cause, missing) {
		g_autofree char *users = join_some(json_object_get(cause, "needed_by"));
		const char *offered = document_string(cause, "offered");

		print(stream, "    " BOLD "%s" PLAIN "%s%s%s, needed by %s\n",
		      document_text(cause, "dependency"), offered ? " (there is " : "",
		      offered ? offered : "", offered ? ")" : "", users);
		if (document_string(cause, "explanation")) {
			print(stream, "      %s\n", document_text(cause, "explanation"));
			has_unknown_name = true;
		}
		print_blocked(stream, cause);
	}
	if (has_unknown_name)
		print(stream, "    %s\n", STAGE0_NAMES_ADVICE);
}

static void print_cycle(FILE *stream, const json_t *members, const json_t *cause)
{
	g_autofree char *names = join_some(members);
	const json_t *edges = json_object_get(cause, "edges");
	size_t count = json_array_size(edges);

	print(stream, HEADING(RED, "Cycle: %s"), names);
	for (size_t i = 0; i < MIN(count, EDGES_SHOWN); i++) {
		const json_t *edge = json_array_get(edges, i);

		print(stream, "    %s -> %s (%s: %s)\n", document_text(edge, "from"),
		      document_text(edge, "to"), document_text(edge, "kind"),
		      document_text(edge, "dependency"));
	}
	if (count > EDGES_SHOWN)
		print(stream, "    and %zu more edges, which --json and --dot list\n", count - EDGES_SHOWN);
	print_blocked(stream, cause);
	print(stream,
	      "    Drop one of these dependencies in a port, or put a member into the local repository.\n");
}

static void print_problems(FILE *stream, const json_t *plan)
{
	print_missing(stream, json_object_get(plan, "missing_details"));
	document_each(members, json_object_get(plan, "cycles"))
		print_cycle(stream, members,
			    json_array_get(json_object_get(plan, "cycle_details"), members_index));
	document_each(duplicate, json_object_get(plan, "duplicates")) {
		g_autofree char *names = join_some(json_object_get(duplicate, "pkgbases"));

		print(stream, HEADING(YELLOW, "Two recipes make %s: %s"), document_text(duplicate, "pkgname"),
		      names);
	}
}

static void print_held(FILE *stream, const json_t *plan)
{
	g_autoptr(json_t) held = json_array();

	document_each(recipe, json_object_get(plan, "held"))
		json_array_append(held, json_object_get(recipe, "pkgbase"));

	g_autofree char *names = join_some(held);
	if (*names)
		print(stream,
		      GREEN "==>" PLAIN BOLD " Up to date in a repository:" PLAIN
			    " %s (--rebuild overrides this)\n",
		      names);
}

static void print_blacklisted(FILE *stream, const json_t *plan)
{
	const json_t *entries = json_object_get(plan, "blacklisted");
	g_autoptr(json_t) pkgbases = json_array();

	document_each(entry, entries)
		json_array_append(pkgbases, json_object_get(entry, "pkgbase"));

	g_autofree char *names = join_some(pkgbases);
	if (*names)
		print(stream, GREEN "==>" PLAIN BOLD " Left out by %s:" PLAIN " %s\n",
		      document_text(json_array_get(entries, 0), "list"), names);
}

static void print_unreadable(FILE *stream, const json_t *plan)
{
	const json_t *entries = json_object_get(plan, "unreadable");

	if (json_array_size(entries))
		print(stream, HEADING(RED, "These recipes cannot be read or patched:"));
	document_each(entry, entries) {
		const char *path = document_text(entry, "path");
		g_autoptr(GString) message = g_string_new(document_text(entry, "message"));
		bool is_named = g_str_has_prefix(message->str, path);

		g_string_replace(message, "\n", "\n      ", 0);
		print(stream, "    %s%s%s\n", is_named ? "" : path, is_named ? "" : ": ", message->str);
	}
}

static void print_dropped_sonames(FILE *stream, const json_t *plan)
{
	document_each(loss, json_object_get(plan, "dropped_sonames")) {
		g_auto(GStrv) users = document_strings(dropped_needed_by(loss));
		g_autofree char *names = g_strjoinv(", ", users);

		print(stream, HEADING(YELLOW, DROPPED_SONAME_FORMAT), dropped_pkgbase(loss),
		      dropped_soname(loss), names);
	}
}

void plan_print_omissions(FILE *stream, const json_t *plan)
{
	print_dropped_sonames(stream, plan);
	print_held(stream, plan);
	print_blacklisted(stream, plan);
	print_unreadable(stream, plan);
	print_problems(stream, plan);
}

static char *twin_remark(const json_t *outcome)
{
	const json_t *step = json_array_get(json_object_get(outcome, "after"), 0);

	if (step)
		return g_strdup_printf(", after step %d", (int)json_integer_value(step) + 1);
	if (outcome_state(outcome) == SUPPLY_MAKING)
		return g_strdup_printf(": job %s is making it", made_job(outcome));
	if (outcome_state(outcome) == SUPPLY_FAILED)
		return g_strconcat(": ", twins_reason(outcome), NULL);
	return g_strdup(", before the first step that uses it");
}

/* A tool and the libraries that it loads have an outcome each, and share a line. */
static void print_twins(FILE *stream, const json_t *outcomes)
{
	g_autoptr(GHashTable) lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	if (outcomes)
		print(stream, HEADING(GREEN, "Twins to make:"));
	document_each(outcome, outcomes) {
		g_autofree char *tools = join_some(order_tools(outcome));
		g_autofree char *remark = twin_remark(outcome);

		if (g_hash_table_add(lines, g_strconcat(tools, remark, NULL)))
			print(stream, "      " BOLD "%s" PLAIN "%s\n", tools, remark);
	}
}

void plan_print_text(FILE *stream, const json_t *plan)
{
	const json_t *steps = json_object_get(plan, "steps");
	size_t count = json_array_size(steps);

	print(stream, HEADING(GREEN, "%zu step%s for %s"), count, count == 1 ? "" : "s",
	      document_text(plan, "arch"));
	for (size_t i = 0; i < count; i++)
		print_step(stream, steps, i);
	print_twins(stream, json_object_get(plan, "twins"));
	plan_print_omissions(stream, plan);
}

/* The content of a quoted string. */
static char *dot_text(const char *text)
{
	GString *quoted = g_string_new(text);

	g_string_replace(quoted, "\\", "\\\\", 0);
	g_string_replace(quoted, "\"", "\\\"", 0);
	return g_string_free(quoted, false);
}

/* Recipes go by their names, which need no escaping. No name holds a space. */
static char *dot_node(const json_t *step)
{
	return g_strconcat(document_text(step, "pkgbase"), document_flag(step, "recheck") ? " again" : "",
			   NULL);
}

static void print_dot_step(FILE *stream, const json_t *steps, const json_t *step)
{
	g_autofree char *node = dot_node(step);
	g_autofree char *version = dot_text(document_text(step, "version"));

	print(stream, "\t\"%s\" [label=\"%s\\n%s%s\"%s];\n", node, document_text(step, "pkgbase"), version,
	      step_remark(step), document_flag(step, "blocked") ? ", color=orange" : "");
	document_each(index, json_object_get(step, "after")) {
		g_autofree char *earlier = dot_node(json_array_get(steps, json_integer_value(index)));
		print(stream, "\t\"%s\" -> \"%s\";\n", earlier, node);
	}
}

static void print_dot_problems(FILE *stream, const json_t *plan)
{
	document_each(cause, json_object_get(plan, "missing_details")) {
		g_autofree char *name = dot_text(document_text(cause, "dependency"));

		print(stream, "\t\"no %s\" [label=\"%s\", style=dashed, color=red];\n", name, name);
		document_each(user, json_object_get(cause, "needed_by")) {
			g_autofree char *node = dot_text(json_string_value(user));
			print(stream, "\t\"no %s\" -> \"%s\" [style=dashed, color=red];\n", name, node);
		}
	}
	document_each(cause, json_object_get(plan, "cycle_details")) {
		document_each(edge, json_object_get(cause, "edges")) {
			g_autofree char *provider = dot_text(document_text(edge, "to"));
			g_autofree char *user = dot_text(document_text(edge, "from"));

			print(stream, "\t\"%s\" -> \"%s\" [label=\"%s\", color=red];\n", provider, user,
			      document_text(edge, "kind"));
		}
	}
}

void plan_print_dot(FILE *stream, const json_t *plan)
{
	const json_t *steps = json_object_get(plan, "steps");

	print(stream, "digraph plan {\n\trankdir=LR;\n\tnode [shape=box];\n");
	document_each(step, steps)
		print_dot_step(stream, steps, step);
	print_dot_problems(stream, plan);
	print(stream, "}\n");
}

char *plan_counts_text(const json_t *counts)
{
	GString *text = g_string_new(NULL);

	for (const char *const *state =
		     STRINGS("built", "up to date", "running", "queued", "waiting", "failed", "blocked");
	     *state; state++)
		if (document_integer(counts, *state))
			g_string_append_printf(text, "%s%" G_GINT64_FORMAT " %s", text->len ? ", " : "",
					       document_integer(counts, *state), *state);
	return g_string_free(text, false);
}

bool plan_is_lone(const json_t *plan)
{
	return json_array_size(json_object_get(plan, "held")) +
		       json_array_size(json_object_get(plan, "steps")) ==
	       1;
}

int plan_print_outcome(const json_t *plan)
{
	g_autoptr(json_t) counts =
		json_pack("{si}", "up to date", (int)json_array_size(json_object_get(plan, "held")));
	int status = (int)document_integer(plan, "status");
	unsigned troubles = 0;

	if (plan_is_lone(plan) &&
	    g_str_equal(document_text(json_array_get(json_object_get(plan, "steps"), 0), "state"), "built"))
		return status;
	document_each(cycle, json_object_get(plan, "cycles"))
		document_set_integer(counts, "blocked",
				     document_integer(counts, "blocked") + (int64_t)json_array_size(cycle));
	document_each(step, json_object_get(plan, "steps"))
		document_set_integer(counts, document_text(step, "state"),
				     document_integer(counts, document_text(step, "state")) + 1);

	g_autofree char *text = plan_counts_text(counts);
	print(stderr, HEADING("%s", "%s"), status ? RED : GREEN, text);
	for (const char *const *state = STRINGS("failed", "blocked"); *state; state++)
		document_each(step, json_object_get(plan, "steps"))
			if (g_str_equal(document_text(step, "state"), *state) && troubles++ < STEPS_SHOWN)
				print(stderr, "    %-8s %s: %s\n", *state, document_text(step, "pkgbase"),
				      document_text(step, "reason"));
	if (troubles > STEPS_SHOWN)
		print(stderr, "    and %u more\n", troubles - STEPS_SHOWN);
	if (document_integer(counts, "running") || document_integer(counts, "queued") ||
	    document_integer(counts, "waiting"))
		print(stderr, "    The jobs go on. Run the same command again to collect them and to build "
			      "the rest,\n"
			      "    or stop one with 'pkgferry cancel JOB'; 'pkgferry jobs' lists them.\n");
	return status;
}

void plan_print_open_jobs(const json_t *plan)
{
	document_each(step, json_object_get(plan, "steps"))
		if (g_strv_contains(STRINGS("running", "queued"), document_text(step, "state")))
			print(stdout, "%s\n", document_text(step, "job"));
}

/* How the build went: its stages, its failures, and what it was built for. */
#include <string.h>

#include "diagnose/diagnoser.h"

enum {
	GPU_TARGET_LIMIT = 200,
	GPU_LINE_LIMIT = 1000, /* a verbose build repeats its targets in every command */
	NAME_LIMIT = 80,
};

bool marks_are_spent(const Diagnoser *diagnoser, const Rule *rule, guint matches)
{
	switch (rule->mark) {
	case MARK_ARCH:
		return diagnoser->arch != NULL;
	case MARK_GPU_TARGETS:
		return matches >= GPU_LINE_LIMIT;
	case MARK_PASSED:
		return findings_have_failure(diagnoser->findings) || !findings_last(diagnoser->findings);
	case MARK_FOLDER:
		return findings_have_failure(diagnoser->findings);
	case MARK_STAGE:
	case MARK_SUCCEEDED:
		return diagnoser->stopped;
	default:
		return false;
	}
}

static char *group_text(const GMatchInfo *match, const char *name, size_t limit)
{
	g_autofree char *text = g_match_info_fetch_named(match, name);

	return text && *text ? slice_text((Slice){ text, text + strlen(text) }, limit) : NULL;
}

/* The rule's own word for a stage or an architecture, else the log's. */
static char *name_of(const Rule *rule, const GMatchInfo *match)
{
	return rule->stage ? g_strdup(rule->stage) : group_text(match, "subject", NAME_LIMIT);
}

static void replace(char **slot, char *text)
{
	g_free(*slot);
	*slot = text;
}

static void forgive(Diagnoser *diagnoser)
{
	findings_forget(diagnoser->findings);
	g_clear_pointer(&diagnoser->likely_lines, json_decref);
	g_clear_pointer(&diagnoser->command, json_decref);
	g_clear_pointer(&diagnoser->failed_stage, g_free);
	json_array_clear(diagnoser->tests);
	json_object_clear(diagnoser->failed_gpu_targets);
	diagnoser->failed_gpu_passes = 0;
}

static void note_failure(Diagnoser *diagnoser, const Rule *rule, Slice line, const GMatchInfo *match)
{
	bool is_first = !findings_have_failure(diagnoser->findings);

	findings_add_failure(diagnoser->findings, diagnoser->window.position);
	if (is_first) {
		diagnoser->likely_lines = excerpt_likeliest(diagnoser, line);
		diagnoser->command = failed_command_read(diagnoser, line);
	}
	if (!diagnoser->failed_stage && !diagnoser->stopped)
		diagnoser->failed_stage = name_of(rule, match);
	diagnoser->succeeded = false;
	diagnoser->stopped |= rule->mark == MARK_STOPPED;
}

static void note_folder(Diagnoser *diagnoser, const GMatchInfo *match)
{
	g_autofree char *depth = g_match_info_fetch_named(match, "depth");
	guint64 index = depth ? g_ascii_strtoull(depth, NULL, 10) : 0;

	if (index < SCAN_MAKE_DEPTH)
		replace(&diagnoser->folders[index], group_text(match, "subject", PATH_MAX));
}

/* Adds the processors in a list such as "gfx90a:xnack+;gfx10-3-generic". */
static void note_gpu_targets(json_t *targets, const GMatchInfo *match)
{
	g_autofree char *list = g_match_info_fetch_named(match, "subject");

	for (const char *at = list; at && (at = strstr(at, "gfx")); at += strlen("gfx")) {
		g_autofree char *name = g_strndup(at, strspn(at, "abcdefghijklmnopqrstuvwxyz0123456789-"));
		if (!g_str_has_suffix(name, "-generic"))
			*strchrnul(name, '-') = '\0';
		if (g_ascii_isdigit(name[strlen("gfx")]) && strlen(name) < NAME_LIMIT &&
		    json_object_size(targets) < GPU_TARGET_LIMIT)
			json_object_set_new(targets, name, json_true());
	}
}

void marks_apply(Diagnoser *diagnoser, const Rule *rule, Slice line, const GMatchInfo *match)
{
	switch (rule->mark) {
	case MARK_STAGE:
		/* makepkg checks the second kind of dependencies even when the first has failed. */
		if (rule->stage && g_strcmp0(rule->stage, diagnoser->stage) == 0 &&
		    findings_have_failure(diagnoser->findings))
			break;
		replace(&diagnoser->stage, name_of(rule, match));
		diagnoser->succeeded = false;
		forgive(diagnoser);
		break;
	case MARK_SUCCEEDED:
		diagnoser->succeeded = true;
		forgive(diagnoser);
		break;
	case MARK_PASSED:
		forgive(diagnoser);
		break;
	case MARK_FAILED:
	case MARK_STOPPED:
		note_failure(diagnoser, rule, line, match);
		break;
	case MARK_FOLDER:
		note_folder(diagnoser, match);
		break;
	case MARK_ARCH:
		replace(&diagnoser->arch, name_of(rule, match));
		break;
	case MARK_GPU_TARGETS:
		note_gpu_targets(diagnoser->gpu_targets, match);
		break;
	case MARK_GPU_PASS_FAILED:
		diagnoser->failed_gpu_passes++;
		note_gpu_targets(diagnoser->failed_gpu_targets, match);
		break;
	}
}

/* The calls that concern a node's own disk. */
#include "agent/calls/calls.h"

#include <sys/stat.h>
#include <unistd.h>

#include "agent/launch/cluster.h"
#include "base/files.h"
#include "base/node.h"
#include "base/paths.h"
#include "job/folder.h"

enum {
	LAUNCHER_SIZE_LIMIT = 1024 * 1024,
	REMOVED_LIMIT = 20000, /* keeps the report within one frame */
};

/* None of these sends anything but its reply. */
static json_t *answer(void *call, Reporter *reporter G_GNUC_UNUSED, GError **error)
{
	switch (call_kind(call)) {
	case CALL_GC:
		return answer_gc(NULL, call, error);
	case CALL_EDITS:
		return answer_edits(NULL, call, error);
	case CALL_PACK:
		return answer_pack(NULL, call, error);
	default:
		error_set(error, ERROR_HOST, "the pkgferry on %s does not know the call '%s'\nUpgrade it.",
			  g_get_host_name(), call_kind_text(call));
		return NULL;
	}
}

bool agent_serve_node(GError **error)
{
	umask(022);
	return cluster_answer(answer, error);
}

/* Numbers add up and lists grow, at any depth. */
static void add_report(json_t *sum, json_t *part)
{
	const char *key;
	json_t *value;

	json_object_foreach(part, key, value) {
		if (json_is_integer(value))
			document_set_integer(sum, key,
					     document_integer(sum, key) + json_integer_value(value));
		else if (json_is_object(value))
			add_report(document_object(sum, key), value);
		else if (json_is_array(value) &&
			 json_array_size(document_array(sum, key)) + json_array_size(value) <= REMOVED_LIMIT)
			json_array_extend(document_array(sum, key), value);
	}
}

static void clean_node(const char *node, const json_t *call, json_t *report)
{
	g_autofree char *path = paths_state(JOB_NODES, node, NULL);
	g_autoptr(json_t) launcher = document_load(path, LAUNCHER_SIZE_LIMIT, NULL);
	g_autoptr(GError) fault = NULL;
	g_autoptr(json_t) part = launcher ? cluster_ask(node, launcher, call, false, &fault) : NULL;

	document_each(item, json_object_get(part, "removed"))
		document_set_string(item, "node", node);
	add_report(report, part);
	if (error_is(fault, ERROR_INPUT)) {
		unlink(path);
	} else if (fault) {
		g_autofree char *warning = g_strdup_printf(
			"a node was not cleaned: %.*s", error_summary_length(fault->message), fault->message);
		json_array_append_new(gc_reply_warnings_open(report), document_new_string(warning));
	}
}

void agent_clean_nodes(const json_t *call, json_t *report)
{
	g_autofree char *folder = paths_state(JOB_NODES, NULL);
	g_auto(GStrv) nodes = folder_list(folder);
	g_autoptr(json_t) passed = json_deep_copy(call);

	if (!node_is_login() || call_gc_is_for_scratch(call))
		return;
	call_gc_is_for_scratch_set(passed, true);
	for (char **node = nodes; *node; node++)
		clean_node(*node, passed, report);
}

/* What a cluster's nodes offer, and what a job asks of them. */
#include "agent/launch/slurm.h"

#include <string.h>

#include "base/child.h"
#include "base/settings.h"
#include "model/options.h"
#include "model/profile.h"
#include "model/request.h"

enum {
	LEAST_MEMORY = 512, /* MiB */
};

/* "gpu:mi210:2(S:0,1),nic:1" gives gpu and nic. */
static json_t *parse_names(const char *field)
{
	g_auto(GStrv) items = g_strsplit_set(field, ",", -1);
	json_t *names = json_array();

	for (char **item = items; *item; item++) {
		g_autofree char *name = g_strndup(*item, strcspn(*item, ":("));

		if (*name && !strchr(name, ')'))
			json_array_append_new(names, document_new_string(name));
	}
	return names;
}

json_t *slurm_parse_nodes(const char *text)
{
	g_auto(GStrv) lines = g_strsplit_set(text, "\n", -1);
	json_t *nodes = json_array();

	for (char **line = lines; *line; line++) {
		g_auto(GStrv) fields = g_strsplit(g_strstrip(*line), "|", 3);

		if (g_strv_length(fields) == 3)
			json_array_append_new(
				nodes, json_pack("{sI so so}", "memory",
						 (json_int_t)g_ascii_strtoll(fields[0], NULL, 10), "features",
						 parse_names(fields[1]), "gres", parse_names(fields[2])));
	}
	return nodes;
}

json_t *slurm_nodes(const json_t *launcher, GError **error)
{
	const char *partition = launcher_partition(launcher);
	g_autofree char *option = partition ? g_strconcat("--partition=", partition, NULL) : NULL;
	g_autofree char *output = NULL;
	const char *const argv[] = { "sinfo",		"--noheader", "--exact", "--format",
				     SLURM_NODE_FORMAT, option,	      NULL };

	if (!child_check(&(Child){ .argv = argv }, &output, error)) {
		g_prefix_error(error, "cannot ask Slurm for its nodes: ");
		return NULL;
	}

	g_autoptr(json_t) nodes = slurm_parse_nodes(output);
	if (json_array_size(nodes))
		return g_steal_pointer(&nodes);
	error_set(error, ERROR_HOST,
		  "Slurm on %s has no node%s%s\nCompare `sinfo` there with Partition in hosts.conf.",
		  g_get_host_name(), partition ? " in the partition " : "", partition ? partition : "");
	return NULL;
}

static bool node_offers(const json_t *node, const char *list, const char *value)
{
	document_each(item, json_object_get(node, list))
		if (g_strcmp0(json_string_value(item), value) == 0)
			return true;
	return false;
}

bool slurm_nodes_offer(const json_t *nodes, const char *list, const char *value)
{
	document_each(node, nodes)
		if (node_offers(node, list, value))
			return true;
	return false;
}

static const char *gpu_request(const json_t *launcher)
{
	return launcher_gres(launcher) ?: "gpu:1";
}

char *slurm_gpu_resource(const json_t *launcher)
{
	return g_strndup(gpu_request(launcher), strcspn(gpu_request(launcher), ":"));
}

G_GNUC_PRINTF(2, 3)
static void add_option(GStrvBuilder *arguments, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	g_autofree char *option = g_strdup_vprintf(format, values);
	va_end(values);
	g_strv_builder_add(arguments, option);
}

/* The host's own labels hold for all of its nodes. */
static GPtrArray *required_features(const json_t *launcher, char **labels)
{
	g_auto(GStrv) given = settings_split(launcher_labels(launcher));
	g_auto(GStrv) always = settings_split(launcher_features(launcher));

	GPtrArray *features = g_ptr_array_new_null_terminated(0, g_free, true);

	for (char **feature = always; *feature; feature++)
		g_ptr_array_add(features, g_strdup(*feature));
	for (char **label = labels; *label; label++)
		if (!g_strv_contains((const char *const *)given, *label))
			g_ptr_array_add(features, g_strdup(*label));
	return features;
}

static void add_features(GStrvBuilder *arguments, const char *option, const GPtrArray *features)
{
	g_autofree char *all = features->len ? g_strjoinv("&", (char **)features->pdata) : NULL;

	if (all)
		add_option(arguments, "%s=%s", option, all);
}

static int64_t largest_memory(const json_t *nodes, const GPtrArray *features, const char *gres)
{
	int64_t largest = 0;

	document_each(node, nodes) {
		bool fits = !gres || node_offers(node, "gres", gres);

		for (guint i = 0; i < features->len; i++)
			fits &= node_offers(node, "features", features->pdata[i]);
		if (fits)
			largest = MAX(largest, document_integer(node, "memory"));
	}
	return largest;
}

/* In MiB, or 0 to leave it to the cluster. A quarter more than last time, but no more than a node has: sbatch
 * would refuse that. */
static int64_t memory_wanted(const json_t *launcher, int64_t least, int64_t largest)
{
	int64_t bytes = MAX(least, launcher_memory(launcher) / 4 * 5);
	if (bytes <= 0 || strstr(launcher_sbatch(launcher), "--mem-per-"))
		return 0;
	return MIN(MAX(bytes >> 20, LEAST_MEMORY), largest);
}

bool slurm_add_resources(GStrvBuilder *arguments, const json_t *request, const json_t *nodes, GError **error)
{
	const json_t *launcher = request_launcher(request);
	g_autoptr(Profile) profile = profile_from_document(request_profile(request), error);

	if (!profile)
		return false;

	g_auto(Options) options = options_resolve(request);
	g_autoptr(GPtrArray) features = required_features(launcher, options.labels);
	g_autofree char *gres = options_need_gpu(&options) ? slurm_gpu_resource(launcher) : NULL;
	bool has_native_nodes = slurm_nodes_offer(nodes, "features", profile->machine->name);
	bool needs_native = options.emulate == EMULATE_NO;

	if (has_native_nodes && needs_native)
		g_ptr_array_add(features, g_strdup(profile->machine->name));
	add_features(arguments, "--constraint", features);

	int64_t memory = memory_wanted(launcher, options.memory, largest_memory(nodes, features, gres));
	if (memory)
		add_option(arguments, "--mem=%" G_GINT64_FORMAT "M", memory);
	if (has_native_nodes && !needs_native) {
		/* Slurm takes --prefer in place of --constraint, not on top of it. */
		g_ptr_array_add(features, g_strdup(profile->machine->name));
		if (largest_memory(nodes, features, gres) >= MAX(memory, 1))
			add_features(arguments, "--prefer", features);
	}
	if (gres)
		add_option(arguments, "--gres=%s", gpu_request(launcher));
	if (launcher_partition(launcher))
		add_option(arguments, "--partition=%s", launcher_partition(launcher));
	return true;
}

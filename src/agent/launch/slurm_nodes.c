/* What a cluster's nodes offer, and what a job asks of them. */
#include "agent/launch/slurm.h"

#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/paths.h"
#include "base/settings.h"
#include "job/parallel.h"
#include "model/options.h"
#include "model/profile.h"
#include "model/request.h"

enum {
	LEAST_MEMORY = 512, /* MiB */
	NODES_SECONDS = 60,
	NODES_SIZE_LIMIT = 16 * 1024 * 1024,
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

/* sinfo marks the default partition with a star. Where there is none, a plug-in may choose any. */
static bool is_wanted(char *partition, const char *wanted, bool has_default)
{
	g_auto(GStrv) names = g_strsplit(wanted ?: "", ",", -1);
	bool is_default = g_str_has_suffix(partition, "*");

	partition[strcspn(partition, "*")] = '\0';
	return wanted ? g_strv_contains((const char *const *)names, partition) : is_default || !has_default;
}

json_t *slurm_parse_nodes(const char *text, const char *partitions)
{
	g_auto(GStrv) lines = g_strsplit_set(text, "\n", -1);
	bool has_default = g_regex_match_simple("\\* *$", text, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
	json_t *nodes = json_array();

	for (char **line = lines; *line; line++) {
		g_auto(GStrv) fields = g_strsplit(g_strstrip(*line), "|", 4);

		if (g_strv_length(fields) >= 3 &&
		    (!fields[3] || is_wanted(fields[3], partitions, has_default)))
			json_array_append_new(
				nodes, json_pack("{sI so so}", "memory",
						 (json_int_t)g_ascii_strtoll(fields[0], NULL, 10), "features",
						 parse_names(fields[1]), "gres", parse_names(fields[2])));
	}
	return nodes;
}

char *slurm_own_option(const json_t *launcher, const char *name, char letter)
{
	g_autofree char *spelt = g_strconcat("--", name, "=", NULL);
	g_auto(GStrv) words = NULL;
	const char *value = NULL;

	g_shell_parse_argv(launcher_sbatch(launcher), NULL, &words, NULL);
	for (char **word = words; word && *word; word++) {
		bool is_short = letter && (*word)[0] == '-' && (*word)[1] == letter;
		if (g_str_has_prefix(*word, spelt))
			value = *word + strlen(spelt);
		else if (is_short && (*word)[2])
			value = *word + 2;
		else if (is_short || (g_str_has_prefix(*word, "--") && g_str_equal(*word + 2, name)))
			value = word[1];
	}
	return g_strdup(value);
}

/* One answer serves a whole plan. */
static char *list_nodes(GError **error)
{
	g_autofree char *folder = paths_state("slurm", NULL);
	g_autofree char *path = g_build_filename(folder, "nodes", NULL);
	struct stat status;
	bool is_recent = stat(path, &status) == 0 && ABS(time(NULL) - status.st_mtime) < NODES_SECONDS;
	g_autofree char *text = is_recent ? file_read(path, NODES_SIZE_LIMIT, NULL, NULL) : NULL;

	if (text && *text)
		return g_steal_pointer(&text);
	g_clear_pointer(&text, g_free);
	if (!slurm_check(STRINGS("sinfo", "--all", "--noheader", "--exact", "--format", SLURM_NODE_FORMAT),
			 &text, error)) {
		g_prefix_error(error, "cannot ask Slurm for its nodes: ");
		return NULL;
	}
	if (folder_make(folder, NULL))
		file_write(path, text, -1, 0600, NULL);
	return g_steal_pointer(&text);
}

json_t *slurm_nodes(const json_t *launcher, GError **error)
{
	g_autofree char *own = slurm_own_option(launcher, "partition", 'p');
	const char *partition = launcher_partition(launcher) ?: own ?: g_getenv("SBATCH_PARTITION");
	g_autofree char *text = list_nodes(error);

	if (!text)
		return NULL;
	g_autoptr(json_t) nodes = slurm_parse_nodes(text, partition);
	if (json_array_size(nodes))
		return g_steal_pointer(&nodes);
	error_set(error, ERROR_HOST,
		  "Slurm on %s has no node%s%s\nCompare `sinfo` there with Partition in hosts.conf.",
		  g_get_host_name(), partition ? " in the partition " : "", partition ? partition : "");
	return NULL;
}

bool slurm_check_node(const char *node, GError **error)
{
	g_autofree char *option = g_strconcat("--nodes=", node, NULL);
	g_autofree char *state = NULL;

	if (!slurm_check(STRINGS("sinfo", "--all", "--noheader", "--Node", "--format=%T", option), &state,
			 error))
		return false;
	state[strcspn(state, "\n")] = '\0';
	if (!*state)
		return error_set(
			error, ERROR_INPUT,
			"the cluster no longer has the node %s\nWhat was on its disk is gone; build again.",
			node);
	return !g_regex_match_simple("^(down|drain|fail|future|inval|maint)|\\*", state, G_REGEX_RAW, 0) ||
	       error_set(error, ERROR_HOST,
			 "the node %s is %s\nTry again when `sinfo` shows it back, or build anew.", node,
			 state);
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

/* In MiB, what Sbatch or the user's environment asks for; 0 if neither does. To Slurm, 0 is a whole node's.
 */
static int64_t own_memory(const json_t *launcher)
{
	g_autofree char *text =
		slurm_own_option(launcher, "mem", 0) ?: g_strdup(g_getenv("SBATCH_MEM_PER_NODE"));
	g_autofree char *size =
		text && *text ? g_strconcat(text, g_ascii_isdigit(text[strlen(text) - 1]) ? "M" : "", NULL)
			      : NULL;
	gint64 bytes;

	return size && settings_parse_size(size, &bytes) ? (bytes >> 20) ?: INT64_MAX : 0;
}

/* In MiB, or 0 to leave it to the user and the cluster. A quarter more than the package has needed, but no
 * more than a node has: sbatch would refuse that. Only the port's Memory can go below the user's own figure.
 */
static int64_t memory_wanted(const json_t *request, int64_t stated, int64_t largest)
{
	const json_t *launcher = request_launcher(request);
	int64_t learnt = MAX(need_from_json(launcher).memory, parallel_recall(request).memory) / 4 * 5;
	int64_t wanted = MIN(MAX(MAX(stated, learnt) >> 20, LEAST_MEMORY), largest);

	if (strstr(launcher_sbatch(launcher), "--mem-per-"))
		return 0;
	return stated > 0 || (learnt && wanted > own_memory(launcher)) ? wanted : 0;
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

	int64_t memory = memory_wanted(request, options.memory, largest_memory(nodes, features, gres));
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

char *slurm_node_script(const json_t *launcher, const char *const *arguments, GError **error)
{
	g_autofree char *own =
		launcher_node_agent(launcher) ? NULL : g_file_read_link("/proc/self/exe", error);
	g_autofree char *program = own ? g_shell_quote(own) : g_strdup(launcher_node_agent(launcher));
	g_autofree char *scratch = launcher_scratch(launcher)
					   ? g_strconcat("--scratch=", launcher_scratch(launcher), NULL)
					   : NULL;
	g_auto(GStrv) words = strings_join(STRINGS(*arguments, "--cluster", scratch), arguments + 1);

	if (!program)
		return NULL;
	GString *script = g_string_new("exec ");
	g_string_append(script, program);
	for (char **word = words; *word; word++) {
		g_autofree char *quoted = g_shell_quote(*word);
		g_string_append_printf(script, " %s", quoted);
	}
	return g_string_free(script, FALSE);
}

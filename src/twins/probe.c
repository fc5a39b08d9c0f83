/* A probe is a command that must print the same with a twin as it does with everything emulated. */
#include "twins/twins.h"

#include <string.h>

#include "base/child.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/lock.h"
#include "base/paths.h"
#include "twins/kit.h"
#include "twins/routing.h"

#define TOPIC_PREFIX "== "

/* Of a cached verdict. */
FLAG_FIELD(verdict_has_passed, "passed");
OPTIONAL_FIELD(verdict_reason, "reason");

enum {
	PROBE_TIMEOUT = 900,
	OUTPUT_LIMIT = 4 * 1024 * 1024,
	VERDICT_LIMIT = 64 * 1024,
};

typedef struct {
	Twins *twins;
	const Root *root;
	char *setup;		/* the digest of what all verdicts depend on */
	char *strangers;	/* the digests of the tools' packages that are not the distribution's */
	GHashTable *references; /* command -> what it printed under emulation */
	Fd lock;		/* keeps other jobs from running the same probes at the same time */
} Prober;

static void prober_clear(Prober *prober)
{
	g_free(prober->setup);
	g_free(prober->strangers);
	g_hash_table_unref(prober->references);
	fd_close(&prober->lock);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Prober, prober_clear)

/* Returns the exit status, or -1. The recipe's variables must not sway a verdict that others share. */
static int run(const Prober *prober, const char *command, bool with_twins, char **output, GError **error)
{
	g_autoptr(Sandbox) sandbox =
		prober->twins->build.open_sandbox(prober->twins->build.owner, prober->root, error);

	if (!sandbox)
		return -1;
	g_strfreev(sandbox->environment);
	sandbox->environment =
		g_strdupv((GStrv)STRINGS("PATH=/usr/bin", "LANG=C.UTF-8", "SOURCE_DATE_EPOCH=1"));
	sandbox_setenv(sandbox, TWINS_SWITCH, with_twins ? "on" : "off");
	g_free(sandbox->folder);
	sandbox->folder = g_strdup("/tmp");
	sandbox->timeout = PROBE_TIMEOUT;

	g_auto(Capture) capture = capture_head(OUTPUT_LIMIT);
	int status = sandbox_run(sandbox, STRINGS("bash", "-e", "-c", command), &capture.reporter, error);
	*output = g_utf8_make_valid(capture.text->str, capture.text->len);
	return status;
}

static char *last_line(const char *output)
{
	g_autofree char *text = g_strchomp(g_strdup(output));
	const char *line = strrchr(text, '\n');

	return g_strdup_printf("%.200s", line ? line + 1 : text);
}

/* NULL if there is none. */
static char *describe_difference(const char *reference, const char *output)
{
	g_auto(GStrv) expected = g_strsplit(reference, "\n", -1);
	g_auto(GStrv) found = g_strsplit(output, "\n", -1);
	const char *topic = "its output";
	int i = 0;

	for (; expected[i] && found[i] && g_str_equal(expected[i], found[i]); i++)
		if (g_str_has_prefix(expected[i], TOPIC_PREFIX))
			topic = expected[i] + strlen(TOPIC_PREFIX);
	if (!expected[i] && !found[i])
		return NULL;
	return g_strdup_printf("its probe differs in %s: '%.160s' with the twin, '%.160s' without", topic,
			       found[i] ?: "", expected[i] ?: "");
}

/* NULL if it has none. A made twin must at least start. */
static char *find_command(const Prober *prober, const Candidate *candidate)
{
	const TwinEntry *entry = candidate->entry;

	if (entry->probe || candidate->origin != ORIGIN_MADE)
		return g_strdup(entry->probe);
	g_auto(GStrv) programs =
		twins_programs(prober->twins->table, entry,
			       package_from_json(root_package(prober->root, entry->packages[0])).version);
	g_autofree char *quoted = *programs ? g_shell_quote(*programs) : NULL;
	return quoted ? g_strdup_printf("%s --version || echo $?", quoted) : NULL;
}

/* Sets `*is_final` unless a run failed, which may have been for lack of memory or space. */
static bool judge(Prober *prober, guint index, const char *command, bool *is_final, GError **error)
{
	Candidate *candidate = &g_array_index(prober->twins->candidates, Candidate, index);

	g_autofree char *output = NULL;
	int status = 0;

	if (!twins_write_routing(prober->twins, prober->root, index + 1, error))
		return false;
	if (!g_hash_table_contains(prober->references, command)) {
		status = run(prober, command, false, &output, error);
		if (status == 0)
			g_hash_table_insert(prober->references, g_strdup(command), g_steal_pointer(&output));
	}
	const char *reference = g_hash_table_lookup(prober->references, command);
	if (reference)
		status = run(prober, command, true, &output, error);
	if (status < 0)
		return false;
	*is_final = status == 0;
	g_autofree char *line = last_line(output);
	if (*is_final)
		candidate->refusal = describe_difference(reference, output);
	else
		twins_refuse(candidate, "its probe fails %s the twin: %s",
			     reference ? "with" : "even without", line);
	return true;
}

static char *setup_digest(const Twins *twins)
{
	g_autoptr(Digest) digest = digest_new();
	g_autofree char *kit = twins_kit_digest();
	g_autofree char *files = document_digest(twins->files);
	g_autofree char *loader = twins_kit_loader();
	g_autoptr(GString) general = twins_routing_new(twins->table, loader, false);

	digest_add_field(digest, kit);
	digest_add_field(digest, files);
	digest_add(digest, general->str, general->len);
	return digest_hex(digest);
}

static void add_strangers(GString *digests, const Twins *twins, const Root *root, char **names)
{
	for (; *names; names++) {
		const json_t *package = root_package(root, *names);
		if (**names == '/')
			g_string_append_printf(digests, "%s%s", root->keys[0], *names);
		else if (package && !twins_share_origin(twins, package))
			g_string_append(digests, package_from_json(package).sha256);
	}
}

static char *list_strangers(const Twins *twins, const Root *root)
{
	GString *digests = g_string_new(NULL);

	for (guint i = 0; i < twins->candidates->len; i++) {
		const Candidate *candidate = &g_array_index(twins->candidates, Candidate, i);
		add_strangers(digests, twins, root, candidate->entry->packages);
		add_strangers(digests, twins, root, candidate->makeup);
	}
	return g_string_free(digests, FALSE);
}

static char *verdict_path(const Prober *prober, const Candidate *candidate, const char *strangers)
{
	const TwinEntry *entry = candidate->entry;
	const Twins *twins = prober->twins;
	g_autoptr(Digest) digest = digest_new();
	g_autoptr(GString) rules = g_string_new(NULL);

	twins_routing_add(rules, twins->table, entry, "");
	digest_add_field(digest, prober->setup);
	digest_add_field(digest, entry->probe ?: "");
	digest_add(digest, rules->str, rules->len);
	for (int i = 0; entry->packages[i]; i++) {
		digest_add_field(digest,
				 package_from_json(root_package(prober->root, entry->packages[i])).sha256);
		digest_add_field(
			digest,
			package_from_json(root_package(twins->root, candidate->twin_packages[i])).sha256);
	}
	for (char **name = candidate->makeup; *name; name++) {
		digest_add_field(digest, package_from_json(root_package(prober->root, *name)).sha256);
		digest_add_field(digest, package_from_json(root_package(twins->root, *name)).sha256);
	}
	digest_add_field(digest, strangers);
	g_autofree char *hex = digest_hex(digest);
	g_autofree char *name = g_strconcat(hex, ".probe", NULL);
	return paths_cache("twins", name, NULL);
}

static bool recall(const char *path, Candidate *candidate)
{
	g_autoptr(json_t) verdict = document_load(path, VERDICT_LIMIT, NULL);

	if (verdict_reason(verdict))
		twins_refuse(candidate, "%s", verdict_reason(verdict));
	candidate->differs = verdict_reason(verdict);
	return verdict_has_passed(verdict) || verdict_reason(verdict);
}

static bool start_probing(Prober *prober, GError **error)
{
	g_autofree char *folder = paths_cache("twins", NULL);
	g_autofree char *path = paths_cache("locks", "twin-probes", NULL);

	if (prober->lock >= 0)
		return true;
	reporter_step(prober->twins->build.reporter,
		      "Comparing new twins with the programs that they stand for...");
	if (folder_make(folder, error))
		prober->lock = lock_take(path, LOCK_EXCLUSIVE, "the twins' probes",
					 prober->twins->build.reporter, error);
	return prober->lock >= 0;
}

static bool probe(Prober *prober, guint index, const char *command, GError **error)
{
	GArray *candidates = prober->twins->candidates;
	Candidate *candidate = &g_array_index(candidates, Candidate, index);
	/* A probe uses other tools too, so a verdict reached among a porter's own is kept apart. */
	g_autofree char *shared = verdict_path(prober, candidate, "");
	g_autofree char *path = verdict_path(prober, candidate, prober->strangers);
	bool is_final = false;

	if (recall(shared, candidate) || recall(path, candidate))
		return true;
	if (!start_probing(prober, error))
		return false;
	if (recall(path, candidate))
		return true;
	reporter_progress(prober->twins->build.reporter, candidate->entry->name, index, candidates->len);
	if (!judge(prober, index, command, &is_final, error))
		return false;
	candidate->differs = is_final && candidate->refusal;
	g_autoptr(json_t) verdict = json_object();
	verdict_has_passed_set(verdict, !candidate->refusal);
	verdict_reason_set(verdict, candidate->refusal);
	return !is_final || document_save(verdict, path, error);
}

bool twins_probe(Twins *twins, const Root *root, GError **error)
{
	GArray *candidates = twins->candidates;
	g_auto(Prober) prober = { twins,
				  root,
				  setup_digest(twins),
				  list_strangers(twins, root),
				  g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
				  -1 };

	for (guint i = 0; i < candidates->len; i++) {
		const Candidate *candidate = &g_array_index(candidates, Candidate, i);
		g_autofree char *command = candidate->refusal ? NULL : find_command(&prober, candidate);
		if (command && !probe(&prober, i, command, error))
			return false;
	}
	if (prober.lock >= 0)
		reporter_progress(twins->build.reporter, NULL, 0, 0);
	return true;
}

#include "diagnose/rules.h"

#include <string.h>

#include "base/child.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/settings.h"

enum {
	RULES_FORMAT = 1
};

/* Compilers quote by locale, and a log that went through the wrong encoding has question marks. */
#define ANY_QUOTE "(?:['`\"]|\\xe2\\x80[\\x98\\x99\\x9c\\x9d]|\\xef\\xbf\\xbd|[\\x91\\x92]|\\?{1,3})"

/* In the order of RuleType. */
static const SettingsGroup schema[] = {
	{ "error *", "Match Match.* Cause Rank Hint Hint.* Except Stage Unless Before UnlessBefore After "
		     "Together Lookup Anywhere Summary" },
	{ "warning *", "Match Match.* Kind Text Unless Before UnlessBefore After" },
	{ "mark *", "Match Match.* Means Name Unless" },
	{ "guess *", "Match Match.* Cause Hint" },
	{ "ignore *", "Match Match.*" },
	{ "ending *", "Match Match.*" },
	{ "start *", "Match Match.*" },
	{ "rules", "Format" },
	{ NULL },
};
static const char *const rank_names[] = { "symptom", "weak", "general", "specific", "host", NULL };
static const char *const mark_names[] = { "stage",  "passed", "succeeded",   "failed",		"stopped",
					  "folder", "arch",   "gpu-targets", "gpu-pass-failed", NULL };

static const char *const fact_names[] = { "native",   "emulated", "stage0",	  "network", "x86",
					  "gpu-pass", "fetching", "profile-flag", "listed",  NULL };

typedef struct {
	Rules *rules;
	GHashTable *seen;		/* section names */
	GString *lists[RULE_START + 1]; /* the alternatives of the types that make one expression */
	const char *path;
	GKeyFile *file;
	const char *section;
} Loader;

static void regex_free(GRegex *regex)
{
	if (regex)
		g_regex_unref(regex);
}

static void rule_free(void *data)
{
	Rule *rule = data;

	g_free(rule->name);
	g_free(rule->cause);
	g_free(rule->text);
	for (guint i = 0; i < rule->hints->len; i++)
		g_free(g_array_index(rule->hints, Hint, i).text);
	g_array_unref(rule->hints);
	g_free(rule->stage);
	regex_free(rule->unless);
	regex_free(rule->before);
	regex_free(rule->unless_before);
	regex_free(rule->after);
	g_free(rule);
}

static void pattern_free(void *data)
{
	Pattern *pattern = data;

	regex_free(pattern->regex);
	g_clear_pointer(&pattern->keywords, g_ptr_array_unref);
	g_free(pattern);
}

void rules_free(Rules *rules)
{
	g_ptr_array_unref(rules->patterns);
	g_ptr_array_unref(rules->guesses);
	g_ptr_array_unref(rules->rules);
	keywords_free(rules->keywords);
	regex_free(rules->ignore);
	regex_free(rules->ending);
	regex_free(rules->start);
	g_free(rules);
}

static GRegex *compile(const char *source, GError **error)
{
	g_autoptr(GString) expanded = g_string_new(NULL);

	for (const char *at = source, *last; *at; at = last + 1) {
		last = *at == '[' ? pattern_end_of_class(at) : at + (*at == '\\' && at[1]);
		if (*at == '\'')
			g_string_append(expanded, ANY_QUOTE);
		else
			g_string_append_len(expanded, at, last - at + 1);
	}
	return g_regex_new(expanded->str, G_REGEX_RAW | G_REGEX_OPTIMIZE | G_REGEX_DUPNAMES, 0, error);
}

static char *read_text(const Loader *loader, const char *key)
{
	return g_key_file_get_string(loader->file, loader->section, key, NULL);
}

static bool reject(const Loader *loader, const char *key, const char *expected, GError **error)
{
	return settings_reject(loader->path, loader->section, key, expected, error);
}

static bool read_regex(const Loader *loader, const char *key, GRegex **regex, GError **error)
{
	g_autofree char *source = read_text(loader, key);
	g_autoptr(GError) fault = NULL;

	if (!source || (*source && (*regex = compile(source, &fault))))
		return true;
	g_autofree char *expected = g_strdup_printf("a regular expression (%s)",
						    fault ? strrchr(fault->message, ':') + 2 : "it is empty");
	return reject(loader, key, expected, error);
}

static bool read_flag(const Loader *loader, const char *key, bool *flag, GError **error)
{
	g_autofree char *text = read_text(loader, key);

	return !text || settings_parse_flag(text, flag) || reject(loader, key, "yes or no", error);
}

/* The index of the key's value among `names`, or -1. */
static int read_choice(const Loader *loader, const char *key, const char *const *names, const char *otherwise,
		       GError **error)
{
	g_autofree char *text = read_text(loader, key);

	for (int i = 0; names[i]; i++)
		if (g_ascii_strcasecmp(names[i], text ? text : otherwise) == 0)
			return i;
	g_autofree char *list = g_strjoinv(", ", (char **)names);
	g_autofree char *expected = g_strconcat("one of ", list, NULL);
	reject(loader, key, expected, error);
	return -1;
}

static bool read_facts(const Loader *loader, const char *key, const char *list, guint allowed, guint *facts,
		       GError **error)
{
	g_auto(GStrv) names = g_strsplit_set(list, ". ", -1);
	g_autoptr(GString) expected = g_string_new("facts among:");
	bool all_known = true;

	for (char **name = names; *name; name++) {
		guint fact = 0;
		for (int i = 0; fact_names[i]; i++)
			fact |= g_str_equal(fact_names[i], *name) << i;
		all_known &= !**name || (fact & allowed);
		*facts |= fact;
	}
	for (int i = 0; fact_names[i]; i++)
		if (allowed & 1 << i)
			g_string_append_printf(expected, " %s", fact_names[i]);
	return all_known || reject(loader, key, expected->str, error);
}

/* The plain hint comes last, wherever it stands. */
static bool read_hints(const Loader *loader, char **keys, Rule *rule, GError **error)
{
	g_autofree char *except = read_text(loader, "Except");

	for (char **key = keys; *key; key++) {
		Hint hint = { 0 };
		if (!g_str_has_prefix(*key, "Hint."))
			continue;
		if (!read_facts(loader, *key, *key + strlen("Hint."), G_MAXUINT, &hint.facts, error))
			return false;
		hint.text = read_text(loader, *key);
		g_array_append_val(rule->hints, hint);
	}
	Hint plain = { .text = read_text(loader, "Hint") };
	if (plain.text)
		g_array_append_val(rule->hints, plain);
	/* The other facts are known only once the log is read. */
	return !except ||
	       read_facts(loader, "Except", except, FACT_NATIVE | FACT_EMULATED | FACT_STAGE0 | FACT_NETWORK,
			  &rule->except, error);
}

static bool read_properties(const Loader *loader, Rule *rule, GError **error)
{
	int rank = read_choice(loader, "Rank", rank_names, "specific", error);
	if (rank < 0)
		return false;
	int mark = read_choice(loader, "Means", mark_names, rule->type == RULE_MARK ? "" : "stage", error);
	if (mark < 0)
		return false;

	rule->rank = rank;
	rule->mark = mark;
	rule->cause = read_text(loader, rule->type == RULE_WARNING ? "Kind" : "Cause");
	if (!rule->cause)
		rule->cause = g_strdup(rule->name);
	rule->text = read_text(loader, "Text");
	rule->stage = read_text(loader, rule->type == RULE_MARK ? "Name" : "Stage");
	return read_flag(loader, "Together", &rule->together, error) &&
	       read_flag(loader, "Lookup", &rule->lookup, error) &&
	       read_flag(loader, "Summary", &rule->summary, error) &&
	       read_flag(loader, "Anywhere", &rule->anywhere, error) &&
	       read_regex(loader, "Unless", &rule->unless, error) &&
	       read_regex(loader, "Before", &rule->before, error) &&
	       read_regex(loader, "UnlessBefore", &rule->unless_before, error) &&
	       read_regex(loader, "After", &rule->after, error);
}

static bool read_pattern(Loader *loader, const Rule *rule, const char *key, GError **error)
{
	g_autofree char *source = read_text(loader, key);
	g_autoptr(GRegex) regex = NULL;

	if (!read_regex(loader, key, &regex, error))
		return false;
	if (rule->type >= RULE_IGNORE) {
		g_string_append_printf(loader->lists[rule->type], "|(?:%s)", source);
		return true;
	}
	bool is_guess = rule->type == RULE_GUESS;
	Pattern pattern = { .rule = rule, .keywords = is_guess ? NULL : keywords_of_pattern(source) };
	if (!is_guess && !pattern.keywords)
		return reject(loader, key,
			      "an expression that needs four plain characters in a row, in each of its "
			      "alternatives, and has no \\Q, \\c, (?x), (?#...) or (*...)",
			      error);
	pattern.regex = g_steal_pointer(&regex);
	g_ptr_array_add(is_guess ? loader->rules->guesses : loader->rules->patterns,
			g_memdup2(&pattern, sizeof(pattern)));
	return true;
}

static bool read_section(Loader *loader, GError **error)
{
	g_auto(GStrv) keys = g_key_file_get_keys(loader->file, loader->section, NULL, NULL);
	Rule *rule = g_new0(Rule, 1);
	bool has_pattern = false;

	rule->hints = g_array_new(false, false, sizeof(Hint));
	g_ptr_array_add(loader->rules->rules, rule);
	while (!g_pattern_match_simple(schema[rule->type].group, loader->section))
		rule->type++;
	rule->name = g_strstrip(g_strdup(strchr(loader->section, ' ')));
	/* An empty section only hides the rule of its name. */
	if (!keys[0])
		return true;
	if (!read_properties(loader, rule, error) || !read_hints(loader, keys, rule, error))
		return false;
	for (char **key = keys; *key; key++) {
		if (!g_str_has_prefix(*key, "Match"))
			continue;
		has_pattern = true;
		if (!read_pattern(loader, rule, *key, error))
			return false;
	}
	return has_pattern || reject(loader, "Match", "a regular expression", error);
}

static bool read_file(Loader *loader, const char *path, GError **error)
{
	g_autoptr(GKeyFile) file = settings_load(path, schema, RULES_FORMAT, error);

	if (!file)
		return false;
	g_auto(GStrv) sections = g_key_file_get_groups(file, NULL);
	loader->path = path;
	loader->file = file;
	for (char **section = sections; *section; section++) {
		loader->section = *section;
		if (!g_str_equal(*section, "rules") && g_hash_table_add(loader->seen, g_strdup(*section)) &&
		    !read_section(loader, error))
			return false;
	}
	return true;
}

static bool read_files(Loader *loader, const char *const *paths, GError **error)
{
	for (; *paths; paths++)
		if (!read_file(loader, *paths, error))
			return false;
	return loader->rules->patterns->len ||
	       error_set(error, ERROR_HOST, "there are no rules to diagnose with\nInstall pkgferry again.");
}

static int compare_ranks(const void *first, const void *second)
{
	return (int)(*(Pattern *const *)second)->rule->rank - (int)(*(Pattern *const *)first)->rule->rank;
}

static bool finish(Loader *loader, GError **error)
{
	Rules *rules = loader->rules;
	g_autofree char *start = g_strdup_printf(" (?=%s)", loader->lists[RULE_START]->str);

	/* The sort is stable, so the order of the files decides within a rank. */
	g_ptr_array_sort(rules->patterns, compare_ranks);
	for (guint i = 0; i < rules->patterns->len; i++) {
		const Pattern *pattern = rules->patterns->pdata[i];
		const GPtrArray *words = pattern->keywords;
		bool any_case = pattern_may_ignore_case(g_regex_get_pattern(pattern->regex));
		for (guint word = 0; word < words->len; word++)
			keywords_add(rules->keywords, words->pdata[word], any_case, i);
	}
	if ((rules->ignore = compile(loader->lists[RULE_IGNORE]->str, error)) &&
	    (rules->ending = compile(loader->lists[RULE_ENDING]->str, error)) &&
	    (rules->start = compile(start, error)))
		return true;
	return error_recode(error, ERROR_INPUT);
}

Rules *rules_load_files(const char *const *paths, GError **error)
{
	g_autoptr(Rules) rules = g_new0(Rules, 1);
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GString) ignore = g_string_new("(?!)");
	g_autoptr(GString) ending = g_string_new("(?!)");
	g_autoptr(GString) start = g_string_new("(?!)");
	Loader loader = { rules,
			  seen,
			  { [RULE_IGNORE] = ignore, [RULE_ENDING] = ending, [RULE_START] = start } };

	rules->rules = g_ptr_array_new_with_free_func(rule_free);
	rules->patterns = g_ptr_array_new_with_free_func(pattern_free);
	rules->guesses = g_ptr_array_new_with_free_func(pattern_free);
	rules->keywords = keywords_new();
	if (!read_files(&loader, paths, error) || !finish(&loader, error))
		return NULL;
	return g_steal_pointer(&rules);
}

GStrv rules_list_files(const char *const *folders)
{
	g_autoptr(GStrvBuilder) paths = g_strv_builder_new();

	for (; *folders; folders++) {
		g_auto(GStrv) names = folder_list(*folders);
		for (char **name = names; *name; name++) {
			g_autofree char *path = g_build_filename(*folders, *name, NULL);
			if (**name != '.' && g_str_has_suffix(*name, ".rules"))
				g_strv_builder_add(paths, path);
		}
	}
	return g_strv_builder_end(paths);
}

Rules *rules_load(const char *const *folders, GError **error)
{
	g_auto(GStrv) paths = rules_list_files(folders);

	return rules_load_files((const char *const *)paths, error);
}

GStrv rules_default_folders(void)
{
	g_autofree char *own = paths_config("rules", NULL);
	g_autofree char *shipped = paths_data("rules");

	return g_strdupv((char **)STRINGS(own, shipped));
}

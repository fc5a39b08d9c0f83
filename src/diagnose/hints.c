/* Hints: what a rule's groups may put into one, and which of its hints fits the build. */
#include <string.h>

#include "base/child.h"
#include "base/machine.h"
#include "diagnose/diagnoser.h"

enum {
	KEY_ID_LEAST = 16
};

/* An expression that is too loose takes the next word of a message for a name. */
static bool is_a_name(const char *text)
{
	static const char *const words[] = { "a",      "an",	"and",	   "any",    "are",	 "can",
					     "cannot", "could", "error",   "failed", "fatal",	 "for",
					     "from",   "in",	"invalid", "is",     "line",	 "missing",
					     "no",     "not",	"of",	   "or",     "required", "test",
					     "that",   "the",	"this",	   "to",     "unable",	 "warning",
					     "was",    "with",	NULL };
	g_autofree char *lower = g_ascii_strdown(text, -1);

	return (strpbrk(lower, G_CSET_a_2_z G_CSET_DIGITS) || !g_str_is_ascii(text)) &&
	       !g_strv_contains(words, lower);
}

/* Takes off the quotation marks and the punctuation that a greedy group has taken along, even a single byte
 * of one. */
static char *bare_name(const char *text)
{
	g_autoptr(GRegex) around =
		g_regex_new("^['`\"‘“]+(?=\\S+$)|(?:['`\"’”]+\\.?|[,:;\\x{fffd}])+$", 0, 0, NULL);
	char *name = text ? g_regex_replace_literal(around, text, -1, 0, "", 0, NULL) : NULL;

	if (name && !is_a_name(name))
		g_clear_pointer(&name, g_free);
	return name;
}

char *hint_fill_in(const char *template, GroupReader read_group, const void *match)
{
	g_autoptr(GString) text = g_string_new(NULL);
	size_t sentence = 0;
	bool has_gap = false;

	for (const char *at = template; *at; at++) {
		const char *close = *at == '{' ? strchr(at, '}') : NULL;
		if (close) {
			g_autofree char *name = g_strndup(at + 1, close - at - 1);
			char *otherwise = strchr(name, '|');
			if (otherwise)
				*otherwise++ = '\0';
			g_autofree char *group = read_group(match, name);
			g_autofree char *value = bare_name(group);
			has_gap |= !value && !otherwise;
			g_string_append(text, value ?: otherwise ?: "");
			at = close;
		} else if (*at != ' ' || (text->len && text->str[text->len - 1] != ' ')) {
			g_string_append_c(text, *at);
		}
		if (!at[1] || (*at == '.' && at[1] == ' ')) {
			sentence = has_gap ? g_string_truncate(text, sentence)->len : text->len;
			has_gap = false;
		}
	}
	return *g_strchomp(text->str) ? g_strdup(text->str) : NULL;
}

/* clang names -fcf-protection as "cf-protection=return". */
static bool is_among_flags(const char *subject, const char *const *flags)
{
	g_autofree char *stem = g_strdup_printf("-f%.*s", (int)strcspn(subject, "="),
						subject + (g_str_has_prefix(subject, "-f") ? 2 : 0));

	*strchrnul(stem, '=') = '\0';
	for (; flags && *flags; flags++)
		if (g_str_equal(*flags, subject) ||
		    (g_str_has_prefix(*flags, stem) && strchr("=", (*flags)[strlen(stem)])))
			return true;
	return false;
}

/* A file goes by its last part, and a key by the end of its fingerprint. */
static bool is_listed(const char *subject, const char *const *listed)
{
	g_autofree char *name = g_path_get_basename(subject);
	bool is_key = strlen(name) >= KEY_ID_LEAST && !name[strspn(name, G_CSET_DIGITS "ABCDEF")];

	for (; listed && *listed; listed++)
		if (is_key ? g_str_has_suffix(*listed, name) : g_str_equal(*listed, name))
			return true;
	return false;
}

static guint facts_of(const Diagnoser *diagnoser, const Finding *finding)
{
	const KnownBuild *known = &diagnoser->known;
	const Machine *machine = machine_find(known->arch ?: diagnoser->arch ?: "");
	g_autofree char *subject = bare_name(finding->subject);
	guint facts = known->facts;

	if (machine && g_strv_contains(STRINGS("x86_64", "i686"), machine->name))
		facts |= FACT_X86;
	if (diagnoser->failed_gpu_passes)
		facts |= FACT_GPU_PASS;
	if (g_strcmp0(finding->stage ?: diagnoser->failed_stage, "sources") == 0)
		facts |= FACT_FETCHING;
	if (subject && is_among_flags(subject, known->flags))
		facts |= FACT_PROFILE_FLAG;
	if (subject && is_listed(subject, known->listed))
		facts |= FACT_LISTED;
	return facts;
}

const char *hint_choose(const Diagnoser *diagnoser, const Finding *finding)
{
	guint facts = facts_of(diagnoser, finding);

	for (guint i = 0; i < finding->hints->len; i++)
		if (finding->hints->pdata[i] &&
		    !(g_array_index(finding->rule->hints, Hint, i).facts & ~facts))
			return finding->hints->pdata[i];
	return NULL;
}

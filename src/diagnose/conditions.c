/* Evaluates the conditions of the preprocessor. */
#include "diagnose/branches.h"

#include <glib.h>
#include <string.h>

enum {
	DEPTH_LIMIT = 64
};

/* Macros in lower case, without the underscores around them. They cover the compilers' own, and by the
 * endings below those that projects derive, such as ARCH_X86_64 and CPU_IS_ARM64. */
static const struct {
	const char *macros;
	const char *machines;
} families[] = {
	{ " x86_64 amd64 x64 m_x64 m_amd64 sse sse2 mmx ", " x86_64 " },
	{ " x86 ", " x86_64 i686 " },
	{ " i386 i486 i586 i686 ia32 x86_32 m_ix86 ", " i686 " },
	{ " aarch64 arm64 m_arm64 arm_neon ", " aarch64 " },
	{ " arm thumb m_arm arm32 ", " armv7l " },
	{ " arm_arch ", " aarch64 armv7l " },
	{ " riscv riscv_xlen ", " riscv64 riscv32 " },
	{ " riscv64 ", " riscv64 " },
	{ " loongarch loongarch64 loongarch_lp64 loong64 ", " loongarch64 " },
	{ " ppc powerpc arch_ppc ", " ppc ppc64 ppc64le " },
	{ " ppc64 powerpc64 arch_ppc64 ", " ppc64 ppc64le " },
	{ " ppc64le ", " ppc64le " },
	{ " s390 s390x ", " s390x " },
	{ " mips mips64 ", " mips64 " },
	{ " sparc sparc64 sparcv9 ", " sparc64 " },
	{ " alpha hppa ia64 m68k sh e2k wasm ", " " },
};

typedef struct {
	const char *at;
	const char *arch;
	bool *names_arch;
	int depth;
} Parser;

static bool has_word(const char *list, const char *word)
{
	g_autofree char *spaced = g_strconcat(" ", word, " ", NULL);

	return strstr(list, spaced) != NULL;
}

static const char *machines_of(const char *word)
{
	for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
		if (has_word(families[i].macros, word))
			return families[i].machines;
	return NULL;
}

static Truth judge_macro(Parser *parser, const char *name, size_t size)
{
	while (size && name[size - 1] == '_')
		size--;
	g_autofree char *lower = g_ascii_strdown(name, size);
	const char *machines = *lower == '_' ? machines_of(lower + strspn(lower, "_")) : NULL;

	if (!machines && (strstr(lower, "arch") || strstr(lower, "cpu") || strstr(lower, "target")))
		for (const char *at = lower; !machines && (at = strchr(at, '_'));)
			machines = machines_of(++at);
	if (!machines)
		return TRUTH_UNKNOWN;
	*parser->names_arch = true;
	return parser->arch && has_word(machines, parser->arch) ? TRUTH_TRUE : TRUTH_FALSE;
}

static bool take(Parser *parser, const char *token)
{
	while (g_ascii_isspace(*parser->at))
		parser->at++;
	if (!g_str_has_prefix(parser->at, token))
		return false;
	parser->at += strlen(token);
	return true;
}

static Truth parse_either(Parser *parser);

static Truth parse_operand(Parser *parser)
{
	bool negated = false;

	for (; take(parser, "!"); negated = !negated)
		continue;
	take(parser, "defined");
	Truth truth = TRUTH_UNKNOWN;
	if (take(parser, "(")) {
		if (++parser->depth < DEPTH_LIMIT)
			truth = parse_either(parser);
		parser->depth--;
		take(parser, ")");
	} else {
		const char *name = parser->at;
		while (g_ascii_isalnum(*parser->at) || *parser->at == '_')
			parser->at++;
		if (g_ascii_isdigit(*name))
			truth = g_ascii_strtoull(name, NULL, 0) ? TRUTH_TRUE : TRUTH_FALSE;
		else
			truth = judge_macro(parser, name, parser->at - name);
	}
	return negated ? TRUTH_TRUE - truth : truth;
}

/* An operand, with whatever arithmetic follows it. An undefined macro is 0, so "== 64" and ">= 7" fail. */
static Truth parse_term(Parser *parser)
{
	Truth truth = parse_operand(parser);
	const char *rest = parser->at + strspn(parser->at, " \t");
	int depth = 0;

	for (parser->at = rest; *parser->at; parser->at++) {
		if (!depth && (*parser->at == ')' || g_str_has_prefix(parser->at, "&&") ||
			       g_str_has_prefix(parser->at, "||")))
			break;
		depth += (*parser->at == '(') - (*parser->at == ')');
	}
	if (parser->at == rest)
		return truth;
	bool wants_more =
		(*rest == '>' || *rest == '=') && g_ascii_strtoull(rest + strspn(rest, ">= "), NULL, 0);
	return truth == TRUTH_FALSE && wants_more ? TRUTH_FALSE : TRUTH_UNKNOWN;
}

static Truth parse_both(Parser *parser)
{
	Truth truth = parse_term(parser);

	while (take(parser, "&&")) {
		Truth next = parse_term(parser);
		truth = MIN(truth, next);
	}
	return truth;
}

static Truth parse_either(Parser *parser)
{
	Truth truth = parse_both(parser);

	while (take(parser, "||")) {
		Truth next = parse_both(parser);
		truth = MAX(truth, next);
	}
	return truth;
}

Truth condition_evaluate(const char *condition, const char *arch, bool *names_arch)
{
	Parser parser = { condition, arch, names_arch };

	return parse_either(&parser);
}

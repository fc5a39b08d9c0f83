#include "inspect/processor.h"

#include <string.h>

enum {
	SRAMECC = 1 << FEATURE_SRAMECC,
	XNACK = 1 << FEATURE_XNACK,
	LONGEST_NAME = 31,
};

/* From LLVM's AMDGPUUsage. */
static const Processor processors[] = {
	{ "gfx600", 0x20, 0 },
	{ "gfx601", 0x21, 0 },
	{ "gfx602", 0x3a, 0 },
	{ "gfx700", 0x22, 0 },
	{ "gfx701", 0x23, 0 },
	{ "gfx702", 0x24, 0 },
	{ "gfx703", 0x25, 0 },
	{ "gfx704", 0x26, 0 },
	{ "gfx705", 0x3b, 0 },
	{ "gfx801", 0x28, XNACK },
	{ "gfx802", 0x29, 0 },
	{ "gfx803", 0x2a, 0 },
	{ "gfx805", 0x3c, 0 },
	{ "gfx810", 0x2b, XNACK },
	{ "gfx900", 0x2c, XNACK, "gfx9-generic" },
	{ "gfx902", 0x2d, XNACK, "gfx9-generic" },
	{ "gfx904", 0x2e, XNACK, "gfx9-generic" },
	{ "gfx906", 0x2f, SRAMECC | XNACK, "gfx9-generic" },
	{ "gfx908", 0x30, SRAMECC | XNACK },
	{ "gfx909", 0x31, XNACK, "gfx9-generic" },
	{ "gfx90a", 0x3f, SRAMECC | XNACK },
	{ "gfx90c", 0x32, XNACK, "gfx9-generic" },
	{ "gfx940", 0x40, SRAMECC | XNACK },
	{ "gfx941", 0x4b, SRAMECC | XNACK },
	{ "gfx942", 0x4c, SRAMECC | XNACK, "gfx9-4-generic" },
	{ "gfx950", 0x4f, SRAMECC | XNACK, "gfx9-4-generic" },
	{ "gfx1010", 0x33, XNACK, "gfx10-1-generic" },
	{ "gfx1011", 0x34, XNACK, "gfx10-1-generic" },
	{ "gfx1012", 0x35, XNACK, "gfx10-1-generic" },
	{ "gfx1013", 0x42, XNACK, "gfx10-1-generic" },
	{ "gfx1030", 0x36, 0, "gfx10-3-generic" },
	{ "gfx1031", 0x37, 0, "gfx10-3-generic" },
	{ "gfx1032", 0x38, 0, "gfx10-3-generic" },
	{ "gfx1033", 0x39, 0, "gfx10-3-generic" },
	{ "gfx1034", 0x3e, 0, "gfx10-3-generic" },
	{ "gfx1035", 0x3d, 0, "gfx10-3-generic" },
	{ "gfx1036", 0x45, 0, "gfx10-3-generic" },
	{ "gfx1100", 0x41, 0, "gfx11-generic" },
	{ "gfx1101", 0x46, 0, "gfx11-generic" },
	{ "gfx1102", 0x47, 0, "gfx11-generic" },
	{ "gfx1103", 0x44, 0, "gfx11-generic" },
	{ "gfx1150", 0x43, 0, "gfx11-generic" },
	{ "gfx1151", 0x4a, 0, "gfx11-generic" },
	{ "gfx1152", 0x55, 0, "gfx11-generic" },
	{ "gfx1153", 0x58, 0, "gfx11-generic" },
	{ "gfx1154", 0x57, 0, "gfx11-generic" },
	{ "gfx1170", 0x5d, 0, "gfx11-7-generic" },
	{ "gfx1171", 0x5e, 0, "gfx11-7-generic" },
	{ "gfx1172", 0x5c, 0, "gfx11-7-generic" },
	{ "gfx1200", 0x48, 0, "gfx12-generic" },
	{ "gfx1201", 0x4e, 0, "gfx12-generic" },
	{ "gfx1250", 0x49, SRAMECC | XNACK, "gfx12-5-generic" },
	{ "gfx1250-strict", 0xeb, SRAMECC | XNACK },
	{ "gfx1251", 0x5a, SRAMECC | XNACK, "gfx12-5-generic" },
	{ "gfx1310", 0x50, 0, "gfx13-generic" },
	{ "gfx9-generic", 0x51, XNACK },
	{ "gfx9-4-generic", 0x5f, SRAMECC | XNACK },
	{ "gfx10-1-generic", 0x52, XNACK },
	{ "gfx10-3-generic", 0x53, 0 },
	{ "gfx11-generic", 0x54, 0 },
	{ "gfx11-7-generic", 0x62, 0 },
	{ "gfx12-generic", 0x59, 0 },
	{ "gfx12-5-generic", 0x5b, SRAMECC | XNACK },
	{ "gfx13-generic", 0x63, 0 },
};

static const struct {
	const char *alias, *name;
} aliases[] = {
	{ "tahiti", "gfx600" },	   { "pitcairn", "gfx601" }, { "verde", "gfx601" },
	{ "hainan", "gfx602" },	   { "oland", "gfx602" },    { "kaveri", "gfx700" },
	{ "hawaii", "gfx701" },	   { "kabini", "gfx703" },   { "mullins", "gfx703" },
	{ "bonaire", "gfx704" },   { "carrizo", "gfx801" },  { "iceland", "gfx802" },
	{ "tonga", "gfx802" },	   { "fiji", "gfx803" },     { "polaris10", "gfx803" },
	{ "polaris11", "gfx803" }, { "tongapro", "gfx805" }, { "stoney", "gfx810" },
};

const Processor *processor_find(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++)
		if (g_str_equal(aliases[i].alias, name))
			name = aliases[i].name;
	for (size_t i = 0; i < G_N_ELEMENTS(processors); i++)
		if (g_str_equal(processors[i].name, name))
			return &processors[i];
	return NULL;
}

const Processor *processor_from_number(uint8_t number)
{
	for (size_t i = 0; i < G_N_ELEMENTS(processors); i++)
		if (processors[i].number == number)
			return &processors[i];
	return NULL;
}

bool processor_has(const Processor *processor, Feature feature)
{
	return processor->features & (1U << feature);
}

/* Edit distance in half keystrokes. The likeliest slips, a swap and a doubled key, count as one half. */
static int distance(const char *typed, const char *name)
{
	int rows = (int)strlen(typed), columns = (int)strlen(name);
	int cost[LONGEST_NAME + 1][LONGEST_NAME + 1];

	for (int i = 0; i <= rows; i++) {
		for (int j = 0; j <= columns; j++) {
			if (i == 0 || j == 0) {
				cost[i][j] = 2 * (i + j);
				continue;
			}
			bool doubled = i > 1 && typed[i - 1] == typed[i - 2];
			int best = cost[i - 1][j - 1] + (typed[i - 1] == name[j - 1] ? 0 : 2);
			best = MIN(best, MIN(cost[i - 1][j] + (doubled ? 1 : 2), cost[i][j - 1] + 2));
			if (i > 1 && j > 1 && typed[i - 1] == name[j - 2] && typed[i - 2] == name[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[rows][columns];
}

static int common_prefix(const char *a, const char *b)
{
	int length = 0;

	while (a[length] && a[length] == b[length])
		length++;
	return length;
}

const Processor *processor_nearest(const char *name)
{
	g_autofree char *lower = g_ascii_strdown(name, -1);
	const Processor *nearest = processor_find(lower);
	int least = 5, longest_prefix = G_MAXINT;

	if (nearest)
		return nearest;
	g_autofree char *typed = g_strconcat(g_ascii_isdigit(*lower) ? "gfx" : "", lower, NULL);
	if (strlen(typed) > LONGEST_NAME)
		return NULL;
	g_strdelimit(typed, "o", '0');
	g_strdelimit(typed, "l", '1');
	for (size_t i = 0; i < G_N_ELEMENTS(processors); i++) {
		int cost = distance(typed, processors[i].name);
		int prefix = common_prefix(typed, processors[i].name);
		if (cost < least || (cost == least && prefix > longest_prefix)) {
			nearest = &processors[i];
			least = cost;
			longest_prefix = prefix;
		}
	}
	return nearest;
}

/* What in a CMake cache a porter should know before building. */
#include <string.h>

#include "diagnose/cmake_cache.h"

#define SWITCH "^(?:\\w+_)?(?:USE|ENABLE|WITH|BUILD|ENFORCE|FORCE|HAVE)_"

/* `value` NULL: the entry is a switch that is on. */
static const struct {
	const char *name, *value, *why;
} x86_settings[] = {
	{ "", "(?:^|[\\s;])-m(?:s?sse|avx|mmx|fma|f16c|aes|pclmul|popcnt|bmi|cx16|fpmath=|32\\b|64\\b)",
	  "this flag is for x86 alone" },
	{ "",
	  "-m(?:arch|tune)=(?:x86|i[3-6]86|nocona|core|nehalem|\\w+(?:bridge|well|lake)|znver)|-fcf-"
	  "protection(?!=none)",
	  "this flag is for x86 alone" },
	{ "(?:BLAS|LAPACK|BLA_VENDOR|BLAS_VENDOR|FFT_LIBRARY)$", "(?i)^(?:MKL|Intel)",
	  "Intel's MKL exists only for x86; use OpenBLAS" },
	{ SWITCH "(?:STATIC_)?MKL$", NULL, "Intel's MKL exists only for x86; use OpenBLAS" },
	{ SWITCH "FBGEMM$", NULL, "FBGEMM needs x86 with AVX2 (newer releases also take aarch64)" },
	{ SWITCH "(?:ITT|IPP)$", NULL, "this library of Intel's is made for x86" },
	{ SWITCH "(?:S?SSE\\d\\w*|SSE|AVX\\w*|MMX|F16C|FMA[34]|AESNI|RDTSC|RDPMC)$", NULL,
	  "these instructions are x86's" },
	{ SWITCH "(?:NNPACK|QNNPACK|PYTORCH_QNNPACK)$", NULL, "this library has code only for x86 and Arm" },
};

/* A variable that holds a tool or library is named after it, with one of these endings. */
#define TOOL_ENDING                                                                                          \
	"_(?:PROGRAM|EXECUTABLE|EXE|COMMAND|BINARY|BIN|PATH|LIBRARY|LIBRARIES|LIB|INCLUDE_DIRS?|ROOT_DIR|"   \
	"DIR)$"

static bool is_on(const char *value)
{
	static const char *const words[] = { "ON", "TRUE", "YES", "Y", "1" };

	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		if (g_ascii_strcasecmp(value, words[i]) == 0)
			return true;
	return false;
}

static void warn(json_t *diagnosis, const char *kind, const char *name, const char *value, const char *why)
{
	g_autofree char *text = g_strdup_printf("%s %s: %s", name, value, why);

	json_array_append_new(
		document_array(diagnosis, "warnings"),
		json_pack("{ss ss ss ss}", "kind", kind, "text", text, "name", name, "value", value));
}

static void find_x86_settings(json_t *values, json_t *diagnosis)
{
	g_autoptr(GHashTable) reported = g_hash_table_new(NULL, NULL);
	const char *name;
	json_t *entry;

	for (size_t i = 0; i < G_N_ELEMENTS(x86_settings); i++) {
		const char *wanted = x86_settings[i].value;
		g_autoptr(GRegex) names = g_regex_new(x86_settings[i].name, 0, 0, NULL);
		g_autoptr(GRegex) texts = wanted ? g_regex_new(wanted, 0, 0, NULL) : NULL;
		json_object_foreach(values, name, entry) {
			const char *value = json_string_value(entry);
			if ((texts ? g_regex_match(texts, value, 0, NULL) : is_on(value)) &&
			    g_regex_match(names, name, 0, NULL) && g_hash_table_add(reported, entry))
				warn(diagnosis, "x86-only-setting", name, value, x86_settings[i].why);
		}
	}
}

/* The tools that were not found, by their name in capitals: CCACHE -> CCACHE_PROGRAM. */
static GHashTable *missing_tools(json_t *values)
{
	GHashTable *tools = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GRegex) ending = g_regex_new(TOOL_ENDING, G_REGEX_CASELESS, 0, NULL);
	const char *name;
	json_t *entry;

	json_object_foreach(values, name, entry) {
		g_autofree char *stem = g_regex_replace_literal(ending, name, -1, 0, "", 0, NULL);
		const char *value = json_string_value(entry);
		if (g_str_has_suffix(value, "NOTFOUND"))
			g_hash_table_insert(tools, g_ascii_strup(stem, -1), (char *)name);
		else if (*value == '/')
			g_ptr_array_add(found, g_ascii_strup(stem, -1));
	}
	/* Foo_DIR is not found whenever a find module, not a package file, has found Foo. */
	for (guint i = 0; i < found->len; i++)
		if (g_str_has_suffix(g_hash_table_lookup(tools, found->pdata[i]) ?: "", "_DIR"))
			g_hash_table_remove(tools, found->pdata[i]);
	return tools;
}

static void find_features_without_tools(json_t *values, json_t *diagnosis)
{
	g_autoptr(GHashTable) tools = missing_tools(values);
	g_autoptr(GRegex) feature = g_regex_new(SWITCH "(\\w+)$", G_REGEX_CASELESS, 0, NULL);
	const char *name;
	json_t *entry;

	json_object_foreach(values, name, entry) {
		g_autoptr(GMatchInfo) match = NULL;
		if (!is_on(json_string_value(entry)) || !g_regex_match(feature, name, 0, &match))
			continue;
		g_autofree char *word = g_match_info_fetch(match, 1);
		g_autofree char *tool = g_ascii_strup(word, -1);
		const char *variable = g_hash_table_lookup(tools, tool);
		if (!variable)
			continue;
		g_autofree char *why =
			g_strdup_printf("but %s is %s", variable, document_text(values, variable));
		warn(diagnosis, "tool-not-found", name, json_string_value(entry), why);
	}
}

static void find_gpu_targets(json_t *values, json_t *diagnosis)
{
	static const char *const variables[] = {
		"GPU_TARGETS",	     "AMDGPU_TARGETS", "CMAKE_HIP_ARCHITECTURES",
		"PYTORCH_ROCM_ARCH", "GPU_ARCHS",      "THEROCK_AMDGPU_TARGETS"
	};
	g_autoptr(json_t) targets = json_object();

	for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
		const char *value = document_text(values, variables[i]);
		g_auto(GStrv) words = g_strsplit_set(value, ";, ", -1);
		for (char **word = words; *word; word++)
			if (g_str_has_prefix(*word, "gfx"))
				json_object_setn(targets, *word, strcspn(*word, ":"), json_true());
		if (strstr(value, "gfx"))
			warn(diagnosis, "gpu-targets", variables[i], value,
			     "the build is for these GPUs only");
	}
	g_auto(GStrv) names = document_sorted_keys(targets);
	json_object_set_new(diagnosis, "gpu_targets", document_new_strings((const char *const *)names));
}

void cmake_cache_examine(const CMakeCache *cache, json_t *diagnosis)
{
	find_gpu_targets(cache->values, diagnosis);
	find_x86_settings(cache->values, diagnosis);
	find_features_without_tools(cache->values, diagnosis);
}

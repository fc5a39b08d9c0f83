#include "inspect/target.h"

#include <fnmatch.h>
#include <string.h>

#include "inspect/cuda_target.h"
#include "inspect/processor.h"

#define ID_HINT "A target looks like gfx1100, gfx90a:xnack-, gfx11-generic or sm_90."

static const char *const feature_names[FEATURE_COUNT] = { "sramecc", "xnack" };

/* gfx and a version whose last two digits may be hexadecimal, or the name of a generic. */
static bool is_well_formed(const char *name)
{
	return g_regex_match_simple("^gfx([0-9]{1,2}[0-9a-f]{2}|[0-9]{1,2}(-[0-9]{1,2})?-generic)\\z", name,
				    G_REGEX_RAW, 0);
}

static bool parse_processor(const char *name, Target *target, GError **error)
{
	const Processor *known = processor_find(name);

	if (known || g_str_equal(name, TARGET_SPIRV) || target_vendor(name) == VENDOR_NVIDIA ||
	    is_well_formed(name)) {
		g_strlcpy(target->processor, known ? known->name : name, sizeof(target->processor));
		return true;
	}
	if (g_str_equal(name, "native") || g_str_equal(name, "all"))
		return error_set(error, ERROR_INPUT,
				 "the GPU target '%s' means something else on each host\n"
				 "Name the processors; 'pkgferry host list' shows those of each host.",
				 name);
	g_autofree char *lower = g_ascii_strdown(name, -1);
	const Processor *nearest = g_str_has_prefix(lower, "sm") ? NULL : processor_nearest(name);
	if (nearest)
		return error_set(error, ERROR_INPUT, "'%s' is not a GPU target\nDid you mean %s?", name,
				 nearest->name);
	return error_set(error, ERROR_INPUT, "'%.64s' is not a GPU target\n" ID_HINT, name);
}

static bool parse_feature(const char *text, const char *id, Target *target, GError **error)
{
	const Processor *known = processor_find(target->processor);

	for (Feature feature = 0; feature < FEATURE_COUNT; feature++) {
		const char *name = feature_names[feature];
		if (!g_str_has_prefix(text, name))
			continue;
		const char *sign = text + strlen(name);
		if (!g_str_equal(sign, "+") && !g_str_equal(sign, "-"))
			break;
		if (target->features[feature] != FEATURE_ANY)
			return error_set(error, ERROR_INPUT, "the GPU target '%s' names %s twice\nKeep one.",
					 id, name);
		if (known ? !processor_has(known, feature) : !g_str_has_prefix(target->processor, "gfx"))
			return error_set(error, ERROR_INPUT,
					 "'%s' is not a GPU target: %s has no %s\nLeave out ':%s'.", id,
					 target->processor, name, text);
		target->features[feature] = *sign == '+' ? FEATURE_ON : FEATURE_OFF;
		return true;
	}
	return error_set(error, ERROR_INPUT,
			 "the GPU target '%.64s' has the unknown feature '%.64s'\n"
			 "The features are sramecc+, sramecc-, xnack+ and xnack-.",
			 id, text);
}

bool target_parse(const char *text, Target *target, GError **error)
{
	g_autofree char *id = g_strdup(text);

	/* File names, such as Tensile's, have '-' for ':'. */
	for (char *dash = strchr(id, '-'); dash; dash = strchr(dash + 1, '-'))
		for (Feature feature = 0; feature < FEATURE_COUNT; feature++)
			if (g_str_has_prefix(dash + 1, feature_names[feature]))
				*dash = ':';

	g_auto(GStrv) parts = g_strsplit(id, ":", -1);
	*target = (Target){ 0 };
	if (!parse_processor(parts[0] ? parts[0] : "", target, error))
		return false;
	for (char **part = parts + 1; *part; part++)
		if (!parse_feature(*part, text, target, error))
			return false;
	return true;
}

Vendor target_vendor(const char *id)
{
	return cuda_target_parse(id, &(CudaTarget){ 0 }) ? VENDOR_NVIDIA : VENDOR_AMD;
}

const char *vendor_name(Vendor vendor)
{
	return vendor == VENDOR_NVIDIA ? "NVIDIA" : "AMD";
}

GStrv targets_of_vendor(const char *const *ids, Vendor vendor)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	for (const char *const *id = ids; *id; id++)
		if (target_vendor(*id) == vendor)
			g_strv_builder_add(builder, *id);
	return g_strv_builder_end(builder);
}

char *target_format(const Target *target)
{
	GString *id = g_string_new(target->processor);

	for (Feature feature = 0; feature < FEATURE_COUNT; feature++)
		if (target->features[feature] != FEATURE_ANY)
			g_string_append_printf(id, ":%s%c", feature_names[feature],
					       target->features[feature] == FEATURE_ON ? '+' : '-');
	return g_string_free(id, FALSE);
}

void target_set_add(GPtrArray *set, const char *id)
{
	guint low = 0, high = set->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;
		int order = strcmp(id, set->pdata[middle]);
		if (order == 0)
			return;
		if (order < 0)
			high = middle;
		else
			low = middle + 1;
	}
	g_ptr_array_insert(set, (int)low, g_strdup(id));
}

/* Clang's rule: a processor names a feature in all of its entries or in none. */
static bool check_combination(const Target *a, const Target *b, GError **error)
{
	for (Feature feature = 0; g_str_equal(a->processor, b->processor) && feature < FEATURE_COUNT;
	     feature++) {
		if ((a->features[feature] == FEATURE_ANY) == (b->features[feature] == FEATURE_ANY))
			continue;
		g_autofree char *first = target_format(a), *second = target_format(b);
		return error_set(error, ERROR_INPUT,
				 "the GPU targets %s and %s cannot be built together\n"
				 "Name %s in every entry for %s, or in none.",
				 first, second, feature_names[feature], a->processor);
	}
	return true;
}

GStrv target_list_parse(const char *text, GError **error)
{
	/* The normal form makes a plain space of a pasted no-break space. */
	g_autofree char *plain = g_utf8_normalize(text, -1, G_NORMALIZE_NFKC);
	g_auto(GStrv) items = g_strsplit_set(plain ? plain : text, ";, \t\r\n\"'", -1);
	g_autoptr(GPtrArray) ids = g_ptr_array_new_null_terminated(0, g_free, TRUE);
	Target targets[TARGET_LIST_LIMIT];
	size_t count = 0;

	for (char **item = items; *item; item++) {
		if (!**item)
			continue;
		if (count == TARGET_LIST_LIMIT) {
			error_set(error, ERROR_INPUT, "the list has more than %d GPU targets\nShorten it.",
				  TARGET_LIST_LIMIT);
			return NULL;
		}
		if (!target_parse(*item, &targets[count], error))
			return NULL;
		for (size_t i = 0; i < count; i++)
			if (!check_combination(&targets[i], &targets[count], error))
				return NULL;
		g_autofree char *id = target_format(&targets[count++]);
		target_set_add(ids, id);
	}
	if (count == 0) {
		error_set(error, ERROR_INPUT, "the list of GPU targets is empty\n" ID_HINT);
		return NULL;
	}
	return (GStrv)g_ptr_array_free(g_steal_pointer(&ids), FALSE);
}

const char *target_suggest(const char *id)
{
	g_autofree char *name = g_strndup(id, strcspn(id, ":"));
	const Processor *nearest =
		processor_find(name) || target_vendor(id) != VENDOR_AMD ? NULL : processor_nearest(name);

	return nearest ? nearest->name : NULL;
}

/* `gpu` has each of its features on or off. */
static bool runs_on(const Target *code, const Target *gpu, const Processor *processor)
{
	if (!g_str_equal(code->processor, gpu->processor) &&
	    !(processor && g_strcmp0(processor->generic, code->processor) == 0))
		return false;
	for (Feature feature = 0; feature < FEATURE_COUNT; feature++)
		if (code->features[feature] != FEATURE_ANY &&
		    code->features[feature] != gpu->features[feature])
			return false;
	return true;
}

/* A bit for each of the four settings of the features under which the code runs on a GPU like `wanted`. */
static unsigned served_settings(const Target *code, const Target *wanted)
{
	const Processor *processor = processor_find(wanted->processor);
	unsigned served = 0;

	for (unsigned setting = 0; setting < 1U << FEATURE_COUNT; setting++) {
		Target gpu = *wanted;
		for (Feature feature = 0; feature < FEATURE_COUNT; feature++)
			if (gpu.features[feature] == FEATURE_ANY)
				gpu.features[feature] = setting & (1U << feature) ? FEATURE_ON : FEATURE_OFF;
		if (runs_on(code, &gpu, processor))
			served |= 1U << setting;
	}
	return served;
}

Verdict target_judge(const char *wanted, const char *const *present)
{
	const unsigned all_settings = (1U << (1U << FEATURE_COUNT)) - 1;
	unsigned served = 0;
	Target request, code;
	CudaTarget cuda;

	if (g_strv_contains(present, wanted))
		return VERDICT_EXACT;
	if (cuda_target_parse(wanted, &cuda))
		return cuda_target_judge(&cuda, present);
	if (!target_parse(wanted, &request, NULL))
		return VERDICT_MISSING;
	for (const char *const *id = present; *id; id++)
		if (target_parse(*id, &code, NULL))
			served |= served_settings(&code, &request);
	if (served == all_settings)
		return VERDICT_COVERED;
	if (g_strv_contains(present, TARGET_SPIRV))
		return VERDICT_SPIRV;
	return served ? VERDICT_PARTIAL : VERDICT_MISSING;
}

const char *verdict_name(Verdict verdict)
{
	static const char *const names[] = { "exact", "covered", "spirv", "ptx", "partial", "missing" };

	return names[verdict];
}

bool exceptions_validate(const char *const *exceptions, GError **error)
{
	Target target;

	for (const char *const *exception = exceptions; exception && *exception; exception++) {
		const char *at = strrchr(*exception, '@');
		if (at && !target_parse(at + 1, &target, error)) {
			g_prefix_error(error, "the exception '%s': ", *exception);
			return false;
		}
	}
	return true;
}

static bool names_target(const char *text, const char *id)
{
	Target named, target;

	if (!id || !target_parse(text, &named, NULL) || !target_parse(id, &target, NULL))
		return false;
	for (Feature feature = 0; feature < FEATURE_COUNT; feature++)
		if (named.features[feature] != FEATURE_ANY &&
		    named.features[feature] != target.features[feature])
			return false;
	return g_str_equal(named.processor, target.processor);
}

static const char *without_root(const char *path)
{
	while (*path == '/' || g_str_has_prefix(path, "./"))
		path++;
	return path;
}

bool exceptions_excuse(const char *const *exceptions, const char *path, const char *target)
{
	for (const char *const *exception = exceptions; exception && *exception; exception++) {
		const char *at = strrchr(*exception, '@');
		g_autofree char *glob =
			g_strndup(*exception, at ? (size_t)(at - *exception) : strlen(*exception));
		if (fnmatch(without_root(glob), without_root(path), FNM_LEADING_DIR) == 0 &&
		    (!at || names_target(at + 1, target)))
			return true;
	}
	return false;
}

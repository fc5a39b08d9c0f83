/* GPU target IDs, such as gfx90a:sramecc+:xnack- or sm_90, and which code runs on which GPU. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define TARGET_SPIRV "amdgcnspirv"

enum {
	TARGET_LIST_LIMIT = 256
};

typedef enum {
	VENDOR_AMD,
	VENDOR_NVIDIA,
	VENDORS,
} Vendor;

typedef enum {
	FEATURE_ANY,
	FEATURE_OFF,
	FEATURE_ON,
} FeatureMode;

/* In the order in which an ID names them. */
typedef enum {
	FEATURE_SRAMECC,
	FEATURE_XNACK,
	FEATURE_COUNT,
} Feature;

typedef struct {
	char processor[32];
	FeatureMode features[FEATURE_COUNT];
} Target;

/* From the best to the worst. */
typedef enum {
	VERDICT_EXACT,
	VERDICT_COVERED, /* by generic code, or by code for other settings of the features */
	VERDICT_SPIRV,	 /* only by SPIR-V, which the runtime compiles when it loads it */
	VERDICT_PTX,	 /* the same for NVIDIA's PTX */
	VERDICT_PARTIAL, /* for some settings of the features only */
	VERDICT_MISSING,
} Verdict;

/* Takes features in any order, and old aliases. A well-formed name that is newer than our table passes:
 * the compiler is the judge of it. */
bool target_parse(const char *text, Target *target, GError **error);

Vendor target_vendor(const char *id);

/* "AMD" or "NVIDIA". */
const char *vendor_name(Vendor vendor);

/* A new list of those IDs that are the vendor's. */
GStrv targets_of_vendor(const char *const *ids, Vendor vendor);

/* The canonical ID. */
char *target_format(const Target *target);

/* Reads a list with ';', ',' or spaces between its items, as sorted canonical IDs without repeats. Refuses
 * an empty list, and what no compiler takes. */
GStrv target_list_parse(const char *text, GError **error);

/* Adds a copy of an ID to a sorted array of strings, unless it is there. */
void target_set_add(GPtrArray *set, const char *id);

/* The known processor that the ID's unknown one was probably meant to be, or NULL. */
const char *target_suggest(const char *id);

/* How well code for the `present` IDs serves the GPUs that `wanted` stands for. */
Verdict target_judge(const char *wanted, const char *const *present);

const char *verdict_name(Verdict verdict);

/* Files that a check lets pass. An exception is a glob for a path within its package, in which '*' takes
 * slashes too, or GLOB@TARGET to excuse only the lack of that target. A bare processor stands for all of
 * its targets. A list may be NULL. */
bool exceptions_validate(const char *const *exceptions, GError **error);

/* A NULL `target` asks whether the file is excused altogether. */
bool exceptions_excuse(const char *const *exceptions, const char *path, const char *target);

#include "inspect/exceptions.h"

#include <fnmatch.h>
#include <string.h>

#include "inspect/target.h"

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

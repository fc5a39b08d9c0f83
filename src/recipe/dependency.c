#include "recipe/dependency.h"

#include <alpm.h>
#include <string.h>

#define COMPARISONS "<>="

char *dependency_name(const char *dependency)
{
	return g_strndup(dependency, strcspn(dependency, COMPARISONS));
}

bool dependency_is_met(const char *dependency, const char *provision)
{
	size_t length = strcspn(dependency, COMPARISONS);

	if (strcspn(provision, COMPARISONS) != length || strncmp(dependency, provision, length) != 0)
		return false;

	const char *comparison = dependency + length;
	if (!*comparison)
		return true;
	if (provision[length] != '=')
		return false;

	size_t signs = strspn(comparison, COMPARISONS);
	int order = alpm_pkg_vercmp(provision + length + 1, comparison + signs);
	int sign = order < 0 ? '<' : order > 0 ? '>' : '=';

	return memchr(comparison, sign, signs);
}

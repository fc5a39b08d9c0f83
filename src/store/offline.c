#include "store/offline.h"

#include <string.h>

#include "store/errands.h"

bool offline_lacks(GError **error, const char *kind, const char *format, ...)
{
	va_list arguments;

	if (!error)
		return false;
	va_start(arguments, format);
	g_autofree char *what = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (!*error)
		error_set(error, ERROR_HOST | CAUSE_OFFLINE,
			  "--offline forbids downloading what %s lacks:\n"
			  "Run the command once without --offline. A source may also go into $SRCDEST.",
			  g_get_host_name());
	g_autofree char *before = (*error)->message;
	const char *advice = strrchr(before, '\n');
	(*error)->message =
		g_strdup_printf("%.*s\n  %-8s %s%s", (int)(advice - before), before, kind, what, advice);
	return false;
}

bool offline_allows(const char *url)
{
	return url && g_str_has_prefix(url, "file:");
}

GStrv offline_keep_allowed(GStrv urls)
{
	char **kept = urls;

	/* The driver knows a file by its URLs, and leaves them out itself. */
	if (errands_current())
		return urls;
	for (char **url = urls; *url; url++)
		if (offline_allows(*url))
			*kept++ = *url;
		else
			g_free(*url);
	*kept = NULL;
	return urls;
}

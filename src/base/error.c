#include "base/error.h"

#include <signal.h>

GQuark error_quark(void)
{
	return g_quark_from_static_string("pkgferry");
}

void error_format_errno(GError **error, ErrorCode code, const char *format, ...)
{
	int number = errno;
	bool full = number == ENOSPC || number == EDQUOT;
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *context = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_set_error(error, FERRY_ERROR, full ? ERROR_HOST : code, "%s: %s%s", context, g_strerror(number),
		    full ? "\nFree some space there, for example with 'pkgferry gc', and try again." : "");
	errno = number;
}

bool error_recode(GError **error, ErrorCode code)
{
	if (error && *error) {
		(*error)->domain = FERRY_ERROR;
		(*error)->code = code;
	}
	return false;
}

bool error_is(const GError *error, ErrorCode code)
{
	return g_error_matches(error, FERRY_ERROR, code);
}

int error_exit_status(const GError *error)
{
	if (error_is(error, ERROR_FAILED) || error_is(error, ERROR_INPUT))
		return error->code;
	return error_is(error, ERROR_INTERRUPTED) ? 128 + SIGINT : ERROR_HOST;
}

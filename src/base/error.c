#include "base/error.h"

#include <signal.h>
#include <string.h>

static const struct {
	ErrorCause cause;
	const char *name;
} cause_names[] = {
	{ CAUSE_DISK_FULL, "disk-full" },
	{ CAUSE_SANDBOX_UNSUPPORTED, "sandbox-unsupported" },
	{ CAUSE_SUBPROCESS_TIMEOUT, "subprocess-timeout" },
	{ CAUSE_OOM_KILL, "oom-kill" },
	{ CAUSE_MISSING_DEPENDENCY, "missing-dependency" },
	{ CAUSE_PATCH_FAILS, "patch-fails" },
	{ CAUSE_MISSING_SOURCE_FILE, "missing-source-file" },
	{ CAUSE_DOWNLOAD_404, "download-404" },
	{ CAUSE_DOWNLOAD_FAILED, "download-failed" },
	{ CAUSE_CHECKSUM_MISMATCH, "checksum-mismatch" },
	{ CAUSE_PGP_UNKNOWN_KEY, "pgp-unknown-key" },
	{ CAUSE_TWIN_DIFFERENCE, "twin-difference" },
	{ CAUSE_UNSUPPORTED_GPU_TARGET, "unsupported-gpu-target" },
	{ CAUSE_MISSING_GPU_TARGET, "missing-gpu-target" },
	{ CAUSE_NO_GPU_CODE, "no-gpu-code" },
	{ CAUSE_WRONG_MACHINE_OBJECT, "wrong-machine-object" },
	{ CAUSE_BAD_PACKAGE, "bad-package" },
	{ CAUSE_GPU_ABSENT, "gpu-absent" },
	{ CAUSE_GPU_LOAD, "gpu-load-failure" },
	{ CAUSE_TEST_FAILURE, "test-failure" },
	{ CAUSE_TEST_TIMEOUT, "test-timeout" },
	{ CAUSE_OFFLINE, "offline" },
	{ CAUSE_PACKAGE_SIGNATURE, "package-signature" },
	{ CAUSE_NOT_OFFERED, "missing-dependency" },
};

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
	g_set_error(error, FERRY_ERROR, full ? ERROR_HOST | CAUSE_DISK_FULL : code, "%s: %s%s", context,
		    g_strerror(number),
		    full ? "\nFree some space there, for example with 'pkgferry gc', and try again." : "");
	errno = number;
}

static ErrorCode code_of(const GError *error)
{
	return error->domain == FERRY_ERROR ? error->code % CAUSE(1) : ERROR_HOST;
}

bool error_recode(GError **error, ErrorCode code)
{
	if (error && *error) {
		(*error)->code = (int)(code | error_cause(*error));
		(*error)->domain = FERRY_ERROR;
	}
	return false;
}

bool error_blame(GError **error, ErrorCause cause)
{
	return error && *error && !error_cause(*error) && error_recode(error, code_of(*error) | cause);
}

ErrorCause error_cause(const GError *error)
{
	if (!error)
		return CAUSE_NONE;
	return error->domain == FERRY_ERROR ? error->code - code_of(error) : error_cause_in(error->message);
}

ErrorCause error_cause_in(const char *complaint)
{
	bool is_full =
		complaint && (strstr(complaint, g_strerror(ENOSPC)) || strstr(complaint, g_strerror(EDQUOT)));

	return is_full ? CAUSE_DISK_FULL : CAUSE_NONE;
}

const char *error_cause_name(ErrorCause cause)
{
	for (size_t i = 0; i < G_N_ELEMENTS(cause_names); i++)
		if (cause_names[i].cause == cause)
			return cause_names[i].name;
	return NULL;
}

int error_summary_length(const char *message)
{
	return (int)strcspn(message, "\n");
}

bool error_is(const GError *error, ErrorCode code)
{
	return error && error->domain == FERRY_ERROR && code_of(error) == code;
}

int error_exit_status(const GError *error)
{
	if (error_is(error, ERROR_FAILED) || error_is(error, ERROR_INPUT))
		return (int)code_of(error);
	return error_is(error, ERROR_INTERRUPTED) ? 128 + SIGINT : ERROR_HOST;
}

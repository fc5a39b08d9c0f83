/* One error domain. A message gives the cause and, after a line break, the next step. */
#pragma once

#include <errno.h>
#include <glib.h>
#include <stdbool.h>

#define FERRY_ERROR (error_quark())

typedef enum {
	ERROR_FAILED = 1,  /* the build or a check failed */
	ERROR_INPUT,	   /* wrong usage or bad input */
	ERROR_HOST,	   /* a host, the transport or integrity failed */
	ERROR_LINK,	   /* the connection broke; a new one may work */
	ERROR_INTERRUPTED, /* a signal asked us to stop */
} ErrorCode;

/* What an error may say beyond its code, as in `ERROR_FAILED | CAUSE_DISK_FULL`. No program reads a message.
 */
#define CAUSE(number) ((number) << 8)
typedef enum {
	CAUSE_NONE,
	CAUSE_DISK_FULL = CAUSE(1),
	CAUSE_SANDBOX_UNSUPPORTED = CAUSE(2),
	CAUSE_SUBPROCESS_TIMEOUT = CAUSE(3),
	CAUSE_OOM_KILL = CAUSE(4),
	CAUSE_MISSING_DEPENDENCY = CAUSE(5),
	CAUSE_PATCH_FAILS = CAUSE(6),
	CAUSE_MISSING_SOURCE_FILE = CAUSE(7),
	CAUSE_DOWNLOAD_404 = CAUSE(8),
	CAUSE_CHECKSUM_MISMATCH = CAUSE(9),
	CAUSE_PGP_UNKNOWN_KEY = CAUSE(10),
	CAUSE_TWIN_DIFFERENCE = CAUSE(11),
	CAUSE_UNSUPPORTED_GPU_TARGET = CAUSE(12),
	CAUSE_MISSING_GPU_TARGET = CAUSE(13),
	CAUSE_NO_GPU_CODE = CAUSE(14),
	CAUSE_WRONG_MACHINE_OBJECT = CAUSE(15),
	CAUSE_BAD_PACKAGE = CAUSE(16),
	CAUSE_GPU_ABSENT = CAUSE(17),
	CAUSE_GPU_LOAD = CAUSE(30),
	CAUSE_TEST_FAILURE = CAUSE(18),
	CAUSE_TEST_TIMEOUT = CAUSE(19),
	CAUSE_OFFLINE = CAUSE(22),
	CAUSE_DOWNLOAD_FAILED = CAUSE(23),
	CAUSE_PACKAGE_SIGNATURE = CAUSE(24),
	CAUSE_NOT_OFFERED = CAUSE(20), /* a missing dependency that was asked for by name */
	CAUSE_STALE_LISTS = CAUSE(21), /* a mirror has moved on from our package lists */
} ErrorCause;

GQuark error_quark(void);

/* Sets the error and has the value false, for `return error_set(...)`. */
#define error_set(error, code, ...)                                                                          \
	({                                                                                                   \
		g_set_error(error, FERRY_ERROR, code, __VA_ARGS__);                                          \
		false;                                                                                       \
	})

/* The same, with the text of errno appended. */
#define error_set_errno(error, code, ...)                                                                    \
	({                                                                                                   \
		error_format_errno(error, code, __VA_ARGS__);                                                \
		false;                                                                                       \
	})

void error_format_errno(GError **error, ErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Moves an error that is set, of any domain, to this code. It keeps its cause. Returns false. */
bool error_recode(GError **error, ErrorCode code);

/* Gives an error that is set this cause, unless it has one. Returns false. */
bool error_blame(GError **error, ErrorCause cause);

/* Takes NULL. An error that quotes another passes this on. */
ErrorCause error_cause(const GError *error);

/* The cause that another program's or a library's complaint shows. Call it where that text enters. */
ErrorCause error_cause_in(const char *complaint);

/* Its name in a record and a diagnosis, or NULL. */
const char *error_cause_name(ErrorCause cause);

/* The length of a message's first line, which says what went wrong and gives no advice. */
int error_summary_length(const char *message);

bool error_is(const GError *error, ErrorCode code);

/* The command's exit status. Errors of other domains are the host's. */
int error_exit_status(const GError *error);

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

/* Moves an error that is set, of any domain, to this code. Returns false. */
bool error_recode(GError **error, ErrorCode code);

bool error_is(const GError *error, ErrorCode code);

/* The command's exit status. Errors of other domains are the host's. */
int error_exit_status(const GError *error);

/* Why a hunk does not fit. GNU patch only says that it does not. */
#pragma once

#include <glib.h>

/* For the unified hunk that begins at line `header` of `patch`, names the first line in which `file` differs
 * from it, at the place where they agree best. NULL if there is no such line. */
char *misfit_describe(const char *patch, guint header, const char *file);

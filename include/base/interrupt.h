/* Ctrl-C and its kin as something to ask about, so that a command can stop in good order. */
#pragma once

#include "base/error.h"

/* From now on SIGINT, SIGTERM and SIGHUP only set a flag, and break blocking calls with EINTR. */
void interrupt_catch(void);

bool interrupt_is_pending(void);

/* False, with ERROR_INTERRUPTED, once such a signal has come. */
bool interrupt_check(GError **error);

/* Sleeps, but not past an interrupt. */
bool interrupt_sleep(int milliseconds, GError **error);

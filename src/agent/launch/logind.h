/* What systemd-logind does to this user's processes at logout. */
#pragma once

#include <stdbool.h>

/* Whether it kills those of the login session. False on a host without it. */
bool logind_kills_sessions(void);

/* Whether the user's own systemd, and what runs under it, outlives their last session. */
bool logind_user_lingers(void);

/* Work that is to take only the time that nothing else wants. */
#pragma once

#include <stdbool.h>

/* Makes this process and its later children as nice as can be. Other sessions may not notice. */
void priority_lower(void);

/* Makes them idle, for the processor and for the disk. They should then take no lock that others wait for. */
void priority_make_idle(void);

/* setsid(2). Where the kernel shares the processor out by sessions, an idle process's new one is idle too. */
bool priority_start_session(void);

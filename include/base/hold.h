/* How gc knows what is in use. A process that uses the cache holds it from that moment until it ends, and
 * gc leaves alone whatever was used since the oldest hold began. Times are Unix nanoseconds. */
#pragma once

#include <stdint.h>

/* Starts this process's hold, unless it has one. The store calls this. */
void hold_start(void);

/* When the oldest hold began; the present time if there is none. */
int64_t hold_oldest(void);

/* -1 if anyone holds the cache. Otherwise new holds wait until the descriptor is closed. */
int hold_exclude_all(void);

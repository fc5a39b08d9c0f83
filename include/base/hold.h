/* How gc knows what is in use. A process that uses the cache holds it from that moment until it ends, and
 * gc leaves alone whatever was used since the oldest hold began. Times are Unix nanoseconds. */
#pragma once

#include <stdint.h>

#define HOLDS_FILE "holds" /* among the cache's locks */

/* Starts this process's hold, unless it has one. The store calls this. */
void hold_start(void);

/* Starts it anew. The earlier one lasts until the descriptor that this returns is closed. */
int hold_renew(void);

/* When the oldest hold began; the present time if there is none. */
int64_t hold_oldest(void);

/* -1 if anyone holds the cache. Otherwise new holds wait until the descriptor is closed. */
int hold_exclude_all(void);

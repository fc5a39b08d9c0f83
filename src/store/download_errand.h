#pragma once

#include "store/download.h"

/* Has the driver fetch a queue of Downloads, for download_all(). */
bool download_by_errand(const GQueue *downloads, GError **error);

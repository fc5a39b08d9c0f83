/* The live table of a farm's hosts and jobs. */
#pragma once

#include "base/document.h"

/* The lines for an observer's view, none wider than `columns`, and at most `rows` of them. */
GStrv farm_table_lines(const json_t *view, int columns, int rows);

/* "3 built, 1 failed", from {state: steps}. */
char *farm_table_counts(const json_t *counts);

/* Where a C or C++ file defines a name, and whether this architecture's compiler gets to see it. */
#pragma once

#include "base/document.h"

/* Appends to `chains` each #if chain that defines `name` only for other architectures, as
 * {"first_line", "last_line", "definitions": [line], "branches": [{"line", "text"}]}.
 * Returns false if the file also has a definition that `arch` may see. */
bool branches_find_definitions(const char *source, const char *name, const char *arch, json_t *chains);

/* Appends the chain whose #else holds this line, if its other branches are for other architectures. */
void branches_find_fallback(const char *source, int line, const char *arch, json_t *chains);

/* What a preprocessor condition comes to on one architecture, when no other macro is known. */
typedef enum {
	TRUTH_FALSE,
	TRUTH_UNKNOWN,
	TRUTH_TRUE,
} Truth;

/* `arch` is uname's name; with NULL or an unknown one, every architecture's macros are undefined.
 * `names_arch` is set if the condition tests such a macro, and left alone if not. */
Truth condition_evaluate(const char *condition, const char *arch, bool *names_arch);

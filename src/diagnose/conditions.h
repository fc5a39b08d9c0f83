/* What a preprocessor condition comes to on one architecture, when no other macro is known. */
#pragma once

#include <stdbool.h>

typedef enum {
	TRUTH_FALSE,
	TRUTH_UNKNOWN,
	TRUTH_TRUE,
} Truth;

/* `arch` is uname's name; with NULL or an unknown one, every architecture's macros are undefined.
 * `names_arch` is set if the condition tests such a macro, and left alone if not. */
Truth condition_evaluate(const char *condition, const char *arch, bool *names_arch);

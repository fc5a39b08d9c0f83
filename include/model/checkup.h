/* The findings of `doctor` and `host check`: an array of {name, status, text, fix}. */
#pragma once

#include "base/document.h"

typedef enum {
	CHECKUP_OK,
	CHECKUP_WARNING, /* some builds will fail, or all will be slower */
	CHECKUP_FAILED,
} CheckupStatus;

/* What follows the text's first line is the fix, as in an error's message. */
void checkup_add(json_t *checks, const char *name, CheckupStatus status, const char *format, ...)
	G_GNUC_PRINTF(4, 5);

/* Looks for a program in PATH. `purpose` completes "needed". */
void checkup_program(json_t *checks, const char *program, CheckupStatus if_missing, const char *purpose,
		     const char *package);

bool checkup_has_failed(const json_t *checks);

/* Whether a check with one of these names is a warning or has failed. */
bool checkup_finds_fault(const json_t *checks, const char *const *names);

/* Adds another machine's checks, whose texts then name it as `owner`. */
void checkup_adopt(json_t *checks, const json_t *others, const char *owner);

/* A list of changes is an array of {"kind", "name", "old", "new"}. A side that lacks the thing has null. */
#pragma once

#include "base/document.h"

/* Appends a change for each key whose value differs between two objects, in the order of the keys. */
void changes_add(json_t *changes, const char *kind, json_t *old, json_t *new);

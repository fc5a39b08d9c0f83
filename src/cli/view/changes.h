/* A list of {"kind", "name", "old", "new"} for people. */
#pragma once

#include <stdio.h>

#include "base/document.h"

void changes_report(FILE *stream, const json_t *changes);

/* A plan's document for people, and for Graphviz. */
#pragma once

#include <stdio.h>

#include "base/document.h"

void plan_print_text(FILE *stream, const json_t *plan);

/* Parts of that text: what is left out; what is missing, which cycles there are, and what they block. */
void plan_print_held(FILE *stream, const json_t *plan);
void plan_print_problems(FILE *stream, const json_t *plan);

void plan_print_dot(FILE *stream, const json_t *plan);

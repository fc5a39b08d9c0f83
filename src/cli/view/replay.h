#pragma once

#include "base/document.h"

/* A replay's verdict for people, on standard error. `original` is the record that was replayed, or NULL. */
void replay_report(const json_t *verdict, const json_t *original);

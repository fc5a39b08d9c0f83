/* A record that a status page offers, with the files that lie beside it. */
#pragma once

#include "base/document.h"
#include "base/reporter.h"

bool site_address_recognise(const char *text);

/* Reads a record from a path or from an http or https address. If it is a status page's, the files that it
 * offers go into the store. */
json_t *site_record_load(const char *place, Reporter *reporter, GError **error);

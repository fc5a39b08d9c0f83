/* What holds for any input to a parser of the base. Fuzz targets and seeded tests both check it. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef void Property(const uint8_t *data, size_t size);

Property property_settings;
Property property_sources;
Property property_terminal_filter;
Property property_tree;

/* Tries the property on seeded random strings of these pieces and of stray bytes. */
void property_try(Property *property, const char *const *pieces, int rounds);

/* Writes a file in the test's own home, making its folder, and returns its path until the test ends. */
const char *home_file(const char *name, const char *text);
const char *home_path(const char *name);

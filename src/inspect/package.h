/* Packages and other archives, read as a stream. */
#pragma once

#include "inspect/scan.h"

/* Whether the name is that of a pacman or Debian package, or of a Python wheel. */
bool package_has_name(const char *path);

/* Whether the file starts like an archive or a compressed file. */
bool package_has_magic(Span file);

/* Adds the package to the scan, as a collection of that name. */
bool package_scan(Scan *scan, Span file, const char *name, GError **error);

/* "glibc" from "glibc>=2.38", as a new string. */
char *package_dependency_name(const char *dependency);

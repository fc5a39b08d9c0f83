/* Whether the programs of a package will find their libraries once it is installed. */
#pragma once

#include "base/document.h"
#include "inspect/scan.h"

/* Whether a file's name is that of a shared library. */
bool linkage_is_library(const char *name);

/* Whether a library is one of the C and C++ runtimes, which every system has and few recipes name. */
bool linkage_is_runtime(const char *name);

/* Notes the folders of RPATH and RUNPATH that an installed system does not have. `path` is the file's in
 * its package, or NULL if it is in none. */
void linkage_check_search_path(Contents *contents, const char *path);

/* The packages in the pacman database under `root`: an array of {provides[], depends[], libraries[]}. The
 * first that a package provides is its name. */
json_t *linkage_read_installed(const char *root, GError **error);

/* Whether linkage_check_needed() has anything to look for. */
bool linkage_has_needs(const Scan *scan);

/* Adds a finding for each library that a package needs and that neither it nor its dependencies have. Those
 * are looked for among the scan's packages, then among the installed ones. */
void linkage_check_needed(Scan *scan, const json_t *installed);

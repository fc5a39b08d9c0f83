/* A pkgferry that brings its own libraries and loader, and so runs on any Linux of its architecture. */
#pragma once

#include "base/error.h"
#include "base/machine.h"
#include "base/reporter.h"

/* Fills `folder` with bin/pkgferry, lib/pkgferry/ and share/pkgferry/. For this machine's architecture that
 * is this very program. For another, pkgferry builds itself on stage 0, with its log on standard error, and
 * keeps the result in the store. */
bool agent_bundle_make(const Machine *machine, const char *folder, Reporter *reporter, GError **error);

/* Makes the programs in `folder` use the loader beside them once the folder lies at `place`. */
bool agent_bundle_relocate(const char *folder, const char *place, GError **error);

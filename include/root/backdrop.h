/* A profile's repositories, as this machine reaches them, for the check of a repository. */
#pragma once

#include "base/reporter.h"
#include "model/profile.h"
#include "repo/backdrop.h"

/* `profile` is a name or a folder. Nothing is fetched before the check asks. */
Backdrop *backdrop_new(const char *profile, Reporter *reporter, GError **error);
void backdrop_free(Backdrop *backdrop);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Backdrop, backdrop_free)

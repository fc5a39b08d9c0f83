/* The twins that a run of a plan would make, for `pkgferry plan`. */
#pragma once

#include "driver/farm/survey/survey.h"
#include "driver/request/build_options.h"

/* Sets plan_twins() if there are any. `hosts` are FarmHosts. */
bool forecast_twins(json_t *plan, const Survey *survey, const BuildOptions *options, const Profile *profile,
		    const GPtrArray *hosts, Reporter *reporter, GError **error);

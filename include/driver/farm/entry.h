/* From what the user asked to a farm's run, or to its plan alone. */
#pragma once

#include "driver/farm/farm.h"
#include "driver/request/build_options.h"

/* For several recipes or hosts, or with a local repository. */
bool farm_is_wanted(const BuildOptions *options);

/* As farm_run(). */
json_t *farm_build(const BuildOptions *options, FarmObserver *observer, GError **error);

/* The plan that farm_build() would follow. */
json_t *farm_preview(const BuildOptions *options, Reporter *reporter, GError **error);

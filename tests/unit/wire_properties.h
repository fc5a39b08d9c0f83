/* What holds for anything that a peer sends. Fuzz targets and seeded tests both check it. */
#pragma once

#include "base_properties.h"

Property property_wire;
Property property_record;
Property property_request;

/* What holds for any input to the parsers above the base. Fuzz targets and seeded tests both check it. */
#pragma once

#include "base_properties.h"

/* The first line is a rule's Match, and the rest is text to search. */
Property property_rule_keywords;

/* The input is a file of rules, and then also the log that they are tried on. */
Property property_rules;

/* The input is a KFD node's properties. */
Property property_gpu_topology;

/* The input is a job's times, after the format's name, and then also its log. */
Property property_log_times;

/* For gpus_find(), so that the cards of this machine do not count. */
#define NO_NVIDIA "PKGFERRY_NVIDIA_DRIVER=/nonexistent"

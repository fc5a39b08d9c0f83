/* Runs the errands of store/errands.h, on the driver's machine. An errand is a host's word: it gets what the
 * permit covers, and never a file of this machine's store merely because it knows the digest. */
#pragma once

#include "model/permit.h"
#include "store/download.h"
#include "store/errands.h"

typedef struct {
	const json_t *errand, *permit;
	Profile *profile; /* NULL for downloads and clones */
	Reporter *reporter;
} ErrandRun;

/* Each returns the results. */
typedef json_t *ErrandFunction(const ErrandRun *run, GError **error);
ErrandFunction errand_databases, errand_stage0, errand_explain, errand_list_offers, errand_packages,
	errand_signatures, errand_downloads, errand_clone;

/* A result with this one file of the store. */
json_t *errand_result_new(const char *name, const char *sha256);

/* A check for a Download whose `data` is the digest that it must have. */
bool errand_check_digest(const Download *download, const char *path, GError **error);

/* Twins that pkgferry has made. Each has a key, which says what it is the twin of and for which hosts, and
 * under that an entry in the cache of every machine that has it or makes it. */
#pragma once

#include "model/items.h"
#include "model/profile.h"

#define MADE_TWINS_FOLDER "made-twins"
/* Ends the name of a job that makes twins, and that of the package of a profile's recipe. */
#define MADE_SUFFIX "-twin"

TEXT_FIELD(made_key, "key");
OPTIONAL_FIELD(made_job, "job");  /* the last one here that was to make it */
ARRAY_FIELD(made_files, "files"); /* a tree: its package, and those that no repository gives it */

/* An order tells the driver of a twin that a job lacked. It has made_key(), and these. */
ARRAY_FIELD(order_tools, "tools");	  /* the names of the entries that it would serve */
OBJECT_FIELD(order_subject, "subject");	  /* the Package of the target */
OPTIONAL_FIELD(order_pkgbase, "pkgbase"); /* only if that is not the distribution's */
OPTIONAL_FIELD(order_recipe, "recipe");	  /* the profile's, or none for the subject's own */
OBJECT_FIELD(order_sample, "sample");
TEXT_FIELD(order_release, "release"); /* the subject's version, less what a port adds */
TEXT_FIELD(order_triplet, "triplet");
FLAG_FIELD(order_is_repeat, "repeat"); /* it was made, and is of no use */

/* Of record_twins(). */
ARRAY_FIELD(twins_used, "used");
ARRAY_FIELD(twins_unused, "unused");
ARRAY_FIELD(twins_orders, "orders");
TEXT_FIELD(twins_mode, "mode");
OPTIONAL_FIELD(twins_reason, "reason"); /* also of each unused one */
TEXT_FIELD(twin_name, "name");
TEXT_FIELD(twin_origin, "origin");
ARRAY_FIELD(twin_packages, "packages");
ARRAY_FIELD(twin_made, "made"); /* entries */

/* `recipe` may be NULL. `subject` is a package's digest, or with a recipe what else names its source. */
char *made_key_for(const Profile *host, const char *recipe, const char *subject);

/* Never NULL. The entry has files only if the store has them all. This counts as a use. */
json_t *made_load(const char *key);

/* Sets the job or the files that `news` has in the entry of its key, and returns that. */
json_t *made_update(const json_t *news, GError **error);

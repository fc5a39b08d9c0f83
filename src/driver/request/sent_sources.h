/* What the driver has of a recipe's sources, and so sends along. */
#pragma once

#include "driver/host/connection.h"

/* Adds to a build request the sources that lie in $SRCDEST, and the keys from the user's gpg keyring that
 * the recipe names. With files in $SRCDEST it runs a describe job, to learn the sources' names. */
bool sent_sources_add(json_t *request, Connection *connection, GError **error);

/* The PKGBUILD, and what of the port can change it. */
char *sent_sources_recipe_text(const json_t *request);

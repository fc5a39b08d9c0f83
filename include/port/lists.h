/* The lists at the top of a ports tree, which say what cannot be built, or not on some kind of host. */
#pragma once

#include "model/options.h"
#include "recipe/srcinfo.h"

/* Names the pkgbases that no host can build. */
#define PORT_BLACKLIST "blacklist.txt"

/* Its names, as a set. `ports` may be NULL. */
GHashTable *port_blacklist_load(const char *ports, GError **error);

/* Fails if it names the pkgbase. */
bool port_blacklist_admits(const char *ports, const char *pkgbase, GError **error);

/* Notes in a port's settings what update_config and the lists for kinds of hosts may have to say of this
 * pkgbase. */
bool port_lists_note(json_t *settings, const char *ports, const char *pkgbase, GError **error);

/* The files of those lists that name the recipe or one of its makedepends. */
GStrv port_lists_naming(const Options *options, const Srcinfo *srcinfo, const char *arch);

/* The first of these files that keeps the recipe off a host with a Cpu's `traits`, or NULL. Both vectors may
 * be NULL. */
const char *port_lists_against(char *const *lists, char *const *traits, bool emulates);

/* By a list, or by the port's settings. */
bool port_forbids_emulation(const Options *options, const Srcinfo *srcinfo, const char *arch);

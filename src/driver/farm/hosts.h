/* What the hosts of a farm offer, and which jobs they have. */
#pragma once

#include "driver/farm/placement.h"
#include "driver/host/connection.h"
#include "model/profile.h"

typedef struct {
	PlacementHost place; /* first, so that placement's decisions lead back here */
	const Host *host;
	bool is_cluster;
	json_t *question;	 /* the call that asks for it */
	json_t *inventory;	 /* the agent's answer to "inventory"; NULL until it was reached */
	gint64 give_up;		 /* for a lost one: when to stop waiting for it, on the monotonic clock */
	GHashTable *jobs_by_key; /* the newest job of the inventory for each step's key */
} FarmHost;

/* Asks all hosts at once. One that does not answer draws a warning, and is marked lost; if none answers, that
 * is the error. Returns an array of FarmHost. They tell of their jobs for the pkgbases that `names` has as
 * keys; with NULL, of none. */
GPtrArray *farm_hosts_greet(const GPtrArray *hosts, const Profile *profile, unsigned slots, json_t *names,
			    Reporter *reporter, GError **error);

/* Asks again, if `names` has some that were not asked for. */
bool farm_hosts_widen(GPtrArray *farm_hosts, json_t *names, Reporter *reporter, GError **error);

/* Takes in an answer, and the reference to it. */
void farm_host_update(FarmHost *host, json_t *inventory);

/* Fills a job's orders for made twins: from this machine's store, from another host, or by a job that makes
 * them. */
#pragma once

#include "driver/host/connection.h"
#include "twins/made.h"

typedef enum {
	SUPPLY_MISSING,
	SUPPLY_MAKING,
	SUPPLY_MADE,
	SUPPLY_FAILED,
} SupplyState;

/* An outcome has made_key(), made_job() if there is one, order_tools(), twins_reason() unless it is made or
 * in the making, and this. */
ENUM_FIELD(SupplyState, STRINGS("missing", "making", "made", "failed"), outcome_state, "state");

/* All is borrowed. */
typedef struct {
	Connection *connection; /* to the host that wrote the orders */
	Reporter *reporter;
	const GPtrArray *peers; /* the other Hosts that may have them, or NULL */
	bool is_asked;		/* whatever MakeTwins says, and although an earlier try has failed */
	bool only_looks;	/* whatever MakeTwins says */
	bool is_idle;
	bool waits;
	/* Hears of each outcome as it changes, unless it is NULL. */
	void (*observe)(void *owner, json_t *outcome);
	void *owner;
} TwinSupply;

/* For the orders in the record of a job that this machine has noted. Returns their outcomes. A twin that
 * cannot be had is a warning; only Ctrl-C is an error. */
json_t *twin_orders_fill(const TwinSupply *supply, const json_t *record, GError **error);

/* Has a host choose the twins for the root of a request, in a describe job.
 * Returns the record of that choice, which the host does not keep. */
json_t *twin_survey(json_t *request, Connection *connection, GError **error);

/* The same as twin_orders_fill(), for such a record. */
json_t *twin_survey_fill(const TwinSupply *supply, const json_t *request, const char *ports,
			 const json_t *record, GError **error);

bool twin_is_there(Connection *connection, const char *key);

/* Gives the host an entry whose files are in this machine's store. */
bool twin_send(Connection *connection, json_t *entry, GError **error);

/* The twins that a farm makes. Before a host emulates a step, it chooses the twins for that step's root, and
 * waits for those that are missing. One host makes each, and the others get it from there. */
#include "driver/farm/state.h"

#include "driver/twins/orders.h"
#include "driver/twins/overview.h"
#include "model/record.h"

struct FarmTwins {
	GMutex mutex;
	json_t *surveyed; /* has a digest of each host with the porter's packages that it has been asked about
			   */
	json_t *outcomes; /* by key */
};

FarmTwins *farm_twins_new(void)
{
	FarmTwins *twins = g_new(FarmTwins, 1);

	g_mutex_init(&twins->mutex);
	twins->surveyed = json_object();
	twins->outcomes = json_object();
	return twins;
}

void farm_twins_free(FarmTwins *twins)
{
	g_mutex_clear(&twins->mutex);
	json_decref(twins->surveyed);
	json_decref(twins->outcomes);
	g_free(twins);
}

static void observe(void *owner, json_t *outcome)
{
	FarmTwins *twins = owner;
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&twins->mutex);

	json_object_update_new(document_object(twins->outcomes, made_key(outcome)), json_deep_copy(outcome));
}

bool farm_twins_update_plan(Farm *farm)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&farm->twins->mutex);
	g_autoptr(json_t) list = json_array();
	const char *key;
	json_t *outcome;

	json_object_foreach(farm->twins->outcomes, key, outcome)
		json_array_append_new(list, json_deep_copy(outcome));
	if (!json_array_size(list) || json_equal(list, plan_twins(farm->plan)))
		return false;
	plan_twins_set(farm->plan, g_steal_pointer(&list));
	return true;
}

static GPtrArray *list_peers(const Farm *farm, const Connection *connection)
{
	GPtrArray *peers = g_ptr_array_new();

	for (guint i = 0; i < farm->hosts->len; i++) {
		const FarmHost *host = farm->hosts->pdata[i];
		if (host->host != connection_host(connection) && !host->place.is_lost &&
		    !host->place.is_native)
			g_ptr_array_add(peers, (Host *)host->host);
	}
	return peers;
}

/* A lone recipe waits for no twin, and neither does a run that is to leave, or a cluster's queue. */
static bool is_worth_waiting(const Farm *farm, const Connection *connection)
{
	bool any_makes = false;

	for (guint i = 0; i < farm->hosts->len; i++) {
		const FarmHost *host = farm->hosts->pdata[i];
		if (host->host == connection_host(connection) && (host->is_cluster || host->place.is_native))
			return false;
		any_makes |= host->host->makes_twins;
	}
	return any_makes && !farm->shows_log && !farm->options->detach;
}

static bool is_surveyed(FarmTwins *twins, const char *digest, bool sets)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&twins->mutex);

	if (sets)
		json_object_set_new(twins->surveyed, digest, json_true());
	return json_object_get(twins->surveyed, digest);
}

bool farm_twins_await(const Farm *farm, json_t *request, Connection *connection, GError **error)
{
	g_autoptr(json_t) root = json_pack("[s? O? O?]", connection_host(connection)->name,
					   request_repository(request), request_install(request));
	g_autofree char *digest = document_digest(root);
	g_auto(Options) options = options_resolve(request);

	if (options.twins == TWINS_OFF || !request_twin_profile(request) ||
	    !is_worth_waiting(farm, connection) || is_surveyed(farm->twins, digest, false))
		return true;
	g_autoptr(GPtrArray) peers = list_peers(farm, connection);
	const TwinSupply supply = { connection,	   farm->observer->reporter, peers,
				    .waits = true, .observe = observe,	     .owner = farm->twins };
	g_autoptr(json_t) record = twin_survey(request, connection, error);
	g_autoptr(json_t) outcomes =
		record ? twin_survey_fill(&supply, request, farm->options->settings.ports, record, error)
		       : NULL;
	/* If the root cannot be made, the build is going to say why. */
	if (outcomes && record_status(record) == STATUS_OK && !*options.skip_twins)
		is_surveyed(farm->twins, digest, true);
	return outcomes;
}

void farm_twins_follow(const Farm *farm, const json_t *record, Connection *connection)
{
	g_autoptr(GPtrArray) peers = list_peers(farm, connection);
	const TwinSupply supply = {
		connection,	    farm->observer->reporter, peers, .is_idle = farm->shows_log,
		.observe = observe, .owner = farm->twins
	};

	twins_overview_remember(record);
	json_decref(twin_orders_fill(&supply, record, NULL));
}

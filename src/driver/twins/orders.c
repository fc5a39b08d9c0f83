#include "driver/twins/orders.h"

#include "base/digest.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/lock.h"
#include "base/paths.h"
#include "driver/jobs/jobs.h"
#include "driver/jobs/note.h"
#include "driver/request/build_request.h"
#include "driver/twins/recipes.h"
#include "model/options.h"
#include "model/record.h"
#include "store/store.h"
#include "store/tree.h"

enum {
	NEEDS_DEPTH_LIMIT = 16
};

typedef struct {
	const TwinSupply *supply;
	Workshop workshop;
	GPtrArray *connections; /* the supply's first, then one for each peer */
	bool may_make;
	int depth;
} Filler;

/* Asks for a host's entry, after setting what `news` has besides its key. */
static json_t *exchange(Connection *connection, json_t *news, GError **error)
{
	json_t *call = call_new(CALL_TWIN, NULL);

	call_entry_set(call, json_incref(news));
	return connection_call(connection, call, error);
}

static json_t *ask(Connection *connection, const char *key, const char *new_job, GError **error)
{
	g_autoptr(json_t) news = json_object();

	made_key_set(news, key);
	made_job_set(news, new_job);
	return exchange(connection, news, error);
}

bool twin_is_there(Connection *connection, const char *key)
{
	g_autoptr(json_t) entry = ask(connection, key, NULL, NULL);

	return made_files(entry);
}

bool twin_send(Connection *connection, json_t *entry, GError **error)
{
	g_autoptr(json_t) news = json_copy(entry);

	made_job_set(news, NULL);
	g_autoptr(json_t) answer =
		jobs_upload(connection, made_files(news), error) ? exchange(connection, news, error) : NULL;
	return answer;
}

static bool fetch(Connection *peer, const json_t *entry, GError **error)
{
	g_autoptr(Scratch) scratch = store_scratch(error);
	g_autofree char *path = scratch ? g_build_filename(scratch, "package", NULL) : NULL;

	if (!path || !tree_validate(made_files(entry), error))
		return false;
	files_each(file, made_files(entry))
		if (file.sha256 && !store_has(file.sha256) &&
		    !(jobs_download(peer, NULL, &file, path, error) && store_adopt(path, file.sha256, error)))
			return false;
	return true;
}

static bool bring(const Filler *filler, Connection *peer, const char *key, json_t *entry, GError **error)
{
	made_key_set(entry, key);
	made_job_set(entry, NULL);
	g_autoptr(json_t) kept = fetch(peer, entry, error) ? made_update(entry, error) : NULL;

	return kept && twin_send(filler->supply->connection, kept, error);
}

static void set_outcome(json_t *outcome, SupplyState state, const char *job, const char *reason)
{
	outcome_state_set(outcome, state);
	if (job)
		made_job_set(outcome, job);
	twins_reason_set(outcome, reason);
}

/* Whether the entry's job runs, or has failed in a way that another try would repeat. */
static bool heed_job(const Filler *filler, Connection *connection, const json_t *entry, json_t *outcome)
{
	g_autofree char *id = job_id_is_valid(made_job(entry))
				      ? host_job_id(connection_host(connection), made_job(entry))
				      : NULL;
	g_autoptr(json_t) record = id ? jobs_record(connection, id, NULL) : NULL;

	if (record && !record_is_finished(record)) {
		set_outcome(outcome, SUPPLY_MAKING, id, NULL);
		return true;
	}
	if (record_status(record) != STATUS_FAILED || record_exit_status(record) == ERROR_HOST ||
	    (filler->supply->is_asked && filler->may_make))
		return false;
	g_autofree char *reason = g_strdup_printf("job %s failed; 'pkgferry twins --make' tries again", id);
	set_outcome(outcome, SUPPLY_FAILED, id, reason);
	return true;
}

/* Sets the outcome if some machine has the twin or has taken it on. A peer that does not answer has nothing.
 */
static bool look_around(const Filler *filler, const json_t *order, json_t *outcome, GError **error)
{
	const char *key = made_key(order);
	bool wants_new = order_is_repeat(order) && filler->may_make;
	g_autoptr(json_t) here = made_load(key);

	for (guint i = 0; i < filler->connections->len; i++) {
		Connection *connection = filler->connections->pdata[i];
		g_autoptr(json_t) entry = ask(connection, key, NULL, i ? NULL : error);
		if (!entry && !i)
			return false;
		if (!wants_new && (made_files(entry) || made_files(here))) {
			set_outcome(outcome, SUPPLY_MADE, NULL, NULL);
			if (!made_files(entry))
				return twin_send(filler->supply->connection, here, error);
			return !i || bring(filler, connection, key, entry, error);
		}
		if (heed_job(filler, connection, entry, outcome) && outcome_state(outcome) == SUPPLY_MAKING)
			break;
	}
	return true;
}

static json_t *settle(Filler *filler, const json_t *order);

static bool start_needs(Filler *filler, const json_t *needs, json_t *request, GError **error)
{
	document_each(need, needs) {
		if (filler->depth == NEEDS_DEPTH_LIMIT)
			return error_set(error, ERROR_FAILED, "its dependencies form a cycle");
		filler->depth++;
		g_autoptr(json_t) outcome = settle(filler, need);
		filler->depth--;
		if (twins_reason(outcome))
			return error_set(error, ERROR_FAILED, "it needs %s: %s",
					 package_from_json(order_subject(need)).name, twins_reason(outcome));
		json_array_append_new(request_making_needs_open(request), json_string(made_key(need)));
	}
	return true;
}

static bool start_job(Filler *filler, const json_t *order, json_t *outcome, GError **error)
{
	Connection *connection = filler->supply->connection;
	g_autoptr(json_t) needs = json_array();
	g_autoptr(json_t) request = twin_request_new(&filler->workshop, order, needs, error);

	if (!request || !start_needs(filler, needs, request, error))
		return false;
	request_is_idle_set(request, filler->supply->is_idle);
	g_auto(GStrv) names = document_sorted_keys(request_making_keys(request));
	for (char **name = names; *name; name++) {
		g_autoptr(json_t) entry = ask(connection, document_text(request_making_keys(request), *name),
					      request_job(request), error);
		if (!entry)
			return false;
	}
	g_autoptr(json_t) record =
		note_create(request, connection_host(connection), &(JobFolders){ 0 }, true, error)
			? jobs_submit(connection, request, error)
			: NULL;
	if (record)
		set_outcome(outcome, SUPPLY_MAKING, request_job(request), NULL);
	return record;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the porter's dependencies, up to a limit */
static json_t *settle(Filler *filler, const json_t *order)
{
	json_t *outcome = json_object();
	g_autoptr(GError) fault = NULL;

	made_key_set(outcome, made_key(order));
	order_tools_set(outcome, json_incref(order_tools(order)));
	set_outcome(outcome, SUPPLY_MISSING, NULL, "no job makes it");
	if (look_around(filler, order, outcome, &fault) && outcome_state(outcome) == SUPPLY_MISSING &&
	    filler->may_make)
		start_job(filler, order, outcome, &fault);
	if (fault)
		set_outcome(outcome, error_cause(fault) == CAUSE_NOT_OFFERED ? SUPPLY_MISSING : SUPPLY_FAILED,
			    NULL, fault->message);
	return outcome;
}

static void tell(const Filler *filler, json_t *outcome)
{
	const TwinSupply *supply = filler->supply;
	g_auto(GStrv) list = document_strings(order_tools(outcome));
	g_autofree char *tools = g_strjoinv(", ", list);
	SupplyState state = outcome_state(outcome);

	if (state == SUPPLY_MAKING && supply->is_idle)
		reporter_step(
			supply->reporter,
			"Job %s makes the twin of %s in the background, for later builds\n"
			"'pkgferry cancel' stops it, and 'MakeTwins = no' in hosts.conf starts no other.",
			made_job(outcome), tools);
	else if (state == SUPPLY_MAKING)
		reporter_step(supply->reporter, "Job %s makes the twin of %s", made_job(outcome), tools);
	else if (state == SUPPLY_MADE)
		reporter_step(supply->reporter, "The twin of %s is ready on %s", tools,
			      host_label(connection_host(supply->connection)));
	else if (state == SUPPLY_FAILED || supply->is_asked)
		reporter_warn(supply->reporter, "cannot make the twin of %s: %s", tools,
			      twins_reason(outcome));
	if (supply->observe && state != SUPPLY_MISSING)
		supply->observe(supply->owner, outcome);
}

/* The lock keeps two builds that end together from starting a job each. */
static json_t *settle_alone(Filler *filler, const json_t *order)
{
	g_autofree char *path = paths_cache("locks", "making-twins", NULL);
	G_GNUC_UNUSED g_auto(Fd) lock = lock_take(path, LOCK_EXCLUSIVE, "the making of twins", NULL, NULL);

	return settle(filler, order);
}

static void await(const Filler *filler, const char *id)
{
	for (guint i = 0; i < filler->connections->len; i++)
		if (g_strcmp0(connection_host(filler->connections->pdata[i])->name, job_id_host(id)) == 0)
			json_decref(jobs_follow(filler->connections->pdata[i], id, true, -1, NULL));
}

static json_t *fill_all(Filler *filler, const json_t *orders)
{
	json_t *outcomes = json_array();

	document_each(order, orders) {
		json_array_append_new(outcomes, settle_alone(filler, order));
		tell(filler, json_array_get(outcomes, order_index));
	}
	filler->may_make = false;
	document_each(outcome, filler->supply->waits ? outcomes : NULL) {
		if (outcome_state(outcome) != SUPPLY_MAKING || interrupt_is_pending())
			continue;
		await(filler, made_job(outcome));
		if (interrupt_is_pending())
			break;
		json_object_update_new(outcome, settle_alone(filler, json_array_get(orders, outcome_index)));
		tell(filler, outcome);
	}
	return outcomes;
}

static json_t *fill(const TwinSupply *supply, const Workshop *workshop, const json_t *request, GError **error)
{
	g_autoptr(Profile) target = profile_from_document(request_profile(request), NULL);
	g_autoptr(Profile) host = profile_from_document(request_twin_profile(request), NULL);
	g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func((GDestroyNotify)connection_free);
	g_autoptr(GPtrArray) connections = g_ptr_array_new();
	g_autoptr(json_t) orders = json_array();
	g_auto(Options) options = options_resolve(request);
	Filler filler = { supply, *workshop, connections,
			  supply->is_asked || (connection_host(supply->connection)->makes_twins &&
					       !options.offline && !supply->only_looks) };

	document_each(order, target && host ? twins_orders(record_twins(workshop->record)) : NULL)
		if (digest_is_valid(made_key(order)) && (supply->is_asked || !order_is_repeat(order)))
			json_array_append(orders, order);
	filler.workshop.target = target;
	filler.workshop.host = host;
	for (guint i = 0; supply->peers && i < supply->peers->len; i++) {
		g_ptr_array_add(owned, connection_new(supply->peers->pdata[i], NULL));
		connection_set_patience(owned->pdata[i], 0);
	}
	g_ptr_array_add(connections, supply->connection);
	g_ptr_array_extend(connections, owned, NULL, NULL);
	g_autoptr(json_t) outcomes = fill_all(&filler, orders);
	return interrupt_check(error) ? g_steal_pointer(&outcomes) : NULL;
}

json_t *twin_orders_fill(const TwinSupply *supply, const json_t *record, GError **error)
{
	if (!json_array_size(twins_orders(record_twins(record))) || request_replay_of(record_request(record)))
		return json_array();
	g_auto(Note) note = note_load(record_job(record));
	const Workshop workshop = { supply->connection, record, .recipes = note.recipes,
				    .ports = note.folders.ports };

	return note.job ? fill(supply, &workshop, record_request(record), error) : json_array();
}

json_t *twin_survey(json_t *request, Connection *connection, GError **error)
{
	g_autoptr(json_t) survey = json_deep_copy(request);

	request_surveys_twins_set(survey, true);
	return build_request_describe(survey, connection, error);
}

json_t *twin_survey_fill(const TwinSupply *supply, const json_t *request, const char *ports,
			 const json_t *record, GError **error)
{
	g_autoptr(Profile) profile = profile_from_document(request_profile(request), error);

	if (!profile)
		return NULL;
	return fill(supply,
		    &(Workshop){ supply->connection, record,
				 .recipes = profile_get(profile, "update", "Recipes"), .ports = ports },
		    request, error);
}

#include "driver/farm/hosts.h"

#include <string.h>

#include "base/interrupt.h"
#include "base/settings.h"
#include "model/record.h"
#include "model/request.h"

enum {
	CLUSTER_SLOTS = 8, /* connections to a login node; sshd starts to refuse at ten new ones */
};

typedef struct {
	FarmHost *host;
	json_t *answer;
	GError *error;
	GThread *thread;
} Greeting;

static void farm_host_free(FarmHost *host)
{
	g_strfreev(host->place.traits);
	g_strfreev(host->place.labels);
	g_strfreev(host->place.gpus);
	g_hash_table_unref(host->place.layers);
	g_hash_table_unref(host->jobs_by_key);
	json_decref(host->question);
	json_decref(host->inventory);
	g_free(host);
}

static FarmHost *farm_host_new(const Host *host, unsigned slots)
{
	FarmHost *farm_host = g_new0(FarmHost, 1);

	farm_host->host = host;
	farm_host->is_cluster = g_strcmp0(host->launcher, "slurm") == 0;
	/* A number that the user chose is a limit. */
	farm_host->place.hands_over = !slots && !host->slots && !farm_host->is_cluster;
	if (!slots)
		slots = farm_host->is_cluster ? CLUSTER_SLOTS : 1;
	farm_host->place.slots = MIN(host->slots ?: slots, HOST_SLOT_LIMIT);
	farm_host->place.is_lost = true;
	farm_host->place.layers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	farm_host->jobs_by_key = g_hash_table_new(g_str_hash, g_str_equal);
	return farm_host;
}

static json_t *make_question(const Host *host, const Profile *profile, json_t *names)
{
	json_t *call = call_new(CALL_INVENTORY, NULL);

	call_arch_set(call, profile->arch);
	call_machine_set(call, profile->machine->name);
	call_launcher_set(call, host_launcher(host));
	call_names_wanted_set(call, json_deep_copy(names));
	return call;
}

void farm_host_update(FarmHost *host, json_t *inventory)
{
	PlacementHost *place = &host->place;
	g_auto(GStrv) configured = settings_split(host->host->labels);
	g_auto(GStrv) found = document_strings(inventory_labels(inventory));
	g_auto(GStrv) layers = document_strings(inventory_layers(inventory));
	g_autoptr(GStrvBuilder) labels = g_strv_builder_new();

	g_hash_table_remove_all(host->jobs_by_key);
	json_decref(host->inventory);
	host->inventory = inventory;
	document_each(job, inventory_jobs(inventory))
		if (job_id_is_valid(record_job(job)))
			g_hash_table_replace(host->jobs_by_key, (char *)inventory_job_key(job), job);
	place->is_lost = false;
	place->is_native = inventory_is_native(inventory);
	place->can_emulate = inventory_emulates(inventory);
	place->address_bits = (unsigned)inventory_address_bits(inventory);
	g_strfreev(place->traits);
	place->traits = document_strings(inventory_traits(inventory));
	/* A cluster shares out its nodes' memory itself. */
	place->memory = host->is_cluster ? 0 : inventory_memory(inventory);
	if (host->host->memory >= 0)
		place->memory = host->host->memory;

	g_strv_builder_addv(labels, (const char **)configured);
	g_strv_builder_addv(labels, (const char **)found);
	g_strfreev(place->labels);
	place->labels = g_strv_builder_end(labels);
	g_strfreev(place->gpus);
	place->gpus = document_strings(inventory_gpus(inventory));
	for (char **name = layers; *name; name++)
		g_hash_table_add(place->layers, g_strdup(*name));
}

static void *greet(void *data)
{
	Greeting *greeting = data;
	g_autoptr(Connection) connection = connection_new(greeting->host->host, NULL);

	connection_set_patience(connection, 0);
	greeting->answer =
		connection_call(connection, json_incref(greeting->host->question), &greeting->error);
	return NULL;
}

static bool has_host(const GPtrArray *farm_hosts, const Host *host)
{
	for (guint i = 0; i < farm_hosts->len; i++)
		if (g_strcmp0(((FarmHost *)farm_hosts->pdata[i])->host->name, host->name) == 0)
			return true;
	return false;
}

static bool ask_all(GPtrArray *farm_hosts, Reporter *reporter, GError **error)
{
	g_autofree Greeting *greetings = g_new0(Greeting, farm_hosts->len);
	bool any_answered = false;

	for (guint i = 0; i < farm_hosts->len; i++) {
		greetings[i].host = farm_hosts->pdata[i];
		greetings[i].thread = g_thread_new("greet", greet, &greetings[i]);
	}
	for (guint i = 0; i < farm_hosts->len; i++) {
		g_thread_join(greetings[i].thread);
		greetings[i].host->place.is_lost = true;
		if (greetings[i].answer)
			farm_host_update(greetings[i].host, greetings[i].answer);
		any_answered |= greetings[i].answer != NULL;
	}
	for (guint i = 0; i < farm_hosts->len; i++) {
		g_autoptr(GError) fault = greetings[i].error;

		if (fault && !any_answered && i == farm_hosts->len - 1)
			g_propagate_error(error, g_steal_pointer(&fault));
		else if (fault && !interrupt_is_pending())
			reporter_warn(reporter, "going on without %s: %.*s",
				      host_label(greetings[i].host->host),
				      error_summary_length(fault->message), fault->message);
	}
	return any_answered;
}

GPtrArray *farm_hosts_greet(const GPtrArray *hosts, const Profile *profile, unsigned slots, json_t *names,
			    Reporter *reporter, GError **error)
{
	g_autoptr(GPtrArray) farm_hosts = g_ptr_array_new_with_free_func((GDestroyNotify)farm_host_free);

	for (guint i = 0; i < hosts->len; i++) {
		if (has_host(farm_hosts, hosts->pdata[i]))
			continue;

		FarmHost *host = farm_host_new(hosts->pdata[i], slots);
		host->question = make_question(host->host, profile, names);
		g_ptr_array_add(farm_hosts, host);
	}
	return ask_all(farm_hosts, reporter, error) ? g_steal_pointer(&farm_hosts) : NULL;
}

bool farm_hosts_widen(GPtrArray *farm_hosts, json_t *names, Reporter *reporter, GError **error)
{
	g_autoptr(GPtrArray) outdated = g_ptr_array_new();

	for (guint i = 0; i < farm_hosts->len; i++) {
		FarmHost *host = farm_hosts->pdata[i];
		json_t *asked = call_names_wanted_open(host->question);
		size_t count = json_object_size(asked);

		json_object_update(asked, names);
		if (json_object_size(asked) > count && !host->place.is_lost)
			g_ptr_array_add(outdated, host);
	}
	return !outdated->len || ask_all(outdated, reporter, error);
}

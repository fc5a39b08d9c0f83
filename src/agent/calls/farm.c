/* What a driver asks before it plans and places jobs. */
#include "agent/calls/calls.h"

#include <unistd.h>

#include "agent/launch/launcher.h"
#include "agent/launch/slurm.h"
#include "base/cpu.h"
#include "base/files.h"
#include "gpu/gpus.h"
#include "job/folder.h"
#include "job/job.h"
#include "model/record.h"
#include "model/request.h"
#include "root/root.h"
#include "sandbox/sandbox.h"

enum {
	/* These keep the answer well within a message. */
	JOB_LIMIT = 10000,
	LAYER_JOBS = 200, /* older jobs' layers may well be gone */
};

static json_t *summarise(const json_t *record)
{
	const json_t *request = record_request(record);
	json_t *job = json_object();

	record_job_set(job, record_job(record));
	record_name_set(job, record_name(record));
	record_status_set(job, record_status(record));
	record_peak_memory_set(job, record_peak_memory(record));
	inventory_job_seconds_set(job, record_seconds(record));
	if (request_farm(request)) {
		inventory_job_key_set(job, request_farm_key(request));
		inventory_job_against_set(job, json_incref(request_farm_against(request)));
		inventory_job_was_ahead_set(job, json_array_size(request_farm_upstream(request)) > 0);
	}
	return job;
}

static void add_jobs(json_t *inventory, const char *arch)
{
	g_auto(GStrv) stems = job_folder_list();
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	guint count = g_strv_length(stems);

	for (guint i = count - MIN(count, JOB_LIMIT); i < count; i++) {
		g_autoptr(json_t) record = launcher_record(stems[i], NULL);
		const json_t *request = record_request(record);
		g_autoptr(Profile) profile =
			record ? profile_from_document(request_profile(request), NULL) : NULL;

		if (!profile || !g_str_equal(profile->arch, arch) || request_action(request) != ACTION_BUILD)
			continue;
		json_array_append_new(inventory_jobs_open(inventory), summarise(record));
		packages_each(package, count - i <= LAYER_JOBS ? record_installed(record) : NULL)
			if (g_hash_table_add(seen, g_strdup(package.name)))
				json_array_append_new(inventory_layers_open(inventory),
						      json_string(package.name));
	}
}

static void add_machine(json_t *inventory, const Machine *target)
{
	g_autoptr(json_t) host = job_describe_host();
	g_autofree char *qemu = sandbox_find_qemu(target, NULL);
	g_autofree char *registered = g_strconcat("/proc/sys/fs/binfmt_misc/qemu-", target->qemu, NULL);
	g_auto(Cpu) cpu = cpu_describe();

	inventory_address_bits_set(inventory, cpu.address_bits);
	inventory_traits_set(inventory, document_new_strings((const char *const *)cpu.traits));
	inventory_emulates_set(inventory, qemu || file_exists(registered));
	inventory_cpus_set(inventory, host_facts_cpus(host));
	inventory_memory_set(inventory, host_facts_memory(host));
	document_each(gpu, host_facts_gpus(host))
		json_array_append_new(inventory_gpus_open(inventory),
				      json_string(gpu_effective_target(gpu) ?: "*"));
}

/* Slurm does not tell whether a node has qemu, or which GPU. The job finds out. */
static bool add_cluster(json_t *inventory, const Machine *target, const json_t *launcher, GError **error)
{
	g_autoptr(json_t) nodes = slurm_nodes(launcher, error);
	g_autofree char *gpu = slurm_gpu_resource(launcher);

	inventory_emulates_set(inventory, true);
	if (slurm_nodes_offer(nodes, "features", target->name))
		inventory_is_native_set(inventory, true);
	if (slurm_nodes_offer(nodes, "gres", gpu))
		inventory_gpus_set(inventory, json_pack("[s]", "*"));
	document_each(node, nodes)
		json_array_extend(inventory_labels_open(inventory), json_object_get(node, "features"));
	return nodes;
}

json_t *answer_inventory(Wire *wire G_GNUC_UNUSED, const json_t *call, GError **error)
{
	const Machine *target = machine_find(call_machine(call));
	const json_t *launcher = call_launcher(call);

	if (!target) {
		error_set(error, ERROR_HOST, "the pkgferry on %s does not know the machine '%s'\nUpgrade it.",
			  g_get_host_name(), call_machine(call));
		return NULL;
	}

	g_autoptr(json_t) inventory = json_object();
	inventory_is_native_set(inventory, machine_is_native(target, machine_host_name()));
	if (g_strcmp0(launcher_name(launcher), "slurm") != 0)
		add_machine(inventory, target);
	else if (!add_cluster(inventory, target, launcher, error))
		return NULL;
	add_jobs(inventory, call_arch(call));
	return g_steal_pointer(&inventory);
}

json_t *answer_offers(Wire *wire G_GNUC_UNUSED, const json_t *call, GError **error)
{
	g_autoptr(Profile) profile = profile_from_document(call_profile(call), error);
	g_auto(GStrv) dependencies = document_strings(call_dependencies(call));

	if (!profile)
		return NULL;
	profile->is_offline = call_is_offline(call);
	return offers_find(profile, (const char *const *)dependencies, error);
}

/* What a driver asks before it plans and places jobs. */
#include "agent/calls/calls.h"

#include <unistd.h>

#include "agent/launch/slurm.h"
#include "base/files.h"
#include "gpu/gpus.h"
#include "job/folder.h"
#include "model/record.h"
#include "model/request.h"
#include "root/offers.h"
#include "sandbox/sandbox.h"

enum {
	/* These keep the answer well within a message. */
	JOB_LIMIT = 10000,
	LAYER_JOBS = 200, /* older jobs' layers may well be gone */
};

static json_t *summarise(const json_t *record)
{
	const json_t *farm = request_farm(record_request(record));
	json_t *job = json_pack("{ss ss ss sI sf}", "job", record_job(record), "name", record_name(record),
				"status", document_text(record, "status"), "peak_memory",
				(json_int_t)record_peak_memory(record), "seconds", record_seconds(record));

	if (farm)
		json_object_set_new(job, "farm",
				    json_pack("{ss sO? sb}", "key", document_text(farm, "key"), "against",
					      json_object_get(farm, "against"), "ahead",
					      json_array_size(json_object_get(farm, "upstream")) > 0));
	return job;
}

static void add_jobs(json_t *inventory, const char *arch)
{
	g_auto(GStrv) stems = job_folder_list();
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	guint count = g_strv_length(stems);

	for (guint i = count - MIN(count, JOB_LIMIT); i < count; i++) {
		g_autoptr(json_t) record = job_folder_record(stems[i], NULL);
		const json_t *request = record_request(record);
		g_autoptr(Profile) profile =
			record ? profile_from_document(request_profile(request), NULL) : NULL;

		if (!profile || !g_str_equal(profile->arch, arch) || request_action(request) != ACTION_BUILD)
			continue;
		json_array_append_new(document_array(inventory, "jobs"), summarise(record));
		document_each(package, count - i <= LAYER_JOBS ? record_installed(record) : NULL)
			if (g_hash_table_add(seen, g_strdup(document_text(package, "name"))))
				json_array_append(document_array(inventory, "layers"),
						  json_object_get(package, "name"));
	}
}

static void add_machine(json_t *inventory, const Machine *target)
{
	g_autoptr(json_t) host = agent_describe_host();
	g_autoptr(json_t) gpus = gpus_find(gpus_topology_folder(), (const char *const *)environ);
	g_autofree char *qemu = sandbox_find_qemu(target, NULL);
	g_autofree char *registered = g_strconcat("/proc/sys/fs/binfmt_misc/qemu-", target->qemu, NULL);

	json_object_set_new(inventory, "emulates", json_boolean(qemu || file_exists(registered)));
	json_object_set(inventory, "cpus", json_object_get(host, "cpus"));
	json_object_set(inventory, "memory", json_object_get(host, "memory"));
	document_each(gpu, gpus)
		json_array_append_new(
			document_array(inventory, "gpus"),
			json_string(gpu_effective_target(gpu) ? gpu_effective_target(gpu) : "*"));
}

/* Slurm does not tell whether a node has qemu, or which GPU. The job finds out. */
static bool add_cluster(json_t *inventory, const Machine *target, const json_t *launcher, GError **error)
{
	g_autoptr(json_t) nodes = slurm_nodes(launcher, error);
	g_autofree char *gpu = slurm_gpu_resource(launcher);

	json_object_set_new(inventory, "emulates", json_true());
	if (slurm_nodes_offer(nodes, "features", target->name))
		json_object_set_new(inventory, "native", json_true());
	if (slurm_nodes_offer(nodes, "gres", gpu))
		json_object_set_new(inventory, "gpus", json_pack("[s]", "*"));
	document_each(node, nodes)
		json_array_extend(document_array(inventory, "labels"), json_object_get(node, "features"));
	return nodes;
}

json_t *call_inventory(Wire *wire G_GNUC_UNUSED, const json_t *call, GError **error)
{
	const Machine *target = machine_find(document_text(call, "machine"));
	const json_t *launcher = json_object_get(call, "launcher");

	if (!target) {
		error_set(error, ERROR_HOST, "the pkgferry on %s does not know the machine '%s'\nUpgrade it.",
			  g_get_host_name(), document_text(call, "machine"));
		return NULL;
	}

	g_autoptr(json_t) inventory =
		json_pack("{sb}", "native", machine_is_native(target, machine_host_name()));
	if (!g_str_equal(document_text(launcher, "name"), "slurm"))
		add_machine(inventory, target);
	else if (!add_cluster(inventory, target, launcher, error))
		return NULL;
	add_jobs(inventory, document_text(call, "arch"));
	return g_steal_pointer(&inventory);
}

json_t *call_offers(Wire *wire G_GNUC_UNUSED, const json_t *call, GError **error)
{
	g_autoptr(Profile) profile = profile_from_document(json_object_get(call, "profile"), error);
	g_auto(GStrv) dependencies = document_strings(json_object_get(call, "dependencies"));

	return profile ? offers_find(profile, (const char *const *)dependencies, error) : NULL;
}

/* What a driver asks before it plans and places jobs. */
#include "agent/calls/calls.h"

#include <unistd.h>

#include "agent/launch/launcher.h"
#include "agent/launch/slurm.h"
#include "base/cpu.h"
#include "base/files.h"
#include "gpu/gpus.h"
#include "job/folder.h"
#include "job/index.h"
#include "job/job.h"
#include "model/record.h"
#include "model/request.h"
#include "recipe/dependency.h"
#include "root/root.h"
#include "sandbox/sandbox.h"

enum {
	/* These keep the answer well within a message. */
	JOB_LIMIT = 10000,
	PKGBASE_JOB_LIMIT = 32,
	LAYER_JOBS = 200, /* older jobs' layers may well be gone */
};

static json_t *summarise(const JobSummary *summary)
{
	json_t *job = job_summary_details(summary);
	const json_t *request = record_request(job);
	g_autofree char *dropped = job_folder_path(summary->job, JOB_DROPPED);

	inventory_job_seconds_set(job, record_seconds(job));
	/* Without its packages it cannot stand in for a step. */
	if (request_farm(request) && !file_exists(dropped)) {
		inventory_job_key_set(job, request_farm_key(request));
		inventory_job_against_set(job, json_incref(request_farm_against(request)));
		inventory_job_was_ahead_set(job, json_array_size(request_farm_upstream(request)) > 0);
	}
	record_request_set(job, NULL);
	record_stages_set(job, NULL);
	record_root_depends_set(job, NULL);
	return job;
}

static void note_dependencies(json_t *names, const JobSummary *summary)
{
	g_autoptr(json_t) record = job_summary_details(summary);

	document_each(dependency, record_root_depends(record)) {
		g_autofree char *name = dependency_name(json_string_value(dependency) ?: "");
		json_object_set_new(names, name, json_true());
	}
}

/* Of each pkgbase that is asked for: its unfinished jobs, its newest ones and its newest good one. */
static bool is_of_interest(const JobSummary *summary, const json_t *wanted, json_t *counts, json_t *has_good)
{
	if (!json_object_get(wanted, summary->name))
		return false;
	int64_t newer = document_integer(counts, summary->name);
	bool is_last_good = summary->status == STATUS_OK && !document_flag(has_good, summary->name);

	document_set_integer(counts, summary->name, newer + 1);
	if (is_last_good)
		json_object_set_new(has_good, summary->name, json_true());
	return is_last_good || newer < PKGBASE_JOB_LIMIT || !job_summary_is_finished(summary);
}

static void add_jobs(json_t *inventory, const char *arch, const json_t *wanted)
{
	g_autoptr(GPtrArray) summaries = job_index_list(launcher_record, true);
	g_autoptr(json_t) counts = json_object();
	g_autoptr(json_t) has_good = json_object();
	g_autoptr(json_t) dependencies = json_object();
	json_t *jobs = inventory_jobs_open(inventory);

	for (guint i = summaries->len; i-- > 0 && json_array_size(jobs) < JOB_LIMIT;) {
		const JobSummary *summary = summaries->pdata[i];

		if (!g_str_equal(summary->arch, arch) || summary->action != ACTION_BUILD)
			continue;
		if (is_of_interest(summary, wanted, counts, has_good))
			json_array_insert_new(jobs, 0, summarise(summary));
		if (summaries->len - i <= LAYER_JOBS)
			note_dependencies(dependencies, summary);
	}
	g_auto(GStrv) names = document_sorted_keys(dependencies);
	inventory_layers_set(inventory, document_new_strings((const char *const *)names));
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
	if (call_names_wanted(call))
		add_jobs(inventory, call_arch(call), call_names_wanted(call));
	return g_steal_pointer(&inventory);
}

json_t *answer_offers(Wire *wire G_GNUC_UNUSED, const json_t *call, GError **error)
{
	g_autoptr(Profile) profile = profile_from_document(call_profile(call), error);
	g_auto(GStrv) dependencies = document_strings(call_dependencies(call));

	if (!profile)
		return NULL;
	profile->is_offline = call_is_offline(call);
	return offers_find(profile, (const char *const *)dependencies, call_unexplained(call), error);
}

/* Chooses the build's twins, and answers for them afterwards. */
#include "job/stages/stages.h"

#include "base/files.h"
#include "job/folder.h"
#include "store/errands.h"
#include "twins/kit.h"
#include "twins/made.h"

#define KIT_FOLDER_NAME "twins"

static Sandbox *open_sandbox(void *job, const Root *root, GError **error)
{
	return job_sandbox(job, root, error);
}

static TwinsBuild describe_build(Job *job)
{
	return (TwinsBuild){ job->profile,
			     request_twin_profile(job->request),
			     &job->options,
			     &job->identity,
			     &job->features,
			     job->copy,
			     job->base,
			     job->reporter,
			     open_sandbox,
			     job,
			     request_renews_twins(job->request) };
}

bool job_prepare_twins(Job *job, const Root *root, GError **error)
{
	TwinsBuild build = describe_build(job);

	if (!job->twins && twins_obstacle(&build))
		return true;
	g_autofree char *kit = job->twins ? NULL : job_make_work_folder(job, KIT_FOLDER_NAME, error);
	if (kit)
		job->twins = twins_new(&build, kit, error);
	int patience = errands_hurry();
	bool ok = job->twins && twins_prepare(job->twins, root, error);
	errands_relax(patience);
	return ok;
}

static void describe_used(json_t *item, const Job *job, const Candidate *candidate)
{
	twin_origin_set(item, twin_origin_names[candidate->origin]);
	for (char **name = candidate->twin_packages; *name; name++) {
		Package package = package_from_json(root_package(job->twins->root, *name));
		if (name == candidate->twin_packages || !g_str_equal(*name, name[-1]))
			json_array_append_new(twin_packages_open(item),
					      json_pack("{ss ss ss}", "name", *name, "version",
							package.version, "sha256", package.sha256));
	}
	if (candidate->origin == ORIGIN_MADE)
		twin_made_set(item, json_incref(candidate->made));
}

static void note_candidates(Job *job)
{
	const Twins *twins = job->twins;
	json_t *note = record_twins_open(job->record);
	json_t *used = json_array(), *unused = json_array();

	for (guint i = 0; i < twins->candidates->len; i++) {
		const Candidate *candidate = &g_array_index(twins->candidates, Candidate, i);
		json_t *item = json_pack("{ss}", "name", candidate->entry->name);
		document_set_string(item, "reason", candidate->refusal);
		if (!candidate->refusal)
			describe_used(item, job, candidate);
		json_array_append_new(candidate->refusal ? unused : used, item);
	}
	twins_used_set(note, used);
	twins_unused_set(note, unused);
	twins_orders_set(note, twins_list_orders(twins));
	if (twins->root)
		json_object_set_new(note, "layers",
				    document_new_strings((const char *const *)twins->root->keys));
}

/* One line for each reason. */
static void tell_refusals(const Job *job, const json_t *unused)
{
	g_autoptr(json_t) names_by_reason = json_object();
	const char *reason;
	json_t *names;

	document_each(item, unused)
		json_array_append(document_array(names_by_reason, document_text(item, "reason")),
				  json_object_get(item, "name"));
	json_object_foreach(names_by_reason, reason, names) {
		g_auto(GStrv) list = document_strings(names);
		g_autofree char *joined = g_strjoinv(", ", list);
		reporter_note(job->reporter, "%s %s emulated: %s", joined, list[1] ? "stay" : "stays",
			      reason);
	}
}

static void tell_cost(const Job *job, const json_t *orders)
{
	document_each(order, orders)
		if (!order_is_repeat(order)) {
			reporter_note(job->reporter,
				      "An emulated compiler takes about 10 times as long as its twin; "
				      "'pkgferry twins --make' makes those that are missing");
			return;
		}
}

bool stage_twins(Job *job, GError **error)
{
	TwinsBuild build = describe_build(job);
	const char *obstacle = twins_obstacle(&build);

	if (machine_is_native(job->profile->machine, machine_host_name()))
		return true;
	json_t *note = record_twins_open(job->record);
	document_set_string(note, "mode", obstacle ? "off" : twin_mode_name(job->options.twins));
	document_set_string(note, "reason", obstacle);
	if (obstacle) {
		reporter_step(job->reporter, "Emulating everything, with no twins: %s", obstacle);
		return true;
	}
	if (!job_prepare_twins(job, job->root, error))
		return false;
	note_candidates(job);
	reporter_step(job->reporter, "Running %zu of %u tools natively, as twins%s",
		      json_array_size(json_object_get(note, "used")), job->twins->candidates->len,
		      job->options.twins == TWINS_AUDIT ? ", under audit" : "");
	tell_refusals(job, twins_unused(note));
	if (!request_surveys_twins(job->request))
		tell_cost(job, twins_orders(note));
	return twins_kit_reset_runs(job->twins->kit, &job->identity, error);
}

bool stage_twin_runs(Job *job, GError **error)
{
	g_autofree char *kit = job_work_path(job->id, KIT_FOLDER_NAME);
	json_t *note = record_twins(job->record);

	if (!json_object_get(note, "used") || json_object_get(note, "runs") || !file_exists(kit))
		return true;
	json_t *runs = twins_kit_read_runs(kit, error);
	return runs && json_object_set_new(note, "runs", runs) == 0;
}

/* False if the report names no twin that is in use. */
static bool withdraw(Job *job, const json_t *shortfall)
{
	for (guint i = 0; i < job->twins->candidates->len; i++) {
		Candidate *candidate = &g_array_index(job->twins->candidates, Candidate, i);
		const char *name = candidate->entry->name;
		if (candidate->refusal || !g_str_equal(name, document_text(shortfall, "twin")))
			continue;
		twins_refuse(candidate, "its twin cannot %.300s", document_text(shortfall, "text"));
		reporter_warn(job->reporter, "building again with %s emulated: %s", name, candidate->refusal);
		reporter_note(job->reporter,
			      "'SkipTwins = %s' under [port] in pkgferry.conf spares the first try.", name);
		return true;
	}
	return false;
}

static bool start_over(Job *job, GError **error)
{
	note_candidates(job);
	json_object_del(record_twins(job->record), "runs");
	record_forget_makepkg_status(job->record);
	g_ptr_array_add(job->makepkg_arguments, g_strdup("--cleanbuild"));
	g_autofree char *products = job_make_work_folder(job, "pkgdest", error);
	return products && twins_write_routing(job->twins, job->root, job->twins->candidates->len, error) &&
	       twins_kit_reset_runs(job->twins->kit, &job->identity, error);
}

static bool fail_audit(const json_t *difference, GError **error)
{
	const char *name = document_text(difference, "twin");

	return error_set(error, ERROR_FAILED | CAUSE_TWIN_DIFFERENCE,
			 "the twin of %s failed its audit: %s\n"
			 "Put 'SkipTwins = %s' under [port] in pkgferry.conf, or build with --twins off.",
			 name, document_text(difference, "text"), name);
}

static bool set_building(const Job *job, bool is_building, GError **error)
{
	return !job->twins || twins_kit_set_building(job->twins->kit, is_building, error);
}

/* Which modules a program will load cannot always be told before it runs. A build in which a twin fell
 * short is void even if it succeeded, and is run again without that twin. */
bool build_with_twins(Job *job, GError **error)
{
	for (;;) {
		g_autoptr(GError) fault = NULL;
		if (!set_building(job, true, error))
			return false;
		bool is_built = build_once(job, &fault);
		if (!set_building(job, false, error) || !stage_twin_runs(job, error))
			return false;
		const json_t *runs = json_object_get(record_twins(job->record), "runs");
		if (json_object_get(runs, "difference"))
			return fail_audit(json_object_get(runs, "difference"), error);
		if (!runs || !withdraw(job, json_object_get(runs, "shortfall"))) {
			if (fault)
				g_propagate_error(error, g_steal_pointer(&fault));
			return is_built;
		}
		if (!start_over(job, error))
			return false;
	}
}

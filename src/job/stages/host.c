/* Finds out what the host offers, and claims a place on it. */
#include "job/stages/stages.h"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/allotment.h"
#include "base/node.h"
#include "gpu/gpus.h"
#include "job/emulation.h"
#include "job/folder.h"
#include "job/parallel.h"
#include "job/resume.h"
#include "store/tree.h"

static bool check_binds(const Job *job, GError **error)
{
	for (guint i = 0; i < job->options.binds->len; i++) {
		const Bind *bind = &g_array_index(job->options.binds, Bind, i);
		g_autofree char *source = bind_host_path(bind);
		struct stat status;

		if (stat(source, &status) < 0)
			return error_set(error, ERROR_INPUT,
					 "cannot bind %s on %s: %s\n-d and -D take paths on the build host.",
					 source, g_get_host_name(), g_strerror(errno));
		if (geteuid() == 0 && bind->is_writable && !(status.st_mode & S_IWOTH) &&
		    status.st_uid != job->identity.builder_uid)
			reporter_warn(
				job->reporter,
				"the build never runs as root, so it cannot write to %s unless uid %u may",
				source, job->identity.builder_uid);
	}
	return true;
}

json_t *job_describe_host(void)
{
	struct utsname system;

	uname(&system);
	return json_pack("{so so so si sI so}", "name", document_new_string(system.nodename), "machine",
			 document_new_string(system.machine), "kernel", document_new_string(system.release),
			 "cpus", (int)allotment_processors(), "memory",
			 (json_int_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), "gpus",
			 gpus_find((const char *const *)environ));
}

bool stage_host(Job *job, GError **error)
{
	json_t *host = job_describe_host();
	g_autofree char *warning = job_folder_read(job->id, JOB_WARNING);

	if (warning)
		reporter_warn(job->reporter, "%s", warning);
	host_facts_node_set(host, node_name());
	host_facts_scratch_set(host, node_scratch_is_apart() ? node_scratch(NULL) : NULL);
	record_host_set(job->record, host);
	record_stage0_set(job->record, profile_is_stage0(job->profile));
	parallel_choose(job);
	job_folder_note_node(job->request);
	if (!resume_check_tree(job, error))
		return false;
	if (!sandbox_probe(&job->identity, &job->features, error))
		return error_blame(error, CAUSE_SANDBOX_UNSUPPORTED);
	json_object_set_new(host, "overlay", json_boolean(job->features.overlay));
	json_object_set_new(host, "private_binfmt", json_boolean(job->features.private_binfmt));
	if (!emulation_describe(job, host, error))
		return false;
	if (!job->features.overlay)
		reporter_note(job->reporter, "This host offers no overlay, so roots are copied");

	if (!check_binds(job, error) || !(job->copy = copy_take(job->options.copy, job->reporter, error)))
		return false;
	record_copy_set(job->record, copy_name(job->copy));
	for (const char *const *name = JOB_WORK_FOLDERS; *name; name++) {
		g_autofree char *folder = job_make_work_folder(job, *name, error);
		if (!folder)
			return false;
	}
	g_autofree char *hooks = job_work_path(job->id, "hooks");
	return tree_write(request_hooks(job->request), hooks, job->identity.root_uid, job->identity.root_gid,
			  error);
}

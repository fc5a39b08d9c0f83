/* The edits that a porter made in a failed job's source tree, as a diff.
 *
 * The sources are prepared anew to compare with. A file counts if it is in both trees and was changed after
 * the job ended, which leaves out what the build itself generated or rewrote. A new one counts if those edits
 * add its name. Others, and deleted ones, must be named. */
#include "agent/calls/calls.h"

#include <sys/stat.h>

#include "agent/launch/cluster.h"
#include "agent/launch/launcher.h"
#include "base/child.h"
#include "base/embed.h"
#include "job/folder.h"
#include "job/kept.h"
#include "job/resume.h"
#include "port/patch.h"

#define FRESH_INSIDE SANDBOX_RUN "/fresh"
#define DIFF_FILE "edits.diff"
#define FOLDER_FILE "edits.folder"

EMBED_FILE(edits_script, "src/job/scripts/edits.sh");

enum {
	TAIL_BYTES = 1000
};

static char *read_result(const char *id, const char *name, size_t *size, GError **error)
{
	g_autofree char *logdest = job_work_path(id, "logdest");

	return file_read_beneath(logdest, name, PATCH_SIZE_LIMIT / 2, size, error);
}

static bool prepare_fresh(const KeptJob *kept, const char *fresh, GError **error)
{
	g_autoptr(Sandbox) sandbox = kept_sandbox(kept, error);

	if (!sandbox)
		return false;
	if (g_strcmp0(record_network(kept->job->record), network_name(NETWORK_PREPARE)) == 0)
		job_sandbox_connect(kept->job, sandbox);
	sandbox_mount(sandbox, MOUNT_WRITABLE, fresh, "/build");
	return job_run(sandbox, JOB_MAKEPKG, STRINGS("--nobuild", "--holdver", "--skipinteg"),
		       kept->job->reporter, error) == 0;
}

static bool compare_trees(const KeptJob *kept, const char *fresh, char **arguments, GError **error)
{
	g_autofree char *record = job_folder_path(kept->job->id, "record.json");
	g_autoptr(Sandbox) sandbox = kept_sandbox(kept, error);
	struct stat sealed = { 0 };

	if (!sandbox)
		return false;
	stat(record, &sealed);
	g_autofree char *since =
		g_strdup_printf("%lld.%09ld", (long long)sealed.st_mtim.tv_sec, sealed.st_mtim.tv_nsec);
	sandbox_mount(sandbox, MOUNT_READ_ONLY, fresh, FRESH_INSIDE);
	g_auto(GStrv) argv = strings_join(STRINGS("bash", "-c", edits_script, "edits", FRESH_INSIDE,
						  "/logdest/" DIFF_FILE, "/logdest/" FOLDER_FILE, since),
					  (const char *const *)arguments);
	return sandbox_run(sandbox, (const char *const *)argv, kept->job->reporter, error) == 0;
}

/* The name, then the folder and the files, from the call or from the shell's port-save. */
static GStrv read_arguments(const char *id, const json_t *call, char **name)
{
	g_autofree char *typed =
		call_is_from_shell(call) ? read_result(id, KEPT_SAVE_FILE, NULL, NULL) : NULL;
	g_auto(GStrv) lines = g_strsplit(typed ? g_strchomp(typed) : "", "\n", -1);
	g_auto(GStrv) files = document_strings(call_files(call));
	guint count = g_strv_length(lines);

	*name = count > 1 ? g_strdup(lines[1]) : NULL;
	return strings_join(STRINGS(count ? lines[0] : ""),
			    (const char *const *)(count > 2 ? lines + 2 : files));
}

static json_t *find_edits(void *call, Reporter *reporter G_GNUC_UNUSED, GError **error)
{
	const char *id = call_job(call);
	g_auto(Capture) output = capture_tail(TAIL_BYTES, NULL);
	g_autoptr(json_t) settled = launcher_record(id, error);
	g_autoptr(KeptJob) kept = settled ? kept_open(settled, NULL, &output.reporter, error) : NULL;
	g_autofree char *fresh = kept ? job_make_work_folder(kept->job, FRESH_FOLDER, error) : NULL;
	g_autofree char *name = NULL;
	size_t size;

	if (!fresh)
		return NULL;
	g_auto(GStrv) arguments = read_arguments(id, call, &name);
	bool ok = prepare_fresh(kept, fresh, error);
	if (ok)
		g_string_truncate(output.text, 0);
	ok = ok && compare_trees(kept, fresh, arguments, error);
	folder_remove(fresh, NULL);
	if (!ok && !*error)
		error_set(error, ERROR_FAILED, "cannot compare the edits with freshly prepared sources:\n%s",
			  g_strstrip(output.text->str));

	g_autofree char *folder = ok ? read_result(id, FOLDER_FILE, NULL, error) : NULL;
	g_autofree char *diff = folder ? read_result(id, DIFF_FILE, &size, error) : NULL;
	if (!diff)
		return NULL;
	g_autofree char *encoded = g_base64_encode((const guchar *)diff, size);
	json_t *edits = json_object();
	edits_diff_set(edits, encoded);
	edits_folder_set(edits, folder);
	edits_name_set(edits, name);
	return edits;
}

json_t *answer_edits(Wire *wire, const json_t *call, GError **error)
{
	g_autoptr(json_t) record = answer_record(wire, call, error);

	if (!record)
		return NULL;
	return cluster_node_of(record) ? cluster_forward(record, call, error)
				       : relay_call(find_edits, (void *)call, NULL, error);
}

#include "driver/jobs/kept_tree.h"

#include <signal.h>
#include <unistd.h>

#include "base/files.h"
#include "driver/jobs/downloads.h"
#include "driver/jobs/jobs.h"
#include "driver/jobs/note.h"
#include "model/request.h"
#include "port/upkeep.h"

GStrv kept_tree_arguments(const ShellVisit *visit)
{
	g_autofree char *stem = job_id_stem(visit->id);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	g_strv_builder_add_many(builder, "shell", "--here", stem, NULL);
	if (visit->twins)
		g_strv_builder_add_many(builder, "--twins", visit->twins, NULL);
	if (visit->packages)
		g_strv_builder_add_many(builder, "--with", visit->packages, NULL);
	g_strv_builder_add(builder, "--");
	g_strv_builder_addv(builder, (const char **)visit->command);
	return g_strv_builder_end(builder);
}

/* Also for this machine: the visit enters a user namespace, in which ssh and gpg would not work after it. */
int kept_tree_visit(const Host *host, const ShellVisit *visit, GError **error)
{
	g_auto(GStrv) arguments = kept_tree_arguments(visit);
	g_auto(GStrv) argv =
		host_node_command(host, (const char *const *)arguments,
				  isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) ? SSH_TERMINAL : 0, error);
	if (!argv)
		return -1;
	G_GNUC_UNUSED g_autoptr(Attendant) attendant = attendant_start(host, visit->id);
	signal(SIGINT, SIG_IGN);
	int status = child_run_attached(&(Child){ (const char *const *)argv }, error);
	signal(SIGINT, SIG_DFL);
	if (host->destination && status == 255)
		error_set(error, ERROR_HOST, "ssh to %s failed\nCheck that 'ssh %s' logs in.",
			  host_label(host), host->destination);
	return status;
}

bool kept_tree_save(Connection *connection, const PortSave *save, GString *notes, GError **error)
{
	g_auto(Note) note = note_load(save->id);
	const char *recipe = save->recipe ?: note.folders.recipe;
	const char *ports = save->ports ?: note.folders.ports;

	if (!recipe || !ports)
		return error_set(error, ERROR_INPUT,
				 "this machine does not know the %s of job %s\nThe edits are kept. Run: "
				 "pkgferry port save --ports DIR --recipe DIR %s",
				 ports ? "recipe's folder" : "folder of ports", save->id, save->id);

	reporter_step(connection_reporter(connection),
		      "Comparing the edits with freshly prepared sources...");
	g_autoptr(json_t) record = jobs_record(connection, save->id, error);
	if (!record)
		return false;
	G_GNUC_UNUSED g_autoptr(Attendant) attendant = attendant_start(connection_host(connection), save->id);
	json_t *call = call_new(CALL_EDITS, save->id);
	call_is_from_shell_set(call, save->from_shell);
	call_files_set(call, document_new_strings(save->files));
	g_autoptr(json_t) edits = connection_call(connection, call, error);
	if (!edits)
		return false;
	if (!*edits_diff(edits))
		return error_set(error, ERROR_FAILED,
				 "no source file was edited since job %s ended\nEdit them in 'pkgferry "
				 "shell'; name new or deleted files after the patch's name.",
				 save->id);
	if (!folder_make(ports, error))
		return false;
	note_change_ports(save->id, ports);
	return port_add_edits(ports, recipe, save->name, record, edits, notes, error);
}

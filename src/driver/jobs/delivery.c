#include "driver/jobs/delivery.h"

#include "driver/jobs/gpu_host.h"
#include "driver/jobs/jobs.h"
#include "driver/jobs/note.h"
#include "driver/jobs/output.h"
#include "model/record.h"
#include "repo/signing.h"

static bool sign_packages(const json_t *record, const char *output, const char *key, Reporter *reporter,
			  GError **error)
{
	g_auto(GStrv) packages = output_packages(output, record);

	for (char **package = packages; key && record_status(record) == STATUS_OK && *package; package++) {
		g_autofree char *name = g_path_get_basename(*package);

		reporter_step(reporter, "Signing %s...", name);
		if (!signing_ensure(*package, key, error))
			return false;
	}
	return true;
}

json_t *delivery_run(Connection *connection, const char *id, const Delivery *delivery, GError **error)
{
	Reporter *reporter = connection_reporter(connection);
	const char *output = delivery->output;
	g_auto(Note) note = note_load(id);
	g_autoptr(json_t) record = jobs_collect(connection, id, output, error);

	if (!record || !gpu_host_test(record, note.gpu_host, output, reporter, error) ||
	    !output_settle(output, record, delivery->repository, reporter, error) ||
	    !jobs_save_record(record, output, error) ||
	    !sign_packages(record, output, delivery->sign_key ?: note.sign_key, reporter, error))
		return NULL;
	/* If the host does not hear this, its gc only keeps the packages for longer. */
	if (json_array_size(record_artifacts(record)))
		json_decref(connection_call(connection, call_new(CALL_FETCHED, id), NULL));
	return g_steal_pointer(&record);
}

#include "report/report.h"

#include <sys/stat.h>

#include "base/files.h"
#include "model/record.h"
#include "model/request.h"
#include "report/packages.h"
#include "report/site.h"
#include "report/summaries.h"

/* Gives the summary a `log` if the file lies beside the record. A link there could publish any file. */
static bool publish_log(const char *output, json_t *summary, GHashTable *logs, GError **error)
{
	const json_t *private = json_object_get(summary, "private");
	const json_t *log = json_object_get(private, "log");
	g_auto(Fd) fd = file_open_beneath(document_text(private, "folder"), document_text(log, "name"), NULL);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return true;
	char *name = job_id_stem(document_text(summary, "job"));
	g_hash_table_add(logs, name);
	document_set_string(summary, "log", name);
	g_autoptr(Secrets) known = secrets_new();
	secrets_learn_document(known, json_object_get(private, "urls"));
	return site_has_log(output, name, status.st_ctime) ||
	       site_add_log(output, name, fd, known, document_string(log, "sha256"),
			    document_integer(summary, "line"), error);
}

static bool publish_logs(const char *output, json_t *packages, GHashTable *logs, Reporter *reporter,
			 GError **error)
{
	int absent = 0;

	document_each(package, packages) {
		document_each(summary, json_object_get(package, "jobs")) {
			if (!publish_log(output, summary, logs, error))
				return false;
			absent += record_is_finished(summary) && !document_string(summary, "log");
			json_object_del(summary, "private");
		}
	}
	if (absent)
		reporter_warn(reporter, "%d of the records have no log beside them", absent);
	return true;
}

static void say_totals(const char *output, const json_t *packages, Reporter *reporter)
{
	g_autofree char *index = g_build_filename(output, "index.html", NULL);
	size_t built = 0, failed = 0;

	document_each(package, packages) {
		const json_t *job = json_array_get(json_object_get(package, "jobs"), 0);
		built += record_status(job) == STATUS_OK;
		failed += document_string(job, "cause") != NULL;
	}
	reporter_step(reporter, "Wrote %s", index);
	reporter_note(reporter, "%zu built and %zu failed, of %zu", built, failed, json_array_size(packages));
}

bool report_write(const ReportSettings *settings, Reporter *reporter, GError **error)
{
	g_autoptr(json_t) plan = NULL;
	int skipped = 0;

	if (settings->plan && !(plan = report_plan_load(settings->plan, error)))
		return false;
	g_autoptr(GPtrArray) summaries = summaries_collect(settings->inputs, reporter, &skipped, error);
	if (!summaries)
		return false;
	g_autoptr(json_t) packages = report_packages(summaries, plan);
	if (json_array_size(packages) == 0)
		return error_set(error, ERROR_INPUT,
				 "found no record (*.ferry.json) to report on\n"
				 "Name the folders where builds left their results.");

	g_autoptr(GHashTable) logs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autofree char *now = record_now();
	g_autoptr(json_t) data =
		json_pack("{so ss si sO}", "title",
			  document_new_string(settings->title ? settings->title : "Port status"), "generated",
			  now, "skipped", skipped, "packages", packages);
	if (!site_open(settings->output, error) ||
	    !publish_logs(settings->output, packages, logs, reporter, error) ||
	    !site_close(settings->output, data, logs, error))
		return false;
	say_totals(settings->output, packages, reporter);
	return true;
}

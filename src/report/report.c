#include "report/report.h"

#include <sys/stat.h>

#include "base/files.h"
#include "model/record.h"
#include "repo/lag.h"
#include "repo/upkeep.h"
#include "report/packages.h"
#include "report/replays.h"
#include "report/repository.h"
#include "report/site.h"
#include "report/summaries.h"

const char *const replay_choices[] = { "none", "failures", "all", NULL };

/* Gives the summary a `log` if the file lies beside the record. A link there could publish any file. */
static bool publish_log(const char *output, Summary *summary, GHashTable *logs, GError **error)
{
	File log = file_from_json(record_log(summary->record));
	g_auto(Fd) fd = file_open_beneath(summary->folder, log.name, NULL);
	g_autoptr(Secrets) known = secrets_new();
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return true;
	g_hash_table_add(logs, summary->stem);
	document_set_string(summary->shown, "log", summary->stem);
	secrets_learn_document(known, summary->urls);
	return site_has_log(output, summary->stem, status.st_ctime) ||
	       site_add_log(output, summary->stem, fd, known, log.sha256,
			    document_integer(summary->shown, "line"), error);
}

static bool publish_logs(const char *output, const GPtrArray *summaries, GHashTable *logs, Reporter *reporter,
			 GError **error)
{
	int absent = 0;

	for (guint i = 0; i < summaries->len; i++) {
		Summary *summary = summaries->pdata[i];

		if (!summary->is_listed)
			continue;
		if (!publish_log(output, summary, logs, error))
			return false;
		absent += record_is_finished(summary->shown) && !g_hash_table_contains(logs, summary->stem);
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

/* A damaged file that was only found costs the page one part. `path` may be NULL. */
static json_t *load_found(const char *path, json_t *(*load)(const char *, GError **), Reporter *reporter)
{
	g_autoptr(GError) fault = NULL;
	json_t *document = path ? load(path, &fault) : NULL;

	if (fault)
		reporter_warn(reporter, "leaving out %s", fault->message);
	return document;
}

static json_t *gather(const ReportSettings *settings, Inputs *found, Reporter *reporter, GError **error)
{
	g_autoptr(json_t) plan = settings->plan ? packages_load_plan(settings->plan, error) : NULL;

	if ((settings->plan && !plan) || !summaries_collect(found, settings->inputs, reporter, error))
		return NULL;
	if (!plan)
		plan = load_found(g_hash_table_lookup(found->documents, settings->plan_name),
				  packages_load_plan, reporter);

	g_autofree char *now = record_now();
	json_t *lag =
		load_found(g_hash_table_lookup(found->documents, UPDATE_FILE), repository_lag, reporter);
	json_t *check = load_found(g_hash_table_lookup(found->documents, REPO_CHECK_FILE),
				   repository_problems, reporter);
	g_autoptr(json_t) data = json_pack("{so ss si ss so* so*}", "title",
					   document_new_string(settings->title ?: "Port status"), "generated",
					   now, "skipped", found->skipped, "replays",
					   replay_choices[settings->replays], "lag", lag, "check", check);

	packages_describe(data, found->summaries, plan);
	if (lag || check || json_array_size(json_object_get(data, "packages")))
		return g_steal_pointer(&data);
	error_set(error, ERROR_INPUT,
		  "found no record (*.ferry.json) to report on\n"
		  "Name the folders where builds left their results.");
	return NULL;
}

bool report_write(const ReportSettings *settings, Reporter *reporter, GError **error)
{
	g_auto(Inputs) found = { 0 };
	g_autoptr(json_t) data = gather(settings, &found, reporter, error);
	g_autoptr(GHashTable) logs = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) replay_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	if (!data || !site_open(settings->output, error) ||
	    !publish_logs(settings->output, found.summaries, logs, reporter, error) ||
	    !replays_publish(settings, &found, replay_files, reporter, error) ||
	    !site_close(settings->output, data, logs, replay_files, error))
		return false;
	say_totals(settings->output, json_object_get(data, "packages"), reporter);
	return true;
}

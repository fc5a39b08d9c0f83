#include "model/job_summary.h"

#include <string.h>

#include "model/profile.h"

enum {
	TEXT_LIMIT = 1024
};

static char *format_details(const json_t *record)
{
	const json_t *request = record_request(record);
	g_autoptr(json_t) details = json_object();
	json_t *total = json_object();

	record_peak_memory_set(details, record_peak_memory(record));
	stage_time_seconds_set(total, record_seconds(record));
	json_array_append_new(record_stages_open(details), total);
	if (json_array_size(record_installed(record)))
		record_root_depends_set(details,
					json_incref(record_root_depends(record) ?: record_depends(record)));
	if (request_farm(request)) {
		json_t *own = record_request_open(details);
		request_farm_key_set(own, request_farm_key(request));
		request_farm_against_set(own, json_incref(request_farm_against(request)));
		request_farm_upstream_set(own, json_incref(request_farm_upstream(request)));
	}
	return json_dumps(details, JSON_COMPACT | JSON_REAL_PRECISION(15));
}

void job_summary_format(const JobSummary *summary, GString *text)
{
	const char *const fields[] = { status_names[summary->status],
				       action_names[summary->action],
				       summary->job,
				       summary->name,
				       summary->arch,
				       summary->profile,
				       summary->started,
				       summary->finished,
				       summary->stage };

	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
		const char *field = fields[i] ?: "";
		size_t start = text->len, length = strlen(field);
		g_string_append_len(text, field, (gssize)MIN(length, TEXT_LIMIT));
		g_strdelimit(text->str + start, "\t\n", ' ');
		g_string_append_c(text, '\t');
	}
	g_string_append(text, summary->details);
}

JobSummary *job_summary_new(const json_t *record)
{
	const json_t *request = record_request(record);
	g_autoptr(Profile) profile = profile_from_document(request_profile(request), NULL);
	g_autofree char *details = format_details(record);
	g_autoptr(GString) line = g_string_new(NULL);

	job_summary_format(&(JobSummary){ record_status(record), request_action(request), record_job(record),
					  record_name(record), profile ? profile->arch : NULL,
					  request_profile_name(request), record_started(record),
					  record_finished(record), record_stage(record), details },
			   line);
	return job_summary_parse(line->str, line->len, true);
}

static unsigned choose(const char *const *names, const char *word)
{
	for (unsigned i = 0; names[i]; i++)
		if (g_str_equal(names[i], word))
			return i;
	return 0;
}

JobSummary *job_summary_parse(const char *line, size_t length, bool with_details)
{
	const char *last_tab = memrchr(line, '\t', length), *status, *action;

	if (!last_tab)
		return NULL;
	length = with_details ? length : (size_t)(last_tab + 1 - line);
	g_autofree JobSummary *summary = g_malloc0(sizeof(JobSummary) + length + 1);
	char *rest = memcpy(summary->line, line, length);
	const char **const fields[] = {
		&status,	   &action,	      &summary->job,	  &summary->name,  &summary->arch,
		&summary->profile, &summary->started, &summary->finished, &summary->stage, &summary->details
	};

	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		if (!(*fields[i] = strsep(&rest, "\t")))
			return NULL;
	summary->status = choose(status_names, status);
	summary->action = choose(action_names, action);
	return !rest && summary->status && job_id_is_valid(summary->job) ? g_steal_pointer(&summary) : NULL;
}

json_t *job_summary_details(const JobSummary *summary)
{
	g_autoptr(json_t) details = json_loads(summary->details, 0, NULL);
	json_t *record = json_object();

	json_object_update(record, details);
	record_job_set(record, summary->job);
	record_name_set(record, summary->name);
	record_status_set(record, summary->status);
	return record;
}

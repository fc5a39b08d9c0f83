#include "cli/commands/build_farm.h"

#include "base/child.h"
#include "base/interrupt.h"
#include "cli/view/farm_console.h"
#include "cli/view/farm_table.h"
#include "cli/view/plan.h"
#include "cli/view/print.h"
#include "cli/view/summary.h"
#include "driver/farm/farm.h"
#include "driver/farm/survey/survey.h"
#include "model/record.h"

enum {
	STEPS_SHOWN = 20
};

typedef struct {
	FarmObserver observer;
	FarmConsole *console;
	json_t *records; /* only for --json */
	bool is_lone;
} Display;

void farm_flags_clear(FarmFlags *flags)
{
	g_free(flags->local_repo);
}

bool build_farm_is_wanted(const BuildOptions *options, const FarmFlags *flags)
{
	const char *folder = *options->operands;

	return flags->local_repo || (options->hosts && options->hosts[1]) ||
	       (folder && (options->operands[1] || survey_is_folder_of_recipes(folder)));
}

BuildSettings build_options_settings(const BuildOptions *options, const Profile *profile)
{
	return (BuildSettings){ profile, options->ports,   (const char *const *)options->install,
				NULL,	 options->options, options->output };
}

GPtrArray *build_farm_hosts(const BuildOptions *options, GError **error)
{
	g_autoptr(GPtrArray) hosts = g_ptr_array_new_with_free_func((GDestroyNotify)host_free);

	for (const char *const *name = options->hosts ? (const char *const *)options->hosts
						      : STRINGS("local");
	     *name; name++) {
		Host *host = host_find(*name, options->agent_path, error);

		if (!host)
			return NULL;
		g_ptr_array_add(hosts, host);
	}
	return g_steal_pointer(&hosts);
}

Profile *build_farm_profile(const BuildOptions *options, const GPtrArray *hosts, GError **error)
{
	for (guint i = 0;; i++) {
		g_autoptr(Connection) connection = connection_new(hosts->pdata[i], NULL);
		Profile *profile = build_options_profile(options, connection, error);

		if (profile || i == hosts->len - 1 || !error_is(*error, ERROR_HOST))
			return profile;
		g_clear_error(error);
	}
}

static void on_planned(FarmObserver *observer, const json_t *plan)
{
	Display *display = (Display *)observer;
	size_t held = json_array_size(json_object_get(plan, "held"));

	display->is_lone = held + json_array_size(json_object_get(plan, "steps")) == 1;
	farm_console_hold(display->console);
	plan_print_held(stderr, plan);
	plan_print_problems(stderr, plan);
	farm_console_release(display->console);
}

static void on_collected(FarmObserver *observer, const json_t *record, const char *output)
{
	Display *display = (Display *)observer;
	g_autofree char *time = print_duration(record_seconds(record));

	if (display->records)
		json_array_append(display->records, (json_t *)record);
	if (record_status(record) == STATUS_OK && !display->is_lone) {
		reporter_step(observer->reporter, "Built %s in %s (job %s)", record_name(record), time,
			      record_job(record));
		return;
	}
	farm_console_hold(display->console);
	summary_print(record, output);
	farm_console_release(display->console);
}

static void on_detached(FarmObserver *observer, const json_t *record)
{
	Display *display = (Display *)observer;

	if (display->records)
		json_array_append(display->records, (json_t *)record);
}

static void on_tick(FarmObserver *observer, const json_t *view)
{
	farm_console_show(((Display *)observer)->console, view);
}

static void print_outcome(const json_t *plan)
{
	g_autoptr(json_t) counts =
		json_pack("{si}", "up to date", (int)json_array_size(json_object_get(plan, "held")));
	unsigned troubles = 0;

	document_each(cycle, json_object_get(plan, "cycles"))
		document_set_integer(counts, "blocked",
				     document_integer(counts, "blocked") + (int64_t)json_array_size(cycle));
	document_each(step, json_object_get(plan, "steps"))
		document_set_integer(counts, document_text(step, "state"),
				     document_integer(counts, document_text(step, "state")) + 1);

	g_autofree char *text = farm_table_counts(counts);
	print(stderr, "%s==>" PLAIN BOLD " %s" PLAIN "\n", document_integer(plan, "status") ? RED : GREEN,
	      text);
	for (const char *const *state = STRINGS("failed", "blocked"); *state; state++)
		document_each(step, json_object_get(plan, "steps"))
			if (g_str_equal(document_text(step, "state"), *state) && troubles++ < STEPS_SHOWN)
				print(stderr, "    %-8s %s: %s\n", *state, document_text(step, "pkgbase"),
				      document_text(step, "reason"));
	if (troubles > STEPS_SHOWN)
		print(stderr, "    and %u more\n", troubles - STEPS_SHOWN);
	if (document_integer(counts, "running") || document_integer(counts, "queued") ||
	    document_integer(counts, "waiting"))
		print(stderr, "    The jobs go on. Run the same command again to collect them and to build "
			      "the rest,\n"
			      "    or stop one with 'pkgferry cancel JOB'; 'pkgferry jobs' lists them.\n");
}

static void print_open_jobs(const json_t *plan)
{
	document_each(step, json_object_get(plan, "steps"))
		if (g_strv_contains(STRINGS("running", "queued"), document_text(step, "state")))
			print(stdout, "%s\n", document_text(step, "job"));
}

static int run(const FarmOptions *farm, bool json, GError **error)
{
	g_autoptr(json_t) records = json_array();
	FarmConsole *console = farm_console_new(json || farm->detach ? stderr : stdout);
	Display display = { { farm_console_reporter(console), on_planned, on_collected, on_detached,
			      on_tick },
			    console,
			    json ? records : NULL };
	g_autoptr(json_t) plan = farm_run(farm, &display.observer, error);

	farm_console_free(console);
	if (!plan)
		return ERROR_HOST;

	int status = (int)document_integer(plan, "status");
	g_autoptr(GError) interrupt = NULL;
	if (!display.is_lone ||
	    !g_str_equal(document_text(json_array_get(json_object_get(plan, "steps"), 0), "state"), "built"))
		print_outcome(plan);
	if (json) {
		g_autoptr(json_t) document = json_pack("{sO sO}", "jobs", records, "plan", plan);
		print_json(document);
	} else if (farm->detach) {
		print_open_jobs(plan);
	}
	return interrupt_check(&interrupt) ? status : error_exit_status(interrupt);
}

int build_farm(const BuildOptions *options, const FarmFlags *flags, GError **error)
{
	const char *pkgdest = g_getenv("PKGDEST");
	bool has_output = options->output || (pkgdest && *pkgdest);

	if (flags->slots < 0)
		return error_set(error, ERROR_INPUT, "--slots cannot be %d\nGive a positive number.",
				 flags->slots);
	interrupt_catch();

	g_autoptr(GPtrArray) hosts = build_farm_hosts(options, error);
	g_autoptr(Profile) profile = hosts ? build_farm_profile(options, hosts, error) : NULL;
	g_autofree char *output =
		profile && has_output ? build_options_output(options->output, NULL, error) : NULL;
	if (!profile || (has_output && !output))
		return ERROR_INPUT;

	const FarmOptions farm = {
		.settings = build_options_settings(options, profile),
		.hosts = hosts,
		.folders = *options->operands ? (const char *const *)options->operands : STRINGS("."),
		.local_repo = flags->local_repo,
		.output = output,
		.slots = flags->slots,
		.rebuild = flags->rebuild,
		.detach = options->detach,
	};
	return run(&farm, options->json, error);
}

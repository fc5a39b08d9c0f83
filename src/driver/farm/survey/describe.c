#include "driver/farm/survey/survey.h"

#include <string.h>

#include "driver/farm/ingredients.h"
#include "model/record.h"
#include "model/request.h"
#include "port/port_patch.h"
#include "recipe/srcinfo.h"

enum {
	READERS_A_HOST = 4,
	PATIENCE = 30,
	LOG_TAIL_SIZE = 2000,
};

typedef struct {
	BuildSettings settings;
	Reporter *reporter;
	GAsyncQueue *unread; /* of Recipes */
	int done, total;
} Reading;

/* One thread with one connection. */
typedef struct {
	Capture log; /* the end of the last describe job's */
	Reading *reading;
	const Host *host;
	GThread *thread;
	GError *error;
} Reader;

/* A host's first job makes the base root, which takes a while. */
static void on_progress(Reporter *reporter, const char *label, int64_t done, int64_t total)
{
	if (label)
		reporter_progress(((Reader *)reporter)->reading->reporter, label, done, total);
}

/* The request takes it along, so that the host that builds need not ask makepkg again. */
static void take_srcinfo(Recipe *recipe, const char *key, const char *text, GError **error)
{
	recipe->srcinfo = srcinfo_parse(text, strlen(text), error);
	if (!recipe->srcinfo)
		return;
	request_described_recipe_set(recipe->request, key);
	request_described_srcinfo_set(recipe->request, text);
}

/* What programs said in the log's last step, between its heading and the job's own error. */
static char *find_complaints(const GString *log, const char *own_error)
{
	g_autofree char *text = g_utf8_make_valid(log->str, (gssize)log->len);
	char *end = *own_error ? g_strrstr(text, own_error) : NULL;

	while (end && end > text && *end != '\n')
		end--;
	if (end)
		*end = '\0';

	g_auto(GStrv) steps = g_regex_split_simple("^==> .*\\.\\.\\.$", text, G_REGEX_MULTILINE, 0);
	return g_strstrip(g_strdup(*steps ? steps[g_strv_length(steps) - 1] : ""));
}

/* In a build the recipe still gets a step, so that it fails with a log and blocks what needs it. */
static void take_fault(Recipe *recipe, const json_t *record, const GString *log)
{
	const char *name = request_name(recipe->request);
	g_autofree char *text = g_strdup_printf("pkgbase = %1$s\npkgver = 0\npkgrel = 0\npkgname = %1$s\n",
						srcinfo_name_is_valid(name) ? name : "recipe");
	const char *message = record_error_message(record);
	g_autofree char *summary = g_strndup(message, error_summary_length(message));
	g_autofree char *complaints = find_complaints(log, summary);

	recipe->srcinfo = srcinfo_parse(text, strlen(text), NULL);
	g_set_error(&recipe->fault, FERRY_ERROR, record_exit_status(record), "%s: %s%s%s%s", recipe->folder,
		    summary, *complaints ? "\n" : "", complaints, message + strlen(summary));
}

static bool describe(Reader *reader, Recipe *recipe, Connection *connection, GError **error)
{
	g_autofree char *key = request_recipe_digest(recipe->request);
	g_autofree char *cached = srcinfo_cache_find(key);

	if (cached)
		take_srcinfo(recipe, key, cached, NULL);
	if (recipe->srcinfo)
		return true;

	g_string_truncate(reader->log.text, 0);
	g_autoptr(json_t) request = json_deep_copy(recipe->request);
	request_sources_set(request, NULL);
	g_autoptr(json_t) record = build_request_describe(request, connection, error);
	if (!record)
		return false;
	if (record_exit_status(record) == ERROR_HOST)
		return error_set(error, ERROR_HOST, "on %s: %s", host_label(reader->host),
				 record_error_message(record));
	if (record_status(record) != STATUS_OK) {
		take_fault(recipe, record, reader->log.text);
		return true;
	}

	const char *text = record_srcinfo(record);
	take_srcinfo(recipe, key, text, error);
	return recipe->srcinfo && srcinfo_cache_add(key, text, error);
}

static bool read_recipe(Reader *reader, Recipe *recipe, Connection *connection, GError **error)
{
	const Reading *reading = reader->reading;

	/* Another reader may have begun it. */
	g_clear_pointer(&recipe->request, json_decref);
	g_clear_pointer(&recipe->ingredients, json_decref);
	g_clear_pointer(&recipe->srcinfo, srcinfo_free);
	recipe->request = build_request_new(&reading->settings, recipe->folder, connection, error);
	if (!recipe->request)
		return false;
	if (!describe(reader, recipe, connection, error))
		return false;
	g_autofree char *version = srcinfo_version(recipe->srcinfo);
	recipe->ingredients = ingredients_of_request(recipe->request, version);
	request_name_set(recipe->request, srcinfo_pkgbase(recipe->srcinfo));
	request_twin_profile_set(recipe->request, NULL);
	return true;
}

/* Moves the error to the recipe, if another host would do no better. */
static bool blame_recipe(Recipe *recipe, GError **error)
{
	if (!error_is(*error, ERROR_INPUT) && !error_is(*error, ERROR_FAILED))
		return false;
	recipe->fault = g_steal_pointer(error);
	return true;
}

/* After an error it leaves the recipe to the others. */
static void *read_recipes(void *data)
{
	Reader *reader = data;
	Reading *reading = reader->reading;
	g_autoptr(Connection) connection = connection_new(reader->host, &reader->log.reporter);

	connection_set_patience(connection, MIN(PATIENCE, connection_default_patience()));
	for (Recipe *recipe; (recipe = g_async_queue_try_pop(reading->unread));) {
		if (!read_recipe(reader, recipe, connection, &reader->error) &&
		    !blame_recipe(recipe, &reader->error)) {
			g_async_queue_push_front(reading->unread, recipe);
			break;
		}
		reporter_progress(reading->reporter, "reading recipes",
				  g_atomic_int_add(&reading->done, 1) + 1, reading->total);
	}
	return NULL;
}

static void reader_free(Reader *reader)
{
	capture_clear(&reader->log);
	g_clear_error(&reader->error);
	g_free(reader);
}

/* Hosts take turns, so that a few recipes are spread over them. */
static GPtrArray *make_readers(Reading *reading, const GPtrArray *hosts)
{
	GPtrArray *readers = g_ptr_array_new_with_free_func((GDestroyNotify)reader_free);

	for (int turn = 0; turn < READERS_A_HOST; turn++) {
		for (guint i = 0; i < hosts->len; i++) {
			const FarmHost *host = hosts->pdata[i];
			Reader reader = { capture_tail(LOG_TAIL_SIZE, NULL), reading, host->host };

			if (host->place.is_lost || (turn && turn >= inventory_cpus(host->inventory)))
				continue;
			reader.log.reporter.progress = on_progress;
			g_ptr_array_add(readers, g_memdup2(&reader, sizeof(reader)));
		}
	}
	return readers;
}

/* A reader that failed is dropped. Returns false if that is no use, because the fault is not its host's. */
static bool run_readers(Reading *reading, GPtrArray *readers, GError **last_error)
{
	guint count = MIN(readers->len, (guint)g_async_queue_length(reading->unread));
	bool is_hopeless = false;

	for (guint i = 0; i < count; i++)
		((Reader *)readers->pdata[i])->thread =
			g_thread_new("reader", read_recipes, readers->pdata[i]);
	for (guint i = count; i-- > 0;) {
		Reader *reader = readers->pdata[i];

		g_thread_join(reader->thread);
		if (!reader->error || is_hopeless)
			continue;
		is_hopeless = !error_is(reader->error, ERROR_HOST) && !error_is(reader->error, ERROR_LINK);
		g_clear_error(last_error);
		*last_error = g_steal_pointer(&reader->error);
		g_ptr_array_remove_index(readers, i);
	}
	return !is_hopeless;
}

bool survey_describe(Survey *survey, const BuildSettings *settings, const GPtrArray *hosts,
		     const char *const own_folders[2], Reporter *reporter, GError **error)
{
	g_autoptr(GAsyncQueue) unread = g_async_queue_new();
	Reading reading = { *settings, reporter, unread, .total = (int)survey->recipes->len };
	g_autoptr(GPtrArray) readers = make_readers(&reading, hosts);
	g_autoptr(GError) fault = NULL;

	reading.settings.local_repo = own_folders[0];
	reading.settings.output = own_folders[1];
	reporter_step(reporter, "Reading %d recipe%s...", reading.total, reading.total == 1 ? "" : "s");
	for (guint i = 0; i < survey->recipes->len; i++)
		g_async_queue_push(unread, survey->recipes->pdata[i]);
	while (g_async_queue_length(unread) > 0 && readers->len && run_readers(&reading, readers, &fault))
		;
	reporter_progress(reporter, NULL, 0, 0);
	if (g_async_queue_length(unread) > 0) {
		g_propagate_error(error, g_steal_pointer(&fault));
		return false;
	}
	if (!survey_index(survey, error))
		return false;
	for (guint i = 0; i < survey->recipes->len; i++)
		port_warn_of_misnamed(settings->profile, survey->ports,
				      srcinfo_pkgbase(((Recipe *)survey->recipes->pdata[i])->srcinfo),
				      reporter);
	return true;
}

#include "report/replays.h"

#include "base/digest.h"
#include "base/files.h"
#include "model/profile.h"
#include "model/public_record.h"
#include "report/site.h"
#include "root/packages.h"
#include "store/store.h"

#define MAY_BE_SECRET "it may hold a secret"

typedef struct {
	const char *folder;
	GHashTable *published;
	GHashTable *makers; /* the digest of a package to the Summary of the job that built it */
	/* Of the job at hand. */
	json_t *offered, *withheld;
	GError *fault;
} Publisher;

static bool is_file(const char *path, const File *file)
{
	g_autofree char *sha256 = file_size(path) == file->size ? digest_of_file(path, NULL) : NULL;

	return g_strcmp0(sha256, file->sha256) == 0;
}

/* In the driver's store, or else beside the record of the job that built it. */
static char *find_file(const Publisher *publisher, const File *file)
{
	const Summary *maker = g_hash_table_lookup(publisher->makers, file->sha256);

	if (store_verify(file->sha256))
		return store_path(file->sha256);
	g_autofree char *path = maker && file_name_is_plain(file->name)
					? g_build_filename(maker->folder, file->name, NULL)
					: NULL;
	return path && is_file(path, file) ? g_steal_pointer(&path) : NULL;
}

static bool may_hold_secret(const char *path)
{
	g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, NULL);

	return !file ||
	       secrets_may_hold(g_mapped_file_get_contents(file) ?: "", g_mapped_file_get_length(file));
}

/* A package may hold whatever its build was given. */
static bool is_private_package(const Publisher *publisher, const File *file)
{
	const Summary *maker = g_hash_table_lookup(publisher->makers, file->sha256);
	g_autoptr(json_t) record = maker ? record_load(maker->path, NULL) : NULL;

	return maker && (!record || record_private_reason(record));
}

/* Returns why not, or NULL. */
static const char *publish_file(Publisher *publisher, const File *file, bool is_package)
{
	if (g_hash_table_contains(publisher->published, file->sha256))
		return NULL;
	if (is_package && is_private_package(publisher, file))
		return "its own build was given private files or settings";
	g_autofree char *target = g_build_filename(publisher->folder, file->sha256, NULL);
	g_autofree char *partial = g_strconcat(target, ".part", NULL);
	bool is_there = file_size(target) == file->size;
	g_autofree char *path = is_there ? g_strdup(target) : find_file(publisher, file);

	if (!path)
		return "the publisher no longer has it";
	if (!is_package && may_hold_secret(path))
		return MAY_BE_SECRET;
	if (!is_there && !publisher->fault && folder_remove(partial, &publisher->fault) &&
	    file_copy(path, partial, 0644, &publisher->fault))
		file_rename(partial, target, &publisher->fault);
	g_hash_table_add(publisher->published, g_strdup(file->sha256));
	return NULL;
}

static void withhold(Publisher *publisher, const char *kind, const char *name, const char *why)
{
	json_array_append_new(publisher->withheld,
			      json_pack("{ss ss ss}", "kind", kind, "name", name, "why", why));
}

/* `why_not` may be NULL. */
static void offer(Publisher *publisher, const char *kind, const File *file, const char *why_not)
{
	if (!digest_is_valid(file->sha256))
		return;
	if (!why_not)
		why_not = publish_file(publisher, file, g_str_equal(kind, "package"));
	if (why_not)
		withhold(publisher, kind, file->name, why_not);
	else
		json_array_append_new(publisher->offered, file_entry_new(file));
}

static void offer_tree(Publisher *publisher, const char *kind, const json_t *tree, const char *why_not)
{
	files_each(file, tree)
		offer(publisher, kind, &file, why_not);
}

/* Sources and the distribution's packages come from their servers, and the rules are the replayer's own. */
static void offer_inputs(Publisher *publisher, const json_t *record)
{
	const json_t *request = record_request(record);
	const char *why_not = NULL;

	files_each(source, record_sources(record)) {
		/* The record does not know the secret, which any file of the recipe may have put into the
		 * URL. */
		if (secrets_are_hidden(source.url ?: ""))
			why_not = MAY_BE_SECRET;
		if (g_str_equal(source.origin, "driver") &&
		    !g_regex_match_simple("^(https?|ftp)://", source.url ?: "", 0, 0))
			withhold(publisher, "source", source.name, "no server has it");
	}
	offer_tree(publisher, "recipe", request_recipe(request), why_not);
	offer_tree(publisher, "port", request_port(request), why_not);
	offer_tree(publisher, "hook", request_hooks(request), NULL);
	offer_tree(publisher, "key", request_keys(request), NULL);
	offer_tree(publisher, "profile", profile_files(request_profile(request)), NULL);
	offer_tree(publisher, "package", request_install(request), NULL);
	offer_tree(publisher, "package", request_repository(request), NULL);
	offer_tree(publisher, "package", record_gpu_load_packages(record), NULL);
	packages_each(package, record_installed(record))
		if (packages_is_users_own(package.document))
			offer(publisher, "package",
			      &(File){ .name = package.file, .sha256 = package.sha256, .size = package.size },
			      NULL);
}

static const char *find_refusal(const json_t *record)
{
	if (!record || request_action(record_request(record)) != ACTION_BUILD)
		return "it is not the build of a recipe";
	if (!request_ignored(record_request(record)))
		return "its record is from an earlier pkgferry, which did not note the files that git "
		       "ignores";
	return record_private_reason(record);
}

static json_t *publish_job(Publisher *publisher, const Summary *summary, Reporter *reporter)
{
	g_autoptr(json_t) record = record_load(summary->path, NULL);
	const char *refusal = find_refusal(record);

	if (refusal) {
		const char *ignored =
			json_string_value(json_array_get(request_ignored(record_request(record)), 0));
		reporter_warn(reporter, "%s gets no replay: %s%s%s", document_text(summary->shown, "name"),
			      refusal, ignored ? "; git ignores " : "", ignored ?: "");
		return json_pack("{ss}", "refusal", refusal);
	}
	g_autoptr(json_t) copy = record_public_copy(record);
	char *name = g_strconcat(summary->stem, SITE_RECORD_SUFFIX, NULL);
	g_autofree char *path = g_build_filename(publisher->folder, name, NULL);

	g_hash_table_add(publisher->published, name);
	publisher->offered = record_offered_open(copy);
	json_array_clear(publisher->offered);
	publisher->withheld = json_array();
	offer_inputs(publisher, copy);
	g_autofree char *text = json_dumps(copy, JSON_COMPACT | JSON_REAL_PRECISION(15));
	if (!publisher->fault)
		file_write(path, text, -1, 0644, &publisher->fault);
	if (json_array_size(publisher->withheld))
		reporter_warn(reporter,
			      "the site withholds %zu of the files for a replay of %s; its page names them",
			      json_array_size(publisher->withheld), document_text(summary->shown, "name"));
	return json_pack("{ss+ so}", "record", SITE_REPLAY_FOLDER "/", name, "withheld", publisher->withheld);
}

bool replays_publish(const ReportSettings *settings, const Inputs *found, GHashTable *published,
		     Reporter *reporter, GError **error)
{
	g_autofree char *folder = g_build_filename(settings->output, SITE_REPLAY_FOLDER, NULL);
	g_autoptr(GHashTable) makers = g_hash_table_new(g_str_hash, g_str_equal);
	Publisher publisher = { folder, published, makers };

	if (settings->replays == REPLAYS_NONE)
		return true;
	if (!folder_make(folder, error))
		return false;
	for (guint i = 0; i < found->summaries->len; i++)
		files_each(artifact, record_artifacts(((Summary *)found->summaries->pdata[i])->record))
			if (artifact.sha256)
				g_hash_table_insert(makers, (char *)artifact.sha256,
						    found->summaries->pdata[i]);
	for (guint i = 0; i < found->summaries->len && !publisher.fault; i++) {
		Summary *summary = found->summaries->pdata[i];
		Status status = record_status(summary->shown);
		if (summary->is_newest && (status == STATUS_FAILED || (settings->replays == REPLAYS_ALL &&
								       record_is_finished(summary->shown))))
			json_object_set_new(summary->shown, "replay",
					    publish_job(&publisher, summary, reporter));
	}
	if (publisher.fault)
		g_propagate_error(error, publisher.fault);
	return !publisher.fault;
}

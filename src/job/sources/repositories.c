/* Sources under version control. A shared mirror is only ever written from a root that holds the profile's
 * own packages and nothing of any recipe. */

#include <unistd.h>

#include "base/files.h"
#include "job/folder.h"
#include "job/sources/sources.h"
#include "root/mirror.h"
#include "sandbox/network.h"
#include "store/errands.h"
#include "store/offline.h"
#include "store/store.h"
#include "store/tree.h"

#define PACKED_CLONE SANDBOX_RUN "/clone.tar"

enum {
	ANSWER_LIMIT = 64 * 1024,
	STATUS_NOT_UPDATED = 75, /* of sources.sh */
};

typedef struct {
	Job *job;
	const Source *source;
	const char *pin;  /* "" if none */
	Profile *profile; /* the host's own architecture if possible, since an emulated git is slow */
	char *mirror;	  /* the name of the one that was used, or NULL */
	Root *tools;	  /* NULL: the job's root fetches, into the job's /srcdest only */
} Fetch;

static void fetch_clear(Fetch *fetch)
{
	g_free(fetch->mirror);
	g_clear_pointer(&fetch->tools, root_free);
	g_clear_pointer(&fetch->profile, profile_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fetch, fetch_clear)

static const char *client_package(const char *protocol)
{
	static const char *const packages[][2] = { { "hg", "mercurial" },
						   { "svn", "subversion" },
						   { "bzr", "breezy" } };

	for (size_t i = 0; i < G_N_ELEMENTS(packages); i++)
		if (g_str_equal(protocol, packages[i][0]))
			return packages[i][1];
	return protocol;
}

static bool is_in_recipe(const Fetch *fetch)
{
	g_autofree char *startdir = job_work_path(fetch->job->id, "startdir");
	g_autofree char *path = g_build_filename(startdir, fetch->source->name, NULL);

	return file_exists(path);
}

/* What a path means depends on the job's binds, and makepkg prefers a clone in the recipe's folder. */
static bool is_shareable(const Fetch *fetch)
{
	g_autofree char *url = source_repository(fetch->source);

	return !is_in_recipe(fetch) &&
	       g_regex_match_simple("^((https?|git|svn|bzr)://|lp:)", url, G_REGEX_RAW, 0);
}

static bool assemble_tools(Fetch *fetch, json_t *profile_document, GError **error)
{
	Job *job = fetch->job;

	g_clear_pointer(&fetch->profile, profile_free);
	fetch->profile = profile_from_document(profile_document, error);
	if (!fetch->profile)
		return false;
	fetch->profile->is_offline = job->options.offline;
	const RootSource source = { fetch->profile, &job->identity, &job->features,
				    .reporter = job->reporter };
	g_auto(GStrv) base_names = profile_get_list(fetch->profile, "profile", "Base");
	g_autoptr(Root) base = root_assemble(
		&source, NULL, *base_names ? (const char *const *)base_names : STRINGS("base-devel"), error);
	if (base)
		fetch->tools =
			root_assemble(&source, base, STRINGS(client_package(fetch->source->protocol)), error);
	return fetch->tools != NULL;
}

static void find_tools(Fetch *fetch)
{
	Job *job = fetch->job;
	json_t *native = request_twin_profile(job->request);
	bool is_emulated = !machine_is_native(job->profile->machine, machine_host_name());
	g_autoptr(GError) fault = NULL;

	if (is_emulated && json_is_object(native) && assemble_tools(fetch, native, NULL))
		return;
	if (!assemble_tools(fetch, job->profile->document, &fault))
		reporter_warn(job->reporter, "no mirror of %s is kept: %.*s", fetch->source->name,
			      error_summary_length(fault->message), fault->message);
}

static Sandbox *open_sandbox(const Fetch *fetch, const char *srcdest, GError **error)
{
	Job *job = fetch->job;

	if (!fetch->tools)
		return job_sandbox(job, job->root, error);
	g_autoptr(Sandbox) sandbox = sandbox_new(&job->identity, &job->features, fetch->profile->machine);
	sandbox_setenv(sandbox, "PATH", "/usr/bin");
	sandbox_setenv(sandbox, "HOME", "/tmp");
	sandbox_setenv(sandbox, "USER", "builduser");
	sandbox_mount(sandbox, MOUNT_WRITABLE, srcdest, "/srcdest");
	return copy_use(job->copy, fetch->tools, sandbox, error) ? g_steal_pointer(&sandbox) : NULL;
}

static bool run_fetch(const Fetch *fetch, const char *srcdest, const char *entry, GError **error)
{
	const Source *source = fetch->source;
	g_autoptr(Sandbox) sandbox = open_sandbox(fetch, srcdest, error);

	if (!sandbox)
		return false;
	sandbox->as_root = fetch->tools != NULL;
	/* The recipe has written to the builder's home, and a clone of its own can name commands to run. */
	sandbox_setenv(sandbox, "HOME", "/tmp");
	/* As for a download, which runs no code of the recipe either. */
	if (is_shareable(fetch) && !fetch->job->options.offline)
		network_open(sandbox, SANDBOX_NETWORK_HOST);
	else if (fetch->job->options.network != NETWORK_OFF)
		job_sandbox_connect(fetch->job, sandbox);
	int status = source_script_run(sandbox, STRINGS("fetch", source->protocol, entry, fetch->pin),
				       fetch->job->reporter, error);
	if (status <= 0)
		return status == 0;
	if (status == STATUS_NOT_UPDATED && fetch->job->options.offline)
		return true;
	if (status == STATUS_NOT_UPDATED)
		return error_set(error, ERROR_FAILED | CAUSE_DOWNLOAD_FAILED,
				 "cannot update %s, and the clone at hand may be out of date\n%s, or pin a "
				 "commit or a tag that the clone has. --offline takes the clone as it is.",
				 source->url,
				 is_shareable(fetch) ? "Check the host's network"
						     : "Remove the clone from the recipe's folder");
	return error_set(
		error, ERROR_FAILED | CAUSE_DOWNLOAD_FAILED,
		"cannot fetch %s\nCheck the URL and the host's network, and that makedepends has %s. The "
		"sandbox has none of your keys or passwords.",
		source->url, client_package(source->protocol));
}

static bool fetch_through_mirror(Fetch *fetch, const char *srcdest, GError **error)
{
	Job *job = fetch->job;
	const Source *source = fetch->source;
	g_autofree char *url = source_repository(source);
	g_autofree char *entry = g_strconcat(MIRROR_NAME "::", source->url, NULL);
	g_autofree char *copy = g_build_filename(srcdest, source->name, NULL);
	fetch->mirror = mirror_name(source->protocol, url, &job->identity);
	g_autoptr(Mirror) mirror =
		mirror_take(fetch->mirror, url, job->options.offline || g_str_equal(source->protocol, "git"),
			    &job->identity, job->reporter, error);

	return mirror && (job->options.offline || run_fetch(fetch, mirror->folder, entry, error)) &&
	       mirror_seal(mirror, error) && mirror_copy(mirror, copy, &job->identity, error);
}

static json_t *ask_for_clone(const Job *job, const Source *source, GError **error)
{
	json_t *item = json_object();

	errand_url_set(item, source->url);
	errand_pin_set(item, source_pin(job, source).commit);
	return errands_ask_one(ERRAND_CLONE, NULL, item, false, error);
}

static bool replace_mirror(const Mirror *mirror, const json_t *tree, const Identity *identity, GError **error)
{
	g_autofree char *clone = g_build_filename(mirror->folder, MIRROR_NAME, NULL);

	if (!folder_remove(clone, error) ||
	    !tree_write(tree, mirror->folder, identity->root_uid, identity->root_gid, error))
		return false;
	files_each(file, tree) {
		g_autofree char *path = g_build_filename(mirror->folder, file.name, NULL);
		if (g_str_has_suffix(path, "/" ERRAND_PLACEHOLDER))
			unlink(path);
	}
	return true;
}

/* The driver's clone becomes the host's mirror, from which a bundle is packed too. */
static bool take_from_driver(Fetch *fetch, const json_t *sent, const char *srcdest, GError **error)
{
	Job *job = fetch->job;
	g_autofree char *url = source_repository(fetch->source);
	g_autofree char *copy = g_build_filename(srcdest, fetch->source->name, NULL);
	fetch->mirror = mirror_name(fetch->source->protocol, url, &job->identity);
	g_autoptr(Mirror) mirror =
		mirror_take(fetch->mirror, url, false, &job->identity, job->reporter, error);

	return mirror && replace_mirror(mirror, errand_files(sent), &job->identity, error) &&
	       mirror_seal(mirror, error) && mirror_copy(mirror, copy, &job->identity, error);
}

/* Returns the commit that the job's copy now gives, "" if it gives none, or NULL on an error. */
static char *settle(const Fetch *fetch, const char *srcdest, GError **error)
{
	g_autoptr(Sandbox) sandbox = open_sandbox(fetch, srcdest, error);
	g_auto(Capture) answer = capture_head(ANSWER_LIMIT);
	g_autoptr(GRegex) pattern =
		g_regex_new("^commit=([0-9a-f.]{1,64})$", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	const Source *source = fetch->source;

	if (!sandbox ||
	    source_script_run(sandbox, STRINGS("settle", source->protocol, source->entry, fetch->pin),
			      &answer.reporter, error) < 0)
		return NULL;
	if (g_regex_match(pattern, answer.text->str, 0, &match))
		return g_match_info_fetch(match, 1);
	reporter_output(fetch->job->reporter, answer.text->str, answer.text->len);
	return g_strdup("");
}

/* The digest of the clone that came from $SRCDEST or with a bundle, or NULL. */
static const char *packed_clone(const Fetch *fetch)
{
	return file_from_json(tree_find(request_repositories(fetch->job->request), fetch->source->label))
		.sha256;
}

static bool unpack_clone(const Fetch *fetch, const char *srcdest, GError **error)
{
	g_autoptr(Sandbox) sandbox = open_sandbox(fetch, srcdest, error);
	g_autofree char *stored = store_path(packed_clone(fetch));

	g_autofree char *lent = sandbox ? job_work_lend(fetch->job->id, stored, error) : NULL;

	if (!lent)
		return false;
	sandbox_mount(sandbox, MOUNT_READ_ONLY, lent, PACKED_CLONE);
	int status = source_script_run(sandbox, STRINGS("unpack", PACKED_CLONE, fetch->source->name),
				       fetch->job->reporter, error);
	return status == 0 || (status > 0 && error_set(error, ERROR_HOST,
						       "cannot unpack the clone of %s\nMake the bundle anew.",
						       fetch->source->url));
}

static bool has_mirror(const Fetch *fetch)
{
	g_autofree char *url = source_repository(fetch->source);
	g_autofree char *name = mirror_name(fetch->source->protocol, url, &fetch->job->identity);

	return is_shareable(fetch) && mirror_is_whole(name);
}

bool source_repository_is_remote(const Job *job, const Source *source)
{
	const Fetch fetch = { (Job *)job, source };
	g_autofree char *url = source_repository(source);

	if (packed_clone(&fetch) || is_in_recipe(&fetch) || offline_allows(url))
		return false;
	g_autoptr(json_t) sent =
		errands_current() && is_shareable(&fetch) ? ask_for_clone(job, source, NULL) : NULL;
	return !sent && !has_mirror(&fetch);
}

/* Whether the job's copy has what the source pins, so that no server could add to it. */
static bool is_fixed(const Fetch *fetch, const char *srcdest)
{
	g_autoptr(Sandbox) sandbox = open_sandbox(fetch, srcdest, NULL);
	const Source *source = fetch->source;

	return sandbox &&
	       source_script_run(sandbox, STRINGS("is_fixed", source->protocol, source->entry, fetch->pin),
				 NULL, NULL) == 0;
}

static bool obtain(Fetch *fetch, const char *srcdest, GError **error)
{
	g_autofree char *planted = g_build_filename(srcdest, fetch->source->name, NULL);
	bool is_offline = fetch->job->options.offline;

	if (!folder_remove(planted, error))
		return false;
	if (packed_clone(fetch)) {
		if (!unpack_clone(fetch, srcdest, error))
			return false;
		/* Offline, the user's clone stands for its server. */
		if (is_fixed(fetch, srcdest) ||
		    (is_offline && !(has_mirror(fetch) && (*fetch->pin || source_is_fixed(fetch->source)))))
			return true;
		reporter_note(fetch->job->reporter, "The clone that was sent lacks that commit");
		if (!folder_remove(planted, error))
			return false;
	}
	if (is_shareable(fetch) && errands_current()) {
		bool has_other = is_offline && has_mirror(fetch);
		g_autoptr(json_t) sent = ask_for_clone(fetch->job, fetch->source, has_other ? NULL : error);
		if (sent || !has_other)
			return sent && take_from_driver(fetch, sent, srcdest, error);
	}
	if (is_shareable(fetch) && !is_offline)
		find_tools(fetch);
	return fetch->tools || (is_offline && has_mirror(fetch))
		       ? fetch_through_mirror(fetch, srcdest, error)
		       : run_fetch(fetch, srcdest, fetch->source->entry, error);
}

/* With --allow-drift, a pinned commit that is gone gives way to the present one. */
static char *settle_or_drift(Fetch *fetch, const char *srcdest, GError **error)
{
	g_autofree char *commit = settle(fetch, srcdest, error);

	if (!commit || !*fetch->pin || g_str_equal(commit, fetch->pin) ||
	    !request_allows_drift(fetch->job->request))
		return g_steal_pointer(&commit);
	reporter_warn(fetch->job->reporter, "%s no longer has the commit %s", fetch->source->name,
		      fetch->pin);
	fetch->pin = "";
	return settle(fetch, srcdest, error);
}

static bool provide(Fetch *fetch, GHashTable *entries, GError **error)
{
	const Source *source = fetch->source;
	g_autofree char *srcdest = job_work_path(fetch->job->id, "srcdest");

	if (!obtain(fetch, srcdest, error))
		return false;
	g_autofree char *commit = settle_or_drift(fetch, srcdest, error);
	if (!commit)
		return false;
	if (fetch->job->options.offline && (!*commit || (*fetch->pin && !g_str_equal(commit, fetch->pin))))
		return offline_lacks(error, "commit", "%s of %s", *fetch->pin ? fetch->pin : source->url,
				     source->label);
	if (*fetch->pin && !g_str_equal(commit, fetch->pin))
		return error_set(error, ERROR_HOST,
				 "%s no longer gives the recorded commit %s\nPass --allow-drift to build "
				 "what it gives now.",
				 source->url, fetch->pin);
	if (!*commit)
		return error_set(
			error, ERROR_FAILED,
			"%s names no commit of that repository\nCorrect the branch, tag or commit after '#'.",
			source->url);
	reporter_note(fetch->job->reporter, "%s is at %s", source->name, commit);
	g_hash_table_insert(entries, source->name,
			    json_pack("{ss so ss ss ss*}", "name", source->label, "url",
				      document_new_string(source->url), "origin", source->protocol, "commit",
				      commit, "mirror", fetch->mirror));
	return true;
}

bool source_repositories_provide(Job *job, const GPtrArray *sources, GHashTable *entries, GError **error)
{
	for (guint i = 0; i < sources->len; i++) {
		const Source *source = sources->pdata[i];
		if (source->kind != SOURCE_VCS)
			continue;
		reporter_step(job->reporter, "Fetching the repository %s...", source->name);
		g_auto(Fetch) fetch = { job, source, source_pin(job, source).commit ?: "" };
		if (!provide(&fetch, entries, error))
			return false;
	}
	return true;
}

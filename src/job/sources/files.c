/* Sources that are files: from the recipe, from the driver, or downloaded through the store. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/files.h"
#include "job/folder.h"
#include "job/sources/sources.h"
#include "store/download.h"
#include "store/errands.h"
#include "store/offline.h"
#include "store/store.h"
#include "store/tree.h"

#define CHECKSUM_ADVICE                                                                                      \
	"If the file is the right one, correct its checksum in the PKGBUILD; updpkgsums does that."

enum {
	PKGBUILD_SIZE_LIMIT = 16 * 1024 * 1024
};

/* The URL is part of it even with a strong checksum: a recipe whose version was raised but whose checksum
 * was not must fail, and not build the old file. Without a checksum, a new version fetches anew
 * whatever the server says. */
static char *alias_for(const Job *job, const Source *source)
{
	GString *alias = g_string_new(source->url);

	for (int kind = 0; kind < CHECKSUM_KINDS; kind++)
		if (source->sums.values[kind])
			g_string_append_printf(alias, "\n%s=%s", checksum_array_name(kind),
					       source->sums.values[kind]);
	if (!source_has_checksum(source)) {
		g_autofree char *version = srcinfo_version(job->srcinfo);
		g_string_append_printf(alias, "\n%s %s", srcinfo_pkgbase(job->srcinfo), version);
	}
	return g_string_free(alias, FALSE);
}

void source_files_distrust(const Job *job, const GPtrArray *sources)
{
	for (guint i = 0; i < sources->len; i++) {
		g_autofree char *alias = alias_for(job, sources->pdata[i]);
		if (!source_has_checksum(sources->pdata[i]))
			alias_remove(alias);
	}
}

/* The driver lets a file drift that it cannot get, but it cannot try a URL whose secrets the record hides. */
static const char *file_pin(const Job *job, const Source *source)
{
	const char *pin = source_pin(job, source).sha256;

	return pin && secrets_are_hidden(source_pin(job, source).url ?: "") && !store_has(pin) &&
			       request_allows_drift(job->request)
		       ? NULL
		       : pin;
}

/* Checks an open file against the recipe and the pin, and adds its entry. */
static bool admit(Job *job, const Source *source, int fd, const char *origin, GHashTable *entries,
		  GError **error)
{
	const char *pin = file_pin(job, source);
	g_auto(Checksums) found = { 0 };
	g_autoptr(GError) difference = NULL;

	if (!checksums_compute(fd, &source->sums, &found))
		return error_set_errno(error, ERROR_HOST, "cannot read %s", source->name);
	const char *sha256 = found.values[CHECKSUM_SHA256];
	if (!checksums_compare(&source->sums, &found, &difference)) {
		bool is_sent = g_str_equal(origin, "driver");
		return error_set(error, ERROR_FAILED | CAUSE_CHECKSUM_MISMATCH,
				 "%s%s does not match its checksum: %s\n%s" CHECKSUM_ADVICE, source->name,
				 is_sent ? " from $SRCDEST" : "", difference->message,
				 is_sent ? "Remove it there to have it downloaded. " : "");
	}
	if (pin && !g_str_equal(pin, sha256))
		return error_set(error, ERROR_HOST,
				 "%s is not the file that the record names: its sha256 is %s, not %s\n"
				 "Put the recorded file into $SRCDEST, or pass --allow-drift.",
				 source->name, sha256, pin);
	g_hash_table_insert(entries, source->name,
			    json_pack("{ss so* ss ss sI}", "name", source->label, "url",
				      source->kind == SOURCE_LOCAL ? NULL : document_new_string(source->url),
				      "origin", origin, "sha256", sha256, "size",
				      (json_int_t)lseek(fd, 0, SEEK_END)));
	return true;
}

/* The job gets a copy, so that nothing it does reaches the store. */
static bool place(Job *job, const Source *source, const char *sha256, const char *origin, GHashTable *entries,
		  GError **error)
{
	g_autofree char *srcdest = job_work_path(job->id, "srcdest");
	g_autofree char *path = g_build_filename(srcdest, source->name, NULL);
	g_autofree char *stored = store_path(sha256);

	if (!folder_remove(path, error) || !file_copy(stored, path, 0644, error))
		return false;
	g_auto(Fd) fd = file_open(path, O_RDONLY, 0, error);
	if (fd < 0)
		return false;
	if (fchown(fd, job->identity.builder_uid, job->identity.builder_gid) < 0)
		return error_set_errno(error, ERROR_HOST, "cannot set the owner of %s", path);
	return admit(job, source, fd, origin, entries, error);
}

static bool place_sent(Job *job, const Source *source, const char *sha256, GHashTable *entries,
		       GError **error)
{
	if (!store_verify(sha256))
		return error_set(error, ERROR_HOST,
				 "the stored copy of %s was corrupt or missing\n"
				 "Run the command again, which sends it anew.",
				 source->name);
	return place(job, source, sha256, "driver", entries, error);
}

/* makepkg's run fetches these itself, with an agent from DLAGENTS. */
static bool leave_to_makepkg(Job *job, const Source *source, GError **error)
{
	bool is_file = g_str_equal(source->protocol, "file");

	if (is_file ? job->options.binds->len > 0 : job->options.network != NETWORK_OFF)
		return true;
	return error_set(
		error, ERROR_INPUT | CAUSE_MISSING_SOURCE_FILE,
		"%s is out of the build's reach\nPut %s into the recipe's folder or into $SRCDEST, or %s.",
		source->url, source->name, is_file ? "bind its folder with -D" : "pass --network prepare");
}

/* The digest of the file that the driver has sent for it, or NULL. */
static const char *sent_file(const Job *job, const Source *source)
{
	const json_t *all = request_sources(job->request);

	return file_from_json(tree_find(all, source->label) ?: tree_find(all, source->name)).sha256;
}

/* The digest of an earlier download that is still intact, or NULL. */
static char *find_downloaded(const Job *job, const Source *source)
{
	const char *pin = file_pin(job, source);
	g_autofree char *alias = alias_for(job, source);
	g_autofree char *known = pin ? g_strdup(pin) : alias_find(alias);

	/* This removes a corrupt file, however well it kept its size and time. */
	return digest_is_valid(known) && store_verify(known) ? g_steal_pointer(&known) : NULL;
}

static bool comes_by_url(const Job *job, const Source *source)
{
	g_autofree char *startdir = job_work_path(job->id, "startdir");
	g_autofree char *path = g_build_filename(startdir, source->name, NULL);
	struct stat status;

	return source->kind != SOURCE_LOCAL && source->kind != SOURCE_VCS && !offline_allows(source->url) &&
	       lstat(path, &status) < 0 && !sent_file(job, source);
}

/* Provides a file that needs no download, or else adds it to `wanted`. */
static bool provide_at_hand(Job *job, Source *source, GPtrArray *wanted, GHashTable *entries, GError **error)
{
	g_autofree char *startdir = job_work_path(job->id, "startdir");
	g_autofree char *path = g_build_filename(startdir, source->name, NULL);
	g_auto(Fd) fd = file_open_beneath(startdir, source->name, NULL);
	const char *sent = sent_file(job, source);

	if (fd >= 0)
		return admit(job, source, fd, "recipe", entries, error);
	if (sent)
		return place_sent(job, source, sent, entries, error);
	if (source->kind == SOURCE_DOWNLOAD) {
		g_ptr_array_add(wanted, source);
		return true;
	}
	/* A link means something only in the sandbox, where makepkg checks it. */
	if (g_file_test(path, G_FILE_TEST_IS_SYMLINK))
		return true;
	if (source->kind == SOURCE_OTHER)
		return leave_to_makepkg(job, source, error);
	return error_set(error, ERROR_INPUT | CAUSE_MISSING_SOURCE_FILE,
			 "the source %s is not in the recipe's folder and is not a URL\n"
			 "Add the file there or to $SRCDEST, or correct the source array.",
			 source->name);
}

static bool check_download(const Download *download, const char *path, GError **error)
{
	const Source *source = download->data;
	g_auto(Fd) fd = file_open(path, O_RDONLY, 0, error);
	g_auto(Checksums) found = { 0 };

	if (fd < 0)
		return false;
	if (!checksums_compute(fd, &source->sums, &found))
		return error_set_errno(error, ERROR_HOST, "cannot read %s", path);
	return checksums_compare(&source->sums, &found, error);
}

/* Such a recipe may need its own agent for a site, so makepkg gets a turn where we fail. */
static bool has_own_agents(const Job *job)
{
	g_autofree char *startdir = job_work_path(job->id, "startdir");
	g_auto(Fd) fd = file_open_beneath(startdir, "PKGBUILD", NULL);
	g_autoptr(GMappedFile) text = fd < 0 ? NULL : g_mapped_file_new_from_fd(fd, FALSE, NULL);

	return text && job->options.network != NETWORK_OFF &&
	       g_strstr_len(g_mapped_file_get_contents(text) ?: "",
			    MIN(g_mapped_file_get_length(text), PKGBUILD_SIZE_LIMIT), "DLAGENTS");
}

static void download_clear(void *data)
{
	Download *download = data;

	g_free(download->urls);
	g_free((char *)download->alias);
}

static Download prepare_download(const Job *job, Source *source, bool optional)
{
	const char *pin = file_pin(job, source);
	return (Download){
		.name = source->label,
		.urls = g_memdup2(
			(char *[]){ job->options.offline && !errands_current() ? NULL : source->url, NULL },
			2 * sizeof(char *)),
		.expected_sha256 = digest_is_valid(pin) ? pin : NULL,
		.optional = optional && !pin,
		.alias = pin ? NULL : alias_for(job, source),
		.revalidate = !pin && !source_has_checksum(source) && !job->options.offline,
		.check = source_has_checksum(source) ? check_download : NULL,
		.data = source,
	};
}

static void announce(const Job *job, const Download *download)
{
	g_autofree char *known = find_downloaded(job, download->data);

	if (!known)
		reporter_note(job->reporter, "Downloading %s...", download->name);
	else if (download->revalidate)
		reporter_note(job->reporter, "Checking %s, which has no checksum, for changes...",
			      download->name);
}

bool source_file_is_remote(const Job *job, const Source *source)
{
	if (!comes_by_url(job, source))
		return false;
	if (errands_current() && job->options.offline && source->kind == SOURCE_DOWNLOAD) {
		Download download = prepare_download(job, (Source *)source, true);
		download_all(&download, 1, NULL, NULL);
		download_clear(&download);
	}
	g_autofree char *known = find_downloaded(job, source);
	return !known;
}

void source_files_gather(const Job *job, const GPtrArray *sources)
{
	g_autoptr(GArray) downloads = g_array_new(FALSE, FALSE, sizeof(Download));
	bool optional = has_own_agents(job);

	g_array_set_clear_func(downloads, download_clear);
	for (guint i = 0; i < sources->len; i++) {
		Source *source = sources->pdata[i];
		if (source->kind != SOURCE_DOWNLOAD || !comes_by_url(job, source))
			continue;
		Download download = prepare_download(job, source, optional);
		g_array_append_val(downloads, download);
	}
	download_all((Download *)downloads->data, downloads->len, NULL, NULL);
}

/* The downloader's last line is advice about mirrors; a recipe needs other advice. */
static bool explain_failure(const GArray *downloads, const GError *fault, GError **error)
{
	for (guint i = 0; i < downloads->len; i++) {
		const Download *download = &g_array_index(downloads, Download, i);
		if (!download->has_failed || download->optional)
			continue;
		int cause = (int)(strrchr(fault->message, '\n') - fault->message);
		if (download->expected_sha256)
			return error_set(error, ERROR_HOST,
					 "%.*s\nPut the recorded file into $SRCDEST, or pass --allow-drift.",
					 cause, fault->message);
		return error_set(error,
				 ERROR_FAILED | (download->differs   ? CAUSE_CHECKSUM_MISMATCH
						 : download->is_gone ? CAUSE_DOWNLOAD_404
								     : CAUSE_DOWNLOAD_FAILED),
				 "%.*s\n%s", cause, fault->message,
				 download->differs
					 ? CHECKSUM_ADVICE
					 : "Check the URL and the host's network, or put the file into "
					   "the recipe's folder or into $SRCDEST.");
	}
	g_propagate_error(error, g_error_copy(fault));
	return false;
}

static bool download_wanted(Job *job, const GPtrArray *wanted, GHashTable *entries, GError **error)
{
	g_autoptr(GArray) downloads = g_array_new(FALSE, FALSE, sizeof(Download));
	g_autoptr(GError) fault = NULL;
	bool optional = has_own_agents(job);

	g_array_set_clear_func(downloads, download_clear);
	reporter_step(job->reporter, "Fetching sources...");
	for (guint i = 0; i < wanted->len; i++) {
		Download download = prepare_download(job, wanted->pdata[i], optional);
		announce(job, &download);
		g_array_append_val(downloads, download);
	}
	if (!download_all((Download *)downloads->data, downloads->len, job->reporter, &fault))
		return explain_failure(downloads, fault, error);
	for (guint i = 0; i < downloads->len; i++) {
		const Download *download = &g_array_index(downloads, Download, i);
		if (*download->sha256 &&
		    !place(job, download->data, download->sha256, "download", entries, error))
			return false;
	}
	return true;
}

bool source_files_provide(Job *job, const GPtrArray *sources, GHashTable *entries, GError **error)
{
	g_autoptr(GPtrArray) wanted = g_ptr_array_new();

	for (guint i = 0; i < sources->len; i++) {
		Source *source = sources->pdata[i];
		if (source->kind != SOURCE_VCS && !provide_at_hand(job, source, wanted, entries, error))
			return false;
	}
	return wanted->len == 0 || download_wanted(job, wanted, entries, error);
}

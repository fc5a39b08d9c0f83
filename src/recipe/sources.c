#include "recipe/sources.h"

#include <string.h>

#include "base/child.h"
#include "base/files.h"
#include "base/secrets.h"

void source_free(Source *source)
{
	g_free(source->entry);
	g_free(source->name);
	g_free(source->label);
	g_free(source->url);
	g_free(source->protocol);
	checksums_clear(&source->sums);
	g_free(source);
}

static char *cut_at(char *text, const char *mark)
{
	char *found = strstr(text, mark);

	if (found)
		*found = '\0';
	return text;
}

static char *protocol_of(const char *entry, const char *url)
{
	if (strstr(entry, "://"))
		return cut_at(cut_at(g_strdup(url), "://"), "+");
	return strstr(entry, "lp:") ? cut_at(g_strdup(url), "+lp:") : g_strdup("local");
}

static SourceKind kind_of(const char *protocol)
{
	if (g_strv_contains(STRINGS("http", "https", "ftp"), protocol))
		return SOURCE_DOWNLOAD;
	if (g_strv_contains(STRINGS("bzr", "fossil", "git", "hg", "svn"), protocol))
		return SOURCE_VCS;
	return g_str_equal(protocol, "local") ? SOURCE_LOCAL : SOURCE_OTHER;
}

static const char *last_component(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static char *repository_name(const Source *source)
{
	g_autofree char *path = cut_at(cut_at(g_strdup(source->url), "#"), "?");

	if (g_str_has_suffix(path, "/"))
		path[strlen(path) - 1] = '\0';
	const char *name = last_component(path);
	const char *launchpad = strstr(name, "lp:");
	if (g_str_equal(source->protocol, "git"))
		return cut_at(g_strdup(name), ".git");
	if (g_str_equal(source->protocol, "fossil"))
		return g_strconcat(name, ".fossil", NULL);
	return g_strdup(launchpad && g_str_equal(source->protocol, "bzr") ? launchpad + strlen("lp:") : name);
}

Source *source_parse(const char *entry, GError **error)
{
	g_autoptr(Source) source = g_new0(Source, 1);
	const char *separator = strstr(entry, "::");

	source->entry = g_strdup(entry);
	source->url = g_strdup(separator ? separator + strlen("::") : entry);
	source->protocol = protocol_of(entry, source->url);
	source->kind = kind_of(source->protocol);
	if (separator)
		source->name = g_strndup(entry, separator - entry);
	else
		source->name = source->kind == SOURCE_VCS ? repository_name(source)
							  : g_strdup(last_component(entry));
	if (file_name_is_plain(source->name))
		return g_steal_pointer(&source);
	error_set(
		error, ERROR_INPUT,
		"the source '%.200s' has no plain file name\nWrite it as NAME::URL, with no '/' in the name.",
		entry);
	return NULL;
}

/* Gives the sources from `first` on their checksums. `suffix` is "" or "_ARCH". */
static bool add_checksums(GPtrArray *sources, guint first, const Srcinfo *srcinfo, const char *suffix,
			  GError **error)
{
	guint count = sources->len - first;
	bool has_any = false;

	for (int kind = 0; kind < CHECKSUM_KINDS; kind++) {
		g_autofree char *key = g_strconcat(checksum_array_name(kind), suffix, NULL);
		g_auto(GStrv) sums = srcinfo_values(srcinfo, NULL, key, NULL);
		if (!*sums)
			continue;
		if (g_strv_length(sums) != count)
			return error_set(error, ERROR_INPUT,
					 "%s has %u entries, but source%s has %u\n"
					 "Give each source one checksum or SKIP; updpkgsums writes them.",
					 key, g_strv_length(sums), suffix, count);
		has_any = true;
		for (guint i = 0; i < count; i++) {
			Source *source = sources->pdata[first + i];
			if (!g_str_equal(sums[i], "SKIP"))
				source->sums.values[kind] = g_ascii_strdown(sums[i], -1);
		}
	}
	return has_any || count == 0 ||
	       error_set(
		       error, ERROR_INPUT,
		       "source%s has no checksums\nAdd sha256sums%s to the PKGBUILD; updpkgsums writes them.",
		       suffix, suffix);
}

static bool add_array(GPtrArray *sources, const Srcinfo *srcinfo, const char *suffix, bool checksums,
		      GError **error)
{
	g_autofree char *key = g_strconcat("source", suffix, NULL);
	g_auto(GStrv) entries = srcinfo_values(srcinfo, NULL, key, NULL);
	guint first = sources->len;

	if (first + g_strv_length(entries) > SOURCE_LIMIT)
		return error_set(error, ERROR_INPUT,
				 "the recipe has more than %d sources\nPut some of them into one archive.",
				 SOURCE_LIMIT);
	for (char **entry = entries; *entry; entry++) {
		Source *source = source_parse(*entry, error);
		if (!source)
			return false;
		g_ptr_array_add(sources, source);
	}
	return !checksums || add_checksums(sources, first, srcinfo, suffix, error);
}

/* Names that differ only in their secrets are numbered. */
static void add_labels(GPtrArray *sources)
{
	g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);

	for (guint i = 0; i < sources->len; i++) {
		Source *source = sources->pdata[i];
		g_autofree char *label =
			source->kind != SOURCE_LOCAL && g_str_has_suffix(source->url, source->name)
				? secrets_hide_in_name(source->name)
				: g_strdup(source->name);
		source->label = g_hash_table_contains(taken, label) ? g_strdup_printf("%s#%u", label, i + 1)
								    : g_steal_pointer(&label);
		g_hash_table_add(taken, source->label);
	}
}

GPtrArray *sources_list(const Srcinfo *srcinfo, const char *arch, bool checksums, GError **error)
{
	g_autoptr(GPtrArray) sources = g_ptr_array_new_with_free_func((GDestroyNotify)source_free);
	g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autofree char *suffix = g_strconcat("_", arch, NULL);

	if (!add_array(sources, srcinfo, "", checksums, error) ||
	    !add_array(sources, srcinfo, suffix, checksums, error))
		return NULL;
	for (guint i = 0; i < sources->len;) {
		const Source *source = sources->pdata[i];
		if (g_hash_table_add(names, g_strdup(source->name)))
			i++;
		else
			g_ptr_array_remove_index(sources, i);
	}
	add_labels(sources);
	return g_steal_pointer(&sources);
}

bool sources_are_signed(const GPtrArray *sources)
{
	for (guint i = 0; i < sources->len; i++) {
		const Source *source = sources->pdata[i];
		const char *extension = strrchr(source->name, '.');
		if (g_str_equal(source->protocol, "git")
			    ? g_regex_match_simple("^[^?]*\\?signed(#|$)", source->url, G_REGEX_RAW, 0)
			    : extension && g_strv_contains(STRINGS(".sig", ".sign", ".asc"), extension))
			return true;
	}
	return false;
}

bool source_has_checksum(const Source *source)
{
	for (int kind = 0; kind < CHECKSUM_KINDS; kind++)
		if (source->sums.values[kind])
			return true;
	return false;
}

char *source_repository(const Source *source)
{
	const char *rest = source->url + strlen(source->protocol);
	char *repository = cut_at(g_strdup(*rest == '+' ? rest + 1 : source->url), "#");

	return g_strv_contains(STRINGS("git", "fossil"), source->protocol) ? cut_at(repository, "?")
									   : repository;
}

bool sources_skip_check(const Options *options, const char *flag)
{

	/* makepkg takes the start of a long option for the whole. */
	for (char **argument = options->makepkg; *argument; argument++)
		if (strlen(*argument) > strlen("--skip") &&
		    (g_str_has_prefix(flag, *argument) || g_str_has_prefix("--skipinteg", *argument)))
			return true;
	return options->skippgpcheck && g_str_equal(flag, "--skippgpcheck");
}

bool source_is_fixed(const Source *source)
{
	return g_regex_match_simple("#(commit|revision|tag)=", source->url, G_REGEX_RAW, 0);
}

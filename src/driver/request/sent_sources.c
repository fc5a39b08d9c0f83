#include "driver/request/sent_sources.h"

#include <string.h>

#include "base/child.h"
#include "base/files.h"
#include "driver/request/build_request.h"
#include "model/request.h"
#include "recipe/sources.h"
#include "store/store.h"
#include "store/tree.h"

enum {
	TEXT_SIZE_LIMIT = 4 * 1024 * 1024,
	KEY_LIMIT = 1000,
};

static json_t *input(json_t *request, const char *name)
{
	return document_array(request_inputs_open(request), name);
}

char *sent_sources_recipe_text(const json_t *request)
{
	GString *all = g_string_new(NULL);

	for (const char *const *tree = STRINGS("recipe", "port"); *tree; tree++)
		document_each(entry, request_input(request, *tree)) {
			const char *path = document_text(entry, "path");
			const char *sha256 = document_string(entry, "sha256");
			if (!sha256 || !(g_str_equal(path, "PKGBUILD") ||
					 (g_str_equal(*tree, "port") && g_str_has_suffix(path, ".patch"))))
				continue;
			g_autofree char *stored = store_path(sha256);
			g_autofree char *text = file_read(stored, TEXT_SIZE_LIMIT, NULL, NULL);
			g_string_append_printf(all, "%s\n", text ? text : "");
		}
	return g_string_free(all, FALSE);
}

/* Every word that looks like a fingerprint, which needs no describe job. A commit among them matches no
 * key, and makepkg accepts only those in validpgpkeys. */
static guint add_fingerprints(GStrvBuilder *arguments, const char *text)
{
	g_autoptr(GRegex) fingerprint =
		g_regex_new("\\b([0-9A-F]{40}|[0-9A-F]{64})\\b", G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	guint count = 0;

	g_regex_match(fingerprint, text, 0, &match);
	for (; g_match_info_matches(match) && count < KEY_LIMIT; g_match_info_next(match, NULL), count++) {
		g_autofree char *word = g_match_info_fetch(match, 0);
		g_strv_builder_add(arguments, word);
	}
	return count;
}

/* gpg would make a home for a user who has none. */
static bool has_keyring(void)
{
	const char *chosen = g_getenv("GNUPGHOME");
	g_autofree char *usual = g_build_filename(g_get_home_dir(), ".gnupg", NULL);

	return file_exists(chosen && *chosen ? chosen : usual);
}

static bool add_keys(json_t *request, GError **error)
{
	g_autofree char *text = sent_sources_recipe_text(request);
	g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
	g_autofree char *keys = NULL;

	g_strv_builder_add_many(arguments, "gpg", "--batch", "--armor", "--export-options", "export-minimal",
				"--export", NULL);
	if (!strstr(text, "validpgpkeys") || !has_keyring() || add_fingerprints(arguments, text) == 0)
		return true;
	g_auto(GStrv) argv = g_strv_builder_end(arguments);
	/* Without gpg or the keys, the recipe's own keys/pgp/ may still do; the job says so if not. */
	if (child_run(&(Child){ (const char *const *)argv }, &keys, NULL, NULL) < 0 || !*keys)
		return true;
	g_autofree char *sha256 = store_add_data(keys, strlen(keys), error);
	if (!sha256)
		return false;
	g_autofree char *stored = store_path(sha256);
	return tree_add_file(input(request, "keys"), "validpgpkeys.asc", stored, error);
}

/* A recipe that cannot be described sends nothing: its build will say what is wrong with it. */
static GPtrArray *list_sources(const json_t *request, const json_t *described)
{
	const char *text = document_text(described, "srcinfo");
	g_autoptr(Srcinfo) srcinfo = srcinfo_parse(text, strlen(text), NULL);
	g_autoptr(Profile) profile = profile_from_document(request_profile(request), NULL);

	return srcinfo && profile ? sources_list(srcinfo, profile->arch, false, NULL) : NULL;
}

static bool add_files(json_t *request, Connection *connection, GError **error)
{
	const char *srcdest = g_getenv("SRCDEST");
	g_autoptr(GDir) folder = srcdest && *srcdest ? g_dir_open(srcdest, 0, NULL) : NULL;

	if (!folder || !g_dir_read_name(folder))
		return true;
	g_autoptr(json_t) described = build_request_describe(request, connection, error);
	if (!described)
		return false;
	g_autoptr(GPtrArray) sources = list_sources(request, described);
	for (guint i = 0; sources && i < sources->len; i++) {
		const Source *source = sources->pdata[i];
		g_autofree char *path = g_build_filename(srcdest, source->name, NULL);
		if (source->kind != SOURCE_VCS && g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
		    !tree_find(request_recipe(request), source->name) &&
		    !tree_find(request_port(request), source->name) &&
		    !tree_add_file(input(request, "sources"), source->label, path, error))
			return false;
	}
	return true;
}

bool sent_sources_add(json_t *request, Connection *connection, GError **error)
{
	g_auto(Options) options = options_resolve(request);

	return add_files(request, connection, error) &&
	       (sources_skip_check(&options, "--skippgpcheck") || add_keys(request, error));
}

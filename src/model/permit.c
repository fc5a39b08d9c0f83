#include "model/permit.h"

#include <string.h>

#include "base/files.h"
#include "base/secrets.h"
#include "model/request.h"
#include "store/store.h"

enum {
	PERMIT_FORMAT = 1,
	TEXT_SIZE_LIMIT = 4 * 1024 * 1024,
	SERVER_LIMIT = 10000,
};

INTEGER_FIELD(permit_format, "format");
ARRAY_FIELD(permit_profiles, "profiles");
OBJECT_FIELD(permit_servers, "servers"); /* its keys are patterns for HOST[:PORT] */

/* What bash would put in for a variable, a command or braces is not known here, so that part may be anything.
 */
void permit_add_servers(json_t *permit, const char *text)
{
	json_t *servers = permit_servers_open(permit);
	g_autoptr(GRegex) address = g_regex_new(
		"://(?:[^/"
		"\\s]*@)?((?:[\\w.:\\[\\]\"'-]|\\$\\w+|\\$?\\{[^}\\s]*\\}|\\$\\([^)\\n]*\\)){1,255})",
		G_REGEX_RAW, 0, NULL);
	g_autoptr(GRegex) computed =
		g_regex_new("\\$\\w+|\\$?\\{[^}]*\\}|\\$\\([^)]*\\)", G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	g_regex_match(address, text, 0, &match);
	for (; g_match_info_matches(match) && json_object_size(servers) < SERVER_LIMIT;
	     g_match_info_next(match, NULL)) {
		g_autofree char *written = g_match_info_fetch(match, 1);
		g_autofree char *open = g_regex_replace_literal(computed, written, -1, 0, "*", 0, NULL);
		g_autoptr(GString) pattern = g_string_new(open);

		g_string_replace(pattern, "\"", "", 0);
		g_string_replace(pattern, "'", "", 0);
		json_object_set_new(servers, pattern->str, json_true());
	}
}

json_t *permit_new(const json_t *request)
{
	const json_t *trees[] = { request_port(request), request_recipe(request), request_hooks(request),
				  profile_files(request_profile(request)) };
	json_t *permit = json_object();

	permit_format_set(permit, PERMIT_FORMAT);
	json_array_append(permit_profiles_open(permit), request_profile(request));
	json_array_append(permit_profiles_open(permit), request_twin_profile(request));
	for (size_t i = 0; i < G_N_ELEMENTS(trees); i++)
		files_each(file, trees[i]) {
			g_autofree char *path =
				file.sha256 && file.size <= TEXT_SIZE_LIMIT ? store_path(file.sha256) : NULL;
			g_autofree char *text = path ? file_read(path, TEXT_SIZE_LIMIT, NULL, NULL) : NULL;
			if (text && strstr(text, "://"))
				permit_add_servers(permit, text);
		}
	return permit;
}

/* gc may have taken them while the job waited. Loading the profile stores them again. */
static void restore_files(const Profile *profile)
{
	files_each(file, profile_files(profile->document))
		if (file.sha256 && !store_has_sealed(file.sha256)) {
			G_GNUC_UNUSED g_autoptr(Profile) loaded = profile_load(profile->name, NULL);
			return;
		}
}

Profile *permit_profile(const json_t *permit, const char *arch, GError **error)
{
	if (permit_format(permit) > PERMIT_FORMAT) {
		error_set(error, ERROR_INPUT, "a newer pkgferry has submitted this job\nUse that one.");
		return NULL;
	}
	document_each(document, permit_profiles(permit)) {
		g_autoptr(Profile) profile = profile_from_document(document, NULL);
		if (profile && g_str_equal(profile->arch, arch)) {
			restore_files(profile);
			return g_steal_pointer(&profile);
		}
	}
	error_set(error, ERROR_HOST, "the host asked for packages of a profile that is not part of the job");
	return NULL;
}

static bool lies_under(const char *url, char **servers)
{
	for (; *servers; servers++) {
		g_autofree char *folder =
			g_strconcat(*servers, g_str_has_suffix(*servers, "/") ? "" : "/", NULL);
		g_autofree char *rest = g_str_has_prefix(url, folder)
						? g_uri_unescape_string(url + strlen(folder), NULL)
						: NULL;
		if (rest && !g_regex_match_simple("(^|/)\\.\\.([/?#]|$)", rest, G_REGEX_RAW, 0))
			return true;
	}
	return false;
}

bool permit_has_mirror_of(const json_t *permit, const char *url)
{
	document_each(document, permit_profiles(permit)) {
		g_auto(GStrv) archives = profile_get_list(&(Profile){ document }, "profile", "Archive");
		if (lies_under(url, archives))
			return true;
		document_each(repository, profile_repositories(document)) {
			g_auto(GStrv) servers = document_strings(repository_servers(repository));
			if (lies_under(url, servers))
				return true;
		}
	}
	return false;
}

bool permit_check_source(const json_t *permit, const char *url, GError **error)
{
	/* Programs disagree on where the server's name ends in an address with odd characters. */
	g_autoptr(GRegex) address =
		g_regex_new("^(?:https?|ftp|git|svn)://(?:[^/?#@\\\\\\s]*@)?([\\w.:\\[\\]-]+)(?:[/?#]|\\z)",
			    G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	g_autofree char *server =
		g_regex_match(address, url, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
	const char *pattern;
	json_t *value;

	json_object_foreach(server ? permit_servers(permit) : NULL, pattern, value)
		if (g_pattern_match_simple(pattern, server))
			return true;
	g_autofree char *shown = secrets_hide(NULL, url);
	return error_set(error, ERROR_FAILED | CAUSE_DOWNLOAD_FAILED,
			 "the host asked for %.300s, but the recipe does not name that server\n"
			 "If the address is right, write it into a comment of the PKGBUILD, or put the file "
			 "into $SRCDEST.",
			 shown);
}

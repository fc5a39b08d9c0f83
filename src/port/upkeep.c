#include "port/upkeep.h"

#include <string.h>

#include "base/files.h"
#include "base/paths.h"
#include "model/record.h"
#include "model/request.h"
#include "port/draft.h"
#include "port/port.h"
#include "port/port_patch.h"
#include "recipe/recipe.h"
#include "wire/calls.h"

/* The pkgbase that a recipe spells out, else its .SRCINFO's, else its folder's name. */
static char *pkgbase_of(const char *recipe)
{
	char *literal = recipe_literal_pkgbase(recipe);
	g_autofree char *path = g_build_filename(recipe, ".SRCINFO", NULL);
	g_autofree char *absolute = g_canonicalize_filename(recipe, NULL);
	size_t size;

	if (literal)
		return literal;
	g_autofree char *text = file_read(path, SRCINFO_SIZE_LIMIT, &size, NULL);
	g_autoptr(Srcinfo) srcinfo = text ? srcinfo_parse(text, size, NULL) : NULL;
	if (g_str_has_suffix(absolute, "/trunk"))
		*strrchr(absolute, '/') = '\0';
	return srcinfo ? g_strdup(srcinfo_pkgbase(srcinfo)) : recipe_likely_pkgbase(recipe) ?: g_path_get_basename(absolute);
}

static bool has_file(const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);

	return file_exists(path);
}

bool port_has_patch(const Profile *profile, const char *ports, const char *pkgbase)
{
	g_autofree char *port = g_build_filename(ports, pkgbase, NULL);
	g_autofree char *name = port_patch_name(profile);
	g_autofree char *misnamed = port_describe_misnamed(profile, port);

	return misnamed || has_file(port, name);
}

json_t *port_judge(const Profile *profile, const char *ports, const char *pkgbase, const char *recipe,
		   GError **error)
{
	g_autofree char *port = g_build_filename(ports, pkgbase, NULL);
	g_autofree char *misnamed = port_describe_misnamed(profile, port);
	g_autoptr(GString) notes = g_string_new(misnamed);
	PatchVerdict verdict;

	if (recipe && !port_patch_check(profile, recipe, port, &verdict, notes, error))
		return NULL;
	const char *status = misnamed ? PORT_MISNAMED : recipe ? patch_verdict_name(verdict) : PORT_NO_RECIPE;
	g_auto(GStrv) lines = g_strsplit(g_strchomp(notes->str), "\n", -1);

	return json_pack("{so ss so so}", "pkgbase", document_new_string(pkgbase), "status", status, "recipe",
			 document_new_string(recipe), "notes",
			 document_new_strings((const char *const *)lines));
}

json_t *port_check(const Profile *profile, const char *ports, const char *const *places, GError **error)
{
	g_autoptr(GHashTable) recipes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_auto(GStrv) names = folder_list(ports);
	g_autoptr(json_t) verdicts = json_array();
	bool is_tree = false, ok = true;

	for (const char *const *place = places; *place; place++) {
		if (places[1] && folder_is_same(*place, ports))
			continue;

		g_auto(GStrv) folders = recipe_find_all(*place, "PKGBUILD", ports, error);
		if (!folders)
			return NULL;
		is_tree |= !has_file(*place, "PKGBUILD");
		for (char **folder = folders; *folder; folder++)
			g_hash_table_replace(recipes, pkgbase_of(*folder), g_strdup(*folder));
	}
	for (char **name = names; *name; name++) {
		const char *recipe = g_hash_table_lookup(recipes, *name);
		if (**name == '.' || (!recipe && !is_tree) || !port_has_patch(profile, ports, *name))
			continue;
		json_t *verdict = port_judge(profile, ports, *name, recipe, error);
		if (!verdict)
			return NULL;
		/* The build's patch refuses the first two. */
		ok &= !g_strv_contains(STRINGS("fails", "upstream", PORT_MISNAMED),
				       port_verdict_status(verdict));
		json_array_append_new(verdicts, verdict);
	}
	return json_pack("{sb sO}", "ok", ok, "ports", verdicts);
}

static char *port_of(const char *ports, const char *recipe)
{
	g_autofree char *pkgbase = pkgbase_of(recipe);

	return g_build_filename(ports, pkgbase, NULL);
}

char *port_edit(const Profile *profile, const char *ports, const char *recipe, bool discard, bool *is_earlier,
		GString *notes, GError **error)
{
	g_autofree char *port = port_of(ports, recipe);
	g_autofree char *draft = port_draft_path(profile, port);
	PatchVerdict verdict;

	if ((discard || !port_draft_has_edits(profile, draft)) && !folder_remove(draft, error))
		return NULL;
	*is_earlier = file_exists(draft);
	if (!*is_earlier && !port_draft_open(profile, recipe, port, draft, &verdict, notes, error))
		return NULL;
	return g_build_filename(draft, "edit", NULL);
}

/* The draft that this needs is its own, so that a refusal leaves none behind. */
static bool refit(const Profile *profile, const char *recipe, const char *port, PatchVerdict *verdict,
		  GString *notes, GError **error)
{
	g_autoptr(Scratch) scratch = scratch_new(g_get_tmp_dir(), error);
	g_autofree char *draft = scratch ? g_build_filename(scratch, "draft", NULL) : NULL;

	return draft && port_draft_open(profile, recipe, port, draft, verdict, notes, error) &&
	       (*verdict == PATCH_FAILS || port_draft_save(profile, draft, port, notes, error));
}

bool port_refresh(const Profile *profile, const char *ports, const char *recipe, GString *notes,
		  GError **error)
{
	g_autofree char *port = port_of(ports, recipe);
	g_autofree char *draft = port_draft_path(profile, port);
	bool has_edits = port_draft_has_edits(profile, draft);
	PatchVerdict verdict;

	/* The recipe may have changed since the draft began. */
	if (has_edits ? !port_draft_save(profile, draft, port, notes, error) ||
				!port_patch_check(profile, recipe, port, &verdict, notes, error)
		      : !refit(profile, recipe, port, &verdict, notes, error)) {
		g_string_truncate(notes, 0);
		return false;
	}
	if (has_edits)
		return verdict < PATCH_UPSTREAM ||
		       error_set(error, ERROR_FAILED,
				 "the port has your edits, but the recipe has changed since the draft began "
				 "and they do not fit it\nGo on with 'pkgferry port edit'.");
	if (verdict != PATCH_FAILS)
		return folder_remove(draft, error);
	return error_set(error, ERROR_FAILED,
			 "the patch in %s does not apply to %s, and is unchanged\n"
			 "'pkgferry port edit' applies what fits, and leaves the rest in .rej files.",
			 port, recipe);
}

static char *choose_name(const char *typed, const char *arch, const char *folder, GError **error)
{
	g_autofree char *stem = typed ? g_strdup(typed) : g_strconcat(arch, "-sources", NULL);
	g_autofree char *name = g_strconcat(
		stem, g_str_has_suffix(stem, ".patch") || g_str_has_suffix(stem, ".diff") ? "" : ".patch",
		NULL);
	g_autofree char *own = g_strconcat(arch, ".patch", NULL);
	g_autofree char *path = g_build_filename(folder, name, NULL);

	if (!g_regex_match_simple("^\\w[\\w.+-]*\\z", name, G_REGEX_RAW, 0) || !g_str_is_ascii(name))
		error_set(error, ERROR_INPUT,
			  "'%s' cannot name a patch\nUse letters, digits, dots and dashes; the edits are "
			  "still there.",
			  name);
	else if (file_exists(path) || g_str_equal(name, own) || g_str_equal(name, "loong.patch"))
		error_set(error, ERROR_INPUT,
			  "the name %s is taken in this port\nGive the patch another; the edits are still "
			  "there.",
			  name);
	return *error ? NULL : g_steal_pointer(&name);
}

static bool add_to_draft(const char *draft, const json_t *record, const json_t *edits, const char *typed,
			 const char *arch, GError **error)
{
	g_autofree char *folder = g_build_filename(draft, "edit", NULL);
	g_autofree char *name = choose_name(typed ? typed : edits_name(edits), arch, folder, error);
	g_autofree char *pkgbuild_path = g_build_filename(folder, "PKGBUILD", NULL);
	g_autofree char *text = name ? file_read(pkgbuild_path, PATCH_SIZE_LIMIT, NULL, error) : NULL;
	const char *version = record_version(record);
	const char *start = strchr(version, ':') ? strchr(version, ':') + 1 : version;
	g_autofree char *pkgver = g_strndup(start, strcspn(start, "-"));
	gsize size;

	if (!text)
		return false;
	g_autofree guchar *diff = g_base64_decode(edits_diff(edits), &size);
	g_autofree char *path = g_build_filename(folder, name, NULL);
	g_autoptr(GString) pkgbuild = g_string_new(text);
	return file_write(path, diff, (gssize)size, 0644, error) &&
	       source_patch_add(pkgbuild, path, edits_folder(edits), pkgver, error) &&
	       file_write(pkgbuild_path, pkgbuild->str, -1, 0644, error);
}

bool port_add_edits(const char *ports, const char *recipe, const char *name, const json_t *record,
		    const json_t *edits, GString *notes, GError **error)
{
	g_autoptr(Profile) profile = profile_from_document(request_profile(record_request(record)), error);
	g_autofree char *pkgbase = recipe_literal_pkgbase(recipe);
	g_autofree char *port = g_build_filename(ports, pkgbase ? pkgbase : record_name(record), NULL);
	g_autofree char *drafts = paths_state("drafts", NULL);
	g_autoptr(Scratch) scratch = profile ? scratch_new(drafts, error) : NULL;
	PatchVerdict verdict;

	if (!scratch)
		return false;
	/* The profile comes from the host, and names a file that is written here. */
	g_autofree char *patch_name = port_patch_name(profile);
	if (!file_name_is_plain(patch_name) || !g_str_has_suffix(patch_name, ".patch"))
		return error_set(error, ERROR_HOST, "the job's profile calls its port patch '%s'",
				 patch_name);
	g_autofree char *draft = g_build_filename(scratch, "draft", NULL);
	if (!port_draft_open(profile, recipe, port, draft, &verdict, notes, error))
		return false;
	if (verdict == PATCH_FAILS)
		return error_set(error, ERROR_FAILED,
				 "the patch in %s no longer applies to %s\nMend it with 'pkgferry port edit' "
				 "first; the edits are still there.",
				 port, recipe);
	g_string_truncate(notes, 0);
	return add_to_draft(draft, record, edits, name, profile->arch, error) &&
	       port_draft_save(profile, draft, port, notes, error);
}

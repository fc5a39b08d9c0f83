#include "recipe/port_patch.h"

#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/files.h"
#include "recipe/port.h"

/* The files that a patch has touched so far, over folders that it only reads. */
typedef struct {
	const char *const *folders; /* top first */
	GHashTable *texts;	    /* by path; NULL for a file that it removed */
	GHashTable *rejects;
	GString *notes;
} Attempt;

static int strip_of(const Profile *profile)
{
	const char *strip = profile_get(profile, "profile", "PatchStrip");

	return strip ? (int)g_ascii_strtoll(strip, NULL, 10) : 0;
}

static char *read_original(const Attempt *attempt, const char *path)
{
	for (const char *const *folder = attempt->folders; *folder; folder++) {
		char *text = file_read_beneath(*folder, path, PATCH_SIZE_LIMIT, NULL, NULL);
		if (text)
			return text;
	}
	return NULL;
}

static char *read_current(const Attempt *attempt, const char *path)
{
	void *text;

	if (!path || !*path || g_path_is_absolute(path))
		return NULL;
	return g_hash_table_lookup_extended(attempt->texts, path, NULL, &text) ? g_strdup(text)
									       : read_original(attempt, path);
}

static bool is_inside(const char *path)
{
	g_auto(GStrv) parts = g_strsplit(path ? path : "", "/", -1);

	for (char **part = parts; *part; part++)
		if (!file_name_is_plain(*part))
			return false;
	return *parts != NULL;
}

static bool creates_file(const FilePatch *patch)
{
	const Hunk *only = patch->hunks->len == 1 ? patch->hunks->pdata[0] : NULL;

	for (guint i = 0; only && i < only->lines->len; i++)
		if (*(char *)only->lines->pdata[i] != '+')
			return false;
	return only && only->old_start <= 1;
}

static PatchVerdict try_file(Attempt *attempt, const FilePatch *patch, const char **path)
{
	g_autofree char *present = read_current(attempt, patch->new_path);
	g_autoptr(GString) rejects = g_string_new(NULL);

	*path = patch->new_path ? patch->new_path : patch->old_path;
	if (!present && (present = read_current(attempt, patch->old_path)))
		*path = patch->old_path;
	if (!is_inside(*path) || (!present && !creates_file(patch)))
		return is_inside(*path) && !patch->new_path ? PATCH_UPSTREAM : PATCH_FAILS;

	bool is_in_the_way = present && *present && !patch->old_path;
	g_autoptr(GString) text = g_string_new(is_in_the_way ? NULL : present);
	PatchVerdict verdict = patch_apply(patch, text, rejects);
	if (is_in_the_way)
		return g_str_equal(text->str, present) ? PATCH_UPSTREAM : PATCH_FAILS;
	g_hash_table_replace(attempt->texts, g_strdup(*path),
			     patch->new_path || text->len ? g_strdup(text->str) : NULL);
	if (rejects->len)
		g_hash_table_replace(attempt->rejects, g_strconcat(*path, ".rej", NULL),
				     g_strdup(rejects->str));
	return verdict;
}

static PatchVerdict try_patch(Attempt *attempt, const Profile *profile, const char *port)
{
	static const char *const remarks[] = { [PATCH_FUZZY] = "fits only with fuzz",
					       [PATCH_UPSTREAM] = "has the change already",
					       [PATCH_FAILS] = "is missing, or not every hunk fits it" };
	g_autofree char *name = port_patch_name(profile);
	g_autofree char *path = g_build_filename(port, name, NULL);
	g_autoptr(GError) fault = NULL;
	g_autofree char *text =
		file_exists(path) ? file_read(path, PATCH_SIZE_LIMIT, NULL, &fault) : g_strdup("");
	g_autoptr(GPtrArray) patches = text ? patch_parse(text, strip_of(profile), &fault) : NULL;
	PatchVerdict worst = PATCH_APPLIES;
	guint upstream = 0;

	if (fault)
		g_string_append_printf(attempt->notes, "%s: %s\n", name, fault->message);
	if (!patches)
		return PATCH_FAILS;
	for (guint i = 0; i < patches->len; i++) {
		const char *file;
		PatchVerdict verdict = try_file(attempt, patches->pdata[i], &file);
		if (verdict != PATCH_APPLIES)
			g_string_append_printf(attempt->notes, "%s %s\n", file && *file ? file : "a file",
					       remarks[verdict]);
		upstream += verdict == PATCH_UPSTREAM;
		worst = MAX(worst, verdict);
	}
	return upstream && upstream < patches->len ? PATCH_FAILS : worst;
}

static GHashTable *new_table(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

PatchVerdict port_patch_check(const Profile *profile, const char *recipe, const char *port, GString *notes)
{
	g_autoptr(GHashTable) texts = new_table();
	g_autoptr(GHashTable) rejects = new_table();

	return try_patch(&(Attempt){ STRINGS(port, recipe), texts, rejects, notes }, profile, port);
}

/* A link on the way would lead a new file out of the folder. */
static bool make_parent(const char *folder, const char *name, GError **error)
{
	for (const char *slash = name; (slash = strchr(slash, '/')); slash++) {
		g_autofree char *parent = g_strdup_printf("%s/%.*s", folder, (int)(slash - name), name);
		if (g_file_test(parent, G_FILE_TEST_IS_SYMLINK))
			return error_set(error, ERROR_INPUT,
					 "the patch writes %s through a link\nCorrect the patch.", name);
		if (!folder_make(parent, error))
			return false;
	}
	return true;
}

static bool write_texts(GHashTable *texts, const char *folder, GError **error)
{
	GHashTableIter files;
	void *name, *text;

	g_hash_table_iter_init(&files, texts);
	while (g_hash_table_iter_next(&files, &name, &text)) {
		g_autofree char *path = g_build_filename(folder, name, NULL);
		if (!make_parent(folder, name, error) ||
		    !(text ? file_write(path, text, -1, access(path, X_OK) == 0 ? 0755 : 0644, error)
			   : folder_remove(path, error)))
			return false;
	}
	return true;
}

bool port_patch_apply(const Profile *profile, const char *port, const char *folder, PatchVerdict *verdict,
		      GString *notes, GError **error)
{
	g_autoptr(GHashTable) texts = new_table();
	g_autoptr(GHashTable) rejects = new_table();

	*verdict = try_patch(&(Attempt){ STRINGS(folder), texts, rejects, notes }, profile, port);
	return write_texts(texts, folder, error) && write_texts(rejects, folder, error);
}

static char *label(const Profile *profile, const char *side, const char *name, const char *file)
{
	GString *text = g_string_new("--label=");

	if (!file_exists(file))
		return g_string_free(g_string_append(text, "/dev/null"), FALSE);
	for (int i = strip_of(profile); i > 0; i--)
		g_string_append(text, side);
	/* patch ends a name at a space, unless a tab does. */
	g_string_append_printf(text, "%s%s", name, strchr(name, ' ') ? "\t" : "");
	return g_string_free(text, FALSE);
}

bool port_patch_diff(const Profile *profile, const char *name, const char *old_file, const char *new_file,
		     GString *patch, GError **error)
{
	g_autofree char *old_label = label(profile, "a/", name, old_file);
	g_autofree char *new_label = label(profile, "b/", name, new_file);
	g_autofree char *diff = NULL;
	g_autofree char *complaint = NULL;
	int status = child_run(&(Child){ STRINGS("diff", "--unified", "--new-file", old_label, new_label,
						 "--", old_file, new_file) },
			       &diff, &complaint, error);

	if (status > 1)
		return error_set(error, ERROR_HOST, "%s", g_strstrip(complaint));
	if (status == 1 && !g_str_has_prefix(diff, "--- "))
		return error_set(
			error, ERROR_INPUT,
			"%s is binary, so a patch cannot change it\nPut the new file into the port's folder.",
			name);
	g_string_append(patch, diff ? diff : "");
	return status >= 0;
}

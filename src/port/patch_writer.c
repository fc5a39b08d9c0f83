#include "port/patch.h"

#include <string.h>

#include "base/child.h"
#include "base/files.h"
#include "model/items.h"
#include "store/store.h"
#include "store/tree.h"

typedef struct {
	const Patch *model;
	const json_t *before, *after;
	bool is_git;
	GHashTable *written; /* the paths that are dealt with */
	GString *text;
} Writer;

static const char *mode_of(const json_t *entry)
{
	return file_from_json(entry).link	     ? "120000"
	       : file_from_json(entry).is_executable ? "100755"
						     : "100644";
}

static bool is_binary(const json_t *entry)
{
	g_autofree char *path =
		file_from_json(entry).sha256 ? store_path(file_from_json(entry).sha256) : NULL;
	size_t size = 0;
	g_autofree char *text = path ? file_read(path, PATCH_SIZE_LIMIT, &size, NULL) : NULL;

	return path && (!text || strlen(text) < size);
}

static bool has_same_content(const json_t *one, const json_t *other)
{
	return g_strcmp0(file_from_json(one).sha256, file_from_json(other).sha256) == 0 &&
	       g_strcmp0(file_from_json(one).link, file_from_json(other).link) == 0;
}

bool patch_can_change(const json_t *old_entry, const json_t *new_entry)
{
	if (old_entry && new_entry && !file_from_json(old_entry).link != !file_from_json(new_entry).link)
		return false;
	return has_same_content(old_entry, new_entry) || (!is_binary(old_entry) && !is_binary(new_entry));
}

/* Modes, links and empty files can be told only in git's headers. */
static bool needs_git(const json_t *tree, const json_t *other)
{
	files_each(entry, tree) {
		const json_t *counterpart = tree_find(other, entry.name);

		if (!json_equal(entry.document, counterpart) &&
		    (!entry.size || !g_str_equal(mode_of(entry.document), mode_of(counterpart))))
			return true;
	}
	return false;
}

static char *label(const Patch *model, const char *side, const json_t *entry)
{
	return patch_spell(model, side, entry ? file_from_json(entry).name : NULL);
}

static void add_git_header(Writer *writer, const json_t *old, const json_t *new)
{
	g_autofree char *old_label = label(writer->model, "a/", old ?: new);
	g_autofree char *new_label = label(writer->model, "b/", new ?: old);
	g_autofree char *from = label(writer->model, "", old);
	g_autofree char *to = label(writer->model, "", new);
	bool is_link = file_from_json(old ?: new).link;

	g_string_append_printf(writer->text, "diff --git %s %s\n", old_label, new_label);
	if (!old || !new)
		g_string_append_printf(writer->text, "%s file mode %s\n", old ? "deleted" : "new",
				       mode_of(old ?: new));
	else if (is_link || !g_str_equal(mode_of(old), mode_of(new)))
		g_string_append_printf(writer->text, "old mode %s\nnew mode %s\n", mode_of(old),
				       mode_of(new));
	if (old && new && !g_str_equal(from, to))
		g_string_append_printf(writer->text, "rename from %s\nrename to %s\n", from, to);
	/* patch knows an empty file by git's name for it. */
	if (old && !new && !is_link && !file_from_json(old).size)
		g_string_append(writer->text, "index e69de29..0000000\n");
}

/* To a patch, a link is a file that holds its target. */
static char *content_path(const json_t *entry, GError **error)
{
	const char *link = file_from_json(entry).link;
	g_autofree char *sha256 =
		link ? store_add_data(link, strlen(link), error) : g_strdup(file_from_json(entry).sha256);

	return !entry ? g_strdup("/dev/null") : sha256 ? store_path(sha256) : NULL;
}

static bool add_diff(Writer *writer, const json_t *old, const json_t *new, GError **error)
{
	g_autofree char *old_label = label(writer->model, "a/", old);
	g_autofree char *new_label = label(writer->model, "b/", new);
	g_autofree char *diff = NULL;
	g_autofree char *complaint = NULL;

	if (!patch_can_change(old, new))
		return error_set(
			error, ERROR_FAILED,
			"%s is binary, so a patch cannot remove it\nRemove it in the PKGBUILD instead.",
			file_from_json(old ?: new).name);
	if (writer->is_git)
		add_git_header(writer, old, new);
	g_autofree char *old_file = content_path(old, error);
	g_autofree char *new_file = old_file ? content_path(new, error) : NULL;
	int status =
		new_file ? child_run(&(Child){ STRINGS("diff", "--text", "--unified", "--label", old_label,
						       "--label", new_label, "--", old_file, new_file) },
				     &diff, &complaint, error)
			 : -1;
	if (status > 1)
		return error_set(error, ERROR_HOST, "%s", g_strstrip(complaint));
	g_string_append(writer->text, diff ?: "");
	return status >= 0;
}

static bool add_change(Writer *writer, const char *old_path, const char *new_path, GError **error)
{
	if (!old_path || g_hash_table_contains(writer->written, old_path) ||
	    g_hash_table_contains(writer->written, new_path))
		return true;
	const json_t *old = tree_find(writer->before, old_path);
	const json_t *new = tree_find(writer->after, new_path);
	g_hash_table_add(writer->written, (char *)old_path);
	g_hash_table_add(writer->written, (char *)new_path);
	return old == new || json_equal(old, new) || add_diff(writer, old, new, error);
}

static bool is_still_renamed(const Writer *writer, const PatchPart *part)
{
	return part->is_rename && part->old_path && part->new_path &&
	       tree_find(writer->before, part->old_path) && !tree_find(writer->after, part->old_path) &&
	       tree_find(writer->after, part->new_path) && !tree_find(writer->before, part->new_path);
}

/* Lines that a hunk's header did not count were put before the porter as a reject. They are no message. */
static void add_message(Writer *writer, const char *message, bool follows_hunk)
{
	while (follows_hunk && writer->model->stray_line && *message && strchr("-+@ ", *message) &&
	       !g_str_has_prefix(message, "-- \n"))
		message = strchr(message, '\n') + 1;
	g_string_append(writer->text, message);
}

char *patch_write(const Patch *model, const json_t *before, const json_t *after, GError **error)
{
	g_autoptr(GHashTable) written = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(json_t) all = json_deep_copy(before);
	g_autoptr(GString) text = g_string_new(NULL);
	Writer writer = { model,   before,
			  after,   model->is_git || needs_git(before, after) || needs_git(after, before),
			  written, text };

	if (json_equal(before, after))
		return g_strdup("");
	if (!model->parts->len)
		add_message(&writer, model->trailer, false);
	for (guint i = 0; i < model->parts->len; i++) {
		const PatchPart *part = model->parts->pdata[i];
		const char *path = part->new_path ?: part->old_path;

		add_message(&writer, part->message, i > 0);
		if (!add_change(&writer, is_still_renamed(&writer, part) ? part->old_path : path, path,
				error))
			return NULL;
	}
	json_array_extend(all, (json_t *)after);
	files_each(entry, all)
		if (!add_change(&writer, entry.name, entry.name, error))
			return NULL;
	if (model->parts->len)
		add_message(&writer, model->trailer, true);
	return g_strdup(text->str);
}

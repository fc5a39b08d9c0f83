#include "base_properties.h"

#include <string.h>
#include <sys/mman.h>

#include "base/files.h"
#include "base/settings.h"
#include "cli/view/terminal_filter.h"
#include "recipe/sources.h"
#include "store/tree.h"

const char *home_path(const char *name)
{
	char *path = g_build_filename(g_get_home_dir(), name, NULL);

	g_test_queue_free(path);
	return path;
}

const char *home_file(const char *name, const char *text)
{
	const char *path = home_path(name);
	g_autofree char *folder = g_path_get_dirname(path);

	g_assert_true(folder_make(folder, NULL) && file_write(path, text, -1, 0644, NULL));
	return path;
}

void property_try(Property *property, const char *const *pieces, int rounds)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	int count = (int)g_strv_length((char **)pieces);

	for (int round = 0; round < rounds; round++) {
		g_autoptr(GString) text = g_string_new(NULL);
		for (int left = g_rand_int_range(random, 0, 12); left > 0; left--)
			if (g_rand_int_range(random, 0, 12) == 0)
				g_string_append_c(text, g_rand_int_range(random, 0, 256));
			else
				g_string_append(text, pieces[g_rand_int_range(random, 0, count)]);
		property((const uint8_t *)text->str, text->len);
	}
}

/* The settings as text, or NULL if they are refused, which must be with a file and a line. */
static char *load_settings(const GString *text)
{
	static const SettingsGroup schema[] = { { "main", "Format Name" }, { "host *", "*" }, { NULL } };
	g_auto(Fd) fd = memfd_create("settings", MFD_CLOEXEC);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autoptr(GError) error = NULL;

	g_assert_true(fd_write_all(fd, text->str, text->len));
	g_autoptr(GKeyFile) file = settings_load(path, schema, 1, &error);
	if (file)
		return g_key_file_to_data(file, NULL, NULL);
	g_assert_true(error_is(error, ERROR_INPUT) && g_str_has_prefix(error->message, path));
	g_assert_true(g_ascii_isdigit(error->message[strlen(path) + 1]));
	return NULL;
}

void property_settings(const uint8_t *data, size_t size)
{
	g_autoptr(GString) plain = g_string_new_len((const char *)data, size);
	g_autoptr(GString) windows = g_string_new("\xef\xbb\xbf");
	gint64 number = 0;

	for (size_t i = 0; i < size; i++) {
		if (data[i] == '\n')
			g_string_append(windows, " \r");
		g_string_append_c(windows, data[i]);
	}
	g_autofree char *expected = load_settings(plain);
	g_autofree char *found = load_settings(windows);
	if (!g_str_has_prefix(plain->str, "\xef\xbb\xbf"))
		g_assert_cmpstr(found, ==, expected);
	if (settings_parse_duration(plain->str, &number) || settings_parse_size(plain->str, &number))
		g_assert_cmpint(number, >=, 0);
}

void property_sources(const uint8_t *data, size_t size)
{
	g_autofree char *entry = g_strndup(size ? (const char *)data : "", size);
	g_autoptr(Source) source = source_parse(entry, NULL);

	if (!source)
		return;
	g_assert_true(file_name_is_plain(source->name) && g_str_has_suffix(entry, source->url));
	if (source->kind == SOURCE_VCS) {
		g_autofree char *repository = source_repository(source);
		g_assert_true(strstr(entry, repository) && !strchr(repository, '#'));
	}
}

static char *filter_in_pieces(const uint8_t *data, size_t size, size_t piece, bool colours)
{
	TerminalFilter filter = { .colours = colours };
	GString *safe = g_string_new(NULL);

	for (size_t at = 0; at < size; at += piece)
		terminal_filter_feed(&filter, (const char *)data + at, MIN(piece, size - at), safe);
	g_assert_true(g_utf8_validate_len(safe->str, safe->len, NULL));
	return g_string_free(safe, FALSE);
}

void property_terminal_filter(const uint8_t *data, size_t size)
{
	g_autofree char *plain = filter_in_pieces(data, size, size, false);
	g_autofree char *coloured = filter_in_pieces(data, size, size, true);
	g_autofree char *bytewise = filter_in_pieces(data, size, 1, true);
	g_autofree char *again = filter_in_pieces((uint8_t *)coloured, strlen(coloured), 3, true);
	g_auto(GStrv) between = g_regex_split_simple("\033\\[[0-9;:]*m", coloured, G_REGEX_RAW, 0);
	g_autofree char *uncoloured = g_strjoinv("", between);

	for (const char *at = plain; *at; at = g_utf8_next_char(at))
		g_assert_true(*at == '\n' || *at == '\t' || !g_unichar_iscntrl(g_utf8_get_char(at)));
	g_assert_cmpstr(bytewise, ==, coloured);
	g_assert_cmpstr(again, ==, coloured);
	g_assert_cmpstr(uncoloured, ==, plain);
}

void property_tree(const uint8_t *data, size_t size)
{
	g_autoptr(json_t) tree = json_loadb((const char *)data, size, 0, NULL);
	g_autoptr(json_t) merged = json_array();

	if (!tree_validate(tree, NULL))
		return;
	document_each(entry, tree) {
		const char *path = document_text(entry, "path");
		g_autofree char *resolved = g_canonicalize_filename(path, "/top");
		g_assert_true(g_str_has_prefix(resolved, "/top/"));
		g_assert_cmpstr(resolved + strlen("/top/"), ==, path);
		g_assert_true(tree_find(tree, path) == entry);
	}
	tree_overlay(merged, tree);
	g_assert_true(tree_validate(merged, NULL));
}

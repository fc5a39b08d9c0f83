#include "driver/request/sent_rules.h"

#include "base/child.h"
#include "diagnose/rules.h"
#include "store/tree.h"

static bool check(char **folders, GError **error)
{
	g_autoptr(Rules) rules = rules_load((const char *const *)folders, error);

	return rules != NULL;
}

json_t *sent_rules_tree(GError **error)
{
	g_auto(GStrv) folders = rules_default_folders();
	g_autoptr(json_t) tree = json_array();

	for (int i = 0; folders[i]; i++) {
		g_auto(GStrv) files = rules_list_files(STRINGS(folders[i]));
		if (i == 0 && *files && !check(folders, error))
			return NULL;
		for (char **file = files; *file; file++) {
			g_autofree char *name = g_path_get_basename(*file);
			/* A tree is sorted by path, and the order of the rules matters. */
			g_autofree char *path = g_strdup_printf("%d/%s", i, name);
			if (!tree_add_file(tree, path, *file, error))
				return NULL;
		}
	}
	return g_steal_pointer(&tree);
}

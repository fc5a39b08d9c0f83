#include "model/changes.h"

void changes_add(json_t *changes, const char *kind, json_t *old, json_t *new)
{
	g_autoptr(json_t) both = json_copy(old);

	json_object_update(both, new);
	g_auto(GStrv) names = document_sorted_keys(both);
	for (char **name = names; *name; name++) {
		json_t *before = json_object_get(old, *name), *after = json_object_get(new, *name);
		if (!json_equal(before, after))
			json_array_append_new(changes, json_pack("{ss ss sO? sO?}", "kind", kind, "name",
								 *name, "old", before, "new", after));
	}
}

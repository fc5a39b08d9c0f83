#include "base/field.h"

json_t *field_get(const json_t *document, const char *const *keys)
{
	for (; keys[1]; keys++)
		document = json_object_get(document, *keys);
	return json_object_get(document, *keys);
}

void field_set(json_t *document, const char *const *keys, json_t *value)
{
	for (; keys[1]; keys++)
		document = value ? document_object(document, *keys) : json_object_get(document, *keys);
	if (value)
		json_object_set_new(document, *keys, value);
	else
		json_object_del(document, *keys);
}

unsigned field_choice(const char *const *names, const json_t *value)
{
	for (unsigned i = 0; names[i]; i++)
		if (g_strcmp0(names[i], json_string_value(value)) == 0)
			return i;
	return 0;
}

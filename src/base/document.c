#include "base/document.h"

#include <stdlib.h>
#include <string.h>

#include "base/child.h"
#include "base/digest.h"
#include "base/field.h"
#include "base/files.h"

#define FILE_STYLE (JSON_INDENT(1) | JSON_REAL_PRECISION(15))

const char *document_string(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

const char *document_text(const json_t *object, const char *key)
{
	const char *text = document_string(object, key);

	return text ? text : "";
}

int64_t document_integer(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

bool document_flag(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

GStrv document_strings(const json_t *array)
{
	g_autoptr(GStrvBuilder) strings = g_strv_builder_new();

	document_each(item, array)
		if (json_is_string(item))
			g_strv_builder_add(strings, json_string_value(item));
	return g_strv_builder_end(strings);
}

GStrv document_sorted_keys(const json_t *object)
{
	GStrv keys = g_new0(char *, json_object_size(object) + 1);
	size_t count = 0;
	const char *key;
	json_t *value;

	json_object_foreach((json_t *)object, key, value)
		keys[count++] = g_strdup(key);
	qsort(keys, count, sizeof(*keys), strings_compare);
	return keys;
}

json_t *document_new_string(const char *text)
{
	if (!text)
		return json_null();
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	return json_string(valid);
}

json_t *document_new_strings(const char *const *strings)
{
	json_t *array = json_array();

	for (; strings && *strings; strings++)
		json_array_append_new(array, document_new_string(*strings));
	return array;
}

void document_set_string(json_t *object, const char *key, const char *text)
{
	if (text)
		json_object_set_new(object, key, document_new_string(text));
	else
		json_object_del(object, key);
}

void document_set_integer(json_t *object, const char *key, int64_t number)
{
	json_object_set_new(object, key, json_integer(number));
}

json_t *document_array(json_t *object, const char *key)
{
	if (!json_is_array(json_object_get(object, key)))
		json_object_set_new(object, key, json_array());
	return json_object_get(object, key);
}

json_t *document_object(json_t *object, const char *key)
{
	if (!json_is_object(json_object_get(object, key)))
		json_object_set_new(object, key, json_object());
	return json_object_get(object, key);
}

static int add_to_digest(const char *data, size_t size, void *digest)
{
	digest_add(digest, data, size);
	return 0;
}

char *document_digest(const json_t *document)
{
	g_autoptr(Digest) digest = digest_new();

	json_dump_callback(document, add_to_digest, digest, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
	return digest_hex(digest);
}

json_t *document_load(const char *path, size_t limit, GError **error)
{
	size_t size;
	g_autofree char *text = file_read(path, limit, &size, error);
	json_error_t fault;

	if (!text)
		return NULL;
	size_t start = text_after_mark(text) - text;
	json_t *document = json_loadb(text + start, size - start, JSON_REJECT_DUPLICATES, &fault);
	if (!document)
		error_set(error, ERROR_INPUT, "%s:%d: damaged or not JSON: %s", path, fault.line, fault.text);
	return document;
}

size_t document_size(const json_t *document)
{
	return json_dumpb(document, NULL, 0, FILE_STYLE) + strlen("\n");
}

char *document_format(const json_t *document)
{
	g_autofree char *body = json_dumps(document, FILE_STYLE);

	return g_strconcat(body, "\n", NULL);
}

bool document_save(const json_t *document, const char *path, GError **error)
{
	g_autofree char *text = document_format(document);

	return file_write(path, text, -1, 0644, error);
}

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

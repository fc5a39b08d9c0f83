#include "driver/same_error.h"

static char *lasting_text(const json_t *error)
{
	g_autoptr(GRegex) passing =
		g_regex_new("/tmp/\\S+|0x[0-9a-f]+|\\d+(?:\\.\\d+)? ?(?:ms|s|sec|[kMG]B)\\b|\\d+/\\d+|"
			    "\\d+(?= +(?:Killed|Aborted|Segmentation))|\\d{8}-\\d{6}-\\w{6}",
			    0, 0, NULL);

	return g_regex_replace_literal(passing, document_text(error, "text"), -1, 0, "", 0, NULL);
}

static bool is_same_error(const json_t *first, const json_t *second)
{
	g_autofree char *first_text = lasting_text(first);
	g_autofree char *second_text = lasting_text(second);

	return g_str_equal(document_text(first, "cause"), document_text(second, "cause")) &&
	       (g_str_equal(first_text, second_text) ||
		(document_string(first, "symbol") &&
		 json_equal(json_object_get(first, "symbol"), json_object_get(second, "symbol"))));
}

static bool has_error(const json_t *diagnosis, const json_t *wanted)
{
	document_each(error, json_object_get(diagnosis, "errors"))
		if (is_same_error(error, wanted))
			return true;
	return false;
}

bool compare_errors(const json_t *old, const json_t *new)
{
	const json_t *before = json_object_get(old, "diagnosis"), *after = json_object_get(new, "diagnosis");

	return g_str_equal(document_text(old, "stage"), document_text(new, "stage")) &&
	       (is_same_error(before, after) ||
		has_error(after, json_array_get(json_object_get(before, "errors"), 0)));
}

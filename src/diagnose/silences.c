#include "diagnose/silences.h"

enum {
	TEXT_LIMIT = 160
};

static void silence_clear(void *silence)
{
	g_free(((Silence *)silence)->text);
}

void silences_init(Silences *silences, guint limit)
{
	silences->limit = limit;
	silences->longest = g_array_new(false, false, sizeof(Silence));
	g_array_set_clear_func(silences->longest, silence_clear);
}

void silences_clear(Silences *silences)
{
	g_clear_pointer(&silences->longest, g_array_unref);
}

bool silences_want(const Silences *silences, double seconds)
{
	const GArray *longest = silences->longest;

	return seconds > 0 && (longest->len < silences->limit ||
			       seconds > g_array_index(longest, Silence, longest->len - 1).seconds);
}

void silences_add(Silences *silences, double seconds, int64_t line, Slice text)
{
	GArray *longest = silences->longest;
	guint at = 0;

	if (!silences_want(silences, seconds))
		return;
	while (at < longest->len && g_array_index(longest, Silence, at).seconds >= seconds)
		at++;
	Silence silence = { seconds, line, slice_text(text, TEXT_LIMIT) };
	g_array_insert_val(longest, at, silence);
	g_array_set_size(longest, MIN(longest->len, silences->limit));
}

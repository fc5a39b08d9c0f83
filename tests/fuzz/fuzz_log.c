#include "base/child.h"
#include "diagnose/diagnose.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static Rules *rules;

	if (!rules)
		rules = rules_load(STRINGS("rules"), NULL);
	g_autoptr(Diagnoser) diagnoser = diagnoser_new(rules);
	diagnoser_feed(diagnoser, (const char *)data, size);
	g_autoptr(json_t) diagnosis = diagnoser_finish(diagnoser, size % 2);
	g_autofree char *text = json_dumps(diagnosis, 0);
	g_assert_nonnull(text);
	return 0;
}

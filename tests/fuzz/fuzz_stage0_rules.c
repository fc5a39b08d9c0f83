#include <stdint.h>

#include "root/stage0/rules.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* The tables' reader has checked the encoding before a line gets here. */
	g_autofree char *text = g_utf8_make_valid(size ? (const char *)data : "", size);
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	g_autoptr(Stage0Rules) rules = stage0_rules_new();

	for (char **line = lines; *line; line++) {
		g_ptr_array_unref(stage0_rules_guesses(rules, *line, false));
		g_ptr_array_unref(stage0_rules_arch_names(rules, *line));
		stage0_rules_add_name(rules, *line, NULL);
		stage0_rules_add_fixup(rules, *line, NULL, NULL);
	}
	g_ptr_array_unref(stage0_rules_fixups(rules, "bash", true));
	return 0;
}

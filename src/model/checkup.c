#include "model/checkup.h"

#include <string.h>

static const char *const status_names[] = { "ok", "warning", "failed" };

void checkup_add(json_t *checks, const char *name, CheckupStatus status, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	char *fix = strchr(text, '\n');
	if (fix)
		*fix++ = '\0';
	json_array_append_new(checks,
			      json_pack("{ss ss so so}", "name", name, "status", status_names[status], "text",
					document_new_string(text), "fix", document_new_string(fix)));
}

void checkup_program(json_t *checks, const char *program, CheckupStatus if_missing, const char *purpose,
		     const char *package)
{
	g_autofree char *path = g_find_program_in_path(program);

	if (path)
		checkup_add(checks, program, CHECKUP_OK, "%s", path);
	else
		checkup_add(checks, program, if_missing,
			    "not installed; it is needed %s\nInstall the package %s.", purpose, package);
}

bool checkup_has_failed(const json_t *checks)
{
	document_each(check, checks)
		if (g_str_equal(document_text(check, "status"), status_names[CHECKUP_FAILED]))
			return true;
	return false;
}

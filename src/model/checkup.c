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

bool checkup_finds_fault(const json_t *checks, const char *const *names)
{
	document_each(check, checks)
		if (g_strv_contains(names, document_text(check, "name")) &&
		    !g_str_equal(document_text(check, "status"), status_names[CHECKUP_OK]))
			return true;
	return false;
}

void checkup_adopt(json_t *checks, const json_t *others, const char *owner)
{
	document_each(check, others) {
		json_object_set_new(check, "text",
				    json_sprintf("on %s: %s", owner, document_text(check, "text")));
		json_array_append(checks, check);
	}
}

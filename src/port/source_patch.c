#include "port/port_patch.h"

#include <fcntl.h>
#include <string.h>

#include "base/files.h"
#include "recipe/checksum.h"

#define PREPARE_HEAD "^(?:function[ \\t]+)?prepare[ \\t]*\\(\\)"
/* A definition may follow another command on its line. */
#define COMMAND_START "(?<!\\S)#.*(*SKIP)(*FAIL)|(?:^|[;&|{)]|\\b(?:then|else)\\b)[ \\t]*"
#define ANY_PREPARE COMMAND_START "(?:function[ \\t]+prepare\\b|prepare[ \\t]*\\(\\))"
#define ARRAY_FORMAT COMMAND_START "(?:declare[ \\t]+-\\w+[ \\t]+|\\w+=\\S*[ \\t]+)*%s\\+?="

/* Where the first match ends, or -1. */
static int find(const char *pattern, const char *text)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	int end = -1;

	if (g_regex_match(regex, text, 0, &match))
		g_match_info_fetch_pos(match, 0, NULL, &end);
	return end;
}

static char *make_command(const char *name, const char *folder, const char *pkgver)
{
	g_autoptr(GString) quoted = g_string_new(NULL);

	for (const char *at = folder; *at; at++)
		g_string_append_printf(quoted, "%s%c", strchr("\"$`\\", *at) ? "\\" : "", *at);
	/* So that the port outlives the next release. */
	g_autofree char *suffix = g_strconcat("-", pkgver, NULL);
	if (g_str_has_suffix(quoted->str, suffix))
		g_string_append(g_string_truncate(quoted, quoted->len - strlen(pkgver)), "$pkgver");
	return g_strdup_printf("patch -Np1 -d \"$srcdir%s%s\" -i \"$srcdir/%s\"", *folder ? "/" : "",
			       quoted->str, name);
}

static void add_to_prepare(GString *pkgbuild, const char *name, const char *command)
{
	/* A function that closes at the start of a line, with no here-document or return that could mislead.
	 */
	int closing =
		find(PREPARE_HEAD "\\s*\\{[ \\t]*\\n(?:(?!\\}|.*<<|.*\\breturn\\b).*\\n)*+(?=\\}[ \\t]*$)",
		     pkgbuild->str);
	const char *indent = strstr(pkgbuild->str, "\n\t")	? "\t"
			     : strstr(pkgbuild->str, "{\n    ") ? "    "
								: "  ";

	if (closing >= 0 && !strstr(pkgbuild->str, "declare -f prepare")) {
		g_autofree char *line = g_strconcat(indent, command, "\n", NULL);
		g_string_insert(pkgbuild, closing, line);
	} else if (find(ANY_PREPARE, pkgbuild->str) >= 0) {
		g_autofree char *alias = g_strcanon(g_strconcat("_before_", name, "_", NULL),
						    G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS, '_');
		g_string_append_printf(
			pkgbuild, "\neval \"%s$(declare -f prepare)\"\nprepare() {\n%s%sprepare\n%s%s\n}\n",
			alias, indent, alias, indent, command);
	} else {
		g_string_append_printf(pkgbuild, "\nprepare() {\n%s%s\n}\n", indent, command);
	}
}

static bool add_source(GString *pkgbuild, const char *path, const char *name, GError **error)
{
	g_auto(Fd) fd = file_open(path, O_RDONLY, 0, error);
	g_auto(Checksums) found = { 0 };
	Checksums used = { 0 };
	bool any = false;

	for (int kind = 0; kind < CHECKSUM_KINDS; kind++) {
		g_autofree char *pattern = g_strdup_printf(ARRAY_FORMAT, checksum_array_name(kind));
		used.values[kind] = find(pattern, pkgbuild->str) >= 0 ? "" : NULL;
		any |= used.values[kind] != NULL;
	}
	if (!any)
		used.values[CHECKSUM_SHA256] = "";
	if (fd < 0 || !(checksums_compute(fd, &used, &found) ||
			error_set_errno(error, ERROR_HOST, "cannot read %s", path)))
		return false;
	g_string_append_printf(pkgbuild, "\nsource+=(%s)\n", name);
	for (int kind = 0; kind < CHECKSUM_KINDS; kind++)
		if (used.values[kind])
			g_string_append_printf(pkgbuild, "%s+=('%s')\n", checksum_array_name(kind),
					       found.values[kind]);
	return true;
}

bool source_patch_add(GString *pkgbuild, const char *path, const char *folder, const char *pkgver,
		      GError **error)
{
	g_autofree char *name = g_path_get_basename(path);
	g_autofree char *command = make_command(name, folder, pkgver);

	if (pkgbuild->len && pkgbuild->str[pkgbuild->len - 1] != '\n')
		g_string_append_c(pkgbuild, '\n');
	add_to_prepare(pkgbuild, name, command);
	return add_source(pkgbuild, path, name, error);
}

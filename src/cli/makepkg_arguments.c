#include "cli/makepkg_arguments.h"

#include <string.h>

#include "base/child.h"
#include "model/options.h"

static const struct {
	char letter;
	const char *name;
	const char *reason;
} refused[] = {
	{ 's', "--syncdeps", "pkgferry installs the dependencies itself" },
	{ 'r', "--rmdeps", "each build gets a fresh root" },
	{ 'i', "--install", "the root is thrown away; install the package that comes back" },
	{ 'p', NULL, "the recipe is always the file PKGBUILD" },
	{ 'D', "--dir", "name the recipe's folder before the --" },
	{ 0, "--config", "makepkg.conf comes from the profile" },
	{ 'e', "--noextract", "use --resume JOB to go on in a kept tree" },
	{ 'R', "--repackage", "use --resume JOB to go on in a kept tree" },
	{ 0, "--sign", "keys never travel to the host" },
	{ 0, "--key", "keys never travel to the host" },
	{ 'F', NULL, "it is internal to makepkg" },
	{ 'o', "--nobuild", "no package would be made" },
	{ 'g', "--geninteg", "no package would be made" },
	{ 'S', "--source", "no package would be made" },
	{ 'h', "--help", "no package would be made" },
	{ 'V', "--version", "no package would be made" },
	{ 0, "--allsource", "no package would be made" },
	{ 0, "--noarchive", "no package would be made" },
	{ 0, "--packagelist", "no package would be made" },
	{ 0, "--printsrcinfo", "no package would be made" },
	{ 0, "--verifysource", "no package would be made" },
};

/* makepkg joins letters, and takes any unambiguous start of a long option. */
static bool check(const char *argument, GError **error)
{
	bool is_long = g_str_has_prefix(argument, "--");
	g_autofree char *name = g_strndup(argument, strcspn(argument, "="));

	for (size_t i = 0; argument[0] == '-' && i < G_N_ELEMENTS(refused); i++) {
		if (is_long && name[2] && refused[i].name && g_str_has_prefix(refused[i].name, name))
			return error_set(error, ERROR_INPUT, "makepkg's %s cannot be used: %s\nLeave it out.",
					 refused[i].name, refused[i].reason);
		if (!is_long && refused[i].letter && strchr(argument, refused[i].letter))
			return error_set(error, ERROR_INPUT,
					 "makepkg's -%c cannot be used: %s\nLeave it out.", refused[i].letter,
					 refused[i].reason);
	}
	return true;
}

bool makepkg_arguments_add(json_t *options, char **arguments, GError **error)
{
	for (; *arguments; arguments++) {
		if (!check(*arguments, error))
			return false;
		/* pkgferry's own stages heed these too. */
		if (g_strv_contains(STRINGS("--nocheck", "--skippgpcheck"), *arguments))
			option_give(options, option_find(*arguments + strlen("--")), NULL, NULL);
		else
			options_give_makepkg_argument(options, *arguments);
	}
	return true;
}

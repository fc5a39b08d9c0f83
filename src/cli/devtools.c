/* REPO-ARCH-build [its flags] -- [makechrootpkg's flags] -- [makepkg's flags] */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/embed.h"
#include "base/files.h"
#include "cli/commands.h"

#define PACMAN_CACHE "/var/cache/pacman/pkg"

EMBED_FILE(makepkg_settings_script, "src/cli/makepkg_settings.sh");

static const struct {
	char flag;
	const char *instead;
} refusals[] = {
	{ 'r', "Roots are kept in the build host's $XDG_CACHE_HOME/pkgferry; set that variable there." },
	{ 't', "/tmp is a tmpfs already; bind another with -d." },
	{ 'U', "The recipe always runs as builduser, and the results belong to you." },
	{ 'C', "Run checkpkg yourself once the packages are here." },
	{ 'x', "Open a failed build afterwards with 'pkgferry shell JOB'." },
};

typedef struct {
	char *command;
	GStrvBuilder *arguments; /* for `pkgferry build` */
	bool is_remote;
	bool wants_help;
} Translation;

static void print_usage(const char *command)
{
	printf("Usage: %s [-c] [OPTION...] [-- MAKECHROOTPKG-FLAGS [-- MAKEPKG-FLAGS]]\n\n"
	       "Builds the PKGBUILD in this folder with pkgferry. An OPTION is any of 'pkgferry build',\n"
	       "such as -H HOST.\n\nmakechrootpkg's flags:\n"
	       "  -d SRC[:DST]   Bind a folder of the build host, writable\n"
	       "  -D SRC[:DST]   The same, read-only\n"
	       "  -I FILE        Install a package first\n"
	       "  -l COPY        Build in the copy of that name\n"
	       "  -c -u -T -n    Accepted: the root is always clean and current, and namcap runs\n",
	       command);
}

static bool refuse(const Translation *translation, char flag, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++)
		if (refusals[i].flag == flag)
			return error_set(error, ERROR_INPUT, "-%c has no counterpart in pkgferry\n%s", flag,
					 refusals[i].instead);
	return error_set(error, ERROR_INPUT,
			 "makechrootpkg has no flag -%c\nmakepkg's flags follow a second '--'; see '%s -h'.",
			 flag, translation->command);
}

/* A profile that is named after the command wins, as devtools' own REPO-ARCH.conf does. */
static char *profile_of_link(const char *command)
{
	g_autofree char *tag = g_strndup(command, strlen(command) - strlen(DEVTOOLS_SUFFIX));
	g_auto(GStrv) words = g_strsplit(tag, "-", -1);
	unsigned count = g_strv_length(words);

	if (profile_exists(tag) || count < 2 || !g_strv_contains(STRINGS("core", "extra"), words[0]))
		return g_steal_pointer(&tag);
	if (count == 2)
		return g_strconcat("arch-", words[1], NULL);
	return count == 3 ? g_strconcat("arch-", words[2], "-", words[1], NULL) : g_steal_pointer(&tag);
}

/* Returns the first "--", or the end. What is not archbuild's is left to `pkgferry build`. */
static char **take_archbuild_flags(Translation *translation, char **argv, GError **error)
{
	for (; *argv && !g_str_equal(*argv, "--"); argv++) {
		const char *letters = **argv == '-' ? *argv + 1 + strspn(*argv + 1, "c") : "?";
		if (*letters == 'r') {
			refuse(translation, 'r', error);
			return NULL;
		}
		translation->wants_help |= *letters == 'h' || g_str_equal(*argv, "--help");
		translation->is_remote |= g_str_has_prefix(*argv, "-H") || g_str_has_prefix(*argv, "--host");
		if (*letters)
			g_strv_builder_add(translation->arguments, *argv);
	}
	return argv;
}

static void add_bind(const Translation *translation, const char *option, const char *bind)
{
	g_autofree char *source = g_strndup(bind, strcspn(bind, ":"));
	bool is_cache = g_str_has_prefix(bind + strlen(source), ":" PACMAN_CACHE);

	/* Packages are cached in the store, so scripts may go on naming a cache that was never made. */
	if (!translation->is_remote && is_cache && !file_exists(source))
		return;
	g_strv_builder_add_many(translation->arguments, option, bind, NULL);
}

static bool take_flag(Translation *translation, int flag, GError **error)
{
	switch (flag) {
	case 'd':
	case 'D':
		add_bind(translation, flag == 'd' ? "--bind" : "--bind-ro", optarg);
		return true;
	case 'I':
	case 'l':
		g_strv_builder_add_many(translation->arguments, flag == 'I' ? "--install" : "--copy", optarg,
					NULL);
		return true;
	case 'h':
		translation->wants_help = true;
		return true;
	case 'c':
	case 'u':
	case 'T':
	case 'n':
		return true;
	case 'x':
		return g_str_equal(optarg, "never") || refuse(translation, 'x', error);
	case ':':
		return error_set(error, ERROR_INPUT, "-%c needs a value\nSee '%s -h'.", optopt,
				 translation->command);
	default:
		return refuse(translation, optopt, error);
	}
}

/* argv[0] is the "--" in front of them. Returns makepkg's flags. */
static char **take_makechrootpkg_flags(Translation *translation, char **argv, GError **error)
{
	int count = g_strv_length(argv);

	for (optind = 1; optind < count;) {
		if (g_str_has_prefix(argv[optind], "--") && argv[optind][2]) {
			error_set(error, ERROR_INPUT,
				  "makechrootpkg has no flag %s\nmakepkg's flags follow a second '--'; see "
				  "'%s -h'.",
				  argv[optind], translation->command);
			return NULL;
		}
		int flag = getopt(count, argv, "+:hcuTnd:D:I:l:x:");
		if (flag == -1)
			break;
		if (!take_flag(translation, flag, error))
			return NULL;
	}
	return argv + MIN(optind, count);
}

/* As for devtools, the environment wins over makepkg.conf. */
static bool import_makepkg_settings(GError **error)
{
	g_autofree char *out = NULL;

	if (!child_check(&(Child){ STRINGS("bash", "-c", makepkg_settings_script) }, &out, error)) {
		g_prefix_error(error, "cannot read your makepkg.conf: ");
		return error_recode(error, ERROR_INPUT);
	}
	g_auto(GStrv) lines = g_strsplit(out, "\n", -1);
	for (char **line = lines; *line; line++) {
		g_auto(GStrv) pair = g_strsplit(*line, "=", 2);
		const char *present = g_strv_length(pair) == 2 ? g_getenv(pair[0]) : "taken";
		if (!present || !*present)
			g_setenv(pair[0], pair[1], TRUE);
	}
	return true;
}

int devtools_run(char **argv, GError **error)
{
	g_autofree char *command = g_path_get_basename(argv[0]);
	g_autofree char *profile = profile_of_link(command);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	Translation translation = { command, builder };

	g_strv_builder_add_many(builder, "build", "--profile", profile, "--namcap", NULL);
	char **rest = take_archbuild_flags(&translation, argv + 1, error);
	if (rest)
		rest = take_makechrootpkg_flags(&translation, rest, error);
	if (!rest)
		return ERROR_INPUT;
	if (translation.wants_help) {
		print_usage(command);
		return 0;
	}
	if (!import_makepkg_settings(error))
		return ERROR_INPUT;
	g_strv_builder_add_many(builder, "--", "--log", NULL);
	g_strv_builder_addv(builder, (const char **)rest);
	g_auto(GStrv) arguments = g_strv_builder_end(builder);
	return cmd_build(arguments, error);
}

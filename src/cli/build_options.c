#include "cli/build_options.h"

#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/settings.h"
#include "cli/makepkg_arguments.h"
#include "driver/gpu_host.h"
#include "driver/signing.h"

typedef enum {
	VALUE_FLAG,
	VALUE_TEXT,	/* checked with the request */
	VALUE_NAME,	/* a plain file name */
	VALUE_CHOICE,	/* one of the words in its placeholder */
	VALUE_DURATION, /* stored in seconds */
} ValueKind;

/* These go into the request's options as they are, with '_' for '-'. */
static const struct {
	const char *name;
	char letter;
	ValueKind kind;
	const char *help;
	const char *placeholder;
} request_values[] = {
	{ "copy", 'l', VALUE_NAME, "Use this chroot copy, and wait for it if it is busy", "NAME" },
	{ "nocheck", 0, VALUE_FLAG, "Skip check() and its dependencies" },
	{ "keep-going", 'k', VALUE_FLAG, "Let make and ninja go on after an error, to find them all" },
	{ "skippgpcheck", 0, VALUE_FLAG, "Do not verify the sources' PGP signatures" },
	{ "namcap", 0, VALUE_FLAG, "Check the recipe and the packages with namcap" },
	{ "sign", 0, VALUE_FLAG, "Sign the packages with gpg on this machine" },
	{ "network", 0, VALUE_CHOICE, "For how long the build has the network", "on|prepare|off" },
	{ "twins", 0, VALUE_CHOICE, "Run native twins of emulated tools", "auto|off|audit" },
	{ "gpu-targets", 0, VALUE_TEXT, "Build for these GPU targets, and check that they are there",
	  "LIST" },
	{ "require-gpu", 0, VALUE_FLAG, "Fail if the GPU test is skipped" },
	{ "gpu-host", 0, VALUE_TEXT, "Run the GPU test on this host", "DEST" },
	{ "gpu-test-prefix", 0, VALUE_TEXT, "Put this command in front of the GPU test", "CMD" },
	{ "gpu-test-timeout", 0, VALUE_TEXT, "Stop the GPU test after this long (default: 10m)", "TIME" },
	{ "ccache", 0, VALUE_FLAG, "Keep a compiler cache for the package on the host" },
	{ "timeout", 0, VALUE_DURATION, "Stop the job after this long, such as 90m", "TIME" },
	{ "silence-timeout", 0, VALUE_DURATION, "Stop it after this long without output", "TIME" },
};

/* What GOption fills in before it is checked. */
typedef struct {
	gboolean flags[G_N_ELEMENTS(request_values)];
	char *texts[G_N_ELEMENTS(request_values)];
	GStrv binds, read_only_binds;
} Typed;

static void typed_clear(Typed *typed)
{
	for (size_t i = 0; i < G_N_ELEMENTS(request_values); i++)
		g_free(typed->texts[i]);
	g_strfreev(typed->binds);
	g_strfreev(typed->read_only_binds);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Typed, typed_clear)

static GArray *list_entries(BuildOptions *options, Typed *typed)
{
	const GOptionEntry own[] = {
		{ "host", 'H', 0, G_OPTION_ARG_FILENAME_ARRAY, &options->hosts,
		  "An ssh destination or a configured host; repeatable (default: this machine)", "DEST" },
		{ "agent-path", 0, 0, G_OPTION_ARG_FILENAME, &options->agent_path,
		  "The pkgferry command on the host", "CMD" },
		{ "profile", 'p', 0, G_OPTION_ARG_FILENAME, &options->profile, "A profile's name or folder",
		  "NAME" },
		{ "arch", 'a', 0, G_OPTION_ARG_FILENAME, &options->arch,
		  "Use this architecture's default profile", "ARCH" },
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, &options->output,
		  "Where results go (default: $PKGDEST, else the recipe's folder)", "DIR" },
		{ "ports", 0, 0, G_OPTION_ARG_FILENAME, &options->ports, "The folder of port overlays",
		  "DIR" },
		{ "install", 'I', 0, G_OPTION_ARG_FILENAME_ARRAY, &options->install,
		  "Install this package file in the root; repeatable", "FILE" },
		{ "bind", 'd', 0, G_OPTION_ARG_FILENAME_ARRAY, &typed->binds,
		  "Bind a path of the host, writable", "SRC[:DST]" },
		{ "bind-ro", 'D', 0, G_OPTION_ARG_FILENAME_ARRAY, &typed->read_only_binds,
		  "Bind a path of the host, read-only", "SRC[:DST]" },
		{ "detach", 0, 0, G_OPTION_ARG_NONE, &options->detach,
		  "Print the job's id and leave it running" },
		{ "json", 0, 0, G_OPTION_ARG_NONE, &options->json, "Print the records as JSON" },
	};
	GArray *entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));

	g_array_append_vals(entries, own, G_N_ELEMENTS(own));
	for (size_t i = 0; i < G_N_ELEMENTS(request_values); i++) {
		bool is_flag = request_values[i].kind == VALUE_FLAG;
		GOptionEntry entry = { request_values[i].name,
				       request_values[i].letter,
				       0,
				       is_flag ? G_OPTION_ARG_NONE : G_OPTION_ARG_FILENAME,
				       is_flag ? (void *)&typed->flags[i] : &typed->texts[i],
				       request_values[i].help,
				       request_values[i].placeholder };
		g_array_append_val(entries, entry);
	}
	return entries;
}

/* NULL if the text is no such value; `*expected` then says what is. */
static json_t *parse_value(size_t index, const char *text, const char **expected)
{
	g_auto(GStrv) choices = g_strsplit(request_values[index].placeholder, "|", -1);
	gint64 seconds;

	switch (request_values[index].kind) {
	case VALUE_TEXT:
		*expected = "UTF-8 text";
		return json_string(text);
	case VALUE_CHOICE:
		*expected = request_values[index].placeholder;
		return g_strv_contains((const char *const *)choices, text) ? json_string(text) : NULL;
	case VALUE_DURATION:
		*expected = "a time such as 90, 15m or 2h";
		return settings_parse_duration(text, &seconds) ? json_integer(seconds) : NULL;
	default:
		*expected = "a name without '/'";
		return file_name_is_plain(text) ? json_string(text) : NULL;
	}
}

static bool add_values(json_t *options, const Typed *typed, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(request_values); i++) {
		g_autofree char *key = g_strdelimit(g_strdup(request_values[i].name), "-", '_');
		const char *expected = NULL;

		if (typed->flags[i])
			json_object_set_new(options, key, json_true());
		if (typed->texts[i] &&
		    json_object_set_new(options, key, parse_value(i, typed->texts[i], &expected)) != 0)
			return error_set(error, ERROR_INPUT, "--%s cannot be '%s'\nGive %s.",
					 request_values[i].name, typed->texts[i], expected);
	}
	return true;
}

/* A relative path is from here for this machine, and from the home folder on another. */
static bool add_binds(BuildOptions *options, char **binds, bool writable, GError **error)
{
	for (; binds && *binds; binds++) {
		g_auto(GStrv) paths = g_strsplit(*binds, ":", 2);
		const char *target = *paths ? paths[1] : NULL;

		if (!*paths || !**paths || !g_utf8_validate(*binds, -1, NULL) ||
		    (target && (target[0] != '/' || !target[1])))
			return error_set(error, ERROR_INPUT,
					 "cannot bind '%s'\nGive SRC or SRC:DST, where DST is an absolute "
					 "path below /.",
					 *binds);
		g_autofree char *source = options->hosts || **paths == '~'
						  ? g_strdup(*paths)
						  : g_canonicalize_filename(*paths, NULL);
		json_array_append_new(document_array(options->options, "binds"),
				      json_pack("{so ss* sb}", "source", document_new_string(source),
						"target", target, "writable", writable));
	}
	return true;
}

BuildOptions *build_options_parse(char **argv, const Usage *usage, const GOptionEntry *more, GError **error)
{
	g_autoptr(BuildOptions) options = g_new0(BuildOptions, 1);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_auto(Typed) typed = { 0 };
	g_autoptr(GArray) entries = list_entries(options, &typed);

	for (; *argv && !g_str_equal(*argv, "--"); argv++)
		g_strv_builder_add(builder, *argv);
	g_auto(GStrv) own = g_strv_builder_end(builder);
	options->options = json_object();
	options->operands = options_parse(own, usage, (const GOptionEntry *)entries->data, more, error);
	if (!options->operands || !add_values(options->options, &typed, error) ||
	    !add_binds(options, typed.binds, true, error) ||
	    !add_binds(options, typed.read_only_binds, false, error) ||
	    (*argv && !makepkg_arguments_add(options->options, argv + 1, error)))
		return NULL;
	if (document_flag(options->options, "sign") && !signing_check_key(error))
		return NULL;
	if (options->ports && !g_file_test(options->ports, G_FILE_TEST_IS_DIR)) {
		error_set(error, ERROR_INPUT,
			  "there is no folder %s\nGive --ports the folder that has one folder for each "
			  "pkgbase.",
			  options->ports);
		return NULL;
	}
	return g_steal_pointer(&options);
}

void build_options_free(BuildOptions *options)
{
	g_strfreev(options->operands);
	g_strfreev(options->hosts);
	g_free(options->agent_path);
	g_free(options->profile);
	g_free(options->arch);
	g_free(options->output);
	g_free(options->ports);
	g_strfreev(options->install);
	json_decref(options->options);
	g_free(options);
}

Profile *build_options_profile(const BuildOptions *options, Connection *connection, GError **error)
{
	const char *arch = options->arch;

	if (!options->profile && !arch) {
		const json_t *hello = connection_hello(connection, error);
		if (!hello)
			return NULL;
		arch = document_text(json_object_get(hello, "host"), "machine");
	}
	g_autofree char *name =
		options->profile ? g_strdup(options->profile) : profile_default_name(arch, error);
	g_autoptr(Profile) profile = name ? profile_load(name, error) : NULL;
	if (profile && arch && !g_str_equal(arch, profile->arch) && machine_find(arch) != profile->machine) {
		error_set(error, ERROR_INPUT, "the profile %s is for %s, not for %s\nLeave out -a or -p.",
			  profile->name, profile->arch, arch);
		return NULL;
	}
	const char *gpu_host = document_string(options->options, "gpu_host");
	if (profile && gpu_host && !gpu_host_check(gpu_host, profile, error))
		return NULL;
	return g_steal_pointer(&profile);
}

char *build_options_output(const char *output, const char *otherwise, GError **error)
{
	const char *pkgdest = g_getenv("PKGDEST");
	const char *folder = output ? output : pkgdest && *pkgdest ? pkgdest : otherwise;

	/* Better to learn this now than after hours of building. */
	if (g_mkdir_with_parents(folder, 0777) == 0 && access(folder, W_OK | X_OK) == 0)
		return g_strdup(folder);
	error_set(error, ERROR_INPUT, "cannot write results to %s: %s\nChoose another folder with -o.",
		  folder, g_strerror(errno));
	return NULL;
}

#include "cli/build_options.h"

#include <unistd.h>

#include "cli/makepkg_arguments.h"
#include "driver/jobs/gpu_host.h"
#include "model/record.h"
#include "repo/signing.h"

/* What GOption fills in for one row of the table of options, before it is checked. */
typedef struct {
	gboolean is_set;
	char *text;
} TypedValue;

typedef struct {
	GArray *values;
	GStrv binds, read_only_binds;
} Typed;

static Typed typed_new(void)
{
	Typed typed = { g_array_new(false, true, sizeof(TypedValue)) };

	while (option_table[typed.values->len].key)
		g_array_set_size(typed.values, typed.values->len + 1);
	return typed;
}

static void typed_clear(Typed *typed)
{
	for (guint i = 0; i < typed->values->len; i++)
		g_free(g_array_index(typed->values, TypedValue, i).text);
	g_array_unref(typed->values);
	g_strfreev(typed->binds);
	g_strfreev(typed->read_only_binds);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Typed, typed_clear)

static GArray *list_entries(BuildOptions *options, Typed *typed)
{
	const GOptionEntry own[] = {
		LIST_OPTION("host", 'H', options->hosts,
			    "An ssh destination or a configured host; repeatable (default: this machine)",
			    "DEST"),
		AGENT_PATH_OPTION(options->agent_path),
		TEXT_OPTION("profile", 'p', options->profile, "A profile's name or folder", "NAME"),
		TEXT_OPTION("arch", 'a', options->arch, "Use this architecture's default profile", "ARCH"),
		TEXT_OPTION("output", 'o', options->output,
			    "Where results go (default: $PKGDEST, else the recipe's folder)", "DIR"),
		TEXT_OPTION("ports", 0, options->ports, "The folder of port overlays", "DIR"),
		LIST_OPTION("install", 'I', options->install,
			    "Install this package file in the root; repeatable", "FILE"),
		LIST_OPTION("bind", 'd', typed->binds, "Bind a path of the host, writable", "SRC[:DST]"),
		LIST_OPTION("bind-ro", 'D', typed->read_only_binds, "Bind a path of the host, read-only",
			    "SRC[:DST]"),
		FLAG_OPTION("detach", 0, options->detach, "Print the job's id and leave it running"),
		FLAG_OPTION("json", 0, options->json, "Print the records as JSON"),
	};
	GArray *entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));

	g_array_append_vals(entries, own, G_N_ELEMENTS(own));
	for (const Option *option = option_table; option->key; option++) {
		TypedValue *value = &g_array_index(typed->values, TypedValue, option - option_table);
		bool is_flag = option->kind == VALUE_FLAG;
		GOptionEntry entry = { option->flag,
				       option->letter,
				       0,
				       is_flag ? G_OPTION_ARG_NONE : G_OPTION_ARG_FILENAME,
				       is_flag ? (void *)&value->is_set : &value->text,
				       option->help,
				       option->placeholder };

		if (option->flag)
			g_array_append_val(entries, entry);
	}
	return entries;
}

static bool add_values(json_t *given, const Typed *typed, GError **error)
{
	for (guint i = 0; i < typed->values->len; i++) {
		const TypedValue *value = &g_array_index(typed->values, TypedValue, i);

		if ((value->is_set || value->text) &&
		    !option_give(given, &option_table[i], value->text, error))
			return false;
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
		options_give_bind(options->options, &(Bind){ source, target, writable });
	}
	return true;
}

BuildOptions *build_options_parse(char **argv, const Usage *usage, const GOptionEntry *more, GError **error)
{
	g_autoptr(BuildOptions) options = g_new0(BuildOptions, 1);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_auto(Typed) typed = typed_new();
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
	options->given = options_resolve_given(options->options);
	if (options->given.sign && !signing_check_key(error))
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
	options_clear(&options->given);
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
		arch = host_facts_machine(hello_host(hello));
	}
	g_autofree char *name =
		options->profile ? g_strdup(options->profile) : profile_default_name(arch, error);
	g_autoptr(Profile) profile = name ? profile_load(name, error) : NULL;
	if (profile && arch && !g_str_equal(arch, profile->arch) && machine_find(arch) != profile->machine) {
		error_set(error, ERROR_INPUT, "the profile %s is for %s, not for %s\nLeave out -a or -p.",
			  profile->name, profile->arch, arch);
		return NULL;
	}
	const char *gpu_host = options->given.gpu_host;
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

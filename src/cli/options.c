#include "cli/options.h"

#include <stdio.h>
#include <string.h>

#include "base/node.h"
#include "repo/signing.h"

static bool check_count(const char *command, const char *synopsis, guint count, GError **error)
{
	g_auto(GStrv) words = g_strsplit(synopsis, " ", -1);
	guint least = 0;

	while (words[least] && words[least][0] != '[')
		least++;
	return (count >= least && (count <= g_strv_length(words) || strstr(synopsis, "..."))) ||
	       error_set(error, ERROR_INPUT, "too %s arguments\nUsage: %s [OPTION...] %s",
			 count < least ? "few" : "many", command, synopsis);
}

GStrv options_parse(char **argv, const Usage *usage, const GOptionEntry *entries, const GOptionEntry *more,
		    GError **error)
{
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_autofree char *command = g_strconcat("pkgferry ", argv[0], NULL);
	g_auto(GStrv) arguments = g_strdupv(argv);
	g_auto(GStrv) operands = NULL;
	g_autoptr(GError) fault = NULL;
	const GOptionEntry rest[] = {
		{ G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &operands, NULL, usage->operands },
		{ NULL },
	};

	g_set_prgname(command);
	g_option_context_set_summary(context, usage->summary);
	if (entries)
		g_option_context_add_main_entries(context, entries, NULL);
	if (more)
		g_option_context_add_main_entries(context, more, NULL);
	g_option_context_add_main_entries(context, rest, NULL);
	if (!g_option_context_parse_strv(context, &arguments, &fault)) {
		error_set(error, ERROR_INPUT, "%s\n'%s --help' lists the options.", fault->message, command);
		return NULL;
	}

	if (!check_count(command, usage->operands ?: "", operands ? g_strv_length(operands) : 0, error))
		return NULL;
	return operands ? g_steal_pointer(&operands) : g_new0(char *, 1);
}

gboolean options_take_node(const char *name, const char *value, void *data G_GNUC_UNUSED,
			   GError **error G_GNUC_UNUSED)
{
	node_configure(value, g_str_equal(name, "--cluster"));
	return TRUE;
}

static void print_commands(FILE *stream, const CommandGroup *group, const char *prefix)
{
	fprintf(stream, "Usage: pkgferry %sCOMMAND [OPTION...]\n\n", prefix);
	if (group->summary)
		fprintf(stream, "%s\n\n", group->summary);
	fputs("Commands:\n", stream);
	for (const Command *command = group->commands; command->name; command++)
		if (command->summary)
			fprintf(stream, "  %-10s %s\n", command->name, command->summary);
	if (group->has_footer)
		fprintf(stream, "\n'pkgferry %sCOMMAND --help' lists a command's options.\n", prefix);
}

int options_dispatch(const CommandGroup *group, const char *parent, char **arguments, GError **error)
{
	g_autofree char *prefix = parent ? g_strconcat(parent, " ", NULL) : g_strdup("");
	const char *word = *arguments;

	if (!word || g_str_equal(word, "--help") || g_str_equal(word, "-h")) {
		print_commands(word ? stdout : stderr, group, prefix);
		return word ? 0 : ERROR_INPUT;
	}
	for (const Command *command = group->commands; command->name; command++) {
		if (!g_str_equal(word, command->name))
			continue;
		g_auto(GStrv) argv = g_strdupv(arguments);
		g_free(argv[0]);
		argv[0] = g_strconcat(prefix, word, NULL);
		return command->run(argv, error);
	}
	return error_set(error, ERROR_INPUT,
			 "unknown command '%s%s'\n'pkgferry %s--help' lists the commands.", prefix, word,
			 prefix);
}

/* What GOption fills in for one row of the table of options, before it is checked. */
typedef struct {
	gboolean is_set;
	char *text;
} TypedValue;

typedef struct {
	GArray *values;
	GStrv binds, read_only_binds;
} Typed;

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
	/* Entries point into the array, so it gets its size first. */
	while (option_table[typed->values->len].key)
		g_array_set_size(typed->values, typed->values->len + 1);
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

bool options_parse_build(char **argv, const Usage *usage, const GOptionEntry *more, BuildOptions *options,
			 GError **error)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_auto(Typed) typed = { g_array_new(false, true, sizeof(TypedValue)) };
	g_autoptr(GArray) entries = list_entries(options, &typed);

	for (; *argv && !g_str_equal(*argv, "--"); argv++)
		g_strv_builder_add(builder, *argv);
	g_auto(GStrv) own = g_strv_builder_end(builder);
	options->options = json_object();
	options->operands = options_parse(own, usage, (const GOptionEntry *)entries->data, more, error);
	if (!options->operands || !add_values(options->options, &typed, error) ||
	    !add_binds(options, typed.binds, true, error) ||
	    !add_binds(options, typed.read_only_binds, false, error) ||
	    (*argv && !build_options_add_makepkg(options, argv + 1, error)))
		return false;
	options->given = options_resolve_given(options->options);
	return (!options->given.sign || signing_check_key(error)) &&
	       (!options->ports || options_check_ports(options->ports, error));
}

GStrv options_parse_examine(char **argv, const Usage *usage, const GOptionEntry *own, ExamineOptions *options,
			    GError **error)
{
	const GOptionEntry entries[] = {
		TEXT_OPTION("profile", 'p', options->profile, "Require what this profile needs", "NAME"),
		TEXT_OPTION("arch", 'a', options->arch, "The same for that architecture's default profile",
			    "ARCH"),
		AGENT_PATH_OPTION(options->agent_path),
		JSON_OPTION(options->json),
		{ NULL },
	};

	return options_parse(argv, usage, own, entries, error);
}

void examine_options_clear(ExamineOptions *options)
{
	g_free(options->profile);
	g_free(options->arch);
	g_free(options->agent_path);
}

bool options_check_ports(const char *ports, GError **error)
{
	return (ports && g_file_test(ports, G_FILE_TEST_IS_DIR)) ||
	       error_set(error, ERROR_INPUT,
			 "%s%s\nGive --ports the folder that has one folder for each pkgbase.",
			 ports ? "there is no folder " : "--ports is missing", ports ?: "");
}

bool options_check_arch(const char *arch, GError **error)
{
	return !arch || machine_find(arch) ||
	       error_set(error, ERROR_INPUT, "unknown architecture '%s'\nName it as 'uname -m' does.", arch);
}

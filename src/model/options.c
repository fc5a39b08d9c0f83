#include "model/options.h"

#include <string.h>

#include "base/child.h"
#include "base/files.h"
#include "base/settings.h"
#include "model/profile.h"
#include "model/request.h"

#define MEMBER(name) #name, offsetof(Options, name)
#define ANYWHERE (OPTION_IN_PORT | OPTION_IN_PROFILE)

/* clang-format off */
const Option option_table[] = {
	{ MEMBER(copy), VALUE_NAME, 0, NULL, "NAME",
	  "copy", "Use this chroot copy, and wait for it if it is busy", 'l' },
	{ MEMBER(nocheck), VALUE_FLAG, OPTION_INHERITED, NULL, NULL,
	  "nocheck", "Skip check() and its dependencies" },
	{ MEMBER(keep_going), VALUE_FLAG, OPTION_INHERITED, NULL, NULL,
	  "keep-going", "Let make and ninja go on after an error, to find them all", 'k' },
	{ MEMBER(skippgpcheck), VALUE_FLAG, OPTION_INHERITED, NULL, NULL,
	  "skippgpcheck", "Do not verify the sources' PGP signatures" },
	{ MEMBER(offline), VALUE_FLAG, OPTION_DESCRIBES | OPTION_GPU_TEST, NULL, NULL,
	  "offline", "Download nothing; fail with a list of what is missing" },
	{ MEMBER(namcap), VALUE_FLAG, OPTION_INHERITED, NULL, NULL,
	  "namcap", "Check the recipe and the packages with namcap" },
	{ MEMBER(sign), VALUE_FLAG, OPTION_DRIVERS, NULL, NULL,
	  "sign", "Sign the packages and the local repository with gpg on this machine" },
	{ MEMBER(network), VALUE_CHOICE, ANYWHERE | OPTION_BEARS | OPTION_INHERITED | OPTION_NOTED,
	  "Network", "off|prepare|on|host", "network", "How much network the build has" },
	{ MEMBER(allow), VALUE_SET, ANYWHERE | OPTION_BEARS | OPTION_INHERITED | OPTION_NOTED,
	  "Allow", "namespaces,io_uring", "allow", "Let the build use these parts of the kernel" },
	{ MEMBER(twins), VALUE_CHOICE, OPTION_IN_PORT | OPTION_DESCRIBES | OPTION_INHERITED,
	  "Twins", "auto|off|audit", "twins", "Run native twins of emulated tools" },
	{ MEMBER(skip_twins), VALUE_LIST, OPTION_IN_PORT, "SkipTwins" },
	{ MEMBER(gpu_targets), VALUE_TEXT, ANYWHERE | OPTION_BEARS | OPTION_GPU_TEST | OPTION_INHERITED,
	  "GpuTargets", "LIST", "gpu-targets", "Build for these GPU targets, and check that they are there" },
	{ MEMBER(gpu_code), VALUE_TEXT, OPTION_IN_PORT | OPTION_BEARS, "GpuCode" },
	{ MEMBER(gpu_exceptions), VALUE_LIST, OPTION_IN_PORT | OPTION_BEARS, "GpuExceptions" },
	{ MEMBER(machine_exceptions), VALUE_LIST, ANYWHERE | OPTION_BEARS, "MachineExceptions" },
	{ MEMBER(hip_compiler), VALUE_TEXT, ANYWHERE, "HipCompiler" },
	{ MEMBER(gpu_load), VALUE_TEXT, ANYWHERE, "GpuLoad" },
	{ MEMBER(require_gpu), VALUE_FLAG, OPTION_GPU_TEST | OPTION_INHERITED, NULL, NULL,
	  "require-gpu", "Fail if the GPU test is skipped" },
	{ MEMBER(gpu_host), VALUE_TEXT, 0, NULL, "DEST",
	  "gpu-host", "Run the GPU test on this host" },
	{ MEMBER(gpu_test_prefix), VALUE_TEXT, ANYWHERE | OPTION_GPU_TEST | OPTION_INHERITED,
	  "GpuTestPrefix", "CMD", "gpu-test-prefix", "Put this command in front of the GPU test" },
	{ MEMBER(gpu_test_timeout), VALUE_TEXT, ANYWHERE | OPTION_GPU_TEST | OPTION_INHERITED,
	  "GpuTestTimeout", "TIME", "gpu-test-timeout", "Stop the GPU test after this long (default: 10m)" },
	{ MEMBER(gpu_test_depends), VALUE_LIST, ANYWHERE, "GpuTestDepends" },
	{ MEMBER(ccache), VALUE_FLAG, OPTION_INHERITED, NULL, NULL,
	  "ccache", "Keep a compiler cache for the package on the host" },
	{ MEMBER(timeout), VALUE_DURATION, OPTION_DESCRIBES | OPTION_INHERITED, NULL, "TIME",
	  "timeout", "Stop the job after this long, such as 90m" },
	{ MEMBER(silence_timeout), VALUE_DURATION, OPTION_DESCRIBES | OPTION_INHERITED, NULL, "TIME",
	  "silence-timeout", "Stop it after this long without output" },
	{ MEMBER(makepkg), VALUE_ARGUMENTS, OPTION_BEARS | OPTION_INHERITED },
	{ MEMBER(binds), VALUE_BINDS, OPTION_BEARS | OPTION_DESCRIBES | OPTION_INHERITED | OPTION_NOTED },
	{ MEMBER(emulate), VALUE_CHOICE, OPTION_IN_PORT, "Emulate", "yes|no" },
	{ MEMBER(lists), VALUE_LIST, 0, "Lists" },
	{ MEMBER(update_config), VALUE_TEXT, OPTION_BEARS, "UpdateConfig" },
	{ MEMBER(labels), VALUE_LIST, OPTION_IN_PORT, "Labels" },
	{ MEMBER(memory), VALUE_SIZE, OPTION_IN_PORT, "Memory" },
	{ NULL },
};
/* clang-format on */

typedef enum {
	FROM_FLAG,
	FROM_PORT,
	FROM_PROFILE,
	FROM_NOWHERE,
} Origin;

const Option *option_find(const char *key)
{
	const Option *option = option_table;

	while (option->key && !g_str_equal(option->key, key))
		option++;
	return option->key ? option : NULL;
}

/* -1 if the text is none of its words. */
static int choice_of(const Option *option, const char *text)
{
	g_auto(GStrv) words = g_strsplit_set(option->placeholder, "|,", -1);

	for (int i = 0; words[i]; i++)
		if (g_strcmp0(words[i], text) == 0)
			return i;
	return -1;
}

static const char *choice_name(const char *key, unsigned choice)
{
	g_auto(GStrv) words = g_strsplit(option_find(key)->placeholder, "|", -1);

	return g_intern_string(words[choice]);
}

/* -1 if the text has a word that is none of its. */
static int set_of(const Option *option, const char *text)
{
	g_auto(GStrv) words = settings_split(text);
	int set = 0;

	for (char **word = words; *word; word++) {
		int choice = choice_of(option, *word);
		if (choice < 0)
			return -1;
		set |= 1 << choice;
	}
	return set;
}

static const char *set_names(const Option *option, unsigned set)
{
	g_auto(GStrv) words = settings_split(option->placeholder);
	g_autoptr(GString) names = g_string_new(NULL);

	for (int i = 0; words[i]; i++)
		if (set >> i & 1)
			g_string_append_printf(names, "%s%s", names->len ? "," : "", words[i]);
	return g_intern_string(names->str);
}

const char *allowance_names(unsigned allowances)
{
	return set_names(option_find("allow"), allowances);
}

const char *network_name(Network network)
{
	return choice_name("network", network);
}

const char *twin_mode_name(TwinMode mode)
{
	return choice_name("twins", mode);
}

Network network_from_name(const char *name)
{
	return MAX(choice_of(option_find("network"), name), NETWORK_OFF);
}

TwinMode twin_mode_from_name(const char *name)
{
	return MAX(choice_of(option_find("twins"), name), TWINS_AUTO);
}

/* NULL if the text is such a value; otherwise what would be. */
static const char *fault_of(const Option *option, const char *text)
{
	gint64 number;

	switch (option->kind) {
	case VALUE_NAME:
		return file_name_is_plain(text) ? NULL : "a name without '/'";
	case VALUE_CHOICE:
		return choice_of(option, text) >= 0 ? NULL : option->placeholder;
	case VALUE_SET:
		return set_of(option, text) >= 0 ? NULL : option->placeholder;
	case VALUE_DURATION:
		return settings_parse_duration(text, &number) ? NULL : "a time such as 90, 15m or 2h";
	case VALUE_SIZE:
		return settings_parse_size(text, &number) ? NULL : "a size such as 16G";
	default:
		return g_utf8_validate(text, -1, NULL) ? NULL : "UTF-8 text";
	}
}

bool option_give(json_t *given, const Option *option, const char *text, GError **error)
{
	const char *expected = option->kind == VALUE_FLAG ? NULL : fault_of(option, text);
	gint64 seconds;

	if (expected)
		return error_set(error, ERROR_INPUT, "--%s cannot be '%s'\nGive %s.", option->flag, text,
				 expected);
	if (option->kind == VALUE_FLAG)
		json_object_set_new(given, option->key, json_true());
	else if (option->kind == VALUE_DURATION && settings_parse_duration(text, &seconds))
		document_set_integer(given, option->key, seconds);
	else if (option->kind == VALUE_SET)
		document_set_string(given, option->key, set_names(option, set_of(option, text)));
	else
		document_set_string(given, option->key, text);
	return true;
}

void options_give_bind(json_t *given, const Bind *bind)
{
	json_array_append_new(document_array(given, "binds"),
			      json_pack("{so ss* sb}", "source", document_new_string(bind->source), "target",
					bind->target, "writable", bind->is_writable));
}

void options_give_makepkg_argument(json_t *given, const char *argument)
{
	json_array_append_new(document_array(given, "makepkg"), document_new_string(argument));
}

json_t *options_with(const json_t *given, unsigned traits)
{
	json_t *kept = json_object();

	for (const Option *option = option_table; option->key; option++)
		if (option->traits & traits)
			json_object_set_new(kept, option->key,
					    json_deep_copy(json_object_get(given, option->key)));
	return kept;
}

json_t *options_without(const json_t *given, unsigned traits)
{
	json_t *kept = json_is_object(given) ? json_deep_copy(given) : json_object();

	for (const Option *option = option_table; option->key; option++)
		if (option->traits & traits)
			json_object_del(kept, option->key);
	return kept;
}

char *options_setting_keys(OptionTrait place)
{
	GString *keys = g_string_new(NULL);

	for (const Option *option = option_table; option->key; option++)
		if (option->traits & place)
			g_string_append_printf(keys, " %s", option->setting);
	return g_string_free(keys, false);
}

bool options_check_settings(GKeyFile *file, const char *group, const char *path, GError **error)
{
	for (const Option *option = option_table; option->key; option++) {
		g_autofree char *text =
			option->setting ? g_key_file_get_string(file, group, option->setting, NULL) : NULL;
		const char *expected = text ? fault_of(option, text) : NULL;

		if (expected)
			return settings_reject(path, group, option->setting, expected, error);
	}
	return true;
}

static const json_t *look_up(const json_t *request, const Option *option, Origin *origin)
{
	const json_t *values[] = {
		[FROM_FLAG] = json_object_get(request_options(request), option->key),
		[FROM_PORT] = json_object_get(request_port_settings(request), option->setting),
		[FROM_PROFILE] = json_object_get(
			json_object_get(profile_settings(request_profile(request)), "profile"),
			option->setting),
		[FROM_NOWHERE] = NULL,
	};

	for (*origin = FROM_FLAG; *origin < FROM_NOWHERE && !values[*origin];)
		++*origin;
	return values[*origin];
}

bool option_is_from_profile(const json_t *request, const char *key)
{
	Origin origin;

	return look_up(request, option_find(key), &origin) && origin == FROM_PROFILE;
}

bool option_blame(const json_t *request, const char *key, GError **error)
{
	const Option *option = option_find(key);
	Origin origin;

	look_up(request, option, &origin);
	if (origin == FROM_FLAG)
		g_prefix_error(error, "--%s: ", option->flag ?: key);
	else if (origin == FROM_PORT)
		g_prefix_error(error, "%s in the pkgferry.conf of %s: ", option->setting,
			       request_name(request));
	else
		g_prefix_error(error, "%s in the profile %s: ", option->setting,
			       request_profile_name(request));
	return error_recode(error, ERROR_INPUT);
}

bool options_validate(const json_t *request, GError **error)
{
	for (const Option *option = option_table; option->key; option++) {
		Origin origin;
		const char *text = json_string_value(look_up(request, option, &origin));
		const char *expected = text ? fault_of(option, text) : NULL;

		if (!expected)
			continue;
		error_set(error, ERROR_INPUT, "'%.200s' is not %s", text, expected);
		return option_blame(request, option->key, error);
	}
	return true;
}

static GArray *read_binds(const json_t *list)
{
	GArray *binds = g_array_new(false, false, sizeof(Bind));

	document_each(item, list) {
		Bind bind = { document_text(item, "source"), document_string(item, "target"),
			      document_flag(item, "writable") };

		g_array_append_val(binds, bind);
	}
	return binds;
}

static void read_value(const Option *option, const json_t *value, void *member)
{
	const char *text = json_string_value(value);

	switch (option->kind) {
	case VALUE_FLAG:
		*(bool *)member = json_is_true(value);
		break;
	case VALUE_TEXT:
	case VALUE_NAME:
		*(const char **)member = text;
		break;
	case VALUE_CHOICE:
		if (choice_of(option, text) >= 0)
			*(unsigned *)member = choice_of(option, text);
		break;
	case VALUE_SET:
		*(unsigned *)member = MAX(set_of(option, text), 0);
		break;
	case VALUE_DURATION:
		*(gint64 *)member = json_integer_value(value);
		break;
	case VALUE_SIZE:
		settings_parse_size(text ?: "", member);
		break;
	case VALUE_LIST:
		*(GStrv *)member = settings_split(text);
		break;
	case VALUE_ARGUMENTS:
		*(GStrv *)member = document_strings(value);
		break;
	case VALUE_BINDS:
		*(GArray **)member = read_binds(value);
		break;
	}
}

/* Every other default is zero. Many of Arch's recipes download as they build. */
static Options defaults(const json_t *request)
{
	return (Options){ .network = json_object_get(profile_settings(request_profile(request)), "stage0")
					     ? NETWORK_OFF
					     : NETWORK_ON };
}

Options options_resolve(const json_t *request)
{
	Options options = defaults(request);
	Origin origin;

	for (const Option *option = option_table; option->key; option++)
		read_value(option, look_up(request, option, &origin), (char *)&options + option->offset);
	return options;
}

Options options_resolve_given(const json_t *given)
{
	g_autoptr(json_t) request = json_pack("{sO?}", "options", given);

	return options_resolve(request);
}

void options_clear(Options *options)
{
	for (const Option *option = option_table; option->key; option++) {
		void *member = (char *)options + option->offset;

		if (option->kind == VALUE_LIST || option->kind == VALUE_ARGUMENTS)
			g_clear_pointer((GStrv *)member, g_strfreev);
		else if (option->kind == VALUE_BINDS)
			g_clear_pointer((GArray **)member, g_array_unref);
	}
}

/* Those that only change what makepkg prints or verifies are left out. */
static char *bearing_arguments(char **arguments)
{
	GString *text = g_string_new(NULL);

	for (; *arguments; arguments++)
		if (!g_regex_match_simple("^(-[LmfcC]+|--(log|nocolor|noprogressbar|noconfirm|force|clean|"
					  "cleanbuild|skip\\w+))\\z",
					  *arguments, 0, 0))
			g_string_append_printf(text, " %s", *arguments);
	return g_string_free(text, false);
}

static char *bearing_text(const Option *option, const json_t *value, const void *member, const void *usual)
{
	switch (option->kind) {
	case VALUE_CHOICE:
		return *(const unsigned *)member == *(const unsigned *)usual
			       ? NULL
			       : g_strdup(json_string_value(value));
	case VALUE_SET:
		return g_strdup(set_names(option, *(const unsigned *)member));
	case VALUE_ARGUMENTS:
		return bearing_arguments(*(const GStrv *)member);
	case VALUE_TEXT:
	case VALUE_LIST: {
		g_auto(GStrv) words = settings_split(json_string_value(value));

		return g_strjoinv(" ", words);
	}
	default:
		return value ? document_digest(value) : NULL;
	}
}

json_t *options_bearing(const json_t *request)
{
	g_auto(Options) options = options_resolve(request);
	const Options usual = defaults(request);
	json_t *bearing = json_object();
	Origin origin;

	for (const Option *option = option_table; option->key; option++) {
		if (!(option->traits & OPTION_BEARS))
			continue;
		g_autofree char *text = bearing_text(option, look_up(request, option, &origin),
						     (char *)&options + option->offset,
						     (const char *)&usual + option->offset);

		if (text && *text)
			document_set_string(bearing, option->key, text);
	}
	return bearing;
}

bool options_need_gpu(const Options *options)
{
	return options->require_gpu && !options->gpu_host;
}

char *bind_host_path(const Bind *bind)
{
	const char *source = bind->source;

	return g_canonicalize_filename(source + (g_str_has_prefix(source, "~/") ? 2 : 0), g_get_home_dir());
}

#include "driver/request/build_options.h"

#include <string.h>
#include <unistd.h>

#include "driver/jobs/delivery.h"
#include "model/record.h"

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
static bool check_makepkg_argument(const char *argument, GError **error)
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

bool build_options_add_makepkg(BuildOptions *options, char **arguments, GError **error)
{
	for (; *arguments; arguments++) {
		if (!check_makepkg_argument(*arguments, error))
			return false;
		/* pkgferry's own stages heed these too. */
		if (g_strv_contains(STRINGS("--nocheck", "--skippgpcheck"), *arguments))
			option_give(options->options, option_find(*arguments + strlen("--")), NULL, NULL);
		else
			options_give_makepkg_argument(options->options, *arguments);
	}
	return true;
}

void build_options_clear(BuildOptions *options)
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
	g_free(options->local_repo);
	g_free(options->notify);
	g_free(options->resume);
}

BuildSettings build_options_settings(const BuildOptions *options, const Profile *profile)
{
	return (BuildSettings){ profile, options->ports,   (const char *const *)options->install,
				NULL,	 options->options, options->output };
}

GPtrArray *build_options_hosts(const BuildOptions *options, GError **error)
{
	g_autoptr(GPtrArray) hosts = g_ptr_array_new_with_free_func((GDestroyNotify)host_free);

	for (const char *const *name = options->hosts ? (const char *const *)options->hosts
						      : STRINGS("local");
	     *name; name++) {
		Host *host = host_find(*name, options->agent_path, error);

		if (!host)
			return NULL;
		g_ptr_array_add(hosts, host);
	}
	return g_steal_pointer(&hosts);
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
	if (profile)
		profile->is_offline = options->given.offline;
	const char *gpu_host = options->given.gpu_host;
	if (profile && gpu_host && !delivery_check_gpu_host(gpu_host, profile, error))
		return NULL;
	return g_steal_pointer(&profile);
}

Profile *build_options_farm_profile(const BuildOptions *options, const GPtrArray *hosts, GError **error)
{
	for (guint i = 0;; i++) {
		g_autoptr(Connection) connection = connection_new(hosts->pdata[i], NULL);
		Profile *profile = build_options_profile(options, connection, error);

		if (profile || i == hosts->len - 1 || !error_is(*error, ERROR_HOST))
			return profile;
		g_clear_error(error);
	}
}

const char *build_options_output(const char *output, const char *otherwise)
{
	const char *pkgdest = g_getenv("PKGDEST");

	return output ? output : pkgdest && *pkgdest ? pkgdest : otherwise;
}

char *build_options_make_output(const char *output, const char *otherwise, GError **error)
{
	const char *folder = build_options_output(output, otherwise);

	/* Better to learn this now than after hours of building. */
	if (g_mkdir_with_parents(folder, 0777) == 0 && access(folder, W_OK | X_OK) == 0)
		return g_strdup(folder);
	error_set(error, ERROR_INPUT, "cannot write results to %s: %s\nChoose another folder with -o.",
		  folder, g_strerror(errno));
	return NULL;
}

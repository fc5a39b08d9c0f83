#include "root/stage0/apt.h"

#include <string.h>

#include "base/child.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/lock.h"
#include "base/paths.h"
#include "root/stage0/stage0.h"
#include "store/offline.h"

/* For a host without Debian's sources. It has every architecture; the lists' signature makes plain HTTP safe.
 */
#define DEFAULT_MIRROR "http://mirrors.kernel.org/debian"

struct Apt {
	const Profile *profile;
	char *folder;
	char *work; /* in `folder`, for what lasts only as long as the lock */
	char *downloads;
	GStrv environment;
	Fd lock;
};

static const char *setting(const Profile *profile, const char *key)
{
	return profile_get(profile, "stage0", key);
}

/* A file of the profile, or a path on the host. */
static char *keyring_path(const Profile *profile)
{
	const char *name = setting(profile, "Keyring");
	char *own = name ? profile_file(profile, name) : NULL;

	return own ? own : g_strdup(name);
}

char *apt_folder(const Profile *profile)
{
	g_autoptr(Digest) digest = digest_new();
	g_autofree char *keyring = keyring_path(profile);

	for (const char *const *key = STRINGS("Suite", "Architecture", "Components", "Mirror"); *key; key++)
		digest_add_field(digest, setting(profile, *key));
	digest_add_field(digest, keyring);
	g_autofree char *hex = digest_hex(digest);
	g_autofree char *name = g_strdup_printf("%s-%.12s", profile->machine->name, hex);
	return paths_cache("stage0", name, NULL);
}

bool apt_is_offline(const Profile *profile)
{
	return profile->is_offline && !offline_allows(setting(profile, "Mirror"));
}

char *apt_lists_digest(const char *folder)
{
	g_autofree char *lists = g_build_filename(folder, "lists", NULL);
	g_autofree char *sources = g_build_filename(folder, "sources.list", NULL);
	g_auto(GStrv) names = folder_list(lists);
	g_autoptr(Digest) digest = digest_new();
	bool has_packages = false;

	for (char **name = names; *name; name++) {
		g_autofree char *path = g_build_filename(lists, *name, NULL);
		if (g_str_has_suffix(*name, "Release")) {
			g_autofree char *release = digest_of_file(path, NULL);
			digest_add_field(digest, release);
		} else if (g_str_has_suffix(*name, "_Packages")) {
			int64_t size = file_size(path);
			digest_add(digest, &size, sizeof(size));
			has_packages = true;
		}
	}
	return has_packages && file_exists(sources) ? digest_hex(digest) : NULL;
}

static bool check_settings(const Profile *profile, GError **error)
{
	for (const char *const *key = STRINGS("Suite", "Architecture", "Components", "Keyring"); *key; key++)
		if (!setting(profile, *key))
			return error_set(error, ERROR_INPUT,
					 "the profile '%s' has no %s\nSet it in the [stage0] section.",
					 profile->name, *key);
	if (!debian_name_is_valid(setting(profile, "Architecture")))
		return error_set(
			error, ERROR_INPUT,
			"the profile '%s' has the Architecture '%s'\nSet one of Debian's, such as arm64.",
			profile->name, setting(profile, "Architecture"));
	return true;
}

static char *host_network_settings(GError **error)
{
	const char *const *argv = STRINGS("apt-config", "dump", "--no-empty", "Acquire::http",
					  "Acquire::https", "Acquire::ftp", "Acquire::ForceIPv4",
					  "Acquire::ForceIPv6", "Acquire::Retries", "Acquire::Check-Date");
	g_autofree char *text = NULL;

	return child_check(&(Child){ argv }, &text, error) ? g_steal_pointer(&text) : NULL;
}

/* apt reads this file first, so it never sees the host's configuration, hooks, pins or keys. Paths are
 * given as arguments, which need no quoting. */
static bool write_configuration(const Apt *apt, const char *path, GError **error)
{
	g_autofree char *network = host_network_settings(error);

	if (!network)
		return false;
	g_autofree char *text = g_strdup_printf(
		"Dir::Etc { main \"/dev/null\"; parts \"/dev/null\"; sourceparts \"/dev/null\";\n"
		"  preferences \"/dev/null\"; preferencesparts \"/dev/null\";\n"
		"  trusted \"/dev/null\"; trustedparts \"/dev/null\"; };\n"
		"Dir::Cache::pkgcache \"\";\n"
		"APT { Architecture \"%s\"; Architectures { \"%s\"; }; Install-Recommends \"false\";\n"
		"  Sandbox::User \"root\"; Update::Error-Mode \"any\"; };\n"
		"Acquire { Languages \"none\"; PDiffs \"false\"; AllowReleaseInfoChange \"true\";\n"
		"  Retries \"3\"; };\n"
		"Debug::NoLocking \"true\";\n%s",
		setting(apt->profile, "Architecture"), setting(apt->profile, "Architecture"), network);
	return file_write(path, text, -1, 0600, error);
}

static bool write_status(const Apt *apt, const GPtrArray *installed, GError **error)
{
	g_autofree char *path = g_build_filename(apt->work, "status", NULL);
	g_autoptr(GString) text = g_string_new(NULL);

	for (unsigned i = 0; installed && i < installed->len; i++) {
		const DebianPackage *package = installed->pdata[i];
		g_string_append_printf(text,
				       "Package: %s\nStatus: install ok installed\nVersion: %s\n"
				       "Architecture: %s\nMulti-Arch: %s\n",
				       package->name, package->version,
				       package->is_portable ? "all" : setting(apt->profile, "Architecture"),
				       *package->multi_arch ? package->multi_arch : "no");
		if (*package->provides_text)
			g_string_append_printf(text, "Provides: %s\n", package->provides_text);
		g_string_append_c(text, '\n');
	}
	return file_write(path, text->str, text->len, 0644, error);
}

static bool make_folders(const Apt *apt, GError **error)
{
	for (const char *const *name = STRINGS("lists/partial", "archives/partial"); *name; name++) {
		g_autofree char *path = g_build_filename(apt->folder, *name, NULL);
		if (!folder_make(path, error))
			return false;
	}
	return folder_remove(apt->work, error) && folder_make(apt->downloads, error);
}

Apt *apt_open(const Profile *profile, Reporter *reporter, GError **error)
{
	g_autoptr(Apt) apt = g_new0(Apt, 1);

	*apt = (Apt){ .profile = profile, .folder = apt_folder(profile), .lock = -1 };
	if (!check_settings(profile, error))
		return NULL;
	g_autofree char *lock = g_strconcat(apt->folder, ".lock", NULL);
	apt->lock = lock_take(lock, LOCK_EXCLUSIVE, "Debian's packages", reporter, error);
	if (apt->lock < 0)
		return NULL;
	apt->work = g_build_filename(apt->folder, "work", NULL);
	apt->downloads = g_build_filename(apt->work, "downloads", NULL);
	g_autofree char *configuration = g_build_filename(apt->work, "apt.conf", NULL);
	apt->environment = g_environ_setenv(g_get_environ(), "APT_CONFIG", configuration, TRUE);
	apt->environment = g_environ_setenv(apt->environment, "LC_ALL", "C", TRUE);
	if (!make_folders(apt, error) || !write_configuration(apt, configuration, error) ||
	    !write_status(apt, NULL, error))
		return NULL;
	return g_steal_pointer(&apt);
}

void apt_close(Apt *apt)
{
	if (apt->work)
		folder_remove(apt->work, NULL);
	fd_close(&apt->lock);
	g_free(apt->folder);
	g_free(apt->work);
	g_free(apt->downloads);
	g_strfreev(apt->environment);
	g_free(apt);
}

static void add_path_option(GStrvBuilder *argv, const char *option, const char *folder, const char *name)
{
	g_autofree char *text = g_strconcat(option, "=", folder, "/", name, NULL);

	g_strv_builder_add_many(argv, "-o", text, NULL);
}

/* Runs apt-get with the sources.list in `sources`. The error is what it complained of. */
static bool run(const Apt *apt, const char *sources, const char *const *words, const GPtrArray *packages,
		char **out, GError **error)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_autofree char *output = NULL;
	g_autofree char *complaint = NULL;

	g_strv_builder_add(builder, "apt-get");
	add_path_option(builder, "Dir::State", apt->folder, "");
	add_path_option(builder, "Dir::Cache", apt->folder, "");
	add_path_option(builder, "Dir::State::status", apt->work, "status");
	add_path_option(builder, "Dir::Etc::sourcelist", sources, "sources.list");
	g_strv_builder_addv(builder, (const char **)words);
	for (unsigned i = 0; packages && i < packages->len; i++) {
		const DebianPackage *package = packages->pdata[i];
		g_autofree char *word = g_strconcat(package->name, "=", package->version, NULL);
		g_strv_builder_add(builder, word);
	}
	g_auto(GStrv) argv = g_strv_builder_end(builder);
	Child child = { (const char *const *)argv, apt->downloads, (const char *const *)apt->environment };
	int status = child_run(&child, &output, &complaint, error);

	if (status > 0) {
		const char *unmet = strstr(output, "The following packages have unmet");
		bool is_stale = strstr(complaint, " 404 ") || strstr(complaint, "File not found");
		error_set(error, ERROR_HOST | (is_stale ? CAUSE_STALE_LISTS : error_cause_in(complaint)),
			  "%s%s", unmet ? unmet : "", g_strstrip(complaint));
	}
	if (status == 0 && out)
		*out = g_steal_pointer(&output);
	return status == 0;
}

/* The first of the host's sources that fits, or NULL. */
static char *first_source(const char *const *argv, const char *pattern)
{
	g_autofree char *out = NULL;

	if (!child_check(&(Child){ argv }, &out, NULL))
		return NULL;
	g_auto(GStrv) lines = g_strsplit(out, "\n", -1);
	for (char **line = lines; *line; line++)
		if (g_regex_match_simple(pattern, *line, G_REGEX_RAW, 0))
			return g_strdup(*line);
	return NULL;
}

char *stage0_default_mirror(void)
{
	char *mirror = first_source(STRINGS("apt-get", "indextargets", "--format", "$(REPO_URI)",
					    "Origin: Debian", "Label: Debian"),
				    ".");

	/* A host that has never fetched its lists does not know whose they are. */
	if (!mirror)
		mirror = first_source(STRINGS("apt-get", "indextargets", "--no-release-info", "--format",
					      "$(REPO_URI)", "Component: main"),
				      "/debian(\\.list)?/?$");
	return mirror ?: g_strdup(DEFAULT_MIRROR);
}

/* apt tells a keyring's format by the end of its name. */
static char *copy_keyring(const Apt *apt, GError **error)
{
	g_autofree char *source = keyring_path(apt->profile);
	bool is_armored = g_str_has_suffix(setting(apt->profile, "Keyring"), ".asc");
	g_autofree char *copy = g_build_filename(apt->work, is_armored ? "keys.asc" : "keys.gpg", NULL);

	if (!file_exists(source)) {
		error_set(error, ERROR_HOST,
			  "%s has no keyring %s\n"
			  "Install debian-archive-keyring there, or set Keyring in the [stage0] section.",
			  g_get_host_name(), source);
		return NULL;
	}
	if (!folder_remove(copy, error) || !file_copy(source, copy, 0644, error))
		return NULL;
	return g_steal_pointer(&copy);
}

bool apt_update(Apt *apt, GError **error)
{
	if (apt_is_offline(apt->profile))
		return offline_lacks(error, "database", "Debian's lists for %s", apt->profile->name);
	g_autofree char *mirror = g_strdup(setting(apt->profile, "Mirror")) ?: stage0_default_mirror();
	g_autofree char *keyring = copy_keyring(apt, error);

	if (!keyring)
		return false;
	g_auto(GStrv) list = profile_get_list(apt->profile, "stage0", "Components");
	g_autofree char *components = g_strjoinv(" ", list);
	g_autofree char *line =
		g_strdup_printf("deb %s %s %s\n", mirror, setting(apt->profile, "Suite"), components);
	g_autofree char *trusted = g_strconcat("Dir::Etc::trusted=", keyring, NULL);
	g_autofree char *tried = g_build_filename(apt->work, "sources.list", NULL);
	g_autofree char *kept = g_build_filename(apt->folder, "sources.list", NULL);
	g_autoptr(GError) fault = NULL;

	if (!file_write(tried, line, -1, 0600, error))
		return false;
	if (run(apt, apt->work, STRINGS("-qq", "-o", trusted, "update"), NULL, NULL, &fault))
		return file_rename(tried, kept, error);
	return error_set(error, ERROR_HOST | error_cause(fault),
			 "cannot fetch Debian's package lists: %s\n"
			 "Check the host's network, and Mirror and Keyring under [stage0]. The profile "
			 "common/debian sets them for all.",
			 fault->message);
}

DebianIndex *apt_read_index(const Apt *apt, GError **error)
{
	g_autofree char *lists = g_build_filename(apt->folder, "lists", NULL);
	g_auto(GStrv) names = folder_list(lists);
	g_autoptr(DebianIndex) index = debian_index_new();

	for (char **name = names; *name; name++) {
		if (!g_str_has_suffix(*name, "_Packages"))
			continue;
		g_autofree char *path = g_build_filename(lists, *name, NULL);
		g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
		if (!file)
			return NULL;
		g_autoptr(GBytes) text = g_mapped_file_get_bytes(file);
		debian_index_add(index, text);
	}
	return g_steal_pointer(&index);
}

/* A line is "'URI' NAME_VERSION_ARCH.deb SIZE HASH". */
static const DebianPackage *package_of_line(DebianIndex *index, const char *line)
{
	const char *file = strstr(line, "' ");
	g_auto(GStrv) parts = g_strsplit(file ? file + 2 : "", "_", 3);
	g_autofree char *version = g_strv_length(parts) == 3 ? g_uri_unescape_string(parts[1], NULL) : NULL;

	return version ? debian_index_find(index, parts[0], version) : NULL;
}

GPtrArray *apt_resolve(Apt *apt, DebianIndex *index, const GPtrArray *wanted, const GPtrArray *assumed,
		       GError **error)
{
	const char *const *words = STRINGS("-q", "-y", "--print-uris", "install");
	g_autoptr(GPtrArray) packages = g_ptr_array_new();
	g_autofree char *out = NULL;

	if (!write_status(apt, assumed, error))
		return NULL;
	if (!run(apt, apt->folder, words, wanted, &out, error)) {
		error_recode(error, ERROR_FAILED);
		g_prefix_error(error,
			       "Debian's packages for these dependencies cannot be installed together\n"
			       "Map the names to others in the profile's names table. apt-get says:\n");
		return NULL;
	}
	g_auto(GStrv) lines = g_strsplit(out, "\n", -1);
	for (char **line = lines; *line; line++) {
		if (**line != '\'')
			continue;
		const DebianPackage *package = package_of_line(index, *line);
		if (!package) {
			error_set(error, ERROR_HOST, "Debian's lists give no SHA-256 for %s", *line);
			return NULL;
		}
		g_ptr_array_add(packages, (void *)package);
	}
	return g_steal_pointer(&packages);
}

const char *apt_downloads(const Apt *apt)
{
	return apt->downloads;
}

bool apt_download(const Apt *apt, const GPtrArray *packages, GError **error)
{
	if (packages->len == 0 || run(apt, apt->folder, STRINGS("-qq", "download"), packages, NULL, error))
		return true;
	g_prefix_error(error, "cannot download Debian's packages: ");
	return false;
}

char *apt_download_path(const Apt *apt, const DebianPackage *package)
{
	g_autoptr(GString) version = g_string_new(package->version);

	g_string_replace(version, ":", "%3a", 0);
	return g_strdup_printf("%s/%s_%s_%s.deb", apt->downloads, package->name, version->str,
			       package->is_portable ? "all" : setting(apt->profile, "Architecture"));
}

#include "root/alpm/alpm.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/digest.h"
#include "base/embed.h"
#include "base/files.h"
#include "base/lock.h"
#include "base/paths.h"
#include "base/settings.h"
#include "root/keyring.h"

/* Checking a signature needs no agent, no network and no writing. */
#define GPG_CONF                                                                                             \
	"no-autostart\nno-auto-key-retrieve\nno-auto-check-trustdb\nno-permission-warning\nlock-never\n"
#define HOST_GPGDIR "/etc/pacman.d/gnupg"
#define GPG(home, ...) (&(Child){ STRINGS("gpg", "--homedir", home, "--batch", "--quiet", __VA_ARGS__) })

EMBED_FILE(keyring_sign_script, "src/root/keyring_sign.sh");

/* gpg's owner trust values. */
enum {
	TRUST_MARGINAL = 4,
	TRUST_ULTIMATE = 6,
	TRUST_DISABLED = 128,
};

/* The paths of a keyring NAME.gpg and of its lists, NAME-trusted and NAME-revoked. */
typedef struct {
	char *name;
	char *keys;
	char *trusted;	   /* NULL if absent */
	char *revoked;	   /* NULL if absent */
	bool is_installed; /* by a package of the host; not the profile's own */
} Keyring;

/* A gpgdir in the making. */
typedef struct {
	const char *home;
	GString *trust; /* for --import-ownertrust */
	GString *distrust;
	GPtrArray *to_sign;
} Draft;

static void keyring_free(void *data)
{
	Keyring *keyring = data;

	g_free(keyring->name);
	g_free(keyring->keys);
	g_free(keyring->trusted);
	g_free(keyring->revoked);
	g_free(keyring);
}

static char *locate(const Profile *profile, const char *name)
{
	if (!g_path_is_absolute(name))
		return profile_file(profile, name);
	return g_file_test(name, G_FILE_TEST_IS_REGULAR) ? g_strdup(name) : NULL;
}

/* A name that is no file of the profile is looked for where Arch and Debian install keyrings. */
static char *full_name(const Profile *profile, const char *name)
{
	g_autofree char *own = locate(profile, name);

	for (const char *const *folder = STRINGS("/usr/share/pacman/keyrings", "/usr/share/keyrings");
	     !own && *folder; folder++) {
		g_autofree char *path = g_build_filename(*folder, name, NULL);
		if (file_exists(path))
			return g_steal_pointer(&path);
	}
	return g_strdup(name);
}

static char *locate_list(const Profile *profile, const char *name, const char *suffix)
{
	const char *dot = strrchr(name, '.');
	int stem = dot && !strchr(dot, '/') ? dot - name : (int)strlen(name);
	g_autofree char *list = g_strdup_printf("%.*s%s", stem, name, suffix);

	return locate(profile, list);
}

/* "archlinux-keyring" for archlinux.gpg. */
static char *package_of(const char *name)
{
	return g_strdup_printf("%.*s-keyring", (int)strcspn(name, "."), name);
}

static bool report_missing(const Profile *profile, const char *name, GError **error)
{
	g_autofree char *package = package_of(name);

	if (!g_path_is_absolute(name))
		return error_set(error, ERROR_INPUT,
				 "the profile %s has no keyring file %s\n"
				 "Install %s on the build host, add "
				 "the file to the profile's folder, or correct Keyring in its profile.conf.",
				 profile->name, name, package);
	return error_set(error, ERROR_HOST,
			 "the keyring %s of the profile %s is not on %s\nInstall the package that holds it "
			 "there, or copy it into the profile's folder and set Keyring to its name.",
			 name, profile->name, g_get_host_name());
}

static bool find_keyrings(const Profile *profile, GPtrArray *keyrings, GError **error)
{
	g_auto(GStrv) names = profile_get_list(profile, "profile", "Keyring");

	for (char **name = names; *name; name++) {
		g_autofree char *full = full_name(profile, *name);
		Keyring *keyring = g_new(Keyring, 1);
		*keyring = (Keyring){ g_strdup(*name), locate(profile, full),
				      locate_list(profile, full, "-trusted"),
				      locate_list(profile, full, "-revoked"), !g_str_equal(full, *name) };
		g_ptr_array_add(keyrings, keyring);
		if (!keyring->keys)
			return report_missing(profile, *name, error);
	}
	return true;
}

/* The keys that pacman-key keeps on this host, or NULL. */
static char *host_keys(void)
{
	for (const char *const *name = STRINGS("pubring.gpg", "pubring.kbx"); *name; name++) {
		g_autofree char *path = g_build_filename(HOST_GPGDIR, *name, NULL);
		if (file_size(path) > 0 && access(path, R_OK) == 0)
			return g_steal_pointer(&path);
	}
	return NULL;
}

static char *digest_keyrings(const GPtrArray *keyrings, GError **error)
{
	g_autoptr(Digest) digest = digest_new();

	digest_add_field(digest, GPG_CONF);
	g_autofree char *refreshed = keyrings->len ? host_keys() : NULL;
	g_autofree char *state = refreshed ? digest_of_file(refreshed, NULL) : NULL;
	if (state)
		digest_add_field(digest, state);
	for (guint i = 0; i < keyrings->len; i++) {
		const Keyring *keyring = keyrings->pdata[i];
		const char *paths[] = { keyring->keys, keyring->trusted, keyring->revoked };
		for (size_t j = 0; j < G_N_ELEMENTS(paths); j++) {
			g_autofree char *sha256 = paths[j] ? digest_of_file(paths[j], error) : g_strdup("");
			if (!sha256)
				return NULL;
			digest_add_field(digest, sha256);
		}
	}
	return digest_hex(digest);
}

/* Imports a keyring and returns the fingerprints of its keys. gpg's own status is no guide: it fails
 * for one unusable key among hundreds. */
static GStrv import_keys(const char *home, const Keyring *keyring, GError **error)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_autofree char *status = NULL;
	g_autofree char *complaint = NULL;

	if (child_run(GPG(home, "--status-fd=1", "--import", keyring->keys), &status, &complaint, error) < 0)
		return NULL;
	g_auto(GStrv) lines = g_strsplit(status, "\n", -1);
	for (char **line = lines; *line; line++)
		if (g_str_has_prefix(*line, "[GNUPG:] IMPORT_OK "))
			g_strv_builder_add(builder, strrchr(*line, ' ') + 1);
	g_auto(GStrv) fingerprints = g_strv_builder_end(builder);
	if (*fingerprints)
		return g_steal_pointer(&fingerprints);
	error_set(
		error, ERROR_INPUT,
		"the keyring %s holds no public key (%.*s)\nMake it with 'gpg --export', or correct Keyring.",
		keyring->name, (int)strcspn(complaint, "\n"), complaint);
	return NULL;
}

/* Adds a list's lines, FINGERPRINT or FINGERPRINT:LEVEL:, to `trust`. Any other line is refused, since it
 * may be meant to revoke a key. */
static bool read_list(const char *path, int level, GString *trust, GPtrArray *fingerprints, GError **error)
{
	g_auto(GStrv) lines = settings_read_lines(path, error);

	for (int i = 0; lines && lines[i]; i++) {
		g_autofree char *line = g_ascii_strup(lines[i], -1);
		int digits = (int)strspn(line, "0123456789ABCDEF");
		if (!*line)
			continue;
		if ((line[digits] && line[digits] != ':') || (digits != 40 && digits != 64))
			return error_set(error, ERROR_INPUT,
					 "line %d is not a fingerprint\nWrite one full fingerprint a line.",
					 i + 1);
		bool has_level = level != TRUST_DISABLED && line[digits] && g_ascii_isdigit(line[digits + 1]);
		g_string_append_printf(trust, "%.*s:%d:\n", digits, line,
				       has_level ? line[digits + 1] - '0' : level);
		if (fingerprints)
			g_ptr_array_add(fingerprints, g_strndup(line, digits));
	}
	return lines != NULL;
}

/* With a list of trusted keys the web of trust decides, as for pacman. Without one every key is trusted. */
static bool add_keyring(Draft *draft, const Keyring *keyring, GError **error)
{
	g_auto(GStrv) fingerprints = import_keys(draft->home, keyring, error);

	if (!fingerprints)
		return false;
	for (char **fingerprint = fingerprints; !keyring->trusted && *fingerprint; fingerprint++)
		g_string_append_printf(draft->trust, "%s:%d:\n", *fingerprint, TRUST_ULTIMATE);
	if (keyring->trusted &&
	    !read_list(keyring->trusted, TRUST_MARGINAL, draft->trust, draft->to_sign, error)) {
		g_prefix_error(error, "the trusted keys of %s: ", keyring->name);
		return false;
	}
	if (keyring->revoked && !read_list(keyring->revoked, TRUST_DISABLED, draft->distrust, NULL, error)) {
		g_prefix_error(error, "the revoked keys of %s: ", keyring->name);
		return false;
	}
	return true;
}

/* Takes what pacman-key has learnt: new dates, subkeys, certifications and revocations. None of its trust
 * comes along. New keys come only into the host's own web of trust, where the listed keys still decide. */
static bool add_refreshed(const char *home, const GPtrArray *keyrings, GError **error)
{
	g_autofree char *keys = keyrings->len ? host_keys() : NULL;
	g_autofree char *exported = g_build_filename(home, "refreshed", NULL);
	const char *options = "merge-only";

	if (!keys)
		return true;
	for (guint i = 0; i < keyrings->len; i++)
		if (((Keyring *)keyrings->pdata[i])->is_installed && ((Keyring *)keyrings->pdata[i])->trusted)
			options = "no-merge-only";
	return child_run(
		       GPG(home, "--no-default-keyring", "--keyring", keys, "--output", exported, "--export"),
		       NULL, NULL, error) >= 0 &&
	       child_run(GPG(home, "--import-options", options, "--import", exported), NULL, NULL, error) >=
		       0;
}

/* An agent that is started with a command ends soon after that command, even if we are killed. A key
 * that cannot be signed, such as an expired one, simply stays untrusted. */
static bool sign_keys(const Draft *draft, GError **error)
{
	g_auto(GStrv) argv = strings_join(STRINGS("gpg-agent", "--homedir", draft->home, "--disable-scdaemon",
						  "--daemon", "--", "sh", "-ec", keyring_sign_script, "sh"),
					  (const char *const *)draft->to_sign->pdata);
	/* Its output is dropped, since the agent would hold a pipe open. */
	int status = child_run(&(Child){ (const char *const *)argv, draft->home }, NULL, NULL, error);
	child_run(&(Child){ STRINGS("gpgconf", "--homedir", draft->home, "--kill", "gpg-agent") }, NULL, NULL,
		  NULL);
	child_run(&(Child){ STRINGS("gpgconf", "--homedir", draft->home, "--remove-socketdir") }, NULL, NULL,
		  NULL);
	if (status > 0)
		error_set(error, ERROR_HOST,
			  "gpg cannot make a local signing key on %s\nCheck that gpg-agent works there.",
			  g_get_host_name());
	return status == 0;
}

static bool write_in(const char *folder, const char *name, const char *text, GError **error)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);

	return file_write(path, text, -1, 0644, error);
}

static bool populate(const char *home, const GPtrArray *keyrings, GError **error)
{
	g_autoptr(GString) trust = g_string_new(NULL);
	g_autoptr(GString) distrust = g_string_new(NULL);
	g_autoptr(GPtrArray) to_sign = g_ptr_array_new_null_terminated(0, g_free, TRUE);
	g_autofree char *list = g_build_filename(home, "ownertrust", NULL);
	Draft draft = { home, trust, distrust, to_sign };

	/* libalpm looks for pubring.gpg, which gpg uses only if it exists. */
	if (!write_in(home, "gpg.conf", GPG_CONF, error) || !write_in(home, "pubring.gpg", "", error))
		return false;
	for (guint i = 0; i < keyrings->len; i++)
		if (!add_keyring(&draft, keyrings->pdata[i], error))
			return false;
	g_string_append(trust, distrust->str);
	return add_refreshed(home, keyrings, error) && (to_sign->len == 0 || sign_keys(&draft, error)) &&
	       file_write(list, trust->str, -1, 0644, error) &&
	       child_check(GPG(home, "--import-ownertrust", list), NULL, error) &&
	       child_check(GPG(home, "--yes", "--check-trustdb"), NULL, error);
}

/* gpg works in the temporary folder, since the path of its agent's socket must be short. The local
 * secret key stays behind there. */
static bool make_gpgdir(const char *gpgdir, const GPtrArray *keyrings, GError **error)
{
	g_autofree char *incoming = paths_cache("incoming", NULL);
	g_autoptr(Scratch) home = scratch_new("/tmp", error);
	g_autoptr(Scratch) staged = home ? scratch_new(incoming, error) : NULL;

	if (!staged || !populate(home, keyrings, error))
		return false;
	for (const char *const *name = STRINGS("gpg.conf", "pubring.gpg", "trustdb.gpg"); *name; name++) {
		g_autofree char *from = g_build_filename(home, *name, NULL);
		g_autofree char *to = g_build_filename(staged, *name, NULL);
		if (!file_copy(from, to, 0644, error))
			return false;
	}
	return file_rename(staged, gpgdir, error);
}

char *keyring_prepare(const Profile *profile, GError **error)
{
	g_autoptr(GPtrArray) keyrings = g_ptr_array_new_with_free_func(keyring_free);
	g_autofree char *name =
		find_keyrings(profile, keyrings, error) ? digest_keyrings(keyrings, error) : NULL;

	if (!name)
		return NULL;
	g_autofree char *gpgdir = paths_cache("keyrings", name, NULL);
	g_autofree char *lock_path = g_strconcat(gpgdir, ".lock", NULL);
	g_auto(Fd) lock = lock_take(lock_path, LOCK_EXCLUSIVE, "the keyring", NULL, error);
	if (lock < 0 || (!file_exists(gpgdir) && !make_gpgdir(gpgdir, keyrings, error)))
		return NULL;
	/* gc goes by this time. */
	utimensat(AT_FDCWD, gpgdir, NULL, 0);
	return g_steal_pointer(&gpgdir);
}

char *keyring_advice(const Profile *profile, const char *unknown)
{
	g_autoptr(GPtrArray) keyrings = g_ptr_array_new_with_free_func(keyring_free);
	GString *advice = g_string_new(NULL);
	bool takes_new_keys = false;

	find_keyrings(profile, keyrings, NULL);
	for (guint i = 0; i < keyrings->len; i++) {
		const Keyring *keyring = keyrings->pdata[i];
		g_autofree char *package = package_of(keyring->name);
		g_string_append(advice, i ? "; or for" : "For");
		if (keyring->is_installed)
			g_string_append_printf(advice,
					       " newer keys, upgrade %s on %s, or put a newer %s with its "
					       "lists into the profile's folder",
					       package, g_get_host_name(), keyring->name);
		else
			g_string_append_printf(
				advice, " newer keys, replace %s and its lists, which the profile %s names",
				keyring->name, profile->name);
		takes_new_keys |= keyring->is_installed && keyring->trusted;
	}
	if (!keyrings->len)
		g_string_append_printf(advice, "Set Keyring in the profile %s.", profile->name);
	else if (unknown && !takes_new_keys)
		g_string_append_c(advice, '.');
	else
		g_string_append_printf(advice, ". On an Arch host, 'pacman-key %s%s' may do too.",
				       unknown ? "--recv-keys " : "--refresh-keys", unknown ?: "");
	return g_string_free(advice, false);
}

/* The twin root: the host's builds of the packages that have twins. */
#include "twins/twins.h"

#include <string.h>

#include "base/files.h"
#include "base/paths.h"
#include "model/record.h"
#include "root/alpm/alpm.h"
#include "root/packages.h"
#include "root/stage0/stage0.h"

/* Mirrors differ, but a distribution is whoever holds its keys. */
static bool share_keyring(const Profile *one, const Profile *other, const char *group)
{
	g_auto(GStrv) ours = profile_get_list(one, group, "Keyring");
	g_auto(GStrv) theirs = profile_get_list(other, group, "Keyring");

	for (char **name = theirs; *name; name++)
		if (g_strv_contains((const char *const *)ours, *name))
			return true;
	return !*ours && !*theirs;
}

static bool is_signed(const Profile *profile, const json_t *package)
{
	int level = handle_siglevel(repository_siglevel(packages_repository(profile, package)));

	return (level & (ALPM_SIG_PACKAGE | ALPM_SIG_PACKAGE_OPTIONAL)) == ALPM_SIG_PACKAGE;
}

bool twins_share_origin(const Twins *twins, const json_t *package)
{
	const char *origin = package_from_json(package).origin;

	if (!twins_table_has_origin(twins->table, origin))
		return false;
	if (g_str_equal(origin, STAGE0_REPOSITORY))
		return profile_is_stage0(twins->profile) &&
		       share_keyring(twins->build.profile, twins->profile, "stage0");
	return is_signed(twins->build.profile, package) && is_signed(twins->profile, package) &&
	       share_keyring(twins->build.profile, twins->profile, "profile");
}

/* Why one of these packages, as far as the root has them, can have no twin; or NULL. */
static char *find_stranger(const Twins *twins, char **names, const Root *root)
{
	for (; *names; names++) {
		const json_t *package = root_package(root, *names);
		if (**names == '/')
			return g_strdup_printf("%s is not a package's own file", *names);
		if (package && !twins_share_origin(twins, package))
			return g_strdup_printf("%s is from '%s', so %s may not have the same source", *names,
					       package_from_json(package).origin, twins->profile->name);
	}
	return NULL;
}

static char *find_other_source(const Twins *twins, const Candidate *candidate, const Root *root)
{
	return find_stranger(twins, candidate->entry->packages, root)
		       ?: find_stranger(twins, candidate->makeup, root);
}

static bool is_wanted(const Twins *twins, const Candidate *candidate, const Root *root)
{
	for (char **name = candidate->entry->packages; *name; name++)
		if (!root_package(root, *name))
			return false;
	g_autofree char *other_source = find_other_source(twins, candidate, root);
	return !candidate->refusal && !other_source;
}

/* The counterparts of what `root` has, each with the version that it should be in. `libraries` gets those
 * of what they load, unless it is NULL. */
static json_t *wanted_versions(const Twins *twins, const Root *root, json_t *libraries)
{
	json_t *wanted = json_object();

	for (guint i = 0; i < twins->candidates->len; i++) {
		const Candidate *candidate = &g_array_index(twins->candidates, Candidate, i);
		const TwinEntry *entry = candidate->entry;
		if (!is_wanted(twins, candidate, root))
			continue;
		for (int j = 0; entry->packages[j]; j++)
			json_object_set_new(
				wanted, entry->twin_packages[j],
				json_string(
					package_from_json(root_package(root, entry->packages[j])).version));
		for (char **name = candidate->makeup; libraries && *name; name++)
			if (root_package(root, *name))
				json_object_set_new(
					libraries, *name,
					json_string(package_from_json(root_package(root, *name)).version));
	}
	return wanted;
}

static char *compare(const Twins *twins, const GRegex *rebuild, const json_t *package, const json_t *twin)
{
	const char *name = package_from_json(package).name, *version = package_from_json(package).version;

	if (!twins_table_has_origin(twins->table, package_from_json(twin).origin))
		return g_strdup_printf("the twin of %s is from '%s', so it may not have the same source",
				       name, package_from_json(twin).origin);
	if (twins_same_version(rebuild, version, package_from_json(twin).version))
		return NULL;
	return g_strdup_printf("%s is %s in the root, but its twin is %s", name, version,
			       package_from_json(twin).version);
}

/* Why the twin root cannot stand in for the candidate's packages, or NULL. */
static char *find_mismatch(const Twins *twins, const Candidate *candidate, const Root *root,
			   const Root *twin_root)
{
	const TwinEntry *entry = candidate->entry;
	char *mismatch = NULL;

	for (int i = 0; entry->packages[i] && !mismatch; i++) {
		const json_t *twin = root_package(twin_root, entry->twin_packages[i]);
		if (!twin)
			return g_strdup_printf("the twin root lacks %s", entry->twin_packages[i]);
		mismatch = compare(twins, entry->rebuild, root_package(root, entry->packages[i]), twin);
	}
	/* Some libraries, such as libatomic, are needed on one processor only. */
	for (char **name = candidate->makeup; *name && !mismatch; name++) {
		const json_t *package = root_package(root, *name), *twin = root_package(twin_root, *name);
		if (package && twin && !g_strv_contains((const char *const *)entry->packages, *name))
			mismatch = compare(twins, entry->library_rebuild, package, twin);
	}
	return mismatch;
}

static bool all_match(const Twins *twins, const Root *root, const Root *twin_root)
{
	for (guint i = 0; i < twins->candidates->len; i++) {
		const Candidate *candidate = &g_array_index(twins->candidates, Candidate, i);
		g_autofree char *mismatch = is_wanted(twins, candidate, root)
						    ? find_mismatch(twins, candidate, root, twin_root)
						    : NULL;
		if (mismatch)
			return false;
	}
	return true;
}

static char *memo_path(const Twins *twins, json_t *wanted, json_t *libraries, const Root *parent)
{
	g_autoptr(json_t) key = json_pack("[OOOs]", twins->profile->document, wanted, libraries,
					  parent ? parent->keys[0] : "");
	g_autofree char *digest = document_digest(key);
	g_autofree char *name = g_strconcat(digest, ".root", NULL);

	return paths_cache("twins", name, NULL);
}

static GStrv names_of(json_t *wanted)
{
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();

	for (void *at = json_object_iter(wanted); at; at = json_object_iter_next(wanted, at))
		g_strv_builder_add(names, json_object_iter_key(at));
	return g_strv_builder_end(names);
}

/* A set of packages that once matched in full is remembered. That spares the resolving, and keeps a
 * replay's twins when the mirror has moved on. */
static Root *provide(const Twins *twins, const Root *root, const Root *parent, GError **error)
{
	RootSource source = { twins->profile, twins->build.identity, twins->build.features,
			      .reporter = twins->build.reporter };
	g_autoptr(json_t) libraries = json_object();
	g_autoptr(json_t) wanted = wanted_versions(twins, root, libraries);
	g_autofree char *memo = memo_path(twins, wanted, libraries, parent);
	g_autoptr(json_t) packages = document_load(memo, RECORD_SIZE_LIMIT, NULL);
	Root *twin_root = packages ? root_from_packages(&source, parent, packages, NULL) : NULL;

	if (twin_root)
		return twin_root;
	g_auto(GStrv) names = names_of(wanted);
	g_autofree char *folder = g_path_get_dirname(memo);
	reporter_step(twins->build.reporter, "Gathering twins from %s...", twins->profile->name);
	twin_root = root_assemble(&source, parent, (const char *const *)names, error);
	if (twin_root && all_match(twins, root, twin_root) && folder_make(folder, NULL))
		document_save(twin_root->installed, memo, NULL);
	return twin_root;
}

static bool wants_any(const Twins *twins, const Root *root)
{
	g_autoptr(json_t) wanted = wanted_versions(twins, root, NULL);

	return json_object_size(wanted) > 0;
}

/* Every recipe shares the layers of the base's twins. */
static Root *provide_stack(const Twins *twins, const Root *root, GError **error)
{
	if (!twins->build.base || root == twins->build.base || !wants_any(twins, twins->build.base))
		return provide(twins, root, NULL, error);
	g_autoptr(Root) base = provide(twins, twins->build.base, NULL, error);
	return base ? provide(twins, root, base, error) : NULL;
}

static bool mentions(const char *message, const char *name)
{
	g_autofree char *escaped = g_regex_escape_string(name, -1);
	g_autofree char *pattern = g_strdup_printf("(?<![\\w+-])%s(?![\\w+-])", escaped);

	return g_regex_match_simple(pattern, message, 0, 0);
}

/* Refuses the candidates that a failure names; or all, if it names none. */
static void refuse_culprits(Twins *twins, const GError *fault)
{
	g_autofree char *cause = error_cause(fault) == CAUSE_OFFLINE
					 ? g_strdup("--offline forbids downloading it")
					 : g_strndup(fault->message, error_summary_length(fault->message));
	bool found = false;

	for (guint i = 0; i < twins->candidates->len && error_is(fault, ERROR_FAILED); i++) {
		Candidate *candidate = &g_array_index(twins->candidates, Candidate, i);
		for (char **name = candidate->entry->twin_packages; *name && !candidate->refusal; name++)
			if (mentions(cause, *name)) {
				twins_refuse(candidate, "%s cannot supply %s", twins->profile->name, *name);
				found = true;
			}
	}
	for (guint i = 0; i < twins->candidates->len && !found; i++)
		twins_refuse(&g_array_index(twins->candidates, Candidate, i), "no twin root: %s", cause);
}

void twins_assemble(Twins *twins, const Root *root)
{
	while (!twins->root && wants_any(twins, root)) {
		g_autoptr(GError) fault = NULL;
		twins->root = provide_stack(twins, root, &fault);
		if (!twins->root)
			refuse_culprits(twins, fault);
	}
	for (guint i = 0; i < twins->candidates->len; i++) {
		Candidate *candidate = &g_array_index(twins->candidates, Candidate, i);
		if (!candidate->refusal)
			candidate->refusal = find_other_source(twins, candidate, root)
						     ?: find_mismatch(twins, candidate, root, twins->root);
	}
}

#include "root/root.h"

#include "base/digest.h"
#include "model/items.h"
#include "recipe/dependency.h"
#include "repo/database.h"
#include "root/alpm/alpm.h"
#include "root/layer.h"
#include "root/packages.h"
#include "root/stage0/stage0.h"
#include "store/errands.h"

void root_free(Root *root)
{
	layers_release(root);
	g_array_unref(root->locks);
	g_strfreev(root->names);
	json_decref(root->installed);
	g_free(root);
}

json_t *root_package(const Root *root, const char *name)
{
	document_each(package, root->installed)
		if (g_str_equal(package_name(package), name))
			return package;
	return NULL;
}

void root_mount(const Root *root, Sandbox *sandbox, const char *target)
{
	sandbox_mount_layers(sandbox, (const char *const *)root->layers, target);
}

/* Marks the packages that the bottom of the stack holds, so that a replay can split them alike. */
static void mark_base(json_t *packages, const Root *parent)
{
	g_autoptr(json_t) above =
		packages_without(packages, parent ? parent->installed : packages, BY_DIGEST);

	packages_each(package, packages) {
		package_signature_set(package.document, NULL);
		package_is_base_set(package.document, true);
	}
	packages_each(package, above)
		package_is_base_set(package.document, false);
}

/* It still has a key, by which others remember what they found for it. */
static bool only_list(const RootSource *source, Root *root, GError **error)
{
	root->keys = g_new0(char *, 2);
	root->keys[0] = document_digest(root->installed);
	return packages_fetch(source, root->installed, false, error);
}

Root *root_from_packages(const RootSource *source, const Root *parent, json_t *packages, GError **error)
{
	g_autoptr(Root) root = g_new0(Root, 1);

	root->locks = g_array_new(FALSE, FALSE, sizeof(int));
	root->names = g_new0(char *, 1);
	root->installed = json_deep_copy(packages);
	packages_each(package, packages)
		if (!digest_is_valid(package.sha256)) {
			error_set(error, ERROR_INPUT, "the package %s has no valid digest", package.name);
			return NULL;
		}
	mark_base(root->installed, parent);
	if (errands_only_list())
		return only_list(source, root, error) ? g_steal_pointer(&root) : NULL;
	return layers_provide(source, parent, root, error) ? g_steal_pointer(&root) : NULL;
}

static bool evict_debians(const Repositories *repositories, const char *database, const char *const *asked,
			  GError **error)
{
	if (json_array_size(repositories->list) == 1 && !json_array_size(repositories->source->install))
		return true;
	g_autoptr(json_t) rivals = stage0_rivals(database);
	g_auto(GStrv) names = stage0_rival_names(rivals);
	g_auto(GStrv) own = resolve_outside_stage0(repositories, (const char *const *)names, error);
	g_autofree char *copy = repositories_database(repositories, STAGE0_REPOSITORY);

	return own && (!*own || stage0_evict(copy, rivals, (const char *const *)own, asked, error));
}

static void explain_names(const Repositories *repositories, const char *const *names, GError *error)
{
	g_auto(GStrv) unsatisfied = resolve_unsatisfied(repositories, names, NULL);
	g_autoptr(json_t) reasons =
		unsatisfied ? stage0_explain(repositories->source->profile, (const char *const *)unsatisfied)
			    : NULL;
	const char *name;
	json_t *reason;

	if (!json_object_size(reasons))
		return;
	GString *text = g_string_new(error->message);
	json_object_foreach(reasons, name, reason)
		g_string_append_printf(text, "\n%s", json_string_value(reason));
	g_free(error->message);
	error->message = g_string_free(g_string_append(text, "\n" STAGE0_NAMES_ADVICE), FALSE);
}

/* A Debian package may lead to one of the user's own, which may need more of Debian's. */
static bool add_stage0(Repositories *repositories, const char *const *names, bool refresh, GError **error)
{
	const RootSource *source = repositories->source;
	g_autoptr(json_t) asked = json_object();

	do {
		g_auto(GStrv) unsatisfied = resolve_unsatisfied(repositories, names, error);
		size_t count = json_object_size(asked);

		for (char **name = unsatisfied; name && *name; name++)
			json_object_set_new(asked, *name, json_true());
		if (json_object_size(asked) == count)
			return unsatisfied != NULL;
		g_auto(GStrv) wanted = document_sorted_keys(asked);
		g_autofree char *database = stage0_provide(source->profile, (const char *const *)wanted,
							   refresh && !count, source->reporter, error);
		if (!database || !repositories_add(repositories, STAGE0_REPOSITORY, database, error) ||
		    !evict_debians(repositories, database, (const char *const *)wanted, error))
			return false;
	} while (json_array_size(source->repository) ||
		 json_array_size(profile_repositories(source->profile->document)));
	return true;
}

/* Resolves the names and fetches their packages, less those that `present` has by name. `*resolved` tells a
 * failure that newer databases might mend from one that they would not. */
static json_t *obtain_packages(const RootSource *source, const char *const *names, const json_t *preferred,
			       const json_t *present, bool refresh, bool *resolved, GError **error)
{
	g_autoptr(Repositories) repositories = repositories_open(source, refresh, error);

	if (!repositories ||
	    (profile_is_stage0(source->profile) && !add_stage0(repositories, names, refresh, error)))
		return NULL;
	g_autoptr(json_t) all = resolve_packages(repositories, names, preferred, error);
	if (!all && error && profile_is_stage0(source->profile))
		explain_names(repositories, names, *error);
	g_autoptr(json_t) packages = all ? packages_without(all, present, BY_NAME) : NULL;
	*resolved = packages != NULL;
	/* A driver sends no package that it would refuse. */
	if (packages && errands_current() && !signatures_check(repositories, packages, error))
		return NULL;
	/* Even where a layer has them, the files are kept, so that the record can be replayed. */
	if (!packages || !archive_attach_signatures(source, packages, error) ||
	    !packages_fetch(source, packages, false, error) ||
	    !signatures_check(repositories, packages, error))
		return NULL;
	return g_steal_pointer(&packages);
}

json_t *root_list_with(const RootSource *source, const json_t *packages, const char *const *names,
		       GError **error)
{
	bool resolved;
	g_autoptr(json_t) added = obtain_packages(source, names, packages, packages, false, &resolved, error);
	json_t *all = added ? json_deep_copy(packages) : NULL;

	json_array_extend(all, added);
	return all;
}

static Root *try_to_assemble(const RootSource *source, const Root *parent, const char *const *names,
			     bool refresh, bool *resolved, GError **error)
{
	g_autoptr(json_t) packages = obtain_packages(source, names, parent ? parent->installed : NULL, NULL,
						     refresh, resolved, error);

	return packages ? root_from_packages(source, parent, packages, error) : NULL;
}

Root *root_assemble(const RootSource *source, const Root *parent, const char *const *names, GError **error)
{
	g_auto(GStrv) all = strings_join(parent ? (const char *const *)parent->names : NULL, names);
	g_autoptr(GError) fault = NULL;
	bool resolved = false;

	Root *root = try_to_assemble(source, parent, (const char *const *)all, false, &resolved, &fault);
	/* A mirror may have moved on since its database was read, or a converted package be corrupt. */
	if (!root && resolved && error_is(fault, ERROR_HOST) && error_cause(fault) != CAUSE_DISK_FULL &&
	    !source->profile->is_offline) {
		reporter_warn(source->reporter, "%.*s; trying again with fresh databases",
			      error_summary_length(fault->message), fault->message);
		g_clear_error(&fault);
		root = try_to_assemble(source, parent, (const char *const *)all, true, &resolved, &fault);
	}
	if (!root) {
		g_propagate_error(error, g_steal_pointer(&fault));
		return NULL;
	}
	g_strfreev(root->names);
	root->names = g_steal_pointer(&all);
	return root;
}

static bool offer_repositories(PackageSet *set, const Profile *profile, GError **error)
{
	RootSource source = { .profile = profile };
	g_autoptr(Repositories) repositories = repositories_open(&source, false, error);

	if (!repositories)
		return false;
	document_each(repository, repositories->list) {
		g_autofree char *path = repositories_database(repositories, repository_name(repository));
		g_autoptr(GPtrArray) packages = repo_db_read(path, error);

		if (!packages)
			return error_recode(error, ERROR_HOST);
		for (guint i = 0; i < packages->len; i++)
			package_set_add(set, g_steal_pointer(&packages->pdata[i]));
	}
	return true;
}

static bool offer_stage0(PackageSet *set, const Profile *profile, const GPtrArray *names, GError **error)
{
	g_autoptr(json_t) offers = stage0_offers(profile, (const char *const *)names->pdata, error);

	document_each(offer, offers)
		package_set_add(set, repo_package_from_json(offer));
	return offers;
}

static void add_explanations(json_t *offers, const PackageSet *set, const Profile *profile,
			     const GPtrArray *wanted, const json_t *unexplained)
{
	g_autoptr(GPtrArray) open = g_ptr_array_new_null_terminated(1, NULL, true);
	const char *name;
	json_t *reason;

	for (guint i = 0; i < wanted->len; i++)
		if (!strpbrk(wanted->pdata[i], "<=>") && !json_object_get(unexplained, wanted->pdata[i]) &&
		    !g_ptr_array_find_with_equal_func(open, wanted->pdata[i], g_str_equal, NULL) &&
		    !package_set_satisfier(set, wanted->pdata[i]))
			g_ptr_array_add(open, wanted->pdata[i]);
	g_autoptr(json_t) reasons = stage0_explain(profile, (const char *const *)open->pdata);
	json_object_foreach(reasons, name, reason)
		json_array_append_new(offers, json_pack("{ss sO}", "name", name, "explanation", reason));
}

json_t *offers_find(const Profile *profile, const char *const *dependencies, const json_t *unexplained,
		    GError **error)
{
	g_autoptr(PackageSet) set = package_set_new();
	g_autoptr(GPtrArray) wanted = g_ptr_array_new_null_terminated(1, g_free, true);

	for (; *dependencies; dependencies++) {
		g_ptr_array_add(wanted, g_strdup(*dependencies));
		g_ptr_array_add(wanted, dependency_name(*dependencies));
	}
	if (!offer_repositories(set, profile, error) ||
	    (profile_is_stage0(profile) && !offer_stage0(set, profile, wanted, error)))
		return NULL;

	g_autoptr(GPtrArray) closure = package_set_closure(set, NULL, wanted);
	json_t *offers = json_array();

	for (guint i = 0; i < closure->len; i++)
		json_array_append_new(offers, repo_package_to_json(closure->pdata[i]));
	if (profile_is_stage0(profile))
		add_explanations(offers, set, profile, wanted, unexplained);
	return offers;
}

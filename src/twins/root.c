/* The twin root: the host's builds of the packages that have twins. Each is the one in the host's
 * repositories, or in their archive, or else one that pkgferry has made. */
#include "twins/wish.h"

#include <string.h>

#include "base/files.h"
#include "base/paths.h"
#include "model/record.h"
#include "repo/database.h"
#include "store/errands.h"
#include "store/tree.h"
#include "twins/made.h"

enum {
	/* After this long, the repositories are asked again for the twins that they lacked. */
	RETRY_SECONDS = 24 * 60 * 60
};

/* Of a remembered choice. */
ARRAY_FIELD(memo_packages, "packages");
ARRAY_FIELD(memo_choices, "choices");
INTEGER_FIELD(memo_expiry, "expiry"); /* Unix seconds; 0 for never */
OPTIONAL_FIELD(choice_refusal, "refusal");
FLAG_FIELD(choice_uses_recipe, "recipe");
FLAG_FIELD(choice_uses_archive, "archive");
FLAG_FIELD(choice_is_hopeless, "hopeless");

typedef struct {
	const Twins *twins;
	RootSource source;
	GArray *wishes;
	json_t *offered;  /* {name: version} in the repositories; NULL if only installing can tell */
	json_t *archived; /* {name: its file, or null if the archive lacks it} */
	bool is_lasting;  /* no passing fault has had a part in the choice */
} Chooser;

/* NOLINTBEGIN(bugprone-macro-parentheses): `wish` is a name that it declares */
#define wishes_each(wish, array)                                                                             \
	for (Wish *wish = (Wish *)(array)->data; wish && wish < (Wish *)(array)->data + (array)->len; wish++)
/* NOLINTEND(bugprone-macro-parentheses) */

static void ask_repositories(Chooser *chooser)
{
	g_autoptr(json_t) asked = json_object();

	wishes_each(wish, chooser->wishes) {
		packages_each(tool, wish->tools)
			json_object_set_new(asked, tool.name, json_true());
		packages_each(library, wish->libraries)
			json_object_set_new(asked, library.name, json_true());
	}
	g_auto(GStrv) names = document_sorted_keys(asked);
	/* Without an archive this only spares downloads, which is not worth an errand that was not gathered.
	 */
	const Profile *profile = chooser->twins->profile;
	bool asks = !errands_current() || !profile_is_stage0(profile) ||
		    profile_get(profile, "profile", "Archive");
	g_autoptr(json_t) offers =
		asks ? offers_find(profile, (const char *const *)names, asked, NULL) : NULL;
	chooser->offered = offers ? json_object() : NULL;
	packages_each(offer, offers)
		if (*offer.version)
			document_set_string(chooser->offered, offer.name, offer.version);
}

static const GRegex *rebuild_of(const Wish *wish, const json_t *list)
{
	return list == wish->tools ? wish->candidate->entry->rebuild
				   : wish->candidate->entry->library_rebuild;
}

/* Some libraries, such as libatomic, exist for one processor only. */
static bool is_offered(const Chooser *chooser, const Wish *wish, const json_t *list, Package package)
{
	const char *version = document_string(chooser->offered, package.name);

	return version ? twins_same_version(rebuild_of(wish, list), package.version, version)
		       : !chooser->offered || list == wish->libraries;
}

/* What a port has added to the version goes. Where the whole pkgrel may differ, every release had a first. */
static json_t *name_in_archive(const Chooser *chooser, const GRegex *rebuild, Package package)
{
	g_autofree char *bare =
		rebuild ? g_regex_replace_literal(rebuild, package.version, -1, 0, "", 0, NULL)
			: g_strdup(package.version);
	g_autofree char *version = g_strconcat(bare ?: "", strchr(bare ?: "", '-') ? "" : "-1", NULL);

	return json_pack("{ss ss ss}", "name", package.name, "version", version, "arch",
			 g_str_equal(package.arch, "any") ? "any" : chooser->twins->profile->arch);
}

static void ask_archive(Chooser *chooser, bool for_tools)
{
	g_autoptr(json_t) named = json_array();
	g_autoptr(GError) fault = NULL;

	wishes_each(wish, chooser->wishes) {
		const json_t *list = for_tools ? wish->tools : wish->libraries;
		packages_each(package, wish->refusal ? NULL : list) {
			if (is_offered(chooser, wish, list, package) ||
			    json_object_get(chooser->archived, package.name))
				continue;
			json_object_set_new(chooser->archived, package.name, json_null());
			json_array_append_new(named,
					      name_in_archive(chooser, rebuild_of(wish, list), package));
		}
	}
	g_autoptr(json_t) files = archive_fetch(&chooser->source, named, &fault);
	if (!files) {
		reporter_warn(chooser->source.reporter, "%.*s", error_summary_length(fault->message),
			      fault->message);
		chooser->is_lasting = false;
	}
	files_each(file, files) {
		g_autofree char *version = NULL;
		g_autofree char *name = package_file_parse(file.name, &version);
		json_object_set(chooser->archived, name ?: "", file.document);
	}
}

static char *describe_mismatch(Package package, const char *twin_version)
{
	return g_strdup_printf("%s is %s in the root, but its twin is %s", wished_for(package.document),
			       package.version, twin_version);
}

/* Why one of the packages can be had from neither; or NULL. */
static char *find_lack(const Chooser *chooser, const Wish *wish, const json_t *list)
{
	packages_each(package, list) {
		const char *version = document_string(chooser->offered, package.name);
		if (is_offered(chooser, wish, list, package) ||
		    json_is_object(json_object_get(chooser->archived, package.name)))
			continue;
		return version ? describe_mismatch(package, version)
			       : g_strdup_printf("%s cannot supply %s", chooser->twins->profile->name,
						 package.name);
	}
	return NULL;
}

static bool is_made(const json_t *order)
{
	g_autoptr(json_t) entry = made_load(made_key(order));

	return made_files(entry);
}

static void choose_tools(const Chooser *chooser, Wish *wish)
{
	g_autofree char *lack = find_lack(chooser, wish, wish->tools);

	wish->uses_recipe = wish->recipe && (lack || !wish->tools);
	if (wish->uses_recipe && !is_made(wish->recipe))
		wish_refuse(wish, "%s, and none is made yet", lack ?: wish->candidate->unfit ?: "no twin can be found");
	if (lack && !wish->uses_recipe) {
		wish_refuse(wish, "%s", lack);
		wish->is_hopeless = true;
	}
	document_each(order, wish->own) {
		Package package = package_from_json(order_subject(order));
		if (!is_made(order))
			wish_refuse(wish, "%s is from '%s', and its twin is not made yet", package.name,
				    package.origin);
	}
}

/* What an empty root needs for the wishes that are left. */
typedef struct {
	json_t *names, *install, *archived;
} Basket;

static void add_found(const Chooser *chooser, Wish *wish, const json_t *list, const Basket *basket)
{
	packages_each(package, list) {
		g_autoptr(json_t) file = json_pack("[O]", json_object_get(chooser->archived, package.name));
		if (!is_offered(chooser, wish, list, package)) {
			tree_overlay(basket->archived, file);
			tree_overlay(basket->install, file);
			wish->uses_archive = true;
		} else if (list == wish->tools) {
			json_object_set_new(basket->names, package.name, json_true());
		}
	}
}

/* NULL with no error if nothing is wished for. */
static Root *assemble(const Chooser *chooser, const Root *parent, GError **error)
{
	g_autoptr(json_t) names = json_object(), install = json_array(), archived = json_array();
	const Basket basket = { names, install, archived };
	RootSource source = chooser->source;

	wishes_each(wish, chooser->wishes) {
		if (wish->refusal)
			continue;
		g_autoptr(json_t) made = wish_made(wish);
		document_each(entry, made)
			tree_overlay(install, made_files(entry));
		if (!wish->uses_recipe)
			add_found(chooser, wish, wish->tools, &basket);
		add_found(chooser, wish, wish->libraries, &basket);
	}
	if (!json_object_size(names) && !json_array_size(install))
		return NULL;
	g_auto(GStrv) list = document_sorted_keys(names);
	source.install = install;
	source.archived = archived;
	/* The parent's names may be those of packages that a made twin replaces. */
	Root below = parent ? *parent : (Root){ 0 };
	below.names = NULL;
	return root_assemble(&source, parent ? &below : NULL, (const char *const *)list, error);
}

static bool mentions(const Wish *wish, const char *message, const char *ending)
{
	g_auto(GStrv) names = wish_twin_packages(wish);

	for (char **name = names; *name; name++) {
		g_autofree char *escaped = g_regex_escape_string(*name, -1);
		g_autofree char *pattern = g_strconcat("(?<![\\w+-])", escaped, ending, NULL);
		if (g_regex_match_simple(pattern, message, 0, 0))
			return true;
	}
	return false;
}

static bool is_named_in(const Wish *wish, const GError *fault, const char *cause)
{
	/* The second is the name of a file. */
	return (error_is(fault, ERROR_FAILED) && mentions(wish, cause, "(?![\\w+-])")) ||
	       (error_cause(fault) == CAUSE_PACKAGE_SIGNATURE && mentions(wish, cause, "-\\d"));
}

/* Refuses the wishes that a failure names; or else those that the repositories alone do not serve; or all. */
static void refuse_culprits(Chooser *chooser, const GError *fault)
{
	g_autofree char *cause = error_cause(fault) == CAUSE_OFFLINE
					 ? g_strdup("--offline forbids downloading it")
					 : g_strndup(fault->message, error_summary_length(fault->message));
	bool found = false;

	chooser->is_lasting &= error_is(fault, ERROR_FAILED);
	for (int round = 0; round < 3 && !found; round++)
		wishes_each(wish, chooser->wishes) {
			const bool is_suspect[] = { is_named_in(wish, fault, cause),
						    wish->uses_archive || wish->uses_recipe ||
							    json_array_size(wish->own),
						    true };
			if (!wish->refusal && is_suspect[round]) {
				wish_refuse(wish, "no twin root: %s", cause);
				found = true;
			}
		}
}

/* The repositories may have changed since they were asked, and may be ranked below one of the user's. */
static void compare(const Twins *twins, Wish *wish, const json_t *list, const Root *twin_root)
{
	packages_each(package, list) {
		Package twin = package_from_json(root_package(twin_root, package.name));
		g_autofree char *mismatch = describe_mismatch(package, twin.version);
		if (!twin.document && list == wish->tools)
			wish_refuse(wish, "the twin root lacks %s", package.name);
		else if (twin.document && !twins_table_has_origin(twins->table, twin.origin))
			wish_refuse(wish, "the twin of %s is from '%s', so it may not have the same source",
				    package.name, twin.origin);
		else if (twin.document &&
			 !twins_same_version(rebuild_of(wish, list), package.version, twin.version))
			wish_refuse(wish, "%s", mismatch);
	}
}

static void check(const Chooser *chooser, const Root *twin_root)
{
	wishes_each(wish, chooser->wishes) {
		g_auto(GStrv) names = wish_twin_packages(wish);
		if (wish->refusal)
			continue;
		for (char **name = names; *name; name++)
			if (!twin_root || !root_package(twin_root, *name))
				wish_refuse(wish, "the twin root lacks %s", *name);
		if (!wish->refusal && !wish->uses_recipe)
			compare(chooser->twins, wish, wish->tools, twin_root);
		if (!wish->refusal)
			compare(chooser->twins, wish, wish->libraries, twin_root);
	}
}

/* Nothing is downloaded for a wish before the versions of its tools are known to fit. */
static Root *choose(Chooser *chooser, const Root *parent)
{
	reporter_step(chooser->source.reporter, "Gathering twins from %s...", chooser->twins->profile->name);
	ask_repositories(chooser);
	ask_archive(chooser, true);
	wishes_each(wish, chooser->wishes)
		choose_tools(chooser, wish);
	ask_archive(chooser, false);
	wishes_each(wish, chooser->wishes)
		if (!wish->refusal && (wish->refusal = find_lack(chooser, wish, wish->libraries)))
			wish->is_hopeless = true;
	for (;;) {
		g_autoptr(GError) fault = NULL;
		Root *twin_root = assemble(chooser, parent, &fault);
		if (!fault)
			return twin_root;
		refuse_culprits(chooser, fault);
	}
}

static char *memo_path(const Chooser *chooser, const Root *parent)
{
	g_autoptr(json_t) key =
		json_pack("[Os]", chooser->twins->profile->document, parent ? parent->keys[0] : "");

	wishes_each(wish, chooser->wishes)
		json_array_append_new(key, wish_describe(wish));
	g_autofree char *digest = document_digest(key);
	g_autofree char *name = g_strconcat(digest, ".choice", NULL);
	return paths_cache("twins", name, NULL);
}

static void remember(const Chooser *chooser, const Root *twin_root, const char *path)
{
	g_autoptr(json_t) memo = json_object();
	g_autofree char *folder = g_path_get_dirname(path);

	wishes_each(wish, chooser->wishes) {
		json_t *choice = json_object();
		choice_refusal_set(choice, wish->refusal);
		choice_uses_recipe_set(choice, wish->uses_recipe);
		choice_uses_archive_set(choice, wish->uses_archive);
		choice_is_hopeless_set(choice, wish->is_hopeless);
		json_array_append_new(memo_choices_open(memo), choice);
		if (wish->refusal)
			memo_expiry_set(memo, time(NULL) + RETRY_SECONDS);
	}
	if (twin_root)
		memo_packages_set(memo, json_incref(twin_root->installed));
	if ((!memo_expiry(memo) || chooser->is_lasting) && folder_make(folder, NULL))
		document_save(memo, path, NULL);
}

/* A remembered choice spares the resolving, and keeps a replay's twins when the mirror has moved on. */
static bool recall(const Chooser *chooser, const Root *parent, const char *path, Root **twin_root)
{
	g_autoptr(json_t) memo = document_load(path, RECORD_SIZE_LIMIT, NULL);
	bool is_due =
		memo_expiry(memo) && (memo_expiry(memo) < time(NULL) || chooser->twins->build.looks_again);

	if (json_array_size(memo_choices(memo)) != chooser->wishes->len ||
	    (is_due && !chooser->twins->profile->is_offline))
		return false;
	if (memo_packages(memo) &&
	    !(*twin_root = root_from_packages(&chooser->source, parent, memo_packages(memo), NULL)))
		return false;
	document_each(choice, memo_choices(memo)) {
		Wish *wish = &g_array_index(chooser->wishes, Wish, choice_index);
		if (choice_refusal(choice))
			wish_refuse(wish, "%s", choice_refusal(choice));
		wish->uses_recipe = wish->recipe && choice_uses_recipe(choice);
		wish->uses_archive = choice_uses_archive(choice);
		wish->is_hopeless = choice_is_hopeless(choice);
	}
	return true;
}

/* NULL if no wish comes true. */
static Root *provide(const Twins *twins, GArray *wishes, const Root *parent)
{
	g_autoptr(json_t) archived = json_object();
	Chooser chooser = { twins,
			    { twins->profile, twins->build.identity, twins->build.features,
			      .reporter = twins->build.reporter },
			    wishes,
			    .archived = archived,
			    .is_lasting = !twins->profile->is_offline };
	g_autofree char *path = memo_path(&chooser, parent);
	Root *twin_root = NULL;
	bool is_known = recall(&chooser, parent, path, &twin_root);

	if (!is_known)
		twin_root = choose(&chooser, parent);
	check(&chooser, twin_root);
	if (!is_known)
		remember(&chooser, twin_root, path);
	json_decref(chooser.offered);
	return twin_root;
}

static void settle(Candidate *candidate, const Wish *wish)
{
	g_strfreev(candidate->twin_packages);
	json_decref(candidate->orders);
	json_decref(candidate->made);
	candidate->refusal = g_strdup(wish->refusal);
	candidate->twin_packages = wish_twin_packages(wish);
	candidate->orders = wish->is_hopeless ? NULL : wish_orders(wish);
	candidate->made = wish->is_hopeless ? NULL : wish_made(wish);
	candidate->origin = json_array_size(candidate->orders) ? ORIGIN_MADE
			    : wish->uses_archive	       ? ORIGIN_ARCHIVE
							       : ORIGIN_REPOSITORY;
	candidate->entry->uses_recipe = wish->uses_recipe;
	candidate->entry->uses_own = json_array_size(wish->own);
}

/* Every recipe shares the layers of the base's twins. */
void twins_assemble(Twins *twins, const Root *root)
{
	const Root *base = twins->build.base;
	g_autoptr(GArray) of_base = base && root != base ? wishes_list(twins, base) : NULL;
	g_autoptr(GArray) wishes = wishes_list(twins, root);
	g_autoptr(Root) parent = of_base ? provide(twins, of_base, NULL) : NULL;

	g_clear_pointer(&twins->root, root_free);
	twins->root = provide(twins, wishes, parent);
	wishes_each(wish, wishes)
		settle((Candidate *)wish->candidate, wish);
}

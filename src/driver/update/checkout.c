#include "driver/update/checkout.h"

#include <string.h>

#include "base/child.h"
#include "base/files.h"

/* The commit that was last checked out here. It is upstream's, even if a later release does not descend from
 * it. */
#define LAST_RELEASE "refs/pkgferry/release"

typedef struct {
	const char *folder;
	const char *url;
	GStrv environment;
} Checkout;

char *checkout_url(const char *base, const char *pkgbase)
{
	/* GitLab allows fewer names than pacman. These are devtools' rules, in its order. */
	static const char *const rules[][2] = {
		{ "([a-zA-Z0-9]+)\\+([a-zA-Z]+)", "\\1-\\2" },
		{ "\\+", "plus" },
		{ "[^a-zA-Z0-9_.-]", "-" },
		{ "[_-]{2,}", "-" },
		{ "^tree$", "unix-tree" },
	};
	g_autofree char *project = g_strdup(pkgbase);

	for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
		g_autoptr(GRegex) regex = g_regex_new(rules[i][0], G_REGEX_RAW, 0, NULL);
		g_autofree char *before = project;

		project = g_regex_replace(regex, before, -1, 0, rules[i][1], 0, NULL);
	}
	return g_strconcat(base, g_str_has_suffix(base, "/") ? "" : "/", project, ".git", NULL);
}

static char *tag_of(const char *version)
{
	return g_strdelimit(g_strdelimit(g_strdup(version), ":", '-'), "~", '.');
}

/* git must not wander into a repository around the folder, nor ask for a password, as GitLab has it do for a
 * project that does not exist. */
static GStrv make_environment(const char *folder)
{
	GStrv environment = g_get_environ();

	for (const char *const *name = STRINGS("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR",
					       "GIT_OBJECT_DIRECTORY");
	     *name; name++)
		environment = g_environ_unsetenv(environment, *name);
	environment = g_environ_setenv(environment, "GIT_CEILING_DIRECTORIES", folder, true);
	environment = g_environ_setenv(environment, "GIT_HTTP_LOW_SPEED_LIMIT", "1", false);
	environment = g_environ_setenv(environment, "GIT_HTTP_LOW_SPEED_TIME", "60", false);
	return g_environ_setenv(environment, "GIT_TERMINAL_PROMPT", "0", true);
}

/* Returns what git printed, or NULL. */
static char *ask_git(const Checkout *checkout, const char *const *arguments, GError **error)
{
	g_auto(GStrv) argv = strings_join(STRINGS("git", "-c", "maintenance.auto=false"), arguments);
	g_autofree char *out = NULL;
	g_autofree char *err = NULL;
	int status = child_run(&(Child){ (const char *const *)argv, checkout->folder,
					 (const char *const *)checkout->environment },
			       &out, &err, error);

	if (status == 0)
		return g_strchomp(g_steal_pointer(&out));
	if (status > 0) {
		g_auto(GStrv) words = g_regex_split_simple("\\s+", g_strstrip(err), G_REGEX_RAW, 0);
		g_autofree char *complaint = g_strjoinv(" ", words);
		error_set(error, ERROR_HOST, "git %s: %s", *arguments, complaint);
	}
	return NULL;
}

static bool run_git(const Checkout *checkout, const char *const *arguments, GError **error)
{
	g_autofree char *out = ask_git(checkout, arguments, error);

	return out;
}

static char *find_commit(const Checkout *checkout, const char *name)
{
	g_autofree char *revision = g_strconcat(name, "^{commit}", NULL);

	return ask_git(checkout, STRINGS("rev-parse", "--quiet", "--verify", revision), NULL);
}

static char *find_tag(const Checkout *checkout, const char *tag)
{
	g_autofree char *reference = g_strconcat("refs/tags/", tag, NULL);

	return find_commit(checkout, reference);
}

static char *complain_of_tag(const Checkout *checkout, const char *tag, GError **error)
{
	error_set(error, ERROR_HOST, "%s has no tag %s", checkout->url, tag);
	return NULL;
}

/* Fetching one tag by name leaves the user's branches, tags and remotes alone. */
static char *obtain_tag(const Checkout *checkout, const char *tag, GError **error)
{
	g_autofree char *refspec = g_strdup_printf("refs/tags/%1$s:refs/tags/%1$s", tag);
	char *commit = find_tag(checkout, tag);

	if (commit ||
	    !run_git(checkout, STRINGS("fetch", "--quiet", "--no-tags", "--", checkout->url, refspec), error))
		return commit;
	return find_tag(checkout, tag) ?: complain_of_tag(checkout, tag, error);
}

/* `switch` refuses during a merge or a rebase, and to write over a file that git does not track. */
static bool switch_to(const Checkout *checkout, const char *commit, GError **error)
{
	return run_git(checkout, STRINGS("switch", "--quiet", "--detach", "--no-overwrite-ignore", commit),
		       error) &&
	       run_git(checkout, STRINGS("update-ref", LAST_RELEASE, commit), error);
}

static bool clone_into(const Checkout *checkout, const char *tag, GError **error)
{
	if (!run_git(checkout,
		     STRINGS("clone", "--quiet", "--origin", "origin", "--config", "core.autocrlf=false",
			     "--", checkout->url, "."),
		     error))
		return false;

	g_autofree char *commit = find_tag(checkout, tag) ?: complain_of_tag(checkout, tag, error);
	return commit && switch_to(checkout, commit, error);
}

static FetchStatus clone_anew(const Checkout *checkout, const char *folder, const char *tag, GError **why)
{
	g_autofree char *incoming = g_build_filename(folder, CHECKOUT_INCOMING, NULL);
	g_autoptr(Scratch) scratch = scratch_new(incoming, why);
	g_autofree char *clone = scratch ? g_build_filename(scratch, "clone", NULL) : NULL;
	bool ok = clone && folder_make(clone, why) &&
		  clone_into(&(Checkout){ clone, checkout->url, checkout->environment }, tag, why) &&
		  file_rename(clone, checkout->folder, why);

	return ok ? FETCH_CLONED : FETCH_FAILED;
}

static FetchStatus keep(GError **why, const char *tag, const char *reason, const char *advice)
{
	error_set(why, ERROR_FAILED, "it is not at %s, because it %s; %s", tag, reason, advice);
	return FETCH_KEPT;
}

static FetchStatus bring_forward(const Checkout *checkout, const char *tag, GError **why)
{
	g_autofree char *commit = obtain_tag(checkout, tag, why);
	g_autofree char *head = commit ? find_commit(checkout, "HEAD") : NULL;

	if (!commit)
		return FETCH_FAILED;
	if (g_strcmp0(head, commit) == 0)
		return FETCH_UNCHANGED;

	g_autofree char *edits =
		ask_git(checkout, STRINGS("status", "--porcelain", "--untracked-files=no"), why);
	g_autofree char *own = edits ? ask_git(checkout,
					       STRINGS("rev-list", "-1", "--ignore-missing", "HEAD", "--not",
						       "--remotes", commit, LAST_RELEASE, "--"),
					       why)
				     : NULL;
	if (!own)
		return FETCH_FAILED;
	if (*edits)
		return keep(why, tag, "has uncommitted changes", "move them to the port, or stash them");
	if (*own && run_git(checkout, STRINGS("merge-base", "--is-ancestor", commit, "HEAD"), NULL))
		return FETCH_UNCHANGED;
	if (*own)
		return keep(why, tag, "has local commits",
			    "rebase them onto that tag, or move them to the port");
	return switch_to(checkout, commit, why) ? FETCH_SWITCHED : FETCH_KEPT;
}

FetchStatus checkout_update(const char *folder, const char *pkgbase, const char *url, const char *version,
			    GError **why)
{
	g_autofree char *path = g_build_filename(folder, pkgbase, NULL);
	g_autofree char *repository = g_build_filename(path, ".git", NULL);
	g_autofree char *tag = tag_of(version);
	g_auto(GStrv) environment = make_environment(folder);
	g_auto(GStrv) names = folder_list(path);
	const Checkout checkout = { path, url, environment };

	/* To git these would be patterns or operators. */
	if (strpbrk(tag, "*?[\\^{ ")) {
		error_set(why, ERROR_INPUT, "the version %s cannot be a tag", version);
		return FETCH_FAILED;
	}
	if (!*names)
		return clone_anew(&checkout, folder, tag, why);
	return file_exists(repository)
		       ? bring_forward(&checkout, tag, why)
		       : keep(why, tag, "is not a git checkout", "move the folder away to have it cloned");
}

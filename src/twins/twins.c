#include "twins/twins.h"

#include <string.h>

#include "base/child.h"
#include "base/files.h"
#include "store/errands.h"
#include "twins/kit.h"
#include "twins/made.h"

const char *const twin_origin_names[] = { "repository", "archive", "made", NULL };

static void candidate_clear(void *data)
{
	Candidate *candidate = data;

	g_strfreev(candidate->makeup);
	g_free(candidate->refusal);
	g_free(candidate->unfit);
	g_strfreev(candidate->twin_packages);
	json_decref(candidate->orders);
	json_decref(candidate->made);
}

void twins_free(Twins *twins)
{
	g_clear_pointer(&twins->root, root_free);
	g_array_unref(twins->candidates);
	g_clear_pointer(&twins->profile, profile_free);
	g_clear_pointer(&twins->table, twins_table_free);
	json_decref(twins->files);
	g_free(twins->served);
	g_free(twins->kit);
	g_free(twins);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Twins, twins_free)

void twins_refuse(Candidate *candidate, const char *format, ...)
{
	va_list arguments;

	if (candidate->refusal)
		return;
	va_start(arguments, format);
	candidate->refusal = g_strdup_vprintf(format, arguments);
	va_end(arguments);
}

/* A pair is listed here once a test shows that its packages are the same with twins and without. */
static bool is_tested_pair(const Machine *machine)
{
	return g_str_equal(machine_host_name(), "x86_64") &&
	       g_strv_contains(STRINGS("riscv64", "aarch64"), machine->name);
}

static bool is_allowed_pair(const TwinsBuild *build)
{
	g_auto(GStrv) hosts = profile_get_list(build->profile, "twins", "UntestedHosts");

	return is_tested_pair(build->profile->machine) || build->options->twins == TWINS_AUDIT ||
	       g_strv_contains((const char *const *)hosts, machine_host_name());
}

const char *twins_obstacle(const TwinsBuild *build)
{
	g_autofree char *table = profile_file(build->profile, TWINS_TABLE_FILE);

	if (machine_is_native(build->profile->machine, machine_host_name()))
		return "the build is native";
	if (build->options->twins == TWINS_OFF)
		return "they are turned off";
	if (!is_allowed_pair(build))
		return "no test covers this pair of architectures; see UntestedHosts in pkgferry.conf(5)";
	if (!table)
		return "the profile has no " TWINS_TABLE_FILE;
	if (!json_is_object(build->twin_profile))
		return "the profile names none for this host's architecture in [twins] Profile";
	if (!build->features->private_binfmt)
		return "this host offers no private binfmt_misc (Linux 6.7)";
	if (!build->features->overlay)
		return "this host offers no overlay mounts";
	return NULL;
}

static TwinsTable *load_table(const Profile *profile, GError **error)
{
	g_autofree char *path = profile_file(profile, TWINS_TABLE_FILE);
	g_autoptr(GError) fault = NULL;
	TwinsTable *table = twins_table_load(path, profile->machine, &fault);

	/* The path is the store's, which says nothing to the user. */
	if (!table)
		error_set(error, ERROR_INPUT, "profile %s: " TWINS_TABLE_FILE "%s", profile->name,
			  fault->message + (g_str_has_prefix(fault->message, path) ? strlen(path) : 0));
	return table;
}

static json_t *files_for_kit(const Profile *profile)
{
	json_t *files = json_array();

	files_each(file, profile_files(profile->document))
		if (g_str_has_prefix(file.name, TWINS_FILES_FOLDER "/"))
			json_array_append(files, file.document);
	return files;
}

Twins *twins_new(const TwinsBuild *build, const char *kit, GError **error)
{
	g_autoptr(Twins) twins = g_new0(Twins, 1);

	twins->build = *build;
	twins->kit = g_strdup(kit);
	twins->candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));
	g_array_set_clear_func(twins->candidates, candidate_clear);
	twins->files = files_for_kit(twins->build.profile);
	twins->table = load_table(twins->build.profile, error);
	if (twins->table)
		twins->profile = profile_from_document(twins->build.twin_profile, error);
	if (twins->profile)
		twins->profile->is_offline = build->profile->is_offline;
	if (!twins->profile || !twins_kit_write(twins->kit, twins->files, error) ||
	    !twins_kit_reset_runs(twins->kit, twins->build.identity, error))
		return NULL;
	return g_steal_pointer(&twins);
}

static void find_candidates(const Twins *twins, const Root *root)
{
	char **unwanted = twins->build.options->skip_twins;

	g_array_set_size(twins->candidates, 0);
	twins_table_fit(twins->table, root->installed, root->layers);
	for (guint i = 0; i < twins->table->entries->len; i++) {
		Candidate candidate = { twins->table->entries->pdata[i] };
		const json_t *first = root_package(root, candidate.entry->packages[0]);
		if (!first || (candidate.entry->is_for_made && !candidate.entry->recipe &&
			       twins_share_origin(twins, first)))
			continue;
		for (char **name = candidate.entry->packages; *name; name++)
			if (!root_package(root, *name))
				twins_refuse(&candidate, "the root lacks %s", *name);
		for (char **pattern = unwanted; *pattern; pattern++)
			if (g_pattern_match_simple(*pattern, candidate.entry->name))
				twins_refuse(&candidate, "the port asks for that");
		g_array_append_val(twins->candidates, candidate);
	}
}

bool twins_write_routing(const Twins *twins, const Root *root, guint count, GError **error)
{
	g_autofree char *loader = twins_kit_loader();
	g_autoptr(GString) routing =
		twins_routing_new(twins->table, loader, twins->build.options->twins == TWINS_AUDIT);

	for (guint i = 0; i < count; i++) {
		const Candidate *candidate = &g_array_index(twins->candidates, Candidate, i);
		const json_t *package = root_package(root, candidate->entry->packages[0]);
		if (!candidate->refusal)
			twins_routing_add(routing, twins->table, candidate->entry,
					  package_from_json(package).version);
	}
	return twins_kit_set_routing(twins->kit, routing, error);
}

/* The same files make the same root, wherever their packages came from. */
static char *identify(const Twins *twins, const Root *root)
{
	GString *text = g_string_new(root->keys[0]);

	packages_each(package, root->installed)
		if (!twins_share_origin(twins, package.document))
			g_string_append_printf(text, " %s", package.name);
	return g_string_free(text, FALSE);
}

/* Without the root's files, no candidate is refused for what they hold. */
static bool gather(Twins *twins, const Root *root)
{
	for (guint i = 0; i < twins->candidates->len; i++)
		g_array_index(twins->candidates, Candidate, i).makeup = g_new0(char *, 1);
	twins_assemble(twins, root);
	return true;
}

/* A cross compiler may have the version and not the options. Its recipe then gets its turn. */
static bool reject_unfit(Twins *twins)
{
	bool has_any = false;

	for (guint i = 0; i < twins->candidates->len; i++) {
		Candidate *candidate = &g_array_index(twins->candidates, Candidate, i);
		if (candidate->differs && candidate->entry->recipe && !candidate->entry->uses_recipe) {
			candidate->unfit = g_steal_pointer(&candidate->refusal);
			candidate->differs = false;
			has_any = true;
		}
	}
	return has_any;
}

bool twins_prepare(Twins *twins, const Root *root, GError **error)
{
	g_autofree char *identity = identify(twins, root);
	if (g_strcmp0(twins->served, identity) == 0)
		return true;

	/* From here on the probes' own sandboxes find the twins prepared. */
	g_free(twins->served);
	twins->served = g_steal_pointer(&identity);
	find_candidates(twins, root);
	if (errands_only_list())
		return gather(twins, root);
	if (!twins_find_makeups(twins, root, error))
		return false;
	do {
		twins_assemble(twins, root);
		if (twins->root && !twins_probe(twins, root, error))
			return false;
	} while (reject_unfit(twins));
	return !twins->root || twins_write_routing(twins, root, twins->candidates->len, error);
}

static bool serves_any(const Twins *twins, const char *key)
{
	for (guint i = 0; i < twins->candidates->len; i++) {
		const Candidate *candidate = &g_array_index(twins->candidates, Candidate, i);
		document_each(entry, candidate->refusal ? NULL : candidate->made)
			if (g_str_equal(made_key(entry), key))
				return true;
	}
	return false;
}

json_t *twins_list_orders(const Twins *twins)
{
	g_autoptr(json_t) by_key = json_object();
	json_t *orders = json_array();

	for (guint i = 0; i < twins->candidates->len; i++) {
		const Candidate *candidate = &g_array_index(twins->candidates, Candidate, i);
		bool is_whole = json_array_size(candidate->made) == json_array_size(candidate->orders);
		document_each(order, candidate->orders) {
			g_autoptr(json_t) entry = made_load(made_key(order));
			if (made_files(entry) && (!is_whole || serves_any(twins, made_key(order))))
				continue;
			if (!json_object_get(by_key, made_key(order))) {
				json_t *copy = json_deep_copy(order);
				order_is_repeat_set(copy, is_whole);
				json_object_set(by_key, made_key(order), copy);
				json_array_append_new(orders, copy);
			}
			json_array_append_new(order_tools_open(json_object_get(by_key, made_key(order))),
					      json_string(candidate->entry->name));
		}
	}
	return orders;
}

void twins_attach(const Twins *twins, Sandbox *sandbox)
{
	if (twins->root)
		twins_kit_attach(twins->kit, (const char *const *)twins->root->layers, sandbox);
}

/* Checks a repository as a whole, and keeps the report. */
#include "repo/check.h"

#include "base/files.h"
#include "model/record.h"

void check_clear(Check *check)
{
	g_clear_pointer(&check->listing, listing_free);
	json_decref(check->ledger);
	json_decref(check->report);
}

json_t *check_add(json_t *findings, const RepoPackage *package, const char *kind, const char *name,
		  const char *format, ...)
{
	json_t *finding = json_object();
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *message = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	repo_finding_package_set(finding, package ? package->name : name);
	document_set_string(finding, "pkgbase", package ? package->base : "");
	document_set_string(finding, "kind", kind);
	document_set_string(finding, "name", name);
	repo_finding_message_set(finding, message);
	json_array_append_new(findings, finding);
	return finding;
}

static void check_architectures(Check *check)
{
	const char *arch = check->backdrop ? check->backdrop->arch : NULL;

	/* Without a profile, what has been there longest sets the rule. */
	for (guint i = check->count; !arch && i-- > 0;) {
		const RepoPackage *package = package_set_list(check->listing->packages)->pdata[i];

		if (!g_str_equal(package->arch, "any"))
			arch = package->arch;
	}
	check_each(package, check)
		if (!g_str_equal(package->arch, "any") && g_strcmp0(package->arch, arch) != 0)
			check_problem(check, package, "architecture", package->arch,
				      "It is for %s, and the repository is for %s.", package->arch, arch);
}

/* {pkgbase: its note} for the builds whose packages these are. */
static json_t *find_builds(const Check *check, GError **error)
{
	g_autoptr(json_t) builds = json_object();

	for (guint i = 0; i < check->listing->folders->len; i++) {
		g_autoptr(json_t) notes = repo_notes_load(check->listing->folders->pdata[i], error);

		if (!notes)
			return NULL;
		check_each(package, check) {
			json_t *build = json_object_get(json_object_get(notes, "builds"), package->base);

			if (g_str_equal(document_text(json_object_get(build, "packages"), package->name),
					package->sha256))
				json_object_set(builds, package->base, build);
		}
	}
	return g_steal_pointer(&builds);
}

/* {pkgbase: the one that was built on stage 0}: itself, or one that it was built against. */
static json_t *find_stage0(json_t *builds)
{
	json_t *resting = json_object(), *build, *stamp;
	const char *pkgbase, *used;
	size_t known;

	do {
		known = json_object_size(resting);
		json_object_foreach(builds, pkgbase, build) {
			if (document_flag(build, "stage0"))
				document_set_string(resting, pkgbase, pkgbase);
			json_object_foreach(json_object_get(build, "against"), used, stamp)
				if (!json_object_get(resting, pkgbase) && json_object_get(resting, used))
					json_object_set(resting, pkgbase, json_object_get(resting, used));
		}
	} while (json_object_size(resting) > known);
	return resting;
}

static bool check_stage0(Check *check, GError **error)
{
	g_autoptr(json_t) builds = find_builds(check, error);
	g_autoptr(json_t) resting = find_stage0(builds);

	check_each(package, check) {
		const char *origin = document_string(resting, package->base);

		if (g_strcmp0(origin, package->base) == 0)
			check_note(check, package, "stage0", origin,
				   "It was built on stage 0, against Debian's libraries.");
		else if (origin)
			check_note(check, package, "stage0", origin,
				   "It rests on %s, which was built on stage 0.", origin);
	}
	return builds;
}

bool check_run(Check *check, GError **error)
{
	g_autofree char *now = record_now();

	check->count = package_set_list(check->listing->packages)->len;
	check->ledger = listing_ledger(check->listing);
	check->report = json_pack("{si sb ss}", "format", 1, "ok", false, "checked", now);
	repo_report_name_set(check->report, check->name);
	repo_report_count_set(check->report, check->count);
	repo_report_problems_open(check->report);
	repo_report_notes_open(check->report);

	check_stored_files(check);
	check_architectures(check);
	return check_needs(check, error) && check_file_conflicts(check, error) && check_stage0(check, error);
}

static int compare_findings(const void *left, const void *right)
{
	return g_strcmp0(repo_finding_package(*(json_t *const *)left),
			 repo_finding_package(*(json_t *const *)right));
}

static json_t *sort_by_package(const json_t *findings)
{
	g_autoptr(GPtrArray) list = g_ptr_array_new();
	json_t *sorted = json_array();

	document_each(finding, findings)
		g_ptr_array_add(list, finding);
	g_ptr_array_sort(list, compare_findings);
	for (guint i = 0; i < list->len; i++)
		json_array_append(sorted, list->pdata[i]);
	return sorted;
}

void check_conclude(const Check *check, const char *folder)
{
	g_autofree char *path = g_build_filename(folder, REPO_CHECK_FILE, NULL);

	repo_report_problems_set(check->report, sort_by_package(repo_report_problems(check->report)));
	repo_report_notes_set(check->report, sort_by_package(repo_report_notes(check->report)));
	repo_report_is_ok_set(check->report, !json_array_size(repo_report_problems(check->report)));
	document_save(check->report, path, NULL);
}

char *repo_db_require(const char *folder, GError **error)
{
	g_autofree char *database = repo_db_locate(folder, error);

	if (database && file_size(database) < 0) {
		error_set(error, ERROR_INPUT,
			  "%s holds no repository\nGive the folder that has its database, NAME.db.tar.gz.",
			  folder);
		return NULL;
	}
	return g_steal_pointer(&database);
}

json_t *repo_check(const char *folder, Backdrop *backdrop, GError **error)
{
	g_auto(Fd) lock = -1;
	g_autofree char *database =
		repo_lock_for_reading(folder, &lock, error) ? repo_db_require(folder, error) : NULL;
	g_autofree char *name = database ? repo_db_name(database) : NULL;
	g_auto(Check) check = { listing_new(), .backdrop = backdrop, .name = name };

	if (!database || !listing_add(check.listing, folder, error) ||
	    !listing_add_public(check.listing, folder, error) || !check_run(&check, error))
		return NULL;
	check_conclude(&check, folder);
	return json_incref(check.report);
}

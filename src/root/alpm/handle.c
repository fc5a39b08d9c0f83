#include "root/alpm/alpm.h"

enum {
	DETAIL_LIMIT = 10
};

alpm_handle_t *handle_open(const char *root, const char *dbpath, const char *keyring, GError **error)
{
	alpm_errno_t fault;
	alpm_handle_t *handle = alpm_initialize(root, dbpath, &fault);

	if (!handle) {
		error_set(error, ERROR_HOST, "libalpm cannot start in %s: %s", dbpath, alpm_strerror(fault));
		return NULL;
	}
	if (keyring)
		alpm_option_set_gpgdir(handle, keyring);
	return handle;
}

int handle_siglevel(const json_t *words)
{
	static const struct {
		const char *word;
		int flags;
	} meanings[] = {
		{ "PackageRequired", ALPM_SIG_PACKAGE },
		{ "PackageOptional", ALPM_SIG_PACKAGE | ALPM_SIG_PACKAGE_OPTIONAL },
		{ "PackageTrustAll", ALPM_SIG_PACKAGE_MARGINAL_OK | ALPM_SIG_PACKAGE_UNKNOWN_OK },
		{ "DatabaseRequired", ALPM_SIG_DATABASE },
		{ "DatabaseOptional", ALPM_SIG_DATABASE | ALPM_SIG_DATABASE_OPTIONAL },
		{ "DatabaseTrustAll", ALPM_SIG_DATABASE_MARGINAL_OK | ALPM_SIG_DATABASE_UNKNOWN_OK },
	};
	int level = 0;

	document_each(word, words)
		for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++)
			if (g_strcmp0(json_string_value(word), meanings[i].word) == 0)
				level |= meanings[i].flags;
	return level;
}

static char *describe_missing(const alpm_depmissing_t *missing)
{
	g_autofree char *dependency = alpm_dep_compute_string(missing->depend);

	return g_strdup_printf("nothing provides %s, which %s needs", dependency, missing->target);
}

static char *describe_conflict(const alpm_conflict_t *conflict)
{
#if ALPM_MAJOR >= 14
	return g_strdup_printf("%s conflicts with %s", alpm_pkg_get_name(conflict->package1),
			       alpm_pkg_get_name(conflict->package2));
#else
	return g_strdup_printf("%s conflicts with %s", conflict->package1, conflict->package2);
#endif
}

static char *describe_file_conflict(const alpm_fileconflict_t *conflict)
{
	return g_strdup_printf("%s is in both %s and %s", conflict->file, conflict->target,
			       conflict->ctarget && *conflict->ctarget ? conflict->ctarget : "the root");
}

static char *describe_detail(alpm_errno_t fault, const void *detail)
{
	switch (fault) {
	case ALPM_ERR_UNSATISFIED_DEPS:
		return describe_missing(detail);
	case ALPM_ERR_CONFLICTING_DEPS:
		return describe_conflict(detail);
	case ALPM_ERR_FILE_CONFLICTS:
		return describe_file_conflict(detail);
	default:
		return g_strdup(detail);
	}
}

bool handle_transaction_error(alpm_handle_t *handle, alpm_list_t *details, GError **error)
{
	alpm_errno_t fault = alpm_errno(handle);
	g_autoptr(GString) message = g_string_new(alpm_strerror(fault));
	size_t count = 0;

	for (; details && count < DETAIL_LIMIT; details = details->next, count++) {
		g_autofree char *detail = describe_detail(fault, details->data);
		g_string_append_printf(message, "%s%s", count ? "; " : ": ", detail);
	}
	if (details)
		g_string_append_printf(message, "; and %zu more", alpm_list_count(details));
	if (fault == ALPM_ERR_UNSATISFIED_DEPS)
		g_string_append(message,
				"\nBuild what is missing first, and pass it with -I or --local-repo.");
	if (fault == ALPM_ERR_CONFLICTING_DEPS || fault == ALPM_ERR_FILE_CONFLICTS)
		g_string_append(message, "\n" CONFLICT_ADVICE);
	return error_set(error,
			 ERROR_FAILED |
				 (fault == ALPM_ERR_UNSATISFIED_DEPS ? CAUSE_MISSING_DEPENDENCY : CAUSE_NONE),
			 "%s", message->str);
}

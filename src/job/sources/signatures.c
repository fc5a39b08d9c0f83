#include "job/sources/sources.h"
#include "model/request.h"
#include "store/store.h"
#include "store/tree.h"

#define SENT_KEYS SANDBOX_RUN "/keys"

/* The statuses of check_signatures in sources.sh. */
enum {
	SCRIPT_UNKNOWN_KEY = 3
};

static GStrv script_arguments(const Job *job, const GPtrArray *sources)
{
	g_auto(GStrv) keys = srcinfo_values(job->srcinfo, NULL, "validpgpkeys", NULL);
	g_autofree char *key_list = g_strjoinv(" ", keys);
	g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();

	g_strv_builder_add_many(arguments, "check_signatures", SENT_KEYS, key_list, NULL);
	for (guint i = 0; i < sources->len; i++)
		g_strv_builder_add(arguments, ((const Source *)sources->pdata[i])->entry);
	return g_strv_builder_end(arguments);
}

bool source_signatures_verify(Job *job, const GPtrArray *sources, GError **error)
{
	if (!sources_are_signed(sources) || sources_skip_check(&job->options, "--skippgpcheck"))
		return true;
	g_autoptr(Sandbox) sandbox = job_sandbox(job, job->root, error);
	if (!sandbox)
		return false;
	document_each(key, request_keys(job->request)) {
		const char *sha256 = document_string(key, "sha256");
		g_autofree char *stored = sha256 ? store_path(sha256) : NULL;
		g_autofree char *target = g_strdup_printf(SENT_KEYS "/%zu", key_index);
		if (stored)
			sandbox_mount(sandbox, MOUNT_READ_ONLY, stored, target);
	}

	g_auto(GStrv) arguments = script_arguments(job, sources);
	int status = source_script_run(sandbox, (const char *const *)arguments, job->reporter, error);
	if (status <= 0)
		return status == 0;
	source_files_distrust(job, sources);
	if (status == SCRIPT_UNKNOWN_KEY) {
		return error_set(
			error, ERROR_FAILED | CAUSE_PGP_UNKNOWN_KEY,
			"a source is signed with an unknown public key\nList the key in validpgpkeys, and "
			"put "
			"it into the recipe's keys/pgp/FINGERPRINT.asc or into your own gpg keyring.");
	}
	return error_set(
		error, ERROR_FAILED,
		"a source's PGP signature could not be verified\nThe log says which and why. Check the "
		"file, its signature and validpgpkeys; --skippgpcheck builds without the check.");
}

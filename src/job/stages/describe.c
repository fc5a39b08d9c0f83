/* Gets the patched recipe's metadata from makepkg, which also lints it. A lasting answer is cached. */
#include "job/stages/stages.h"

#include <string.h>

#include "base/cpu.h"
#include "base/embed.h"
#include "base/files.h"
#include "job/folder.h"
#include "port/lists.h"
#include "port/port.h"
#include "recipe/srcinfo.h"

#define ANSWER_FOLDER SANDBOX_RUN "/describe"
#define ANSWER_FILE "SRCINFO"

EMBED_FILE(describe_script, "src/job/scripts/describe.sh");

/* A farm's driver has asked some host already, and passes the answer on. */
static char *find_answer(const Job *job, const char *key)
{
	const char *answer = request_described_srcinfo(job->request);

	if (answer && g_str_equal(request_described_recipe(job->request), key) &&
	    !srcinfo_is_volatile(answer))
		return g_strdup(answer);
	return srcinfo_cache_find(key);
}

static char *read_answer(const char *folder, GError **error)
{
	g_autofree char *text = file_read_beneath(folder, ANSWER_FILE, SRCINFO_SIZE_LIMIT, NULL, error);

	if (!text)
		return NULL;
	/* What the PKGBUILD's top level prints comes first. */
	const char *start = g_strrstr(text, "\npkgbase = ");
	if (!start)
		start = strstr(text, "pkgbase = ");
	return g_utf8_make_valid(start ? start + (*start == '\n') : text, -1);
}

static char *ask_makepkg(Job *job, GError **error)
{
	const char *answer = ANSWER_FOLDER "/" ANSWER_FILE;
	g_autofree char *folder = job_make_work_folder(job, "describe", error);
	g_autoptr(Sandbox) sandbox = folder ? job_sandbox(job, job->base, error) : NULL;

	if (!sandbox)
		return NULL;
	reporter_step(job->reporter, "Reading the recipe...");
	sandbox_mount(sandbox, MOUNT_WRITABLE, folder, ANSWER_FOLDER);
	int status = sandbox_run(sandbox,
				 STRINGS("bash", "-c", describe_script, "describe", job->profile->arch,
					 answer, job->options.binds->len ? "binds" : ""),
				 job->reporter, error);
	if (status > 0)
		error_set(error, ERROR_INPUT,
			  "makepkg cannot read the PKGBUILD\nCorrect what the lines above name%s.",
			  json_array_size(request_port(job->request)) ? ", in the recipe or in its port"
								      : "");
	return status == 0 ? read_answer(folder, error) : NULL;
}

static void add_values(json_t *set, const Job *job, const char *pkgname, const char *key)
{
	g_auto(GStrv) values = srcinfo_values(job->srcinfo, pkgname, key, job->profile->arch);

	for (char **value = values; *value; value++)
		json_object_set_new(set, *value, json_true());
}

static json_t *keys_of(json_t *set)
{
	json_t *keys = json_array();
	const char *key;
	json_t *value;

	json_object_foreach(set, key, value)
		json_array_append_new(keys, json_string(key));
	return keys;
}

static void note_recipe(Job *job)
{
	g_auto(GStrv) pkgnames = srcinfo_pkgnames(job->srcinfo);
	g_autofree char *version = srcinfo_version(job->srcinfo);
	g_autoptr(json_t) provides = json_object();
	g_autoptr(json_t) depends = json_object();

	for (const char *const *key = STRINGS("depends", "makedepends", "checkdepends"); *key; key++)
		add_values(depends, job, NULL, *key);
	for (char **pkgname = pkgnames; *pkgname; pkgname++) {
		add_values(provides, job, *pkgname, "provides");
		add_values(depends, job, *pkgname, "depends");
	}
	record_recipe_set(job->record,
			  json_pack("{ss ss so so so}", "pkgbase", srcinfo_pkgbase(job->srcinfo), "version",
				    version, "pkgnames", document_new_strings((const char *const *)pkgnames),
				    "provides", keys_of(provides), "depends", keys_of(depends)));
}

static void warn_of_lost_arrays(const Job *job)
{
	for (const char *const *key = STRINGS("source", "depends", "makedepends"); *key; key++) {
		g_autofree char *theirs = g_strconcat(*key, "_x86_64", NULL);
		g_autofree char *ours = g_strconcat(*key, "_", job->profile->arch, NULL);
		g_auto(GStrv) for_x86 = srcinfo_values(job->srcinfo, NULL, theirs, NULL);
		g_auto(GStrv) for_target = srcinfo_values(job->srcinfo, NULL, ours, NULL);
		if (*for_x86 && !*for_target)
			reporter_warn(job->reporter,
				      "the recipe has %s and no %s; the port may need to add it", theirs,
				      ours);
	}
}

static bool check_host(const Job *job, GError **error)
{
	const char *pkgbase = srcinfo_pkgbase(job->srcinfo), *arch = job->profile->arch;
	g_auto(GStrv) lists = port_lists_naming(&job->options, job->srcinfo, arch);
	g_auto(Cpu) cpu = cpu_describe();
	const char *list = port_lists_against(lists, cpu.traits, false);

	if (list)
		return error_set(
			error, ERROR_HOST,
			"%s keeps %s off hosts such as %s\n"
			"Use a host with another processor, or change that list in the ports folder.",
			list, pkgbase, g_get_host_name());
	if (machine_is_native(job->profile->machine, machine_host_name()) ||
	    !port_forbids_emulation(&job->options, job->srcinfo, arch))
		return true;
	return error_set(error, ERROR_HOST,
			 "%s may not be built under emulation, says %s, and %s is not a %s machine\n"
			 "Use a native host, or set Emulate = yes in the port's " PORT_SETTINGS_FILE ".",
			 pkgbase, port_lists_against(lists, NULL, true) ?: "its port", g_get_host_name(),
			 arch);
}

bool stage_describe(Job *job, GError **error)
{
	g_autofree char *key = request_recipe_digest(job->request);
	g_autofree char *text = find_answer(job, key);
	bool is_new = !text;

	if (is_new && !(text = ask_makepkg(job, error)))
		return false;
	g_autofree char *path = job_folder_path(job->id, JOB_SRCINFO);
	if (!file_write(path, text, -1, 0600, error))
		return false;
	if (!(job->srcinfo = srcinfo_parse(text, strlen(text), error))) {
		g_prefix_error(error, "the recipe's metadata: ");
		return false;
	}
	if (is_new && !srcinfo_cache_add(key, text, error))
		return false;
	if (request_action(job->request) != ACTION_DESCRIBE)
		warn_of_lost_arrays(job);
	note_recipe(job);
	return request_action(job->request) == ACTION_DESCRIBE || check_host(job, error);
}

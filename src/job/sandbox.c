/* What a recipe finds around it. Paths and variables are those of devtools. */
#include "job/job.h"

#include <string.h>

#include "base/embed.h"
#include "base/files.h"
#include "base/settings.h"
#include "job/evidence.h"
#include "job/folder.h"
#include "job/gpu.h"
#include "job/hooks.h"
#include "model/request.h"
#include "sandbox/network.h"
#include "twins/twins.h"

EMBED_FILE(pkgrel_script, "src/job/scripts/pkgrel.sh");

static void set_environment(const Job *job, Sandbox *sandbox)
{
	static const char *const fixed[][2] = {
		{ "HOME", "/build" },
		{ "USER", "builduser" },
		{ "LOGNAME", "builduser" },
		{ "SHELL", "/bin/bash" },
		{ "BUILDDIR", "/build" },
		{ "PKGDEST", "/pkgdest" },
		{ "SRCDEST", "/srcdest" },
		{ "LOGDEST", "/logdest" },
		{ "SRCPKGDEST", "/logdest" },
		{ "BUILDTOOL", "pkgferry" },
		{ "BUILDTOOLVER", PKGFERRY_VERSION },
		/* The describe stage lints, once for each recipe. */
		{ "MAKEPKG_LINT_PKGBUILD", "0" },
	};
	g_autofree char *parallel = g_strdup_printf("-j%u", g_get_num_processors());
	const char *name;
	json_t *value;

	for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++)
		sandbox_setenv(sandbox, fixed[i][0], fixed[i][1]);
	sandbox_setenv(sandbox, "MAKEFLAGS", parallel);
	json_object_foreach(request_environment(job->request), name, value)
		if (json_is_string(value) && *name && !strchr(name, '='))
			sandbox_setenv(sandbox, name, json_string_value(value));
}

/* The recipe's metadata keeps the recipe's own version. */
static void avoid_published(const Job *job, GString *makepkg_conf)
{
	g_auto(GStrv) versions = document_strings(request_published(job->request));

	if (!*versions || !job->srcinfo)
		return;
	g_string_append(makepkg_conf, "pkgferry_published=(");
	for (char **version = versions; *version; version++) {
		g_autofree char *quoted = g_shell_quote(*version);

		g_string_append_printf(makepkg_conf, " %s", quoted);
	}
	g_string_append_printf(makepkg_conf, " )\n%s", pkgrel_script);
}

static bool add_makepkg_configuration(const Job *job, Sandbox *sandbox, GError **error)
{
	g_autofree char *path = profile_file(job->profile, "makepkg.conf");
	g_autofree char *own = file_read(path ? path : "makepkg.conf", SETTINGS_SIZE_LIMIT, NULL, error);
	g_autoptr(GString) text = g_string_new(own);
	const char *makeflags = document_string(request_environment(job->request), "MAKEFLAGS");
	g_autofree char *quoted = makeflags ? g_shell_quote(makeflags) : NULL;

	if (!own)
		return false;
	/* makepkg lets its configuration win over this variable. */
	if (quoted)
		g_string_append_printf(text, "MAKEFLAGS=%s\n", quoted);
	avoid_published(job, text);
	evidence_configure(job, text);
	hooks_add(job, sandbox, text);
	sandbox_add_file(sandbox, "/etc/makepkg.conf", text->str);
	return true;
}

Sandbox *job_sandbox(Job *job, const Root *root, GError **error)
{
	g_autoptr(Sandbox) sandbox = sandbox_new(&job->identity, &job->features, job->profile->machine);

	if (!twins_enter(job, root, sandbox, error) || !copy_use(job->copy, root, sandbox, error) ||
	    !add_makepkg_configuration(job, sandbox, error))
		return NULL;
	for (const char *const *name = JOB_WORK_FOLDERS; *name; name++) {
		g_autofree char *source = job_work_path(job->id, *name);
		g_autofree char *target = g_strconcat("/", *name, NULL);
		sandbox_mount(sandbox, MOUNT_WRITABLE, source, target);
	}
	for (guint i = 0; i < job->options.binds->len; i++) {
		const Bind *bind = &g_array_index(job->options.binds, Bind, i);
		g_autofree char *source = job_bind_source(bind);
		sandbox_mount(sandbox, bind->is_writable ? MOUNT_WRITABLE : MOUNT_READ_ONLY, source,
			      bind->target ?: source);
	}
	sandbox_add_file(sandbox, "/etc/hosts", "127.0.0.1 localhost pkgferry\n::1 localhost\n");
	/* What is cached of the stages before this root does not depend on the targets. */
	if (root != job->base)
		gpu_job_export_targets(job, sandbox);
	set_environment(job, sandbox);
	g_free(sandbox->folder);
	sandbox->folder = g_strdup("/startdir");
	return g_steal_pointer(&sandbox);
}

char *job_bind_source(const Bind *bind)
{
	const char *source = bind->source;

	return g_canonicalize_filename(source + (g_str_has_prefix(source, "~/") ? 2 : 0), g_get_home_dir());
}

void job_sandbox_connect(const Job *job, Sandbox *sandbox)
{
	network_open(sandbox,
		     job->options.network == NETWORK_HOST ? SANDBOX_NETWORK_HOST : SANDBOX_NETWORK_OUTSIDE);
}

int job_run_makepkg(const Job *job, const Sandbox *sandbox, const char *const *arguments, GError **error)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	/* Packages such as ROCm's extend PATH from /etc/profile.d. libalpm has seen to the dependencies. */
	g_strv_builder_add_many(builder, "bash", "-c",
				"[[ ! -r /etc/profile ]] || source /etc/profile; exec makepkg \"$@\"",
				"makepkg", "--ignorearch", "--nodeps", "--noconfirm", NULL);
	g_strv_builder_addv(builder, (const char **)arguments);
	g_auto(GStrv) argv = g_strv_builder_end(builder);
	return sandbox_run(sandbox, (const char *const *)argv, job->reporter, error);
}

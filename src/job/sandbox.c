/* What a recipe finds around it. Paths and variables are those of devtools. */
#include "job/job.h"

#include <string.h>

#include "base/embed.h"
#include "base/files.h"
#include "base/settings.h"
#include "gpu/gpus.h"
#include "gpu/settings.h"
#include "job/emulation.h"
#include "job/folder.h"
#include "job/parallel.h"
#include "sandbox/network.h"
#include "store/tree.h"

EMBED_FILE(wrap_script, "src/job/scripts/wrap.sh");
EMBED_FILE(root_settings_script, "src/job/scripts/root_settings.sh");
EMBED_FILE(arch_script, "src/job/scripts/arch.sh");
EMBED_FILE(pkgrel_script, "src/job/scripts/pkgrel.sh");
EMBED_FILE(evidence_script, "src/job/scripts/evidence.sh");
EMBED_FILE(check_script, "src/job/scripts/check.sh");
EMBED_FILE(resume_script, "src/job/scripts/resume.sh");
EMBED_FILE(keep_going_script, "src/job/scripts/keep_going.sh");
EMBED_FILE(hooks_script, "src/job/scripts/hooks.sh");

/* The same everywhere, so that a package that holds it can be reproduced. It spells the program's name twice.
 */
#define MACHINE_ID "706b676665727279706b676665727279"
#define TARGETS_COMMAND "rocm-supported-gfx"

/* In all the ways in which recipes ask. */
static void export_gpu_targets(const Job *job, Sandbox *sandbox)
{
	g_autoptr(GpuSettings) settings = gpu_settings_parse(job->request, NULL);

	if (!settings || !*settings->targets)
		return;
	gpu_targets_export(sandbox, (const char *const *)settings->targets);

	g_autofree char *command = job_work_path(job->id, "hooks/gpu/" TARGETS_COMMAND);
	if (tree_find(request_hooks(job->request), "gpu/" TARGETS_COMMAND))
		sandbox_mount(sandbox, MOUNT_READ_ONLY, command, "/usr/local/bin/" TARGETS_COMMAND);
}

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

	const char *name;
	json_t *value;

	for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++)
		sandbox_setenv(sandbox, fixed[i][0], fixed[i][1]);
	parallel_enter(job, sandbox);
	json_object_foreach(request_environment(job->request), name, value)
		if (json_is_string(value) && *name && !strchr(name, '='))
			sandbox_setenv(sandbox, name, json_string_value(value));
}

void job_append_array(GString *script, const char *name, char **items)
{
	g_string_append_printf(script, "%s=(", name);
	for (; *items; items++) {
		g_autofree char *quoted = g_shell_quote(*items);
		g_string_append_printf(script, " %s", quoted);
	}
	g_string_append(script, " )\n");
}

static void add_wrappers(const Job *job, Sandbox *sandbox, GString *text)
{
	g_auto(GStrv) published = document_strings(request_published(job->request));
	g_autofree char *hooks = job_work_path(job->id, "hooks");

	g_string_append(text, wrap_script);
	g_string_append(text, arch_script);
	/* The recipe's metadata keeps the recipe's own version. */
	if (*published && job->srcinfo) {
		job_append_array(text, "pkgferry_published", published);
		g_string_append(text, pkgrel_script);
	}
	g_string_append(text, evidence_script);
	g_string_append(text, check_script);
	g_string_append(text, resume_script);
	if (job->options.keep_going)
		g_string_append(text, keep_going_script);
	if (json_array_size(request_hooks(job->request))) {
		sandbox_mount(sandbox, MOUNT_READ_ONLY, hooks, HOOKS_FOLDER);
		if (job->options.update_config)
			g_string_append(text, "pkgferry_updates_config=1\n");
		g_string_append(text, hooks_script);
	}
}

static bool add_makepkg_configuration(const Job *job, Sandbox *sandbox, GError **error)
{
	g_autofree char *path = profile_file(job->profile, "makepkg.conf");
	g_autofree char *own = file_read(path ? path : "makepkg.conf", SETTINGS_SIZE_LIMIT, NULL, error);
	g_autoptr(GString) text = g_string_new(root_settings_script);
	const char *makeflags = request_makeflags(job->request);
	g_autofree char *quoted = makeflags ? g_shell_quote(makeflags) : NULL;

	if (!own)
		return false;
	g_string_append(text, own);
	/* makepkg lets its configuration win over this variable. */
	if (quoted)
		g_string_append_printf(text, "MAKEFLAGS=%s\n", quoted);
	add_wrappers(job, sandbox, text);
	sandbox_add_file(sandbox, "/etc/makepkg.conf", text->str);
	return true;
}

Sandbox *job_sandbox(Job *job, const Root *root, GError **error)
{
	g_autoptr(Sandbox) sandbox = sandbox_new(&job->identity, &job->features, job->profile->machine);

	if (!job_prepare_twins(job, root, error))
		return NULL;
	if (job->twins)
		twins_attach(job->twins, sandbox);
	if (!emulation_enter(job, sandbox, error) || !copy_use(job->copy, root, sandbox, error) ||
	    !add_makepkg_configuration(job, sandbox, error))
		return NULL;
	for (const char *const *name = JOB_WORK_FOLDERS; *name; name++) {
		g_autofree char *source = job_work_path(job->id, *name);
		g_autofree char *target = g_strconcat("/", *name, NULL);
		sandbox_mount(sandbox, MOUNT_WRITABLE, source, target);
	}
	for (guint i = 0; i < job->options.binds->len; i++) {
		const Bind *bind = &g_array_index(job->options.binds, Bind, i);
		g_autofree char *source = bind_host_path(bind);
		sandbox_mount(sandbox, bind->is_writable ? MOUNT_WRITABLE : MOUNT_READ_ONLY, source,
			      bind->target ?: source);
	}
	sandbox_add_file(sandbox, "/etc/hosts", "127.0.0.1 localhost pkgferry\n::1 localhost\n");
	sandbox_add_file(sandbox, "/etc/machine-id", MACHINE_ID "\n");
	sandbox->has_terminal = true;
	sandbox->allows_namespaces = job->options.allow & ALLOW_NAMESPACES;
	sandbox->allows_io_uring = job->options.allow & ALLOW_IO_URING;
	/* What is cached of the stages before this root does not depend on the targets. */
	if (root != job->base)
		export_gpu_targets(job, sandbox);
	set_environment(job, sandbox);
	g_free(sandbox->folder);
	sandbox->folder = g_strdup("/startdir");
	return g_steal_pointer(&sandbox);
}

void job_sandbox_connect(const Job *job, Sandbox *sandbox)
{
	network_open(sandbox,
		     job->options.network == NETWORK_HOST ? SANDBOX_NETWORK_HOST : SANDBOX_NETWORK_OUTSIDE);
}

int job_run(const Sandbox *sandbox, const char *const *prefix, const char *const *command, Reporter *reporter,
	    GError **error)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	g_strv_builder_add_many(builder, "bash", "-c",
				"[[ ! -r /etc/profile ]] || source /etc/profile; exec \"$@\"", "bash", NULL);
	g_strv_builder_addv(builder, (const char **)prefix);
	g_strv_builder_addv(builder, (const char **)command);
	g_auto(GStrv) argv = g_strv_builder_end(builder);
	return sandbox_run(sandbox, (const char *const *)argv, reporter, error);
}

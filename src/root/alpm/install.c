/* Installs packages from inside a sandbox: libalpm runs natively, and scriptlets see nothing but the root. */
#include "root/alpm/alpm.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "model/items.h"
#include "root/alpm/witness.h"

#define DATABASE "/var/lib/pacman"
#define THROWAWAY_DATABASE "/tmp/pacman"

typedef struct {
	const Installation *installation;
	Reporter *reporter;
	alpm_handle_t *handle;
	char *activity; /* the package or hook in hand */
	bool in_hook;
	char *fault;
	json_t *warnings;
	UsageWatch witness;
} Installer;

/* libalpm says only that a command failed, and a script whose program was killed ends with 128 + the signal.
 * Only a signal handler can learn that status. */
static volatile sig_atomic_t command_was_killed;

static void watch_commands(int number G_GNUC_UNUSED, siginfo_t *ended, void *context G_GNUC_UNUSED)
{
	if (ended->si_code != CLD_EXITED || (ended->si_status > 128 && ended->si_status < 128 + NSIG))
		command_was_killed = true;
}

static void note_killing(Installer *installer)
{
	if (!installer->fault)
		installer->fault = g_strdup_printf("%s: one of its programs was killed", installer->activity);
}

/* libalpm commits with success after a failed scriptlet or a file that it could not write. */
G_GNUC_PRINTF(3, 0)
static void watch_log(void *context, alpm_loglevel_t level, const char *format, va_list arguments)
{
	Installer *installer = context;

	if (level != ALPM_LOG_ERROR && !(level == ALPM_LOG_WARNING && strstr(format, "when extracting")))
		return;
	g_autofree char *text = g_strchomp(g_strdup_vprintf(format, arguments));
	g_autofree char *message = g_strdup_printf("%s: %s", installer->activity, text);
	/* pacman goes on after a script that fails, and those that tend a running system fail in any build
	 * root. */
	bool is_script = installer->in_hook || strstr(format, "command failed to execute correctly");
	if (is_script && command_was_killed)
		note_killing(installer);
	else if (is_script)
		json_array_append_new(installer->warnings, document_new_string(message));
	else if (!installer->fault)
		installer->fault = g_steal_pointer(&message);
}

static void set_activity(Installer *installer, const char *kind, const char *name)
{
	g_free(installer->activity);
	installer->activity = g_strdup_printf("%s %s", kind, name);
}

static void watch_events(void *context, alpm_event_t *event)
{
	Installer *installer = context;

	/* Some events are a bare type, which is not aligned as the union is. */
	alpm_event_type_t type = *(const alpm_event_type_t *)event;

	if (installer->witness.used)
		witness_follow(&installer->witness, event);
	if (type == ALPM_EVENT_SCRIPTLET_INFO) {
		reporter_output(installer->reporter, event->scriptlet_info.line,
				strlen(event->scriptlet_info.line));
		/* A script may go on and end well, and then only its shell's message tells. */
		if (g_regex_match_simple("^Killed$|: line \\d+: +\\d+ Killed\\b", event->scriptlet_info.line,
					 G_REGEX_RAW, 0))
			note_killing(installer);
	} else if (type == ALPM_EVENT_PACKAGE_OPERATION_START) {
		const alpm_event_package_operation_t *operation = &event->package_operation;
		set_activity(installer, "the package",
			     alpm_pkg_get_name(operation->newpkg ? operation->newpkg : operation->oldpkg));
	} else if (type == ALPM_EVENT_HOOK_RUN_START) {
		set_activity(installer, "the hook", event->hook_run.name);
	} else if (type == ALPM_EVENT_HOOK_START || type == ALPM_EVENT_HOOK_DONE) {
		installer->in_hook = type == ALPM_EVENT_HOOK_START;
	}
}

static void watch_progress(void *context, alpm_progress_t kind, const char *package,
			   int percent G_GNUC_UNUSED, size_t count, size_t current)
{
	const Installer *installer = context;

	if (kind != ALPM_PROGRESS_ADD_START && kind != ALPM_PROGRESS_UPGRADE_START)
		return;
	g_autofree char *label = g_strconcat("installing ", package, NULL);
	reporter_progress(installer->reporter, label, (int64_t)current, (int64_t)count);
}

static void answer(void *context G_GNUC_UNUSED, alpm_question_t *question)
{
	if (question->type == ALPM_QUESTION_CONFLICT_PKG)
		question->conflict.remove = 1;
}

static bool report_refusal(const Installer *installer, Package package, GError **error)
{
	return error_set(error, ERROR_FAILED, "cannot install %s: %s", package.file,
			 alpm_strerror(alpm_errno(installer->handle)));
}

static alpm_pkg_t *load_file(const Installer *installer, Package package, GError **error)
{
	g_autofree char *path = g_build_filename(INSTALL_PACKAGES, package.sha256, NULL);
	alpm_pkg_t *loaded;

	if (alpm_pkg_load(installer->handle, path, 1, 0, &loaded) == 0)
		return loaded;
	report_refusal(installer, package, error);
	return NULL;
}

static bool add_file(Installer *installer, Package package, GError **error)
{
	alpm_pkg_t *loaded = load_file(installer, package, error);

	return loaded &&
	       (alpm_add_pkg(installer->handle, loaded) == 0 || report_refusal(installer, package, error));
}

static bool add_removal(Installer *installer, Package package, GError **error G_GNUC_UNUSED)
{
	alpm_pkg_t *present = alpm_db_get_pkg(alpm_get_localdb(installer->handle), package.name);

	if (present)
		alpm_remove_pkg(installer->handle, present);
	return true;
}

/* `owners` maps a path, with no slash at its end, to the first Owner. */
typedef struct {
	const char *package;
	bool is_folder;
} Owner;

static bool report_conflict(const char *path, const char *first, const char *second, GError **error)
{
	return error_set(error, ERROR_FAILED, "conflicting files: /%s is in both %s and %s\n" CONFLICT_ADVICE,
			 path, first, second);
}

/* With `adds`, the package's paths are entered too. */
static bool check_paths(GHashTable *owners, alpm_pkg_t *package, bool adds, GError **error)
{
	const alpm_filelist_t *list = alpm_pkg_get_files(package);

	for (size_t i = 0; i < list->count; i++) {
		const char *name = list->files[i].name;
		Owner own = { alpm_pkg_get_name(package), g_str_has_suffix(name, "/") };
		g_autofree char *path = g_strndup(name, strlen(name) - own.is_folder);
		const Owner *other = g_hash_table_lookup(owners, path);
		if (other && other->package != own.package && !(other->is_folder && own.is_folder))
			return report_conflict(path, other->package, own.package, error);
		if (!other && adds)
			g_hash_table_insert(owners, g_steal_pointer(&path), g_memdup2(&own, sizeof(own)));
	}
	return true;
}

static bool is_backed_up(alpm_pkg_t *package, const char *path)
{
	for (alpm_list_t *item = alpm_pkg_get_backup(package); item; item = item->next)
		if (g_str_equal(((alpm_backup_t *)item->data)->name, path))
			return true;
	return false;
}

/* What scriptlets and hooks have made belongs to no package. */
static bool check_unowned(alpm_pkg_t *package, GError **error)
{
	const alpm_filelist_t *list = alpm_pkg_get_files(package);
	struct stat status;

	for (size_t i = 0; i < list->count; i++) {
		const char *name = list->files[i].name;
		bool is_folder = g_str_has_suffix(name, "/");
		g_autofree char *path = g_canonicalize_filename(name, INSTALL_PARENT);
		if (lstat(path, &status) == 0 && !(is_folder && S_ISDIR(status.st_mode)) &&
		    !is_backed_up(package, name))
			return report_conflict(name, alpm_pkg_get_name(package), "the root", error);
	}
	return true;
}

/* libalpm checks no files of a package that it only enters, and in this root they hide what lay there. */
static bool check_entered(const Installer *installer, GError **error)
{
	g_autoptr(GHashTable) owners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	alpm_list_t *entered = NULL;
	alpm_list_t *others[] = { alpm_db_get_pkgcache(alpm_get_localdb(installer->handle)),
				  alpm_trans_get_add(installer->handle) };

	packages_each(package, installer->installation->enter) {
		alpm_pkg_t *loaded = load_file(installer, package, error);
		if (!loaded || !check_paths(owners, loaded, true, error))
			return false;
		entered = alpm_list_add(entered, loaded);
	}
	for (size_t i = 0; entered && i < G_N_ELEMENTS(others); i++)
		for (alpm_list_t *item = others[i]; item; item = item->next)
			if (!check_paths(owners, item->data, false, error))
				return false;
	for (; entered; entered = entered->next)
		if (!check_unowned(entered->data, error))
			return false;
	return true;
}

/* The packages are resolved and in order already. */
static bool transact(Installer *installer, const json_t *packages, int flags,
		     bool (*add)(Installer *, Package, GError **), GError **error)
{
	alpm_handle_t *handle = installer->handle;
	alpm_list_t *details = NULL;

	if (alpm_trans_init(handle, flags | ALPM_TRANS_FLAG_NODEPS) != 0)
		return handle_transaction_error(handle, NULL, error);
	packages_each(package, packages)
		if (!add(installer, package, error))
			return false;
	if (packages == installer->installation->install && !check_entered(installer, error))
		return false;
	if (installer->installation->used && !witness_check_swap(handle, installer->installation, error))
		return false;
	bool is_empty = !alpm_trans_get_add(handle) && !alpm_trans_get_remove(handle);
	bool ok = is_empty ||
		  (alpm_trans_prepare(handle, &details) == 0 && alpm_trans_commit(handle, &details) == 0);
	if (installer->fault && !details)
		return error_set(error, ERROR_FAILED, "cannot install %s\nThe lines above may say why.",
				 installer->fault);
	if (!ok)
		return handle_transaction_error(handle, details, error);
	alpm_trans_release(handle);
	return true;
}

static bool append_once(const char *path, const char *line, GError **error)
{
	g_autofree char *present = file_read(path, 1024 * 1024, NULL, NULL);

	if (present && strstr(present, line))
		return true;
	g_auto(Fd) fd = file_open(path, O_WRONLY | O_APPEND | O_CREAT, 0644, error);
	return fd >= 0 && (fd_write_all(fd, line, strlen(line)) ||
			   error_set_errno(error, ERROR_HOST, "cannot write %s", path));
}

static bool add_builder(GError **error)
{
	g_autofree char *user =
		g_strdup_printf("builduser:x:%d:%d:builduser:/build:/bin/bash\n", BUILDER_ID, BUILDER_ID);
	g_autofree char *group = g_strdup_printf("builduser:x:%d:\n", BUILDER_ID);

	return folder_make("/etc", error) && append_once("/etc/passwd", user, error) &&
	       append_once("/etc/group", group, error);
}

static bool run_transactions(Installer *installer, GError **error)
{
	const Installation *installation = installer->installation;

	if (installation->files_only || installation->used) {
		alpm_option_set_hookdirs(installer->handle, NULL);
		return transact(installer, installation->install, ALPM_TRANS_FLAG_NOSCRIPTLET, add_file,
				error);
	}
	witness_start(&installer->witness, installer->handle);
	alpm_option_add_hookdir(installer->handle, "/etc/pacman.d/hooks/");
	return transact(installer, installation->install, 0, add_file, error) &&
	       transact(installer, installation->enter, ALPM_TRANS_FLAG_DBONLY, add_file, error) &&
	       transact(installer, installation->remove, 0, add_removal, error) && add_builder(error);
}

/* CachyOS's libalpm gives scriptlets a network namespace. The sandbox refuses that, and has no network
 * anyway. */
static void keep_network_namespace(alpm_handle_t *handle)
{
	int (*disable)(alpm_handle_t *, unsigned short);

	*(void **)&disable = dlsym(RTLD_DEFAULT, "alpm_option_set_disable_sandbox_network");
	if (disable)
		disable(handle, 1);
}

static json_t *install_inside(void *data, Reporter *reporter, GError **error)
{
	const Installation *installation = data;
	const char *database = installation->files_only ? THROWAWAY_DATABASE : DATABASE;
	Installer installer = { installation, reporter, .activity = g_strdup("the packages"),
				.warnings = json_array() };

	if (!folder_make(database, error) || !(installer.handle = handle_open("/", database, NULL, error)))
		return NULL;
	keep_network_namespace(installer.handle);
	alpm_option_set_logcb(installer.handle, watch_log, &installer);
	alpm_option_set_eventcb(installer.handle, watch_events, &installer);
	alpm_option_set_progresscb(installer.handle, watch_progress, &installer);
	alpm_option_set_questioncb(installer.handle, answer, NULL);
	sigaction(SIGCHLD,
		  &(struct sigaction){ .sa_sigaction = watch_commands,
				       .sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP },
		  NULL);
	bool ok = run_transactions(&installer, error);
	reporter_progress(reporter, NULL, 0, 0);
	/* A script that failed for want of space has left its work half done. */
	if ((!ok || json_array_size(installer.warnings)) && folder_is_nearly_full("/")) {
		g_clear_error(error);
		errno = ENOSPC;
		ok = error_set_errno(error, ERROR_HOST, "cannot install the packages");
	}
	return ok ? json_pack("{so so}", "warnings", installer.warnings, "used",
			      installer.witness.used ? witness_finish(&installer.witness) : json_object())
		  : NULL;
}

json_t *install_packages(const Sandbox *sandbox, const Installation *installation, Reporter *reporter,
			 GError **error)
{
	return sandbox_call(sandbox, install_inside, (void *)installation, reporter, error);
}

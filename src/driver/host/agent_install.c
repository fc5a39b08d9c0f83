#include "driver/host/maintenance.h"

#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/digest.h"
#include "base/embed.h"
#include "base/files.h"
#include "base/machine.h"
#include "base/paths.h"
#include "sandbox/network.h"
#include "store/store.h"

#define SOURCE_ARCHIVE "source.tar.gz"
#define PROBE_MARK "\npkgferry-probe "

EMBED_FILE(copy_script, "src/driver/host/agent_copy.sh");
EMBED_FILE(agent_recipe, "src/driver/host/agent.PKGBUILD");
EMBED_FILE(probe_script, "src/driver/host/agent_probe.sh");
EMBED_FILE(unpack_script, "src/driver/host/agent_install.sh");

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

/* An installed pkgferry has its source beside its profiles. A checkout is the source. */
static bool copy_source(const char *to, GError **error)
{
	g_autofree char *installed = paths_data(SOURCE_ARCHIVE);
	g_autofree char *checkout = g_path_get_dirname(installed);
	g_autofree char *makefile = g_build_filename(checkout, "Makefile", NULL);
	g_autofree char *goal = g_strconcat("AGENT_SOURCE=", to, NULL);

	if (file_exists(installed))
		return file_copy(installed, to, 0644, error);
	if (!file_exists(makefile))
		return error_set(error, ERROR_HOST,
				 "%s is missing, so pkgferry cannot build itself\nInstall pkgferry again, or "
				 "run this from a checkout.",
				 installed);
	return child_check(&(Child){ STRINGS("make", "-s", goal, "agent-source"), checkout }, NULL, error);
}

static char *build_package(const Machine *machine, const char *recipe, GError **error)
{
	g_autofree char *profile = g_strconcat("debian-", machine->name, NULL);
	g_autofree char *pkgbuild = g_build_filename(recipe, "PKGBUILD", NULL);
	const char *const *argv = STRINGS("pkgferry", "build", "-p", profile, "-o", recipe, recipe);

	if (!file_write(pkgbuild, agent_recipe, -1, 0644, error))
		return NULL;
	GPid child = child_start(&(Child){ argv, .program = "/proc/self/exe" },
				 (int[]){ -1, STDERR_FILENO, STDERR_FILENO }, 3, NULL, error);
	if (!child)
		return NULL;
	bool is_built = child_wait(child) == 0;
	g_auto(GStrv) names = folder_list(recipe);
	for (char **name = names; is_built && *name; name++) {
		g_autofree char *path = g_build_filename(recipe, *name, NULL);
		if (strstr(*name, ".pkg.tar"))
			return store_add_file(path, error);
	}
	error_set(error, ERROR_HOST,
		  "pkgferry could not build itself for %s with the profile %s\nMend what the lines above "
		  "name, or build "
		  "pkgferry on the host and add it with --agent-path.",
		  machine->name, profile);
	return NULL;
}

static bool add_foreign_program(const Machine *machine, const char *folder, Reporter *reporter,
				GError **error)
{
	g_autoptr(Scratch) recipe = store_scratch(error);
	g_autofree char *source = recipe ? g_build_filename(recipe, SOURCE_ARCHIVE, NULL) : NULL;
	g_autofree char *version =
		source && copy_source(source, error) ? digest_of_file(source, error) : NULL;

	if (!version)
		return false;
	g_autofree char *alias = g_strdup_printf("agent %s %s", machine->name, version);
	g_autofree char *sha256 = alias_find(alias);
	if (!sha256) {
		reporter_step(reporter, "Building pkgferry for %s...", machine->name);
		sha256 = build_package(machine, recipe, error);
		if (!sha256 || !alias_set(alias, sha256, error))
			return false;
	}
	g_autofree char *package = store_path(sha256);
	return child_check(
		&(Child){ STRINGS("tar", "-xf", package, "--no-same-owner", "--strip-components=1", "usr"),
			  folder },
		NULL, error);
}

static bool add_own_program(const char *folder, GError **error)
{
	g_autofree char *program = g_file_read_link("/proc/self/exe", error);
	g_autofree char *helper = network_find_helper();

	return program &&
	       child_check(&(Child){ STRINGS("sh", "-c", copy_script, "sh", program, folder, helper) }, NULL,
			   error);
}

/* Fills `folder` with a pkgferry that brings its own libraries and loader, and so runs on any Linux of its
 * architecture. For another than this machine's, pkgferry builds itself on stage 0, with its log on standard
 * error, and keeps the result in the store. */
static bool gather_agent(const Machine *machine, const char *folder, Reporter *reporter, GError **error)
{
	g_autofree char *share = g_build_filename(folder, "share/pkgferry", NULL);
	bool is_own = machine_is_native(machine, machine_host_name());

	if (!folder_make(share, error) || !(is_own ? add_own_program(folder, error)
						   : add_foreign_program(machine, folder, reporter, error)))
		return false;
	for (const char *const *name = STRINGS("profiles", "rules", "hooks"); *name; name++) {
		g_autofree char *data = paths_data(*name);
		g_autofree char *copy = g_build_filename(share, *name, NULL);
		if (file_exists(data) &&
		    !folder_copy_as(data, copy, &(CopyRules){ -1, -1, -1, .follows_links = true }, error))
			return false;
	}
	return true;
}

/* Returns the index of the program's PT_INTERP header, or -1. */
static int find_interpreter(Elf *elf, GElf_Phdr *header)
{
	for (int index = 0; gelf_getphdr(elf, index, header); index++)
		if (header->p_type == PT_INTERP)
			return index;
	return -1;
}

/* Starting the loader by hand would make it /proc/self/exe, which jobs re-execute. The kernel finds the
 * loader's path by its offset in the file, so a longer one can simply be appended. */
static bool relocate(const char *program, const char *place, GError **error)
{
	g_auto(Fd) fd = file_open(program, O_RDWR, 0, error);
	char old[PATH_MAX] = "";
	GElf_Phdr header;

	if (fd < 0)
		return false;
	elf_version(EV_CURRENT);
	g_autoptr(Elf) elf = elf_begin(fd, ELF_C_RDWR, NULL);
	int index = find_interpreter(elf, &header);
	if (index < 0 || pread(fd, old, sizeof(old) - 1, (off_t)header.p_offset) <= 0)
		return error_set(error, ERROR_HOST, "%s is not a dynamically linked program", program);

	g_autofree char *name = g_path_get_basename(old);
	g_autofree char *loader = g_build_filename(place, "lib/pkgferry", name, NULL);
	header.p_offset = file_size(program);
	header.p_filesz = strlen(loader) + 1;
	elf_flagelf(elf, ELF_C_SET, ELF_F_LAYOUT);
	if (!gelf_update_phdr(elf, index, &header) || elf_update(elf, ELF_C_WRITE) < 0)
		return error_set(error, ERROR_HOST, "cannot write %s: %s", program, elf_errmsg(-1));
	return (lseek(fd, (off_t)header.p_offset, SEEK_SET) >= 0 &&
		fd_write_all(fd, loader, header.p_filesz)) ||
	       error_set_errno(error, ERROR_HOST, "cannot write %s", program);
}

/* Makes the programs in `folder` use the loader beside them once the folder lies at `place`. */
static bool relocate_agent(const char *folder, const char *place, GError **error)
{
	g_autofree char *program = g_build_filename(folder, "bin/pkgferry", NULL);
	g_autofree char *helper = g_build_filename(folder, NETWORK_BUNDLED_HELPER, NULL);

	return relocate(program, place, error) && (!file_exists(helper) || relocate(helper, place, error));
}

/* Runs `sh ARGUMENTS` on the host with a file as its input, and returns its output. */
static char *run_shell(const Host *host, const char *const *arguments, const char *input, GError **error)
{
	Host bare = *host;
	g_autofree char *out = NULL;
	g_autofree char *err = NULL;

	bare.agent_path = "sh";
	g_auto(GStrv) argv = host_command(&bare, arguments, 0, error);
	int status =
		argv ? child_run(&(Child){ (const char *const *)argv, .input = input }, &out, &err, error)
		     : -1;
	if (status < 0)
		return NULL;
	if (status == 0)
		return g_steal_pointer(&out);
	error_set(error, ERROR_HOST,
		  "cannot install pkgferry on %s: %s\nCheck that ssh gets you a shell there, with tar and "
		  "room in your home.",
		  host_label(host), g_strstrip(err));
	return NULL;
}

/* Returns the user's home there. */
static char *probe(const Host *host, const Machine **machine, GError **error)
{
	g_autofree char *answer = run_shell(host, STRINGS("-c", probe_script), "/dev/null", error);
	const char *line = answer ? g_strrstr(answer, PROBE_MARK) : NULL;

	if (!answer)
		return NULL;
	line = line ? line + strlen(PROBE_MARK) : "";
	g_autofree char *text = g_strndup(line, strcspn(line, "\n"));
	g_auto(GStrv) words = g_strsplit(text, " ", 2);
	if (g_strv_length(words) != 2 || !g_path_is_absolute(words[1]) ||
	    !g_utf8_validate(words[1], -1, NULL))
		error_set(error, ERROR_HOST,
			  "%s did not name its architecture and your home\nCheck that ssh gets you a shell "
			  "there.",
			  host_label(host));
	else if (!(*machine = machine_find(words[0])))
		error_set(error, ERROR_HOST,
			  "%s has the unknown architecture '%s'\nBuild pkgferry there, and add the host with "
			  "--agent-path.",
			  host_label(host), words[0]);
	else
		return g_strdup(words[1]);
	return NULL;
}

char *agent_install(const Host *host, Reporter *reporter, GError **error)
{
	const Machine *machine = NULL;
	g_autofree char *home = probe(host, &machine, error);
	g_autoptr(Scratch) scratch = home ? store_scratch(error) : NULL;

	if (!scratch)
		return NULL;
	g_autofree char *folder = g_build_filename(scratch, "agent", NULL);
	g_autofree char *program = g_build_filename(folder, "bin/pkgferry", NULL);
	g_autofree char *sha256 =
		gather_agent(machine, folder, reporter, error) ? digest_of_file(program, error) : NULL;
	if (!sha256)
		return NULL;

	/* Hosts of several architectures may share one home. */
	g_autofree char *current = g_build_filename(home, ".local/lib/pkgferry", machine->name, NULL);
	g_autofree char *place = g_strdup_printf("%s-%s-%.12s", current, PKGFERRY_VERSION, sha256);
	g_autofree char *archive = g_build_filename(scratch, "agent.tar.gz", NULL);
	reporter_step(reporter, "Installing pkgferry in %s on %s...", current, host_label(host));
	if (!relocate_agent(folder, place, error) ||
	    !child_check(&(Child){ STRINGS("tar", "-I", "gzip -1", "-cf", archive, "--owner=0", "--group=0",
					   "agent"),
				   scratch },
			 NULL, error))
		return NULL;
	g_autofree char *done =
		run_shell(host, STRINGS("-c", unpack_script, "sh", place, current), archive, error);
	return done ? g_build_filename(current, "bin/pkgferry", NULL) : NULL;
}

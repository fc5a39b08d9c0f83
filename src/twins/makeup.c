/* Which of a root's packages each tool is made of. The files say so and the dependencies do not: a porter's
 * readline takes the place of Debian's libreadline8t64 just by lying earlier in the loader's path. */
#include "twins/twins.h"

#include <elf.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "base/digest.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/settings.h"
#include "inspect/elf_file.h"
#include "inspect/linkage.h"
#include "model/record.h"

#define DATABASE "/var/lib/pacman/local"
/* Part of the cache's key. Raise it when the same root should give another answer. */
#define MAKEUP_FORMAT 1

/* The last three are filled inside the root. */
typedef struct {
	const Twins *twins;
	json_t *tools;	 /* for each candidate, its packages and programs */
	json_t *owners;	 /* path -> package, for the tools' programs and for all libraries */
	json_t *folders; /* those that the loader searches for every program */
	json_t *loads;	 /* path -> the libraries that the file may load directly */
} Survey;

static void read_owned(Survey *survey, const char *entry, const json_t *programs)
{
	g_autofree char *list = g_build_filename(DATABASE, entry, "files", NULL);
	g_autofree char *name = g_strdup(entry);
	FILE *file = fopen(list, "re");
	char path[PATH_MAX + 2] = "/";

	/* The entry is NAME-PKGVER-PKGREL. */
	for (int i = 0; i < 2 && strrchr(name, '-'); i++)
		*strrchr(name, '-') = '\0';
	while (file && fgets(path + 1, sizeof(path) - 1, file))
		if (linkage_is_library(g_strchomp(path)) || json_object_get(programs, path))
			json_object_set_new(survey->owners, path, document_new_string(name));
	if (file)
		fclose(file);
}

static GStrv read_words(const char *path)
{
	g_autofree char *text = file_read(path, SETTINGS_SIZE_LIMIT, NULL, NULL);

	return g_strsplit_set(text ?: "", " \t\n:", -1);
}

static void find_folders(Survey *survey)
{
	glob_t files;

	glob("/etc/ld.so.conf{,.d/*.conf}", GLOB_BRACE, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		g_auto(GStrv) words = read_words(files.gl_pathv[i]);
		for (char **word = words; *word; word++)
			if (**word == '/')
				json_array_append_new(survey->folders, document_new_string(*word));
	}
	globfree(&files);
	glob("/usr/lib{,64,/*-linux-gnu*}", GLOB_BRACE, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++)
		json_array_append_new(survey->folders, document_new_string(files.gl_pathv[i]));
	globfree(&files);
}

static void add_file(json_t *files, const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(*name == '/' ? "/" : folder, name, NULL);
	char resolved[PATH_MAX];

	if (realpath(path, resolved) && g_file_test(resolved, G_FILE_TEST_IS_REGULAR))
		json_object_set_new(files, resolved, json_true());
}

/* Every file of that name counts, not just the one that the loader would find first. */
static void add_library(const Survey *survey, json_t *files, const char *name)
{
	document_each(folder, survey->folders)
		add_file(files, json_string_value(folder), name);
}

static bool read_dynamic(const char *path, GPtrArray *needed, GPtrArray *search_path)
{
	g_auto(Fd) fd = file_open(path, O_RDONLY, 0, NULL);
	g_autoptr(FileSource) source = NULL;
	uint8_t bytes[ELF_HEADER_BYTES];
	ElfHeader header;
	ElfFile elf;

	if (fd < 0)
		return false;
	Span span = span_of_file(&source, fd, file_size(path));
	return span_read(span, 0, bytes, sizeof(bytes), "the header", NULL) &&
	       memcmp(bytes, ELFMAG, SELFMAG) == 0 && elf_header_parse(bytes, sizeof(bytes), &header, NULL) &&
	       elf_file_open(&elf, &header, span, NULL) && elf_file_dynamic(&elf, needed, search_path, NULL);
}

/* Borrowed. */
static json_t *loaded_by(Survey *survey, const char *path)
{
	g_autoptr(GPtrArray) needed = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) search_path = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *origin = g_path_get_dirname(path);
	bool is_known = json_object_get(survey->loads, path);
	json_t *files = document_object(survey->loads, path);

	if (is_known || !read_dynamic(path, needed, search_path))
		return files;
	for (guint i = 0; i < needed->len; i++) {
		add_library(survey, files, needed->pdata[i]);
		for (guint j = 0; j < search_path->len; j++) {
			g_autoptr(GString) folder = g_string_new(search_path->pdata[j]);
			g_string_replace(folder, "${ORIGIN}", origin, 0);
			g_string_replace(folder, "$ORIGIN", origin, 0);
			add_file(files, folder->str, needed->pdata[i]);
		}
	}
	return files;
}

/* A tool's programs, its packages' modules such as python's, and what the root preloads into everything. */
static json_t *first_files(const Survey *survey, const json_t *tool)
{
	g_auto(GStrv) packages = document_strings(json_object_get(tool, "packages"));
	g_auto(GStrv) preloads = read_words("/etc/ld.so.preload");
	json_t *files = json_object(), *owner;
	const char *path;

	document_each(program, json_object_get(tool, "programs"))
		add_file(files, "/", json_string_value(program));
	json_object_foreach(survey->owners, path, owner)
		if (g_str_has_suffix(path, ".so") && !g_str_has_prefix(strrchr(path, '/'), "/lib") &&
		    g_strv_contains((const char *const *)packages, json_string_value(owner)))
			add_file(files, "/", path);
	for (char **name = preloads; *name; name++)
		add_library(survey, files, *name);
	return files;
}

/* A bind, or a fixup of stage 0, can put the user's own file at a package's path. */
static bool is_users_own(const Twins *twins, const char *path)
{
	int64_t size = file_size(path);
	char target[PATH_MAX];

	for (guint i = 0; i < twins->build.options->binds->len; i++) {
		const Bind *bind = &g_array_index(twins->build.options->binds, Bind, i);
		g_autofree char *source = bind_host_path(bind);
		if (realpath(bind->target ?: source, target) && g_str_has_prefix(path, target) &&
		    strchr("/", path[strlen(target)]))
			return true;
	}
	files_each(file, profile_files(twins->build.profile->document)) {
		g_autofree char *digest = file.size == size ? digest_of_file(path, NULL) : NULL;
		if (digest && g_strcmp0(digest, file.sha256) == 0)
			return true;
	}
	return false;
}

static json_t *list_makeup(Survey *survey, const json_t *tool)
{
	g_autoptr(json_t) files = first_files(survey, tool);
	g_autoptr(json_t) owners = json_object();

	/* jansson keeps the order of insertion, so this also comes to the files that it adds. */
	for (void *at = json_object_iter(files); at; at = json_object_iter_next(files, at)) {
		const char *path = json_object_iter_key(at);
		const char *owner =
			is_users_own(survey->twins, path) ? NULL : document_string(survey->owners, path);
		json_object_set_new(owners, owner ?: path, json_true());
		json_object_update_missing(files, loaded_by(survey, path));
	}
	g_auto(GStrv) names = document_sorted_keys(owners);
	return document_new_strings((const char *const *)names);
}

static json_t *survey_root(void *data, Reporter *reporter G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
	g_autoptr(json_t) programs = json_object();
	g_auto(GStrv) entries = folder_list(DATABASE);
	Survey *survey = data;
	json_t *makeups = json_array();

	document_each(tool, survey->tools)
		document_each(program, json_object_get(tool, "programs"))
			add_file(programs, "/", json_string_value(program));
	for (char **entry = entries; *entry; entry++)
		read_owned(survey, *entry, programs);
	find_folders(survey);
	document_each(tool, survey->tools)
		json_array_append_new(makeups, list_makeup(survey, tool));
	return makeups;
}

static json_t *run_survey(Twins *twins, const Root *root, json_t *tools, GError **error)
{
	g_autoptr(Sandbox) sandbox =
		sandbox_new(twins->build.identity, twins->build.features, twins->build.profile->machine);
	g_autoptr(json_t) owners = json_object(), folders = json_array(), loads = json_object();
	Survey survey = { twins, tools, owners, folders, loads };

	if (!copy_use(twins->build.copy, root, sandbox, error))
		return NULL;
	for (guint i = 0; i < twins->build.options->binds->len; i++) {
		const Bind *bind = &g_array_index(twins->build.options->binds, Bind, i);
		g_autofree char *source = bind_host_path(bind);
		sandbox_mount(sandbox, MOUNT_READ_ONLY, source, bind->target ?: source);
	}
	return sandbox_call(sandbox, survey_root, &survey, twins->build.reporter, error);
}

static json_t *list_tools(const Twins *twins, const Root *root)
{
	json_t *tools = json_array();

	for (guint i = 0; i < twins->candidates->len; i++) {
		const TwinEntry *entry = g_array_index(twins->candidates, Candidate, i).entry;
		g_auto(GStrv) programs =
			twins_programs(twins->table, entry,
				       package_from_json(root_package(root, entry->packages[0])).version);
		json_array_append_new(
			tools, json_pack("{so so}", "packages",
					 document_new_strings((const char *const *)entry->packages),
					 "programs", document_new_strings((const char *const *)programs)));
	}
	return tools;
}

static json_t *provide_makeups(Twins *twins, const Root *root, GError **error)
{
	g_autoptr(json_t) tools = list_tools(twins, root);

	/* What a bind holds may change at any time. */
	if (twins->build.options->binds->len)
		return run_survey(twins, root, tools, error);
	g_autoptr(json_t) key = json_pack("[isO]", MAKEUP_FORMAT, root->keys[0], tools);
	g_autofree char *digest = document_digest(key);
	g_autofree char *name = g_strconcat(digest, ".makeup", NULL);
	g_autofree char *folder = paths_cache("twins", NULL);
	g_autofree char *path = g_build_filename(folder, name, NULL);
	json_t *makeups = document_load(path, RECORD_SIZE_LIMIT, NULL);

	if (json_is_array(makeups) && json_array_size(makeups) == json_array_size(tools))
		return makeups;
	json_decref(makeups);
	makeups = run_survey(twins, root, tools, error);
	if (makeups && folder_make(folder, NULL))
		document_save(makeups, path, NULL);
	return makeups;
}

bool twins_find_makeups(Twins *twins, const Root *root, GError **error)
{
	GArray *candidates = twins->candidates;
	g_autoptr(json_t) makeups = provide_makeups(twins, root, error);

	for (guint i = 0; makeups && i < candidates->len; i++)
		g_array_index(candidates, Candidate, i).makeup = document_strings(json_array_get(makeups, i));
	return makeups != NULL;
}

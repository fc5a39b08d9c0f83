/* Explains the job from its log and its build tree, and finds out how to run the failing command again. */
#include "job/stages/stages.h"

#include <string.h>

#include "diagnose/build_tree.h"
#include "diagnose/diagnose.h"
#include "job/diagnosis.h"
#include "job/folder.h"

enum {
	NINJA_FILE_LIMIT = 64 << 20
};

typedef struct {
	const char *file;   /* relative to the folder that is sought */
	const char *target; /* NULL, or what the file must mention */
	char *folder;	    /* as the build saw it */
} FolderSearch;

static void look_for_build_file(const TreeFile *file, void *data)
{
	FolderSearch *search = data;
	g_autofree char *path = g_strconcat("/build/", file->path, NULL);
	g_autofree char *ending = g_strconcat("/", search->file, NULL);

	if (search->folder || !g_str_has_suffix(path, ending))
		return;
	g_autofree char *text = search->target ? build_tree_read(file, NINJA_FILE_LIMIT) : NULL;
	if (!text || strstr(text, search->target))
		search->folder = g_strndup(path, strlen(path) - strlen(ending));
}

/* CMake's makefiles and `cmake --build` do not say where they work. */
static char *find_folder(const char *tree, const json_t *command, const char *recipe_folder)
{
	const char *makefile = failed_makefile(command);
	bool is_ninja = g_str_equal(failed_tool(command), "ninja");
	FolderSearch search = { is_ninja ? "build.ninja" : makefile,
				is_ninja ? failed_target(command) : NULL };

	if (failed_folder(command))
		return g_canonicalize_filename(failed_folder(command), recipe_folder);
	if (!is_ninja && !g_str_has_suffix(makefile, "/build.make"))
		return g_strdup(recipe_folder);
	build_tree_walk(tree, look_for_build_file, &search);
	return search.folder;
}

/* The one compiler run if it is known, else the one target of a CMake makefile; else NULL. */
static char *find_text(const json_t *command)
{
	if (failed_text(command) || !g_str_has_suffix(failed_makefile(command), "/build.make"))
		return g_strdup(failed_text(command));
	g_autofree char *makefile = g_shell_quote(failed_makefile(command));
	g_autofree char *target = g_shell_quote(failed_target(command));
	return g_strdup_printf("make -f %s VERBOSE=1 %s", makefile, target);
}

static void complete_command(const Job *job, const char *tree, json_t *diagnosis)
{
	json_t *recipe = evidence_failure(job->id);

	if (!recipe)
		return;
	json_t *command = diagnosis_command_open(diagnosis);
	g_autofree char *start = g_canonicalize_filename(failed_folder(recipe), "/");
	g_autofree char *text = find_text(command);
	g_autofree char *folder = text ? find_folder(tree, command, start) : NULL;
	failed_folder_set(command, folder ? folder : start);
	failed_text_set(command, folder ? text : failed_text(recipe));
	failed_recipe_set(command, recipe);
	/* A plain command may fail without a word. */
	if (!json_array_size(json_object_get(diagnosis, "errors")) && !*failed_tool(command)) {
		g_autofree char *note = g_strdup_printf("The recipe stopped at: %.200s", failed_text(recipe));
		json_array_append_new(document_array(diagnosis, "notes"), document_new_string(note));
	}
}

bool stage_diagnose(Job *job, GError **error)
{
	g_autofree char *tree = job_work_path(job->id, "build");
	g_autofree char *work = job_work_path(job->id, NULL);

	json_t *flags = evidence_flags(job->id);

	if (flags)
		record_flags_set(job->record, flags);
	json_t *diagnosis = job_diagnosis_new(job->record, job->srcinfo);
	record_diagnosis_set(job->record, diagnosis);
	if (!record_makepkg_status(job->record))
		return true;
	/* A large tree takes a while, and what the log shows should not wait for it. */
	if (!job_folder_save(job->record, error))
		return false;
	complete_command(job, tree, diagnosis);
	/* The sources that come with a recipe are only linked into the tree. */
	diagnosis_search_tree(diagnosis, work, STRINGS("/build", "/startdir"), job->profile->machine->name);
	diagnosis_read_test_logs(diagnosis, tree);
	return true;
}

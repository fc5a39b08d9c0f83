/* Turns "name not declared" into "no branch for this architecture", with the sources at hand. */
#include <string.h>

#include "base/child.h"
#include "base/machine.h"
#include "diagnose/branches.h"
#include "diagnose/build_tree.h"
#include "diagnose/diagnose.h"

enum {
	SOURCE_LIMIT = 8 << 20,
	QUESTION_LIMIT = 10,
	CHAIN_LIMIT = 8,
};

/* What is sought for one error. */
typedef struct {
	json_t *error;
	char *name; /* NULL: the error is an #error line */
	json_t *chains;
	bool defined_here;
} Question;

typedef struct {
	const char *arch;
	Question questions[QUESTION_LIMIT];
	size_t count;
	const char *mount;
	char *generated; /* the folder of a CMake build, while the walk is in it */
} Inquiry;

static bool is_source(const char *name)
{
	static const char *const endings[] = { ".h",   ".hh",  ".hpp", ".hxx", ".c",   ".cc", ".cpp", ".cxx",
					       ".inc", ".inl", ".ipp", ".tcc", ".cuh", ".cu", ".hip", NULL };
	const char *ending = strrchr(name, '.');

	return ending && g_strv_contains(endings, ending);
}

/* The plain name in "ns::name(int)". */
static char *plain_name(const char *symbol)
{
	g_autofree char *head = g_strndup(symbol, strcspn(symbol, "(<@"));
	const char *last = strrchr(head, ':');

	last = last ? last + 1 : head;
	return g_regex_match_simple("^[A-Za-z_]\\w*\\z", last, 0, 0) ? g_strdup(last) : NULL;
}

static bool is_error_directive(const Question *question, const TreeFile *file, const char *source)
{
	g_autofree char *name = g_path_get_basename(document_text(question->error, "file"));
	int64_t line = document_integer(question->error, "file_line");

	if (!g_str_equal(name, file->name))
		return false;
	for (; --line > 0 && (source = strchr(source, '\n')); source++)
		continue;
	if (!source || *(source += strspn(source, " \t")) != '#')
		return false;
	return g_str_has_prefix(source + 1 + strspn(source + 1, " \t"), "error");
}

static void ask(Inquiry *inquiry, Question *question, const TreeFile *file, const char *source)
{
	g_autoptr(json_t) chains = json_array();

	if (question->name && strstr(source, question->name))
		question->defined_here |=
			!branches_find_definitions(source, question->name, inquiry->arch, chains);
	else if (!question->name && is_error_directive(question, file, source))
		branches_find_fallback(source, document_integer(question->error, "file_line"), inquiry->arch,
				       chains);

	/* The file to patch is the original, not a copy that the build made. */
	bool is_copy = inquiry->generated && g_str_has_prefix(file->path, inquiry->generated);
	document_each(chain, chains) {
		size_t at = 0;
		g_autofree char *path = g_build_filename(inquiry->mount, file->path, NULL);
		document_set_string(chain, "file", path);
		json_object_set_new(chain, "generated", json_boolean(is_copy));
		while (at < json_array_size(question->chains) &&
		       (is_copy || !document_flag(json_array_get(question->chains, at), "generated")))
			at++;
		json_array_insert(question->chains, at, chain);
		json_array_remove(question->chains, CHAIN_LIMIT);
	}
}

static void visit(const TreeFile *file, void *data)
{
	Inquiry *inquiry = data;

	if (g_str_equal(file->name, "CMakeCache.txt") &&
	    !(inquiry->generated && g_str_has_prefix(file->path, inquiry->generated))) {
		g_free(inquiry->generated);
		inquiry->generated = g_strndup(file->path, strlen(file->path) - strlen(file->name));
	}
	g_autofree char *source = is_source(file->name) ? build_tree_read(file, SOURCE_LIMIT) : NULL;
	for (size_t i = 0; source && i < inquiry->count; i++)
		if (!inquiry->questions[i].defined_here)
			ask(inquiry, &inquiry->questions[i], file, source);
}

static void conclude(const Question *question, const char *arch)
{
	const json_t *chain = json_array_get(question->chains, 0);
	g_autofree char *what =
		question->name ? g_strdup_printf("%s is defined only for other architectures", question->name)
			       : g_strdup("This #error is for architectures with no branch of their own");
	g_autofree char *hint =
		g_strdup_printf("%s, by the #if chain at %s:%d-%d. Add a branch for %s there.", what,
				document_text(chain, "file"), (int)document_integer(chain, "first_line"),
				(int)document_integer(chain, "last_line"), arch ? arch : "this architecture");

	document_set_string(question->error, "cause", "unsupported-arch");
	document_set_string(question->error, "hint", hint);
	json_object_set(question->error, "if_chains", question->chains);
}

static void gather_questions(Inquiry *inquiry, json_t *errors)
{
	document_each(error, errors) {
		const char *cause = document_text(error, "cause");
		char *name = plain_name(document_text(error, "symbol"));
		bool may_be_directive =
			document_string(error, "file") &&
			(g_str_equal(cause, "compile-error") || g_str_equal(cause, "unsupported-arch"));
		if (name || may_be_directive)
			inquiry->questions[inquiry->count++] = (Question){ error, name, json_array() };
		if (inquiry->count == QUESTION_LIMIT)
			return;
	}
}

void diagnosis_search_tree(json_t *diagnosis, const char *folder, const char *const *mounts, const char *arch)
{
	const Machine *machine = machine_find(arch ? arch : document_text(diagnosis, "arch"));
	Inquiry inquiry = { machine ? machine->name : NULL };
	json_t *errors = json_object_get(diagnosis, "errors");
	static const char *const shared_keys[] = { "cause", "hint", "if_chains" };

	gather_questions(&inquiry, errors);
	for (const char *const *mount = mounts ? mounts : STRINGS(""); inquiry.count && *mount; mount++) {
		g_autofree char *path = g_build_filename(folder, *mount, NULL);
		inquiry.mount = *mount;
		g_clear_pointer(&inquiry.generated, g_free);
		build_tree_walk(path, visit, &inquiry);
	}
	for (size_t i = 0; i < inquiry.count; i++) {
		Question *question = &inquiry.questions[i];
		if (!question->defined_here && json_array_size(question->chains))
			conclude(question, inquiry.arch);
		g_free(question->name);
		json_decref(question->chains);
	}
	g_free(inquiry.generated);

	json_t *first = json_array_get(errors, 0);
	for (size_t i = 0; json_object_get(first, "if_chains") && i < G_N_ELEMENTS(shared_keys); i++)
		json_object_set(diagnosis, shared_keys[i], json_object_get(first, shared_keys[i]));
}

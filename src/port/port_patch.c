#include "port/port_patch.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/digest.h"
#include "base/files.h"
#include "port/misfit.h"
#include "port/port.h"

#define PATCH_ARGUMENTS "patch", "--batch", "--get=0", "--no-backup-if-mismatch"
#define ED_COMMAND "^[ \\tX]*[\\d,]*([acdi]|s/\\.//)[ \\t\\r]*$"

const char *patch_verdict_name(PatchVerdict verdict)
{
	static const char *const names[] = { "applies", "applies", "fuzz", "upstream", "upstream", "fails" };

	return names[verdict];
}

PortPatch *port_patch_load(const Profile *profile, const char *folder, GError **error)
{
	const char *strip = profile_get(profile, "profile", "PatchStrip");
	g_autofree char *name = port_patch_name(profile);
	g_autofree char *path = g_build_filename(folder, name, NULL);
	size_t size = 0;
	g_autofree char *text =
		file_exists(path) ? file_read(path, PATCH_SIZE_LIMIT, &size, error) : g_strdup("");

	if (!text)
		return NULL;
	PortPatch *patch = g_new(PortPatch, 1);
	*patch = (PortPatch){ g_steal_pointer(&name), g_string_new_len(text, (gssize)size) };
	bool is_binary = strlen(text) < size;
	for (size_t i = 0; i < size; i++)
		if (!text[i])
			text[i] = '?';
	patch->outline = patch_outline(text, strip ? (int)g_ascii_strtoll(strip, NULL, 10) : 0);
	if (is_binary)
		g_clear_pointer(&patch->outline->mended, g_free);
	return patch;
}

void port_patch_free(PortPatch *patch)
{
	g_free(patch->name);

	g_string_free(patch->text, TRUE);
	patch_free(patch->outline);
	g_free(patch);
}

static bool check_complete(const PortPatch *patch, GError **error)
{
	return !patch->outline->binary_line || error_set(error, ERROR_FAILED,
							 "%s: line %d: a patch cannot change a binary "
							 "file\nPut the new file into the port's folder.",
							 patch->name, patch->outline->binary_line);
}

bool port_patch_write_input(const PortPatch *patch, const char *path, GError **error)
{
	const char *mended = patch->outline->mended;

	return file_write(path, mended ?: patch->text->str, mended ? -1 : (gssize)patch->text->len, 0644,
			  error);
}

GStrv port_patch_command(const PortPatch *patch, const char *input, GError **error)
{
	g_autofree char *strip = g_strdup_printf("--strip=%d", patch->outline->strip);

	return check_complete(patch, error)
		       ? g_strdupv((char **)STRINGS(PATCH_ARGUMENTS, "--forward", "--reject-file=-", strip,
						    "--input", input))
		       : NULL;
}

/* Returns patch's status, or -1. `said` gets all that it printed. */
static int run(const PortPatch *patch, const char *folder, const char *const *options, char **said,
	       GError **error)
{
	g_autofree char *strip = g_strdup_printf("--strip=%d", patch->outline->strip);
	g_autofree char *out = NULL;
	g_autofree char *err = NULL;
	g_autoptr(Scratch) scratch = scratch_new(g_get_tmp_dir(), error);
	g_autofree char *input = scratch ? g_build_filename(scratch, patch->name, NULL) : NULL;

	if (!input || !port_patch_write_input(patch, input, error))
		return -1;
	g_auto(GStrv) argv = strings_join(
		STRINGS(PATCH_ARGUMENTS, "--quoting-style=literal", strip, "--input", input), options);
	int status = child_run(&(Child){ (const char *const *)argv, folder, STRINGS("LC_ALL=C") }, &out, &err,
			       error);
	if (said)
		*said = g_strconcat(out ?: "", err ?: "", NULL);
	return status;
}

/* No sandbox is around patch here, so it must not get to start ed, which a dry run never does. */
static int run_forward(const PortPatch *patch, const char *folder, char **said, GError **error)
{
	g_autoptr(GRegex) command = g_regex_new(ED_COMMAND, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
	g_autofree char *survey = NULL;

	if (g_regex_match_full(command, patch->text->str, (gssize)patch->text->len, 0, 0, NULL, NULL) &&
	    run(patch, folder, STRINGS("--forward", "--dry-run", "--verbose"), &survey, error) < 0)
		return -1;
	if (!survey || !strstr(survey, " an ed script"))
		return run(patch, folder, STRINGS("--forward"), said, error);
	*said = g_strdup("patch: **** this is an ed script, not a diff\n");
	return 2;
}

static void add_note(GString *notes, const char *subject, const char *remark)
{
	g_autofree char *line = g_strconcat(subject, remark, "\n", NULL);

	if (!g_str_has_suffix(notes->str, line))
		g_string_append(notes, line);
}

/* The first part from `next` on that is for the file, which a patch may change twice; or NULL. */
static const PatchPart *find_part(const Patch *outline, const char *file, guint *next)
{
	for (guint i = *next; i < outline->parts->len; i++) {
		const PatchPart *part = outline->parts->pdata[i];

		if (g_strcmp0(part->new_path, file) == 0 || g_strcmp0(part->old_path, file) == 0) {
			*next = i + 1;
			return part;
		}
	}
	return NULL;
}

/* `complaint` is "Hunk #2 FAILED at 14." `original` has the files from before the patch. */
static char *explain_hunk(const PortPatch *patch, const PatchPart *part, const char *complaint,
			  const char *original)
{
	guint64 hunk = g_ascii_strtoull(complaint + strlen("Hunk #"), NULL, 10);
	guint header = part && hunk && hunk <= part->hunk_lines->len
			       ? g_array_index(part->hunk_lines, guint, hunk - 1)
			       : 0;
	g_autofree char *file = header && part->old_path ? file_read_beneath(original, part->old_path,
									     PATCH_SIZE_LIMIT, NULL, NULL)
							 : NULL;
	g_autofree char *misfit = file ? misfit_describe(patch->text->str, header, file) : NULL;
	GString *text = g_string_new(NULL);

	g_string_printf(text, ": hunk %u", (guint)hunk);
	if (header)
		g_string_append_printf(text, " (line %u of %s)", header, patch->name);
	if (misfit)
		g_string_append_printf(text, " does not fit: %s", misfit);
	else
		g_string_append_printf(text, " does not fit at line%s",
				       strstr(complaint, "FAILED at") + strlen("FAILED at"));
	return g_string_free(text, FALSE);
}

/* Returns the worst of what patch said about the hunks that fit. */
static PatchVerdict read_output(const PortPatch *patch, const char *said, const char *original,
				GString *notes)
{
	g_auto(GStrv) lines = g_regex_split_simple("\n(?!which )", said, G_REGEX_RAW, 0);
	g_autofree char *own = g_strconcat(patch->name, ": ", NULL);
	const char *file = "a file";
	const PatchPart *part = NULL;
	guint next_part = 0;
	PatchVerdict verdict = PATCH_EXACT;

	for (char **line = lines; *line; line++) {
		const char *number = strstr(*line, " line ");
		g_autofree char *place = g_strdup_printf(
			"%sline %d: ", own, number ? (int)g_ascii_strtoll(number + 6, NULL, 10) : 0);

		if (g_str_has_prefix(*line, "patching file ")) {
			file = *line + strlen("patching file ");
			part = find_part(patch->outline, file, &next_part);
		} else if (g_str_has_prefix(*line, "Hunk") && strstr(*line, "fuzz")) {
			add_note(notes, file, " fits only with fuzz");
			verdict = PATCH_FUZZY;
		} else if (g_str_has_prefix(*line, "Hunk #") && strstr(*line, "FAILED at")) {
			g_autofree char *remark = explain_hunk(patch, part, *line, original);
			add_note(notes, file, remark);
		} else if (g_str_has_prefix(*line, "Hunk")) {
			verdict = MAX(verdict, PATCH_MOVED);
		} else if (g_str_has_prefix(*line, "Reversed")) {
			add_note(notes, file, " has the change already");
		} else if (g_str_has_prefix(*line, "can't find file")) {
			add_note(notes, place, "the file to patch is missing");
		} else if (g_str_has_prefix(*line, "patch: **** malformed")) {
			add_note(notes, place, "the hunk does not have the lines that its header counts");
		} else if (g_str_has_prefix(*line, "patch: **** ")) {
			add_note(notes, own, *line + strlen("patch: **** "));
		} else if (g_regex_match_simple(
				   "^(The next patch|Cannot|Not deleting|File |Invalid|Ignoring)", *line,
				   G_REGEX_RAW, 0)) {
			add_note(notes, own, g_strdelimit(*line, "\n", ' '));
		}
	}
	return verdict;
}

static GStrv list_paths(const Patch *outline)
{
	g_autoptr(GStrvBuilder) paths = g_strv_builder_new();

	g_strv_builder_add(paths, "PKGBUILD");
	for (guint i = 0; i < outline->parts->len; i++) {
		const PatchPart *part = outline->parts->pdata[i];
		g_strv_builder_add_many(paths, part->old_path ?: "PKGBUILD", part->new_path, NULL);
	}
	return g_strv_builder_end(paths);
}

/* The folders are made first, so that no link can stand in a file's way. */
static Scratch *copy_files(char **paths, const char *recipe, const char *port, GError **error)
{
	g_autoptr(Scratch) scratch = scratch_new(g_get_tmp_dir(), error);

	for (char **path = paths; scratch && *path; path++) {
		g_autofree char *copy = g_build_filename(scratch, *path, NULL);
		g_autofree char *parent = g_path_get_dirname(copy);
		folder_make(parent, NULL);
	}
	for (char **path = paths; scratch && *path; path++) {
		g_autofree char *of_port = g_build_filename(port, *path, NULL);
		g_autofree char *of_recipe = g_build_filename(recipe, *path, NULL);
		g_autofree char *copy = g_build_filename(scratch, *path, NULL);
		struct stat status;
		const char *file = lstat(of_port, &status) == 0 ? of_port : of_recipe;
		g_autofree char *target = g_file_read_link(file, NULL);

		if (lstat(copy, &status) == 0 || lstat(file, &status) < 0)
			continue;
		if (target ? symlink(target, copy) < 0 &&
				     !error_set_errno(error, ERROR_HOST, "cannot write %s", copy)
			   : S_ISREG(status.st_mode) &&
				     !file_copy(file, copy, status.st_mode & S_IXUSR ? 0755 : 0644, error))
			return NULL;
	}
	return g_steal_pointer(&scratch);
}

static char *describe_files(char **paths, const char *folder)
{
	GString *all = g_string_new(NULL);

	for (; *paths; paths++) {
		g_autofree char *file = g_build_filename(folder, *paths, NULL);
		struct stat status = { 0 };
		bool is_file = lstat(file, &status) == 0 && S_ISREG(status.st_mode);
		g_autofree char *content =
			is_file ? digest_of_file(file, NULL) : g_file_read_link(file, NULL);

		g_string_append_printf(all, "%d %s\n", is_file && status.st_mode & S_IXUSR, content ?: "");
	}
	return g_string_free(all, FALSE);
}

/* A patch is upstream if taking it out and putting it back changes nothing, not even a mode. */
static PatchVerdict try_reverse(const PortPatch *patch, char **paths, const char *folder)
{
	g_autofree char *before = describe_files(paths, folder);
	g_autofree char *said = NULL;

	if (run(patch, folder, STRINGS("--reverse", "--force"), &said, NULL) != 0 ||
	    run(patch, folder, STRINGS("--forward"), NULL, NULL) != 0)
		return PATCH_FAILS;
	g_autofree char *after = describe_files(paths, folder);
	return !g_str_equal(before, after) ? PATCH_FAILS
	       : strstr(said ?: "", " with fuzz ") || patch->outline->deletes_blindly ? PATCH_FUZZILY_UPSTREAM
										      : PATCH_UPSTREAM;
}

bool port_patch_check(const Profile *profile, const char *recipe, const char *port, PatchVerdict *verdict,
		      GString *notes, GError **error)
{
	g_autoptr(GError) fault = NULL;
	g_autoptr(PortPatch) patch = port_patch_load(profile, port, &fault);
	g_autofree char *said = NULL;

	*verdict = patch && check_complete(patch, &fault) ? PATCH_EXACT : PATCH_FAILS;
	if (fault)
		add_note(notes, "", fault->message);
	if (!patch || fault || !patch->text->len)
		return true;
	g_auto(GStrv) paths = list_paths(patch->outline);
	g_autoptr(Scratch) copy = copy_files(paths, recipe, port, error);
	int status = copy ? run_forward(patch, copy, &said, error) : -1;
	if (status < 0)
		return false;
	g_autoptr(Scratch) original = status ? copy_files(paths, recipe, port, error) : NULL;
	if (status && !original)
		return false;
	PatchVerdict worst = read_output(patch, said, original ?: copy, notes);
	*verdict = status ? PATCH_FAILS : worst;
	if (patch->outline->stray_line)
		g_string_append_printf(notes, "%s: line %d: the hunk has more lines than its header counts\n",
				       patch->name, patch->outline->stray_line);
	if (status != 1 || strstr(said, " FAILED") || patch->outline->stray_line)
		return true;
	*verdict = try_reverse(patch, paths, original);
	if (*verdict == PATCH_FUZZILY_UPSTREAM)
		add_note(notes, patch->name,
			 ": too little context fits to be sure of that; if it is so, delete the patch");
	return true;
}

bool port_patch_apply(const PortPatch *patch, const char *folder, GError **error)
{
	g_autofree char *reject = g_strdup_printf("%s/%s.rej", folder, patch->name);
	g_autofree char *said = NULL;
	int status = patch->text->len ? run_forward(patch, folder, &said, error) : 0;

	if (status < 0)
		return false;
	bool is_unplaced =
		status > 1 || patch->outline->stray_line || patch->outline->binary_line ||
		(status &&
		 (!strstr(said, "saving rejects") ||
		  g_regex_match_simple("ignored$|^(can't|Cannot|Not deleting|File |Invalid|The next)", said,
				       G_REGEX_RAW | G_REGEX_MULTILINE, 0)));
	return !is_unplaced || file_write(reject, patch->text->str, (gssize)patch->text->len, 0644, error);
}

/* Whether at most `slips` letters need to be added, dropped or changed. */
static bool is_near(const char *left, const char *right, int slips)
{
	for (; *left && g_ascii_tolower(*left) == g_ascii_tolower(*right); left++)
		right++;
	if (!*left || !*right)
		return strlen(left) + strlen(right) <= (size_t)slips;
	return slips > 0 && (is_near(left + 1, right + 1, slips - 1) || is_near(left + 1, right, slips - 1) ||
			     is_near(left, right + 1, slips - 1));
}

static bool is_for_another_machine(const Profile *profile, const char *stem)
{
	const Machine *machine = machine_find(g_str_equal(stem, "loong") ? "loong64" : stem);

	return machine && machine != profile->machine;
}

static bool changes_pkgbuild(const char *port, const char *name)
{
	g_autofree char *path = g_build_filename(port, name, NULL);
	g_autofree char *text = file_read(path, PATCH_SIZE_LIMIT, NULL, NULL);

	return text && g_regex_match_simple("^(---|\\+\\+\\+) (\\S+/)?PKGBUILD\\s", text,
					    G_REGEX_RAW | G_REGEX_MULTILINE, 0);
}

char *port_describe_misnamed(const Profile *profile, const char *port)
{
	g_autofree char *wanted = port_patch_name(profile);
	g_auto(GStrv) names = folder_list(port);

	/* Beside either of these, other patches are sources. */
	if (g_strv_contains((const char *const *)names, wanted) ||
	    g_strv_contains((const char *const *)names, "PKGBUILD"))
		return NULL;
	for (char **name = names; *name; name++) {
		g_autofree char *stem = g_strndup(*name, strcspn(*name, "."));
		bool is_patch = g_str_has_suffix(*name, ".patch") || g_str_has_suffix(*name, ".diff");

		if (!is_for_another_machine(profile, stem) &&
		    (is_near(*name, wanted, 2) || (is_patch && changes_pkgbuild(port, *name))))
			return g_strdup_printf("%s is not applied, because the port's patch must be named %s",
					       *name, wanted);
	}
	return NULL;
}

void port_warn_of_misnamed(const Profile *profile, const char *ports, const char *pkgbase, Reporter *reporter)
{
	g_autofree char *port = ports ? port_find(ports, pkgbase) : NULL;
	g_autofree char *misnamed = port ? port_describe_misnamed(profile, port) : NULL;

	if (misnamed)
		reporter_warn(reporter, "%s/%s", port, misnamed);
}

#include "driver/replay/verdict.h"

#include "base/digest.h"
#include "diagnose/diagnose.h"
#include "driver/jobs/output.h"
#include "inspect/package_diff.h"
#include "model/compare.h"
#include "model/public_record.h"
#include "model/record.h"
#include "recipe/buildinfo.h"

/* What differs between two runs that fail alike. A number that is none of these may be the very fault. */
static const char passing[] =
	/* Temporary names, job ids and UUIDs */
	"/tmp/\\S+|/proc/"
	"\\d+|\\btmp\\.\\w{10}\\b|\\d{8}-\\d{6}-\\w{6}|\\b[0-9a-f]{8}(?:-[0-9a-f]{4}){4}[0-9a-f]{8}\\b|"
	/* Addresses, which have more digits than a 32-bit value and fewer than a 64-bit one */
	"0x0*[1-9a-f][0-9a-f]{8,11}\\b|\\b(?:at|addr|address|pc|sp|bp)[ =:]+\\K0x[0-9a-f]+|"
	/* Dates and times of day */
	"\\d{4}[-/]\\d\\d[-/"
	"]\\d\\dT?|(?<![\\d:])\\d\\d?:\\d\\d:\\d\\d(?:[.,]\\d+)?|\\b1[6-9]\\d{8}(?:\\.?\\d+)?\\b|"
	"\\b(?:mon|tue|wed|thu|fri|sat|sun)\\b|\\b[IWEF]\\d{4}(?= \\d\\d:)|"
	"(?:\\b\\d\\d? )?\\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec) +\\d+\\b|"
	/* Durations and amounts of memory */
	"(?<![\\w.])(?:\\d+h ?)?(?:\\d+m ?)?\\d+(?:\\.\\d+)? "
	"?(?:[nuµm]?s|m?secs?|(?:milli|micro)?seconds?|mins?|minutes?|[kMG]i?B)\\b|"
	"\\b(?:time|elapsed|duration|took)[ =:]+\\K\\d+(?:\\.\\d+)?\\w*|"
	/* Progress */
	"^\\W*\\d+/\\d+|\\[ *\\d+(?:/\\d+|%)\\]|"
	/* Ports */
	"(?:localhost|pkgferry|\\d+\\.\\d+\\.\\d+\\.\\d+|\\[[0-9a-f:]+\\]|::1?|://"
	"[\\w.-]+|\\*|\\s)(?::|['\"], )\\K\\d+\\b|"
	"(?:localhost|\\d+\\.\\d+\\.\\d+\\.\\d+) \\K\\d+\\b|"
	"\\b(?:to|on|from|host|server) [\\w.-]+:\\K\\d{4,5}\\b(?!:\\d)|(?<![a-z])port\\W{0,3}\\K\\d+|"
	/* Process ids */
	"(?<![a-z])(?:p?pid|tid|process(?: id)?|thread(?: "
	"id)?|child|kill|lwp)\\W{0,3}\\K\\d+|==\\d+==|^\\[\\d+\\]|"
	"\\[\\d+\\](?=: )|\\bcore\\.\\d+|\\(\\d+\\)(?= panicked)|"
	"\\d+(?= +(?:Killed|Aborted|Segmentation|Bus error|Illegal|Floating|Terminated|Trace/))";

static char *lasting_text(const json_t *line)
{
	g_autoptr(GRegex) regex = g_regex_new(passing, G_REGEX_CASELESS, 0, NULL);
	g_autofree char *rest =
		g_regex_replace_literal(regex, document_text(line, "text"), -1, 0, "", 0, NULL);
	/* Columns are padded to the width of what was left out. */
	g_auto(GStrv) words = g_strsplit_set(rest ?: document_text(line, "text"), " \t", -1);

	return g_strjoinv("", words);
}

static bool is_same_error(const json_t *first, const json_t *second)
{
	g_autofree char *first_text = lasting_text(first);
	g_autofree char *second_text = lasting_text(second);

	return g_str_equal(document_text(first, "cause"), document_text(second, "cause")) &&
	       (g_str_equal(first_text, second_text) ||
		(document_string(first, "symbol") &&
		 json_equal(json_object_get(first, "symbol"), json_object_get(second, "symbol"))));
}

static bool has_error(const json_t *diagnosis, const json_t *wanted)
{
	document_each(error, json_object_get(diagnosis, "errors"))
		if (is_same_error(error, wanted))
			return true;
	return false;
}

static void add_lasting_text(json_t *set, const json_t *line)
{
	g_autofree char *text = lasting_text(line);

	json_object_set_new(set, text, json_true());
}

/* A full list of errors has only the tests that happened to fail first, so it gives none. */
static json_t *failed_tests(const json_t *diagnosis)
{
	const json_t *errors = json_object_get(diagnosis, "errors");
	json_t *names = json_object();

	document_each(error, json_array_size(errors) < DIAGNOSIS_ERROR_LIMIT ? errors : NULL) {
		if (!g_str_has_prefix(document_text(error, "cause"), "test-"))
			continue;
		if (document_string(error, "subject"))
			json_object_set_new(names, document_text(error, "subject"), json_true());
		else
			add_lasting_text(names, error);
	}
	return names;
}

/* Where no rule knows the failure, the key line may say only that there was one. The lines before it tell
 * which, except those of tests that passed meanwhile. */
static json_t *unexplained_lines(const json_t *diagnosis)
{
	const json_t *first = json_array_get(json_object_get(diagnosis, "errors"), 0);
	const json_t *context = json_object_get(diagnosis, "context");
	const json_t *last = json_array_get(context, json_array_size(context) - 1);
	bool is_known = first && !g_str_equal(document_text(first, "cause"), "unknown");
	bool key_line_tells = document_integer(diagnosis, "line") < document_integer(last, "line") &&
			      !g_str_equal(document_text(diagnosis, "stage"), "check");
	json_t *lines = json_object();

	document_each(line, is_known || key_line_tells ? NULL : context)
		if (!g_regex_match_simple("^\\W*(?:ok|pass)\\b|^==> Starting|[.:] +(?:ok|passed)$",
					  document_text(line, "text"), G_REGEX_CASELESS, 0))
			add_lasting_text(lines, line);
	return lines;
}

static bool agree_in(json_t *(*part)(const json_t *), const json_t *before, const json_t *after)
{
	g_autoptr(json_t) first = part(before), second = part(after);

	return json_equal(first, second);
}

bool compare_errors(const json_t *old, const json_t *new)
{
	const json_t *before = record_diagnosis(old), *after = record_diagnosis(new);

	return g_str_equal(record_stage(old) ?: "", record_stage(new) ?: "") &&
	       g_str_equal(document_text(before, "stage"), document_text(after, "stage")) &&
	       agree_in(failed_tests, before, after) && agree_in(unexplained_lines, before, after) &&
	       (is_same_error(before, after) ||
		has_error(after, json_array_get(json_object_get(before, "errors"), 0)));
}

static json_t *verdict_new(const char *outcome)
{
	bool same = g_str_equal(outcome, "identical") || g_str_equal(outcome, "same-error") ||
		    g_str_equal(outcome, "same-buildinfo");

	return json_pack("{sb ss s[] s[]}", "same", same, "outcome", outcome, "packages", "drift");
}

/* Its `document` is NULL if there is none. */
static File find_artifact(const json_t *record, const char *prefix)
{
	files_each(artifact, record_artifacts(record))
		if (g_str_has_prefix(artifact.name, prefix))
			return artifact;
	return (File){ 0 };
}

static json_t *package_verdict(const char *name, const char *status)
{
	return json_pack("{ss ss}", "name", name, "status", status);
}

/* Without the original, `files` is absent. */
static json_t *list_differences(const char *original, const char *output, const json_t *replayed,
				const char *name)
{
	g_autofree char *path = output_path(output, replayed, name);
	json_t *verdict = package_verdict(name, "differs");

	json_object_set_new(verdict, "files", original ? package_diff(original, path, NULL) : NULL);
	return verdict;
}

/* Takes the packages' verdicts. */
static json_t *verdict_of_packages(json_t *packages)
{
	bool identical = true;

	document_each(package, packages)
		identical &= g_str_equal(document_text(package, "status"), "identical");
	json_t *verdict = verdict_new(identical ? "identical" : "packages-differ");
	json_object_set_new(verdict, "packages", packages);
	return verdict;
}

static json_t *compare_artifacts(PastBuild *past, const json_t *replayed, const char *output)
{
	json_t *packages = json_array();

	files_each(old, record_artifacts(past->record)) {
		const char *name = old.name;
		File new = find_artifact(replayed, name);
		if (!new.document || g_str_equal(old.sha256, new.sha256)) {
			json_array_append_new(packages,
					      package_verdict(name, new.document ? "identical" : "missing"));
			continue;
		}
		g_autofree char *original = past_build_result(past, &old);
		json_array_append_new(packages, list_differences(original, output, replayed, new.name));
	}
	files_each(new, record_artifacts(replayed))
		if (!find_artifact(past->record, new.name).document)
			json_array_append_new(packages, package_verdict(new.name, "new"));
	return verdict_of_packages(packages);
}

json_t *replay_verdict_of_record(PastBuild *past, const json_t *replayed, const char *output)
{
	const json_t *old = past->record;
	bool built = record_status(old) == STATUS_OK, builds = record_status(replayed) == STATUS_OK;
	g_autoptr(json_t) changes = compare_records(old, replayed);
	json_t *verdict;

	/* A status page does not tell it. */
	for (size_t i = record_offered(old) ? json_array_size(changes) : 0; i--;)
		if (g_str_equal(change_kind(json_array_get(changes, i)), "environment"))
			json_array_remove(changes, i);
	if (built && builds)
		verdict = compare_artifacts(past, replayed, output);
	else if (built || builds)
		verdict = verdict_new(builds ? "builds-now" : "fails-now");
	else
		verdict = verdict_new(compare_errors(old, replayed) ? "same-error" : "other-error");
	document_set_string(verdict, "of", record_job(old));
	/* A job that ended early has not noted all its inputs. */
	if (record_environment(old) && record_environment(replayed))
		json_object_set_new(verdict, "drift", compare_inputs_only(changes));
	return verdict;
}

static void split_buildinfo(const json_t *info, json_t *settings, json_t *packages)
{
	json_object_update(settings, (json_t *)info);
	json_object_del(settings, "installed");
	document_each(package, json_object_get(info, "installed"))
		json_object_set(packages, document_text(package, "name"),
				json_object_get(package, "version"));
}

static json_t *compare_buildinfo(const json_t *old, const char *path)
{
	g_autofree char *text = package_read_member(path, ".BUILDINFO", BUILDINFO_SIZE_LIMIT, NULL);
	g_autoptr(json_t) new = text ? buildinfo_parse(text, NULL) : NULL;
	g_autoptr(json_t) parts = json_pack("[{}{}{}{}]");
	json_t *changes = json_array();

	split_buildinfo(old, json_array_get(parts, 0), json_array_get(parts, 2));
	split_buildinfo(new, json_array_get(parts, 1), json_array_get(parts, 3));
	changes_add(changes, "buildinfo", json_array_get(parts, 0), json_array_get(parts, 1));
	changes_add(changes, "packages", json_array_get(parts, 2), json_array_get(parts, 3));
	return changes;
}

json_t *replay_verdict_of_package(const json_t *info, const char *package, const json_t *replayed,
				  const char *output)
{
	g_autofree char *prefix =
		g_strdup_printf("%s-%s-%s.pkg.tar", document_text(info, "pkgname"),
				document_text(info, "pkgver"), document_text(info, "pkgarch"));
	File artifact = find_artifact(replayed, prefix);

	if (record_status(replayed) != STATUS_OK)
		return verdict_new("fails-now");
	if (!artifact.document)
		return verdict_of_packages(json_pack("[o]", package_verdict(prefix, "missing")));

	const char *name = artifact.name;
	g_autofree char *path = output_path(output, replayed, name);
	g_autofree char *sha256 = package ? digest_of_file(package, NULL) : NULL;
	json_t *drift = compare_buildinfo(info, path), *verdict;
	if (!package)
		verdict = verdict_new(json_array_size(drift) ? "other-buildinfo" : "same-buildinfo");
	else if (g_strcmp0(sha256, artifact.sha256) == 0)
		verdict = verdict_of_packages(json_pack("[o]", package_verdict(name, "identical")));
	else
		verdict = verdict_of_packages(
			json_pack("[o]", list_differences(package, output, replayed, name)));
	json_object_set_new(verdict, "drift", drift);
	return verdict;
}

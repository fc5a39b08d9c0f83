#include "inspect/check.h"

#include <inttypes.h>

#include "base/child.h"
#include "inspect/formats.h"
#include "inspect/target.h"
#include "inspect/unit.h"

enum {
	/* A report lists so many good rows, so many bad ones, and so many findings; it counts the rest. */
	LIST_LIMIT = 500
};

typedef enum {
	SEVERITY_ERROR,
	SEVERITY_WARNING,
	SEVERITY_NOTE,
	SEVERITIES,
} Severity;

static const char *const severity_names[] = { "error", "warning", "note" };

static const char *const kind_names[FINDING_KINDS] = {
	[FINDING_DAMAGED] = "damaged",
	[FINDING_UNINSPECTED] = "uninspected",
	[FINDING_MISLABELLED] = "mislabelled",
	[FINDING_STRIPPED] = "stripped",
	[FINDING_MISSING_TARGET] = "missing-target",
	[FINDING_NO_GPU_CODE] = "no-gpu-code",
	[FINDING_SPIRV_ONLY] = "spirv-only",
	[FINDING_PTX_ONLY] = "ptx-only",
	[FINDING_TENSILE] = "tensile",
	[FINDING_DEBUG_FILE] = "debug-file",
	[FINDING_WRONG_MACHINE] = "wrong-machine",
	[FINDING_RPATH] = "rpath",
	[FINDING_MISSING_LIBRARY] = "missing-library",
};

typedef struct {
	Scan *scan;
	const CheckRules *rules;
	const char *const *expected;
	GPtrArray *found, *missing;
	json_t *rows;
	size_t good_rows, bad_rows;
} Checker;

/* A path within a folder is shown with the folder, so that it can be opened. */
static json_t *new_place(const Collection *collection, const char *path)
{
	json_t *place = json_object();
	bool in_package = collection->kind == COLLECTION_PACKAGE;
	g_autofree char *shown = !path ? g_strdup(collection->name)
				 : collection->kind == COLLECTION_FOLDER
					 ? g_build_filename(collection->name, path, NULL)
					 : g_strdup(path);

	document_set_string(place, "path", shown);
	document_set_string(place, "package", in_package && path ? collection->name : NULL);
	return place;
}

static void append_item(GString *list, const char *item)
{
	g_string_append_printf(list, "%s%s", list->len ? ", " : "", item);
}

static void append_fault(GString *faults, const char *target, Judgement judgement)
{
	append_item(faults, target);
	if (judgement.verdict == VERDICT_PARTIAL)
		g_string_append(faults, " with some settings of xnack or sramecc");
	if (judgement.faulty_bundles < judgement.bundles)
		g_string_append_printf(faults, " in %" PRIu64 " of %" PRIu64 " bundles",
				       judgement.faulty_bundles, judgement.bundles);
	if (judgement.member)
		g_string_append_printf(faults, " (member %s)", judgement.member);
	if (target_suggest(target))
		g_string_append_printf(faults, " (did you mean %s?)", target_suggest(target));
}

/* Clang falls back to gfx906 and old hipcc to gfx803, and both then exit with 0. */
static bool has_only_a_default(const Checker *checker, const Unit *unit)
{
	const char *only = unit->targets->len == 1 ? unit->targets->pdata[0] : "";

	return g_strv_contains(STRINGS("gfx906", "gfx803"), only) &&
	       !g_strv_contains(checker->expected, only);
}

static void add_unit_findings(Checker *checker, const Unit *unit, const char *path, GString *faults,
			      GString *compiled_late)
{
	g_autofree char *present = g_strjoinv(", ", (char **)unit->targets->pdata);
	const char *place = *path ? path : NULL;
	bool is_several = unit->files->len > 1;

	if (faults->len)
		scan_add_finding(checker->scan, FINDING_MISSING_TARGET, unit->collection, place,
				 "%s code for %s; %s %s%s",
				 is_several ? "the loose code objects have no" : "no", faults->str,
				 is_several ? "they have" : "it has", *present ? present : "none",
				 has_only_a_default(checker, unit) ? ", the compiler's default, so the list "
								     "of targets never reached the compiler"
								   : "");
	if (compiled_late->len)
		scan_add_finding(checker->scan,
				 unit->vendor == VENDOR_AMD ? FINDING_SPIRV_ONLY : FINDING_PTX_ONLY,
				 unit->collection, place,
				 "only %s serves %s, so the runtime has to compile it when it is loaded",
				 unit->vendor == VENDOR_AMD ? "SPIR-V" : "PTX", compiled_late->str);
}

static void check_unit(const Unit *unit, void *data)
{
	Checker *checker = data;
	g_autofree char *path = unit_path(unit);
	g_autoptr(json_t) row = new_place(unit->collection, path);
	g_autoptr(GString) faults = g_string_new(NULL), compiled_late = g_string_new(NULL);

	for (guint i = 0; i < unit->targets->len; i++)
		target_set_add(checker->found, unit->targets->pdata[i]);
	document_set_integer(row, "files", unit->files->len);
	json_object_set_new(row, "targets", document_new_strings((const char *const *)unit->targets->pdata));
	json_t *verdicts = document_object(row, "verdicts");
	for (const char *const *target = checker->expected; *target; target++) {
		if (target_vendor(*target) != unit->vendor)
			continue;
		Judgement judgement = unit_judge(unit, *target, checker->rules->exceptions);
		document_set_string(verdicts, *target,
				    judgement.is_excused ? "excepted" : verdict_name(judgement.verdict));
		if (judgement.verdict == VERDICT_SPIRV || judgement.verdict == VERDICT_PTX)
			append_item(compiled_late, *target);
		if (judgement.verdict >= VERDICT_PARTIAL && !judgement.is_excused) {
			append_fault(faults, *target, judgement);
			target_set_add(checker->missing, *target);
		}
	}
	if (++*(faults->len ? &checker->bad_rows : &checker->good_rows) > LIST_LIMIT)
		return;
	json_array_append(checker->rows, row);
	add_unit_findings(checker, unit, path, faults, compiled_late);
}

/* Each vendor whose targets are expected must have some code. What could not be read is not known to be
 * empty. */
static void check_for_no_code(Checker *checker)
{
	Scan *scan = checker->scan;
	unsigned present = check_vendors(scan), wanted = *checker->expected ? 0 : present;

	for (const char *const *target = checker->expected; *target; target++)
		wanted |= 1U << target_vendor(*target);
	if (!checker->rules->needs_code || (present && (wanted & ~present) == 0))
		return;
	for (guint i = 0; i < scan->findings->len; i++) {
		const ScanFinding *finding = scan->findings->pdata[i];
		if (finding->kind == FINDING_DAMAGED || finding->kind == FINDING_UNINSPECTED)
			return;
	}
	g_autoptr(GString) list = g_string_new(NULL);
	for (const char *const *target = checker->expected; *target; target++) {
		if (present & 1U << target_vendor(*target))
			continue;
		target_set_add(checker->missing, *target);
		append_item(list, *target);
	}
	scan_add_finding(scan, FINDING_NO_GPU_CODE, scan->collections->pdata[0], NULL,
			 "there is %s, though %s%s is expected",
			 present ? "only another vendor's GPU code" : "no GPU code at all",
			 list->len ? "code for " : "some", list->str);
}

static Severity severity_of(const ScanFinding *finding, const CheckRules *rules)
{
	bool is_excused = finding->path &&
			  exceptions_excuse(finding->kind == FINDING_WRONG_MACHINE ? rules->machine_exceptions
										   : rules->exceptions,
					    finding->path, NULL);

	switch (finding->kind) {
	case FINDING_DAMAGED:
	case FINDING_UNINSPECTED:
		if (is_excused)
			return SEVERITY_NOTE;
		return rules->needs_every_file || !finding->path ? SEVERITY_ERROR : SEVERITY_WARNING;
	case FINDING_WRONG_MACHINE:
		if (is_excused)
			return SEVERITY_NOTE;
		return rules->needs_machine ? SEVERITY_ERROR : SEVERITY_WARNING;
	case FINDING_MISLABELLED:
	case FINDING_STRIPPED:
		return is_excused ? SEVERITY_NOTE : SEVERITY_ERROR;
	case FINDING_MISSING_TARGET:
	case FINDING_NO_GPU_CODE:
		return SEVERITY_ERROR;
	case FINDING_DEBUG_FILE:
		return SEVERITY_NOTE;
	default:
		return SEVERITY_WARNING;
	}
}

/* The gravest first, so that the limit never hides why a check failed. */
static json_t *list_findings(const Scan *scan, const CheckRules *rules)
{
	json_t *findings = json_array();

	for (Severity severity = 0; severity < SEVERITIES; severity++) {
		for (guint i = 0; i < scan->findings->len && json_array_size(findings) < LIST_LIMIT; i++) {
			const ScanFinding *finding = scan->findings->pdata[i];
			if (severity_of(finding, rules) != severity)
				continue;
			json_t *item = new_place(finding->collection, finding->path);
			document_set_string(item, "kind", kind_names[finding->kind]);
			document_set_string(item, "severity", severity_names[severity]);
			document_set_string(item, "text", finding->text);
			json_array_append_new(findings, item);
		}
	}
	return findings;
}

static json_t *list_extra(const Checker *checker)
{
	json_t *extra = json_array();

	for (guint i = 0; *checker->expected && i < checker->found->len; i++) {
		const char *id = checker->found->pdata[i];
		const char *const *target = checker->expected;
		while (*target && target_judge(*target, STRINGS(id)) == VERDICT_MISSING)
			target++;
		if (!*target)
			json_array_append_new(extra, document_new_string(id));
	}
	return extra;
}

json_t *check_report(Scan *scan, const CheckRules *rules)
{
	g_autoptr(GPtrArray) found = contents_new_targets(), missing = contents_new_targets();
	const char *const nothing[] = { NULL };
	Checker checker = { scan,  rules,   rules->expected ? rules->expected : nothing,
			    found, missing, json_array() };

	units_each(scan, check_unit, &checker);
	check_for_no_code(&checker);
	for (guint i = 0; i < scan->collections->len; i++)
		tensile_check(scan, scan->collections->pdata[i]);

	json_t *findings = list_findings(scan, rules);
	bool ok = !g_str_equal(document_text(json_array_get(findings, 0), "severity"), "error");
	size_t omitted = scan->findings->len - json_array_size(findings) + checker.good_rows +
			 checker.bad_rows - json_array_size(checker.rows);
	return json_pack(
		"{sb so so so so so so sI}", "ok", ok, "expected", document_new_strings(checker.expected),
		"targets", document_new_strings((const char *const *)found->pdata), "missing",
		document_new_strings((const char *const *)missing->pdata), "extra", list_extra(&checker),
		"table", checker.rows, "findings", findings, "omitted", (json_int_t)omitted);
}

static json_t *describe_file(const Collection *collection, const GpuFile *file)
{
	g_autoptr(GPtrArray) targets = contents_new_targets();
	json_t *item = new_place(collection, file->path);
	uint64_t bundles = 0;

	for (guint i = 0; i < file->code->len; i++) {
		const CodeSet *set = file->code->pdata[i];
		bundles += set->bundles;
		for (char **id = set->targets; *id; id++)
			target_set_add(targets, *id);
	}
	json_object_set_new(item, "targets", document_new_strings((const char *const *)targets->pdata));
	document_set_integer(item, "bundles", (int64_t)bundles);
	return item;
}

json_t *check_list_files(const Scan *scan)
{
	json_t *files = json_array();

	for (guint i = 0; i < scan->collections->len; i++) {
		const Collection *collection = scan->collections->pdata[i];
		for (guint j = 0; j < collection->files->len; j++)
			json_array_append_new(files, describe_file(collection, collection->files->pdata[j]));
	}
	return files;
}

typedef struct {
	const char *target;
	const char *const *exceptions;
	Verdict worst;
} Query;

static void query_unit(const Unit *unit, void *data)
{
	Query *query = data;
	Judgement judgement = unit_judge(unit, query->target, query->exceptions);

	if (unit->vendor == target_vendor(query->target) && !judgement.is_excused)
		query->worst = MAX(query->worst, judgement.verdict);
}

Verdict check_verdict(const Scan *scan, const char *target, const char *const *exceptions)
{
	Query query = { target, exceptions, VERDICT_EXACT };

	units_each(scan, query_unit, &query);
	return query.worst;
}

static void note_vendor(const Unit *unit, void *vendors)
{
	*(unsigned *)vendors |= 1U << unit->vendor;
}

unsigned check_vendors(const Scan *scan)
{
	unsigned vendors = 0;

	units_each(scan, note_vendor, &vendors);
	return vendors;
}

char *check_finding_text(const json_t *finding)
{
	GString *text = g_string_new(NULL);

	for (const char *const *key = STRINGS("package", "path"); *key; key++)
		if (*document_text(finding, *key))
			g_string_append_printf(text, "%s: ", document_text(finding, *key));
	return g_string_free(g_string_append(text, document_text(finding, "text")), FALSE);
}

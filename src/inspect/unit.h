/* What gets a verdict of its own: a file, whose every bundle must serve a target; or all the loose files of
 * a collection, of which one must. */
#pragma once

#include "inspect/scan.h"
#include "inspect/target.h"

typedef struct {
	const Collection *collection;
	GPtrArray *files;   /* of GpuFile, borrowed */
	GPtrArray *targets; /* all that it has, sorted and NULL-terminated */
	bool is_loose;
	Vendor vendor; /* it has only that vendor's code, and is judged only for that vendor's targets */
} Unit;

typedef struct {
	Verdict verdict;
	bool is_excused;
	uint64_t bundles, faulty_bundles; /* the second are those whose verdict is partial or missing */
	const char *member;		  /* of a static library, with such a bundle; or NULL */
} Judgement;

/* Calls `visit` for each unit of the scan. The unit lasts for the call. */
typedef void UnitVisitor(const Unit *unit, void *data);
void units_each(const Scan *scan, UnitVisitor *visit, void *data);

Judgement unit_judge(const Unit *unit, const char *target, const char *const *exceptions);

/* The path of the file, or the folder that the loose files share ("" if none). */
char *unit_path(const Unit *unit);

#include "inspect/unit.h"

#include "inspect/formats.h"
#include "inspect/target.h"

static Unit unit_new(const Collection *collection, bool is_loose, Vendor vendor)
{
	return (Unit){ collection, g_ptr_array_new(), contents_new_targets(), is_loose, vendor };
}

static bool unit_takes(const Unit *unit, const CodeSet *set)
{
	return set->is_loose == unit->is_loose && target_vendor(set->targets[0] ?: "") == unit->vendor;
}

/* Takes the file in if it has code of the unit's kind. */
static void unit_add(Unit *unit, GpuFile *file)
{
	bool belongs = false;

	for (guint i = 0; i < file->code->len; i++) {
		const CodeSet *set = file->code->pdata[i];
		if (!unit_takes(unit, set))
			continue;
		belongs = true;
		for (char **id = set->targets; *id; id++)
			target_set_add(unit->targets, *id);
	}
	if (belongs)
		g_ptr_array_add(unit->files, file);
}

static void unit_finish(Unit *unit, UnitVisitor *visit, void *data)
{
	if (unit->files->len)
		visit(unit, data);
	g_ptr_array_unref(unit->files);
	g_ptr_array_unref(unit->targets);
}

static void visit_collection(const Collection *collection, Vendor vendor, UnitVisitor *visit, void *data)
{
	Unit loose = unit_new(collection, true, vendor);

	for (guint i = 0; i < collection->files->len; i++) {
		Unit single = unit_new(collection, false, vendor);
		unit_add(&single, collection->files->pdata[i]);
		unit_finish(&single, visit, data);
		unit_add(&loose, collection->files->pdata[i]);
	}
	unit_finish(&loose, visit, data);
}

void units_each(const Scan *scan, UnitVisitor *visit, void *data)
{
	for (guint i = 0; i < scan->collections->len; i++)
		for (Vendor vendor = 0; vendor < VENDORS; vendor++)
			visit_collection(scan->collections->pdata[i], vendor, visit, data);
}

static void judge_bundles(const Unit *unit, const char *target, Judgement *judgement)
{
	const GpuFile *file = unit->files->pdata[0];
	for (guint i = 0; i < file->code->len; i++) {
		const CodeSet *set = file->code->pdata[i];
		if (!unit_takes(unit, set))
			continue;
		Verdict verdict = target_judge(target, (const char *const *)set->targets);
		judgement->bundles += set->bundles;
		if (verdict >= VERDICT_PARTIAL)
			judgement->faulty_bundles += set->bundles;
		if (verdict > judgement->verdict) {
			judgement->verdict = verdict;
			judgement->member = set->member;
		}
	}
}

Judgement unit_judge(const Unit *unit, const char *target, const char *const *exceptions)
{
	Judgement judgement = { VERDICT_EXACT };

	if (unit->is_loose)
		judgement.verdict = target_judge(target, (const char *const *)unit->targets->pdata);
	else
		judge_bundles(unit, target, &judgement);
	judgement.is_excused = judgement.verdict >= VERDICT_PARTIAL;
	for (guint i = 0; judgement.is_excused && i < unit->files->len; i++)
		judgement.is_excused =
			exceptions_excuse(exceptions, ((GpuFile *)unit->files->pdata[i])->path, target);
	return judgement;
}

char *unit_path(const Unit *unit)
{
	char *path = g_strdup(((GpuFile *)unit->files->pdata[0])->path);

	for (guint i = 1; i < unit->files->len; i++) {
		const char *other = ((GpuFile *)unit->files->pdata[i])->path;
		size_t shared = 0;
		for (size_t j = 0; path[j] && path[j] == other[j]; j++)
			if (path[j] == '/')
				shared = j + 1;
		path[shared] = '\0';
	}
	return path;
}

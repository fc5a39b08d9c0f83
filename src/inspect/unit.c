#include "inspect/unit.h"

#include "inspect/formats.h"
#include "inspect/target.h"

static Unit unit_new(const Collection *collection, bool is_loose)
{
	return (Unit){ collection, g_ptr_array_new(), contents_new_targets(), is_loose };
}

/* Takes the file in if it has code of the unit's kind. */
static void unit_add(Unit *unit, GpuFile *file)
{
	bool belongs = false;

	for (guint i = 0; i < file->code->len; i++) {
		const CodeSet *set = file->code->pdata[i];
		if (set->is_loose != unit->is_loose)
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

void units_each(const Scan *scan, UnitVisitor *visit, void *data)
{
	for (guint i = 0; i < scan->collections->len; i++) {
		const Collection *collection = scan->collections->pdata[i];
		Unit loose = unit_new(collection, true);
		for (guint j = 0; j < collection->files->len; j++) {
			Unit single = unit_new(collection, false);
			unit_add(&single, collection->files->pdata[j]);
			unit_finish(&single, visit, data);
			unit_add(&loose, collection->files->pdata[j]);
		}
		unit_finish(&loose, visit, data);
	}
}

static void judge_bundles(const GpuFile *file, const char *target, Judgement *judgement)
{
	for (guint i = 0; i < file->code->len; i++) {
		const CodeSet *set = file->code->pdata[i];
		if (set->is_loose)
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
		judge_bundles(unit->files->pdata[0], target, &judgement);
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

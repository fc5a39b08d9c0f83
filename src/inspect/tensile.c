#include "inspect/formats.h"

#include <fnmatch.h>
#include <string.h>

#include "inspect/target.h"

bool tensile_is_index(const char *name)
{
	return fnmatch("TensileLibrary_?(lazy_)gfx*.@(dat|dat.zlib|yaml)", name, FNM_EXTMATCH) == 0;
}

/* gfx90a from Kernels.so-000-gfx90a-xnack+.hsaco, or NULL if this is no file of Tensile's. */
static char *named_processor(const char *path)
{
	g_autofree char *name = g_path_get_basename(path);
	char *id = g_strrstr(name, "gfx");
	Target target;

	if (!id || !(g_str_has_prefix(name, "TensileLibrary_") || g_str_has_prefix(name, "Kernels.so-")))
		return NULL;
	id[strcspn(id, "._")] = '\0';
	return target_parse(id, &target, NULL) ? g_strdup(target.processor) : NULL;
}

static bool has_code_for(const GpuFile *file, const char *processor)
{
	for (guint i = 0; i < file->code->len; i++)
		if (target_judge(processor,
				 (const char *const *)((CodeSet *)file->code->pdata[i])->targets) !=
		    VERDICT_MISSING)
			return true;
	return false;
}

void tensile_check(Scan *scan, const Collection *collection)
{
	g_autoptr(GHashTable) with_index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) with_code = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < collection->indexes->len; i++) {
		char *processor = named_processor(collection->indexes->pdata[i]);
		if (processor)
			g_hash_table_add(with_index, processor);
	}
	for (guint i = 0; i < collection->files->len; i++) {
		const GpuFile *file = collection->files->pdata[i];
		g_autofree char *processor = named_processor(file->path);
		if (!processor)
			continue;
		if (!has_code_for(file, processor))
			scan_add_finding(scan, FINDING_TENSILE, collection, file->path,
					 "its name says %s, but it has no code for that", processor);
		/* Older releases have one index for all processors. */
		else if (g_hash_table_add(with_code, g_strdup(processor)) && g_hash_table_size(with_index) &&
			 !g_hash_table_contains(with_index, processor))
			scan_add_finding(scan, FINDING_TENSILE, collection, file->path,
					 "Tensile has code for %s, but no index by which to load it",
					 processor);
	}
	for (guint i = 0; i < collection->indexes->len; i++) {
		g_autofree char *processor = named_processor(collection->indexes->pdata[i]);
		if (processor && !g_hash_table_contains(with_code, processor))
			scan_add_finding(scan, FINDING_TENSILE, collection, collection->indexes->pdata[i],
					 "Tensile has this index for %s, but no code", processor);
	}
}

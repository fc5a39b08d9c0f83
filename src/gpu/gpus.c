#include "gpu/vendor.h"

#include <string.h>
#include <unistd.h>

#include "base/child.h"

const GpuVendor *const gpu_vendors[VENDORS] = { &gpu_amd, &gpu_nvidia };

const char *gpu_folder(const char *const *environment, const char *variable, const char *usual)
{
	const char *folder = g_environ_getenv((char **)environment, variable);

	return folder && *folder ? folder : usual;
}

char *gpu_node_path(const char *const *environment, const char *name)
{
	return g_build_filename(gpu_folder(environment, "PKGFERRY_DEV_FOLDER", "/dev"), name, NULL);
}

Vendor gpu_vendor(const json_t *gpu)
{
	return g_str_equal(document_text(gpu, "vendor"), vendor_name(VENDOR_NVIDIA)) ? VENDOR_NVIDIA
										     : VENDOR_AMD;
}

bool gpu_is_counted(const json_t *gpu, const char *const *environment)
{
	g_autofree char *name = gpu_vendors[gpu_vendor(gpu)]->own_node(gpu);
	g_autofree char *path = gpu_node_path(environment, name);

	return access(path, R_OK | W_OK) == 0 || (errno != ENOENT && errno != EPERM);
}

/* By its place in the list, or by a start of its UUID that no other shares. */
static json_t *find_named(const json_t *gpus, const char *name)
{
	json_t *found = NULL;
	guint64 index;

	if (g_ascii_string_to_unsigned(name, 10, 0, G_MAXINT, &index, NULL))
		return json_array_get(gpus, index);
	document_each(gpu, gpus) {
		if (strlen(name) <= strlen("GPU-") ||
		    g_ascii_strncasecmp(document_text(gpu, "uuid"), name, strlen(name)) != 0)
			continue;
		if (found)
			return NULL;
		found = gpu;
	}
	return found;
}

/* As in the runtimes, the list ends at the first item that names no further GPU. */
static json_t *select_gpus(const json_t *gpus, const char *list, const char *const *environment)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_autoptr(json_t) counted = json_array();
	g_auto(GStrv) names = g_strsplit(list, ",", -1);
	json_t *selected = json_array(), *named;

	document_each(gpu, gpus)
		if (gpu_is_counted(gpu, environment))
			json_array_append(counted, gpu);
	for (char **name = names;
	     *name && (named = find_named(counted, g_strstrip(*name))) && g_hash_table_add(seen, named);
	     name++)
		json_array_append(selected, named);
	return selected;
}

/* `*hider` is the variable that has hidden the last of them, or NULL. */
static json_t *find_of_vendor(const GpuVendor *vendor, const char *const *environment, const char **hider)
{
	json_t *gpus = vendor->list(environment);

	*hider = NULL;
	for (const char *const *variable = vendor->selectors; *variable && json_array_size(gpus);
	     variable++) {
		const char *list = g_environ_getenv((char **)environment, *variable);
		if (!list)
			continue;
		g_autoptr(json_t) all = gpus;
		gpus = select_gpus(all, list, environment);
		*hider = json_array_size(gpus) ? NULL : *variable;
	}
	return gpus;
}

json_t *gpus_find(const char *const *environment)
{
	json_t *gpus = json_array();
	const char *hider;

	for (Vendor vendor = 0; vendor < VENDORS; vendor++) {
		g_autoptr(json_t) found = find_of_vendor(gpu_vendors[vendor], environment, &hider);
		json_array_extend(gpus, found);
	}
	return gpus;
}

char *gpus_explain_absence(Vendor vendor, const char *const *environment)
{
	const GpuVendor *own = gpu_vendors[vendor];
	const char *hider;

	json_decref(find_of_vendor(own, environment, &hider));
	if (hider)
		return g_strdup_printf("%s hides every %s GPU of this host", hider, vendor_name(vendor));
	return own->explain_absence ? own->explain_absence(environment) : NULL;
}

bool gpus_are_withheld(const char *const *environment)
{
	for (const char *const *name = STRINGS("SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "ROCR_VISIBLE_DEVICES",
					       "CUDA_VISIBLE_DEVICES");
	     *name; name++)
		if (g_environ_getenv((char **)environment, *name))
			return false;
	return g_environ_getenv((char **)environment, "SLURM_JOB_ID") != NULL;
}

const char *gpu_effective_target(const json_t *gpu)
{
	const char *override = document_string(gpu, "override");

	return override ? override : document_string(gpu, "target");
}

const char *gpu_explain_unknown(Vendor vendor)
{
	return gpu_vendors[vendor]->unknown_target;
}

char *gpus_describe(const json_t *gpus)
{
	g_autoptr(json_t) counts = json_object();
	GString *text = g_string_new(NULL);
	const char *name;
	json_t *count;

	document_each(gpu, gpus) {
		g_autofree char *unknown = g_strdup_printf("unknown (PCI device %04x)",
							   (unsigned)document_integer(gpu, "device_id"));
		const char *key = document_string(gpu, "target") ? document_text(gpu, "target") : document_string(gpu, "model") ?: unknown;
		document_set_integer(counts, key, document_integer(counts, key) + 1);
	}
	json_object_foreach(counts, name, count) {
		g_string_append(text, text->len ? ", " : "");
		if (json_integer_value(count) > 1)
			g_string_append_printf(text, "%d x ", (int)json_integer_value(count));
		g_string_append(text, name);
	}
	return g_string_free(text, FALSE);
}

void gpu_targets_export(Sandbox *sandbox, const char *const *targets)
{
	for (Vendor vendor = 0; vendor < VENDORS; vendor++) {
		g_auto(GStrv) own = targets_of_vendor(targets, vendor);
		if (*own)
			gpu_vendors[vendor]->export_targets(sandbox, own);
	}
}

#include "model/request.h"

#include <string.h>

#include "base/files.h"
#include "base/paths.h"
#include "model/options.h"
#include "model/record.h"
#include "store/tree.h"

enum {
	STEM_LENGTH = sizeof("20261225-122028-a1b2c3") - 1
};

const char *const action_names[] = { "", "build", "describe", "gpu-test", NULL };

bool job_id_is_valid(const char *id)
{
	for (const char *shape = "00000000-000000-ffffff"; *shape; shape++, id++)
		if (!id || !*id ||
		    !strchr(*shape == '0'   ? "0123456789"
			    : *shape == 'f' ? "0123456789abcdef"
					    : "-",
			    *id))
			return false;
	if (*id && (*id != '@' || !id[1] || !g_utf8_validate(id, -1, NULL)))
		return false;
	while (*id && !g_unichar_iscntrl(g_utf8_get_char(id)))
		id = g_utf8_next_char(id);
	return !*id;
}

GStrv job_ids_in_state(const char *kind)
{
	g_autofree char *folder = paths_state(kind, NULL);
	g_auto(GStrv) names = folder_list(folder);
	g_autoptr(GStrvBuilder) ids = g_strv_builder_new();

	for (char **name = names; *name; name++)
		if (job_id_is_valid(*name))
			g_strv_builder_add(ids, *name);
	return g_strv_builder_end(ids);
}

char *job_id_stem(const char *id)
{
	return g_strndup(id, STEM_LENGTH);
}

const char *job_id_host(const char *id)
{
	return id[STEM_LENGTH] ? id + STEM_LENGTH + 1 : NULL;
}

void request_renew(json_t *request, const char *host)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_utc();
	g_autofree char *time = g_date_time_format(now, "%Y%m%d-%H%M%S");
	/* The first two digits keep the jobs of one second in order. */
	g_autofree char *id =
		g_strdup_printf("%s-%02x%04x%s%s", time, g_date_time_get_microsecond(now) / 4000,
				g_random_int_range(0, 0x10000), host ? "@" : "", host ? host : "");
	g_autofree char *submitted = record_now();

	request_job_set(request, id);
	request_submitted_set(request, submitted);
	request_farm_set(request, NULL);
}

json_t *request_new(Action action, const char *name, const char *host)
{
	json_t *request =
		json_pack("{si ss so s{} s{} s{}}", "format", REQUEST_FORMAT, "action", action_names[action],
			  "name", document_new_string(name), "inputs", "options", "environment");

	request_renew(request, host);
	return request;
}

void request_aim_at_version(json_t *request, const char *version)
{
	const char *dot = strchr(strrchr(version, '-') ?: "", '.');
	gint64 suffix = dot ? g_ascii_strtoll(dot + 1, NULL, 10) : 0;

	if (suffix > 0)
		json_array_append_new(
			request_published_open(request),
			json_sprintf("%.*s.%" G_GINT64_FORMAT, (int)(dot - version), version, suffix - 1));
}

json_t *request_input(const json_t *request, const char *name)
{
	return json_object_get(request_inputs(request), name);
}

static json_t *list_trees(const json_t *request)
{
	json_t *trees = json_array();
	const char *name;
	json_t *tree;

	json_object_foreach(request_inputs(request), name, tree)
		json_array_append(trees, tree);
	json_array_append(trees, json_object_get(request_profile(request), "files"));
	json_array_append(trees, json_object_get(request_twin_profile(request), "files"));
	return trees;
}

bool request_validate(const json_t *request, GError **error)
{
	int64_t format = document_integer(request, "format");
	g_autoptr(json_t) trees = list_trees(request);

	if (format > REQUEST_FORMAT)
		return error_set(error, ERROR_INPUT,
				 "the request has format %" G_GINT64_FORMAT
				 ", and this pkgferry reads up to %d\nUpgrade pkgferry.",
				 format, REQUEST_FORMAT);
	if (format < 1 || !job_id_is_valid(document_string(request, "job")) ||
	    !record_is_job_name(document_string(request, "name")) || !document_string(request, "action") ||
	    !json_is_object(request_profile(request)))
		return error_set(
			error, ERROR_INPUT,
			"the request is damaged: its format, job, name, action or profile is missing");
	document_each(tree, trees)
		if (!tree_validate(tree, error))
			return false;
	if (!options_validate(request, error))
		return false;
	return document_size(request) <= REQUEST_SIZE_LIMIT ||
	       error_set(error, ERROR_INPUT,
			 "the list of the job's files is larger than the limit of %d MiB\n"
			 "Move what the build does not need out of the recipe, or put it into an archive.",
			 REQUEST_SIZE_LIMIT >> 20);
}

char *request_recipe_digest(const json_t *request)
{
	g_autoptr(json_t) inputs = json_pack(
		"[O? O? O? O? O?]", request_recipe(request), request_port(request), request_hooks(request),
		request_profile(request), json_object_get(request_options(request), "binds"));

	/* It takes the port's patch for another architecture. */
	if (request_making(request))
		json_array_append(inputs, request_twin_profile(request));
	return document_digest(inputs);
}

json_t *request_files(const json_t *request)
{
	g_autoptr(json_t) trees = list_trees(request);
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	json_t *files = json_array();

	document_each(tree, trees)
		document_each(entry, tree) {
			const char *sha256 = document_string(entry, "sha256");
			if (sha256 && g_hash_table_add(seen, (char *)sha256))
				json_array_append(files, entry);
		}
	return files;
}

/* download LIST: fetches a JSON array of Downloads, and prints each one's path in the store. */
#include <stdio.h>

#include "base/document.h"
#include "store/download.h"
#include "store/store.h"

static void say(Reporter *reporter G_GNUC_UNUSED, ReportKind kind G_GNUC_UNUSED, const char *text)
{
	fprintf(stderr, "%s\n", text);
}

int main(int argc, char **argv)
{
	g_autoptr(json_t) list = argc == 2 ? json_loads(argv[1], 0, NULL) : NULL;
	g_autofree Download *downloads = g_new0(Download, json_array_size(list));
	g_autoptr(GError) error = NULL;

	document_each(item, list)
		downloads[item_index] = (Download){
			.name = document_text(item, "name"),
			.urls = document_strings(json_object_get(item, "urls")),
			.expected_sha256 = document_string(item, "sha256"),
			.size = document_integer(item, "size"),
			.allow_local = document_flag(item, "allow_local"),
			.optional = document_flag(item, "optional"),
			.alias = document_string(item, "alias"),
		};
	if (!download_all(downloads, json_array_size(list), &(Reporter){ say }, &error))
		fprintf(stderr, "%s\n", error->message);
	for (size_t i = 0; i < json_array_size(list); i++) {
		g_autofree char *path = *downloads[i].sha256 ? store_path(downloads[i].sha256) : NULL;
		puts(path ? path : "-");
		g_strfreev(downloads[i].urls);
	}
	return error ? error_exit_status(error) : 0;
}

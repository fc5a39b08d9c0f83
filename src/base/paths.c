#include "base/paths.h"

#include <string.h>

char *paths_data(const char *name)
{
	g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *folder = g_path_get_dirname(program ? program : ".");
	g_autofree char *installed = g_canonicalize_filename("../share/pkgferry", folder);

	if (g_file_test(installed, G_FILE_TEST_IS_DIR))
		return g_build_filename(installed, name, NULL);

	/* In a checkout the program is in build/ or in a folder below it. */
	for (char *slash; (slash = strrchr(folder, '/'));) {
		*slash = '\0';
		g_autofree char *profiles = g_strconcat(folder, "/profiles", NULL);
		if (g_file_test(profiles, G_FILE_TEST_IS_DIR))
			return g_strconcat(folder, "/", name, NULL);
	}
	return g_build_filename(installed, name, NULL);
}

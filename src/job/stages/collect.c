/* Takes the packages out of /pkgdest. pkgver() may have changed their names, so it lists the folder. */
#include "job/stages/stages.h"

#include "base/files.h"
#include "job/folder.h"
#include "model/record.h"

enum {
	PACKAGE_LIMIT = 2000
};

bool stage_collect(Job *job, GError **error)
{
	g_autofree char *pkgdest = job_work_path(job->id, "pkgdest");
	g_auto(GStrv) names = folder_list(pkgdest);
	g_autoptr(json_t) artifacts = json_array();

	if (g_strv_length(names) > PACKAGE_LIMIT)
		return error_set(error, ERROR_FAILED, "the build left more than %d files in /pkgdest",
				 PACKAGE_LIMIT);
	for (char **name = names; *name; name++) {
		g_auto(Fd) fd = record_is_package_name(*name) ? file_open_beneath(pkgdest, *name, NULL) : -1;
		if (fd < 0) {
			reporter_warn(job->reporter, "/pkgdest/%s is not a package file, and is left behind",
				      *name);
			continue;
		}
		json_t *artifact = job_keep_file(job, fd, *name, error);
		if (!artifact)
			return false;
		json_array_append_new(artifacts, artifact);
	}
	json_object_set(job->record, "artifacts", artifacts);
	return json_array_size(artifacts) ||
	       error_set(error, ERROR_FAILED,
			 "makepkg made no package\nCheck the makepkg arguments, and that the recipe leaves "
			 "PKGDEST alone.");
}

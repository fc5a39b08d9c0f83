#include <stdint.h>

#include "base/files.h"
#include "recipe/srcinfo.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(Srcinfo) srcinfo = srcinfo_parse((const char *)data, size, NULL);

	if (!srcinfo)
		return 0;

	g_free(srcinfo_version(srcinfo));
	g_auto(GStrv) names = srcinfo_pkgnames(srcinfo);

	g_assert_true(file_name_is_plain(srcinfo_pkgbase(srcinfo)));
	for (char **name = names; *name; name++) {
		g_assert_true(file_name_is_plain(*name));
		g_strfreev(srcinfo_values(srcinfo, *name, "depends", "riscv64"));
	}
	return 0;
}

#include "gpu/recipe.h"

/* What says nothing of the packages' code: comments, descriptions, and check(). */
#define ASIDES                                                                                               \
	"(?:^|[ \\t])#.*|^[ \\t]*(?:pkgdesc|url)=.*|^[ "                                                     \
	"\\t]*(?:optdepends|provides|conflicts|replaces)\\+?=\\((?:'[^']*+'|\"[^\"]*+\"|[^)])*+|"            \
	"^[ \\t]*(?:function +)?check *\\(\\)\\s*[{(](?:.*[})][ \\t]*$|(?s:.*?)^[})])"
/* The compiler itself, an option of its, or a package from which CMake takes it. */
#define HIP_COMPILER                                                                                         \
	"\\b(?:hipcc|nvcc|amdclang|HIPCXX|CMAKE_HIP_\\w+|hip-runtime-(?:amd|nvidia)|rocm-hip-(?:sdk|"        \
	"runtime)|(?:roc|hip)blas)\\b|"                                                                      \
	"-x ?hip\\b|--offload-arch\\b"
/* Not as a part of a file's or a package's name. */
#define TARGET                                                                                               \
	"(?:[\\s=\"'(;,{]|:-)(?:gfx\\d+(?:[0-9a-f]{2}|(?:-\\d+)?-generic)|sm_\\d+[af]?|amdgcnspirv)(?![\\w." \
	"/-])|rocm-supported-gfx"

bool gpu_recipe_names_targets(const char *pkgbuild)
{
	g_autoptr(GRegex) asides = g_regex_new(ASIDES, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
	g_autofree char *code = g_regex_replace_literal(asides, pkgbuild, -1, 0, "", 0, NULL);

	return code && g_regex_match_simple(HIP_COMPILER, code, G_REGEX_RAW, 0) &&
	       g_regex_match_simple(TARGET, code, G_REGEX_RAW, 0);
}

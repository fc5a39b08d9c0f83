#include "gpu/recipe.h"

/* What says nothing of the packages' code: comments, descriptions, and check(). */
#define ASIDES                                                                                               \
	"(?:^|[ \\t])#.*|^[ \\t]*(?:pkgdesc|url)=.*|^[ "                                                     \
	"\\t]*(?:optdepends|provides|conflicts|replaces)\\+?=\\((?:'[^']*+'|\"[^\"]*+\"|[^)])*+|"            \
	"^[ \\t]*(?:function +)?check *\\(\\)\\s*[{(](?:.*[})][ \\t]*$|(?s:.*?)^[})])"
/* A command or its option. A mere mention may stand in a branch for another architecture. */
#define COMPILER_CALL "(?:^|[;&|{])[ \\t]*[^\\s=]*\\b(?:hipcc|nvcc)\"?[ \\t]|-x ?hip\\b|--offload-arch\\b"
/* Not as a part of a file's or a package's name. */
#define TARGET                                                                                               \
	"(?:[\\s=\"'(;,{]|:-)(?:gfx\\d+(?:[0-9a-f]{2}|(?:-\\d+)?-generic)|sm_\\d+[af]?|amdgcnspirv)(?![\\w." \
	"/-])|rocm-supported-gfx"

bool gpu_recipe_names_targets(const char *pkgbuild, bool root_has_hip)
{
	g_autoptr(GRegex) asides = g_regex_new(ASIDES, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
	g_autofree char *code = g_regex_replace_literal(asides, pkgbuild, -1, 0, "", 0, NULL);

	return code &&
	       (root_has_hip ||
		g_regex_match_simple(COMPILER_CALL, code, G_REGEX_MULTILINE | G_REGEX_RAW, 0)) &&
	       g_regex_match_simple(TARGET, code, G_REGEX_RAW, 0);
}

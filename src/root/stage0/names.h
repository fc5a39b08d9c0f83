/* What Arch's names mean in Debian, by the profile's table and Debian's own lists. */
#pragma once

#include "root/stage0/index.h"
#include "root/stage0/rules.h"

typedef struct {
	const Stage0Rules *rules;
	DebianIndex *index;
} Stage0Names;

/* The DebianPackages that a name stands for, or NULL. The first gives the version. */
GPtrArray *stage0_names_look_up(Stage0Names names, const char *name);

/* The names of the porter's packages that would hold this package's files, the likeliest first. */
GStrv stage0_names_rivals(Stage0Names names, const DebianPackage *package);

/* A sentence on why a name has no meaning, or NULL if it has one. */
char *stage0_names_explain(Stage0Names names, const char *name, const char *arch);

/* The options that `build` shares with the commands that also start jobs. */
#pragma once

#include "cli/options.h"
#include "driver/host/connection.h"
#include "model/options.h"
#include "model/profile.h"

typedef struct {
	GStrv operands;
	GStrv hosts; /* NULL: this machine */
	char *agent_path;
	char *profile, *arch;
	char *output, *ports;
	GStrv install;
	gboolean detach, json;
	json_t *options; /* the request's: only what the user set */
	Options given;	 /* the same, resolved with no port or profile */
} BuildOptions;

/* `more` holds the command's own options, or is NULL. What follows "--" is for makepkg. */
BuildOptions *build_options_parse(char **argv, const Usage *usage, const GOptionEntry *more, GError **error);
void build_options_free(BuildOptions *options);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BuildOptions, build_options_free)

/* The profile of -p or -a, or else the default one for the host's own architecture. */
Profile *build_options_profile(const BuildOptions *options, Connection *connection, GError **error);

/* Makes and returns the folder for results: -o, else $PKGDEST, else `otherwise`. */
char *build_options_output(const char *output, const char *otherwise, GError **error);

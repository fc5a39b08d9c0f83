/* What the user asked of `build`, `plan` or `replay`, and the hosts, profile and folder that follow from it.
 */
#pragma once

#include "driver/request/build_request.h"
#include "model/options.h"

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

	/* Not every command takes these. */
	char *local_repo;
	int slots;
	char *resume;
	gboolean add_resumed; /* the user insists, though nobody has seen these packages build from clean */
	char *notify;
	gboolean rebuild, retry_failed, trusts_srcinfo, allow_drift;
} BuildOptions;

void build_options_clear(BuildOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BuildOptions, build_options_clear)

/* Adds the user's makepkg arguments. Those that would take over a step of pkgferry's are refused by name. */
bool build_options_add_makepkg(BuildOptions *options, char **arguments, GError **error);

/* Borrows from both. */
BuildSettings build_options_settings(const BuildOptions *options, const Profile *profile);

/* The Hosts of -H, or this machine. */
GPtrArray *build_options_hosts(const BuildOptions *options, GError **error);

/* The profile of -p or -a, or else the default one for the host's own architecture. */
Profile *build_options_profile(const BuildOptions *options, Connection *connection, GError **error);

/* The same for the first of the hosts that answers. */
Profile *build_options_farm_profile(const BuildOptions *options, const GPtrArray *hosts, GError **error);

/* The folder for results: `output`, else $PKGDEST, else `otherwise`. */
const char *build_options_output(const char *output, const char *otherwise);

/* The same, once it is made and found to be writable. */
char *build_options_make_output(const char *output, const char *otherwise, GError **error);

/* stage0 PROFILE DEPENDENCY...: prints the path of the database, and what it does on standard error. */
#include <stdio.h>

#include "root/stage0/stage0.h"

static void say(Reporter *reporter G_GNUC_UNUSED, ReportKind kind, const char *text)
{
	fprintf(stderr, "%s%s\n", reporter_prefix(kind), text);
}

int main(int argc, char **argv)
{
	Reporter reporter = { say };
	g_autoptr(GError) error = NULL;
	g_autoptr(Profile) profile = profile_load(argc > 1 ? argv[1] : "", &error);
	g_autofree char *database =
		profile ? stage0_provide(profile, (const char *const *)argv + 2, false, &reporter, &error)
			: NULL;

	if (!database) {
		fprintf(stderr, "%s\n", error->message);
		return error_exit_status(error);
	}
	puts(database);
	return 0;
}

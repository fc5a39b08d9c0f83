/* keyring PROFILE: prints the path of the profile's gpgdir. */
#include <stdio.h>

#include "root/alpm/alpm.h"

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Profile) profile = profile_load(argv[argc - 1], &error);
	g_autofree char *gpgdir = profile ? keyring_prepare(profile, &error) : NULL;

	if (!gpgdir) {
		fprintf(stderr, "%s\n", error->message);
		return error_exit_status(error);
	}
	puts(gpgdir);
	return 0;
}

/* `reach PORT`, `reach /SOCKET` or `reach @ABSTRACT-SOCKET`: status 0 if it can connect, 1 if it cannot. */
#include <arpa/inet.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

int main(int argc, char **argv)
{
	struct sockaddr_un local = { AF_UNIX };

	if (argc != 2 || strlen(argv[1]) >= sizeof(local.sun_path))
		return 2;
	if (!strchr("/@", argv[1][0])) {
		struct sockaddr_in server = { AF_INET,
					      htons(strtol(argv[1], NULL, 10)),
					      { htonl(INADDR_LOOPBACK) } };
		return connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&server, sizeof(server)) != 0;
	}
	memcpy(local.sun_path, argv[1], strlen(argv[1]));
	if (argv[1][0] == '@')
		local.sun_path[0] = '\0';
	return connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&local,
		       offsetof(struct sockaddr_un, sun_path) + strlen(argv[1])) != 0;
}

/* A controlling terminal with nobody at it, for tests that open /dev/tty. What is written to it is dropped,
 * and a prompt reads an end of file, where it would otherwise wait for ever. */
#include "base/priority.h"
#include "sandbox/setup.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

enum {
	ANSWER_MILLISECONDS = 200
};

bool terminal_open(Terminal *terminal, GError **error)
{
	const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
	const struct winsize size = { .ws_row = 24, .ws_col = 80 };

	terminal->outer = posix_openpt(flags | O_NONBLOCK);
	return (terminal->outer >= 0 && unlockpt(terminal->outer) == 0 &&
		(terminal->inner = ioctl(terminal->outer, TIOCGPTPEER, flags)) >= 0 &&
		fchown(terminal->inner, BUILDER_ID, BUILDER_ID) == 0 &&
		ioctl(terminal->inner, TIOCSWINSZ, &size) == 0) ||
	       error_set_errno(error, ERROR_HOST, "cannot open a terminal in the sandbox");
}

bool terminal_take(const Terminal *terminal, GError **error)
{
	return terminal->inner < 0 ||
	       (priority_start_session() && ioctl(terminal->inner, TIOCSCTTY, 0) == 0) ||
	       error_set_errno(error, ERROR_HOST, "cannot take the sandbox's terminal");
}

void terminal_serve_until(const Terminal *terminal, int event)
{
	struct pollfd ready[] = { { event, POLLIN }, { terminal->outer, POLLIN } };
	struct pollfd unread = { terminal->inner, POLLIN };
	char block[4096];

	while (!ready[0].revents) {
		if (terminal->inner >= 0 && poll(&unread, 1, 0) == 0)
			fd_write_all(terminal->outer, &(char){ CEOF }, 1);
		poll(ready, G_N_ELEMENTS(ready), terminal->inner < 0 ? -1 : ANSWER_MILLISECONDS);
		if (ready[1].revents && read(terminal->outer, block, sizeof(block)) < 0 && errno != EAGAIN)
			ready[1].fd = -1;
	}
}

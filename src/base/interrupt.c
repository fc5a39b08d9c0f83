#include "base/interrupt.h"

#include <poll.h>
#include <signal.h>

enum {
	SLICE_MS = 100
};

/* A signal handler has no other way to speak. */
static volatile sig_atomic_t pending;

static void note_signal(int number G_GNUC_UNUSED)
{
	pending = 1;
}

void interrupt_catch(void)
{
	const struct sigaction action = { .sa_handler = note_signal };
	struct sigaction hangup;

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	/* Under nohup a hang-up stays ignored. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
}

bool interrupt_is_pending(void)
{
	return pending;
}

bool interrupt_check(GError **error)
{
	return !pending || error_set(error, ERROR_INTERRUPTED, "interrupted");
}

bool interrupt_sleep(int milliseconds, GError **error)
{
	/* In slices, since the signal may wake another thread. */
	for (; milliseconds > 0 && !pending; milliseconds -= SLICE_MS)
		poll(NULL, 0, MIN(milliseconds, SLICE_MS));
	return interrupt_check(error);
}

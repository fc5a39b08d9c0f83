#include "driver/host/logins.h"

#include <fcntl.h>
#include <string.h>

#include "base/child.h"
#include "base/files.h"

/* These lock themselves. Their keys are destinations. */
static GData *refusals, *prompts;
static GMutex terminal;

bool login_was_refused(const char *complaints)
{
	return g_regex_match_simple(
		"Permission denied \\(|Too many authentication failures|Host key verification failed",
		complaints, G_REGEX_RAW, 0);
}

void login_note_refusal(const Host *host, const char *message)
{
	g_datalist_set_data(&refusals, host->destination, (char *)g_intern_string(message));
}

const char *login_refusal(const Host *host)
{
	return host->destination ? g_datalist_get_data(&refusals, host->destination) : NULL;
}

void login_note_prompt(const Host *host)
{
	g_datalist_set_data(&prompts, host->destination, &prompts);
}

bool login_prompts(const Host *host)
{
	return g_datalist_get_data(&prompts, host->destination);
}

bool login_can_prompt(void)
{
	g_auto(Fd) fd = open("/dev/tty", O_RDWR | O_CLOEXEC);

	return fd >= 0;
}

GMutexLocker *login_take_terminal(void)
{
	return g_mutex_locker_new(&terminal);
}

bool login_has_master(const Host *host)
{
	g_auto(GStrv) check = host->destination ? host_command(host, STRINGS("--version"),
							       SSH_CHECK_MASTER | SSH_UNASKED, NULL)
						: NULL;
	/* What stands in for ssh may take this for a login. */
	g_auto(GStrv) argv = strings_join(STRINGS("timeout", "2"), (const char *const *)check);
	g_autofree char *answer = NULL;

	return check && child_run(&(Child){ (const char *const *)argv }, NULL, &answer, NULL) == 0 &&
	       strstr(answer, "Master running");
}

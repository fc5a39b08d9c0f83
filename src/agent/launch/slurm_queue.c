/* The queue's file has the time of the last squeue on its first line, and then lines "NUMBER NAME.STEM". */
#include "agent/launch/slurm.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/lock.h"
#include "base/paths.h"
#include "job/folder.h"

enum {
	RECENT_SECONDS = 2,
	WAITING_SECONDS = 20, /* for how long one squeue serves all who wait for a job to start */
	QUEUE_SIZE_LIMIT = 64 * 1024 * 1024,
};

/* A user's profile may set defaults for the listings, which would hide jobs and nodes from us. */
GStrv slurm_environment(void)
{
	g_auto(GStrv) names = g_listenv();
	GStrv environment = g_get_environ();

	for (char **name = names; *name; name++)
		if (g_regex_match_simple("^(SQUEUE_|SINFO_|SCANCEL_|SBATCH_(WAIT|ARRAY_INX)$|SLURM_LABELIO$)",
					 *name, G_REGEX_RAW, 0))
			environment = g_environ_unsetenv(environment, *name);
	return environment;
}

int slurm_run(const Child *command, char **out, char **err, GError **error)
{
	g_auto(GStrv) environment = slurm_environment();

	return child_run(&(Child){ command->argv, .environment = (const char *const *)environment,
				   .input = command->input },
			 out, err, error);
}

bool slurm_check(const char *const *argv, char **out, GError **error)
{
	g_auto(GStrv) environment = slurm_environment();

	return child_check(&(Child){ argv, .environment = (const char *const *)environment }, out, error);
}

static char *queue_path(void)
{
	return paths_state("slurm", "queue", NULL);
}

static int lock_queue(void)
{
	g_autofree char *path = paths_state("slurm", "queue.lock", NULL);

	return lock_take(path, LOCK_EXCLUSIVE, "Slurm's queue", NULL, NULL);
}

static gint64 now(void)
{
	return g_get_real_time() / G_USEC_PER_SEC;
}

/* An agent that has just been started answers a person, who expects the present state. */
static gint64 first_look(void)
{
	static gint64 time;

	return time = time ?: now();
}

static char *find_number(const char *queue, const char *id)
{
	g_autofree char *stem = job_id_stem(id);
	g_autofree char *ending = g_strconcat(".", stem, "\n", NULL);
	const char *line = queue ? strstr(queue, ending) : NULL;

	while (line && line > queue && line[-1] != '\n')
		line--;
	return line ? g_strndup(line, strcspn(line, " ")) : NULL;
}

static char *recall_number(const char *id)
{
	g_autofree char *path = queue_path();
	g_autofree char *started = job_folder_path(id, "pid");
	g_autofree char *queue = file_read(path, QUEUE_SIZE_LIMIT, NULL, NULL);
	gint64 asked = queue ? g_ascii_strtoll(queue, NULL, 10) : 0;
	gint64 oldest = MAX(first_look() - RECENT_SECONDS,
			    now() - (file_exists(started) ? RECENT_SECONDS : WAITING_SECONDS));

	return asked > oldest && asked <= now() + RECENT_SECONDS ? find_number(queue, id) : NULL;
}

/* Under the lock. A controller that does not answer is not asked more often for that. */
static char *ask(GError **error)
{
	g_autofree char *path = queue_path();
	g_autofree char *jobs = NULL;
	bool ok =
		slurm_check(STRINGS("squeue", "--me", "--all", "--noheader", "--format=%i %j"), &jobs, error);
	g_autofree char *last = ok ? NULL : file_read(path, QUEUE_SIZE_LIMIT, NULL, NULL);
	const char *kept = last && strchr(last, '\n') ? strchr(last, '\n') + 1 : "";
	g_autofree char *queue = g_strdup_printf("%" G_GINT64_FORMAT "\n%s", now(), ok ? jobs : kept);

	file_write(path, queue, -1, 0600, NULL);
	return ok ? g_steal_pointer(&jobs) : NULL;
}

/* Only a fresh answer can show that a job has gone. */
bool slurm_look_up(const char *id, char **number, GError **error)
{
	if ((*number = recall_number(id)))
		return true;
	G_GNUC_UNUSED g_auto(Fd) lock = lock_queue();
	if ((*number = recall_number(id)))
		return true;
	g_autofree char *jobs = ask(error);
	*number = find_number(jobs, id);
	return jobs;
}

void slurm_note_queued(const char *id, const char *number)
{
	g_autofree char *path = queue_path();
	g_autofree char *stem = job_id_stem(id);
	g_autofree char *line = g_strdup_printf("%s .%s\n", number, stem);
	G_GNUC_UNUSED g_auto(Fd) lock = lock_queue();
	g_auto(Fd) fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);

	if (fd >= 0)
		fd_write_all(fd, line, strlen(line));
}

void slurm_forget_queue(void)
{
	g_autofree char *path = queue_path();
	G_GNUC_UNUSED g_auto(Fd) lock = lock_queue();

	unlink(path);
}

bool slurm_queue_is_empty(void)
{
	G_GNUC_UNUSED g_auto(Fd) lock = lock_queue();
	g_autofree char *jobs = ask(NULL);

	return jobs && !*jobs;
}

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/lock.h"
#include "base/paths.h"

enum {
	TAKERS = 3,
	ROUNDS = 500,
};

/* Making the folder fails if two hold the lock at once. */
static G_NORETURN void take_turns(const char *path, const char *inside)
{
	for (int round = 0; round < ROUNDS; round++) {
		g_auto(Fd) lock = lock_take(path, LOCK_EXCLUSIVE, "the test", NULL, NULL);

		if (lock < 0 || mkdir(inside, 0700) < 0 || rmdir(inside) < 0)
			_exit(1);
		fd_close(&lock);
		lock_remove_if_free(path);
	}
	_exit(0);
}

static void test_removing_a_lock_file_lets_no_two_in(void)
{
	g_autofree char *path = paths_cache("locks", "contended", NULL);
	g_autofree char *inside = paths_cache("inside", NULL);
	int status;

	for (int i = 0; i < TAKERS; i++)
		if (fork() == 0)
			take_turns(path, inside);
	while (wait(&status) > 0)
		g_assert_cmpint(status, ==, 0);
	g_assert_false(file_exists(path));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, NULL);
	g_test_add_func("/lock/removal", test_removing_a_lock_file_lets_no_two_in);
	return g_test_run();
}

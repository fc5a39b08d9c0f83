/* The sign of a NaN and the integer for a number out of range are the processor's choice. Both raise a flag
 * of the thread, which stays up. It is looked at before such a number can leave the thread.
 * Arithmetic on a NaN raises no flag, though x86 keeps its sign and payload and riscv64 drops them. So a NaN
 * that may have either is noted as it is made. */
#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "disguise.h"

/* Only programs that compute are linked with libm. */
#pragma weak fetestexcept
#pragma weak feclearexcept

ssize_t __write(int fd, const void *data, size_t size);

static atomic_bool has_odd_nan;

void invalid_note_nan(void)
{
	has_odd_nan = true;
}

bool invalid_is_raised(void)
{
	if (!has_odd_nan && (!fetestexcept || !fetestexcept(FE_INVALID)))
		return false;
	const Disguise *disguise = disguise_get();
	return disguise && (disguise->interprets || routing_get(disguise->twin.part, ROUTING_COMPUTES));
}

void invalid_forget(void)
{
	has_odd_nan = false;
	if (feclearexcept)
		feclearexcept(FE_INVALID);
}

__attribute__((destructor)) void invalid_check(void)
{
	if (long_double_was_used()) {
		long_double_watch();
		disguise_fall_short("use", "a long double");
	}
	if (!invalid_is_raised())
		return;
	invalid_forget();
	disguise_fall_short("compute", "a NaN or an integer out of range as the target does");
}

typedef struct {
	void *(*function)(void *);
	void *argument;
} Thread;

static void check_at_thread_end(void *thread)
{
	free(thread);
	invalid_check();
}

static void *run_thread(void *data)
{
	const Thread *thread = data;
	void *result;

	pthread_cleanup_push(check_at_thread_end, data);
	result = thread->function(thread->argument);
	pthread_cleanup_pop(true);
	return result;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved ones */

EXPORTED int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*function)(void *),
			    void *argument)
{
	Thread *thread = malloc(sizeof(*thread));

	if (!thread)
		return EAGAIN;
	*thread = (Thread){ function, argument };
	int failure = NEXT(pthread_create)(id, attributes, run_thread, thread);
	if (failure)
		free(thread);
	return failure;
}

/* awk gets a NaN without the flag only from text, and may negate it unseen. */
EXPORTED double strtod(const char *text, char **end)
{
	double number = strtof64(text, end);
	const Disguise *disguise = isnan(number) ? disguise_get() : NULL;

	if (disguise && routing_get(disguise->twin.part, ROUTING_COMPUTES))
		invalid_note_nan();
	return number;
}

EXPORTED ssize_t write(int fd, const void *data, size_t size)
{
	invalid_check();
	return __write(fd, data, size);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

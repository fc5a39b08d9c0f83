/* Code whose object depends on what a cross compiler could get wrong: the target's headers, the sign of
 * char, folded floating-point arithmetic, thread-local storage, atomics and the stack protector. */
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

_Thread_local int counter = CHAR_MIN;
_Atomic short flags;
long double third = 1.0L / 3;
const char *where = __FILE__ " " __VERSION__;
const int *wide = (const int *)L"wide";

static double mix(const double *values, int count)
{
	double sum = sqrt(2.0) * exp(0.5);

	for (int i = 0; i < count; i++)
		sum += values[i] * values[count - 1 - i] / 7;
	return sum;
}

int main(int argc, char **argv)
{
	char name[64];
	double values[] = { 1, argc, 3, NAN, (double)third };

	strncpy(name, argv[0], sizeof(name) - 1);
	switch (name[argc] + flags++) {
	case 0:
		return (int)(((__int128)INT64_MAX * argc) >> 70);
	case 1:
		return counter++;
	case 2:
		return (int)mix(values, argc);
	default:
		return name[1] < 0;
	}
}

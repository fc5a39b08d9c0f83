#include <math.h>
#include <stdio.h>

#ifndef BUILT_ON
#define BUILT_ON "an unknown machine"
#endif

double area(int sides, double length);

double area(int sides, double length)
{
	if (sides < 3)
		fprintf(stderr, "%d sides make no shape on %s\n", sides, BUILT_ON);
	return sides * length * length / (4 * tan(M_PI / sides));
}

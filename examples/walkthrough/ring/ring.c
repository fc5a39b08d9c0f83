#include "fence.h"

void ring_publish(volatile int *slot, volatile int *head, int value);

void ring_publish(volatile int *slot, volatile int *head, int value)
{
	*slot = value;
	store_fence();
	*head += 1;
}

void ring_publish(volatile int *slot, volatile int *head, int value);

int main(void)
{
	int slot = 0, head = 0;

	ring_publish(&slot, &head, 7);
	return slot == 7 && head == 1 ? 0 : 1;
}

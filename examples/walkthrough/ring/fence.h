#pragma once

#if defined(__x86_64__)
static inline void store_fence(void)
{
	__asm__ volatile("sfence" ::: "memory");
}
#elif defined(__aarch64__)
static inline void store_fence(void)
{
	__asm__ volatile("dmb st" ::: "memory");
}
#endif

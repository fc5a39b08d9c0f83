/* How much of this machine the process may use, by its affinity, its cgroups and its Slurm job. */
#pragma once

#include <stdint.h>

/* Those that it can run on. */
unsigned allotment_visible_processors(void);

unsigned allotment_processors(void);

/* In bytes. */
int64_t allotment_memory(void);

/* Narrows the affinity of this process and its children to that many processors. */
void allotment_pin(unsigned count);

/* The folder of its cgroup that has a controller, such as "memory"; NULL if there is none. */
char *allotment_cgroup(const char *controller);

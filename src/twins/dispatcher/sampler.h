/* Measures the processor time of emulated programs. Waiting for each as its parent would change process
 * ids and signals under the build, so one process for the whole sandbox reads their clocks. */
#pragma once

#include "twins/routing.h"

/* Charges the time of this process and of its forks to the program, from now on. Starts the sampling process
 * if there is none. */
void sampler_watch(Runs *runs, const RunsProgram *program);

/* Ends the charge, for a process that is about to become another program. */
void sampler_forget(Runs *runs);

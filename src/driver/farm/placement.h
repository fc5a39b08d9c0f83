/* Which job goes to which host. This module only decides: it reads nothing and starts nothing. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Lists may be NULL. */
typedef struct {
	bool is_lost;
	bool is_native; /* for the target's architecture */
	bool can_emulate;
	unsigned slots, busy_slots;
	bool hands_over; /* one more job may start while some are only packaging */
	unsigned packaging;
	unsigned address_bits; /* of a virtual address there: 39 with Sv39, 48 with Sv48; 0 is unknown */
	int64_t memory, busy_memory; /* bytes; 0 is unknown */
	GStrv traits;		     /* of its Cpu */
	GStrv labels;
	GStrv gpus;	    /* processors, such as gfx1030; "*" is an unknown one */
	GHashTable *layers; /* the set of package names that it has installed before, or NULL */
} PlacementHost;

typedef struct {
	bool is_packaging;
	bool needs_native;
	bool needs_gpu;
	unsigned least_address_bits; /* it has failed with less than these two */
	int64_t least_memory;
	GStrv lists;	   /* those of the ports that name it */
	GStrv gpu_targets; /* it prefers a host with one of them; with `needs_gpu` it takes no other */
	GStrv labels;
	GStrv dependencies; /* names */
	int64_t memory;	    /* its peak last time; 0 is unknown */
	GPtrArray *shunned; /* hosts on which it has had trouble, or NULL */
	double chain;	    /* seconds from its start to the end of its last dependent */

	PlacementHost *host; /* the decision, or NULL */
} PlacementJob;

/* Why the job can never run on that host, even if it is no longer lost; NULL if it can. It follows the host's
 * name. */
char *placement_obstacle(const PlacementHost *host, const PlacementJob *job);

/* Sorts the PlacementJobs in `ready`, longest chain first, and gives a host to each that can start now. */
void placement_assign(GPtrArray *ready, const GPtrArray *hosts);

/* Counts a job against a host, as placement_assign() does, and gives the room back. */
void placement_claim(PlacementJob *job, PlacementHost *host);
void placement_release(PlacementJob *job);

/* For a job that has a host, and is done with compiling. It keeps its memory. */
void placement_note_packaging(PlacementJob *job);

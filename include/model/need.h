/* How much memory a package takes, as its earlier builds have shown. */
#pragma once

#include "model/record.h"

typedef struct {
	int64_t memory;	  /* bytes; 0 is unknown */
	int64_t parallel; /* the -j at which it takes that; 0 is unknown */
} Need;

/* Memory in hosts.conf, in bytes. */
INTEGER_FIELD(launcher_memory_limit, "memory_limit");

/* A request's launcher, and any other object that holds one, has it under the same keys. */
Need need_from_json(const json_t *object);
void need_to_json(Need need, json_t *object);

/* What is known once a job has ended. Only a whole, good build can lower it. */
Need need_after(Need before, const json_t *record);

/* The largest -j, up to `processors`, at which it fits into that much memory. */
unsigned need_parallel(Need need, unsigned processors, int64_t memory);

/* The AMD GPU processors that LLVM knows. */
#pragma once

#include "inspect/target.h"

typedef struct {
	const char *name;
	uint8_t number;	     /* the low byte of a code object's e_flags */
	unsigned features;   /* 1 << Feature, for each that it has */
	const char *generic; /* the generic processor whose code it runs too, or NULL */
} Processor;

/* By name or old alias. NULL if unknown. */
const Processor *processor_find(const char *name);

const Processor *processor_from_number(uint8_t number);

/* The processor whose name a few keystrokes turn `name` into, or NULL. */
const Processor *processor_nearest(const char *name);

bool processor_has(const Processor *processor, Feature feature);

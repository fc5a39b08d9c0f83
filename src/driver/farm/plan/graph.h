/* The graph behind a plan, private to src/recipe/plan*.c.
 *
 * A recipe node stands for "it is built", a package node for "it can be installed". A recipe points to the
 * packages that its build installs; a package points to its recipe and to its run-time dependencies. */
#pragma once

#include "driver/farm/plan/plan.h"

typedef struct Node Node;

/* One dependency string, shared by all that write it. */
typedef struct {
	const char *text;
	bool is_available;     /* a repository satisfies it today */
	GPtrArray *candidates; /* the package nodes that satisfy it, best first */
	json_t *cause;	       /* its entry in "missing_details" */
} Need;

typedef enum {
	EDGE_DEPENDS,
	EDGE_MAKEDEPENDS,
	EDGE_CHECKDEPENDS,
	EDGE_PRODUCT, /* from a package to its recipe */
	EDGE_HINT,    /* from a recipe to what only its packages need: an order that nothing forces */
} EdgeKind;

typedef struct {
	Node *to;   /* NULL if no node satisfies the need */
	Need *need; /* NULL for EDGE_PRODUCT */
	EdgeKind kind;
	bool is_dropped;
	bool is_base;	  /* a hint at what every build installs */
	bool is_optional; /* a hint that lapses if nothing provides it */
} Edge;

/* What it costs to drop an edge. A loop is opened at its weakest. */
typedef enum {
	STRENGTH_HINT,
	STRENGTH_OLD_FOR_CHECK, /* check() runs with the repository's version */
	STRENGTH_CHECK,		/* a nocheck step and a rebuild */
	STRENGTH_OLD_UNCHANGED, /* the build uses the repository's build of the same recipe */
	STRENGTH_OLD,		/* the build uses the repository's version */
	STRENGTH_HARD,
} Strength;

/* Nodes that reach each other by hard edges; most are alone. A recipe among several nodes is in a cycle. */
typedef struct {
	Node *members; /* linked by `next_member` */
	bool is_cycle;
	enum {
		GROUP_NEW,
		GROUP_OPEN,
		GROUP_ORDERED
	} progress;
	Node *cursor; /* the member and the edge that the walk is at */
	unsigned cursor_edge;
	GPtrArray *causes; /* the entries of the document that block it, or NULL */
} Group;

struct Node {
	const char *name;
	const char *version;
	Node *recipe; /* itself for a recipe; NULL for a package of a repository */
	GArray *edges;
	bool is_upstream;   /* a package of the profile's repositories */
	bool is_superseded; /* a repository's package whose name a recipe or an earlier repository has too */

	/* Recipes only. */
	RecipeState state;
	const char *reason; /* why it is wanted */
	Node *changed;	    /* the wanted recipe that made it so; also set in a package on the way */
	bool is_unchanged;  /* wanted only because a dependency is */
	bool is_nocheck;
	bool has_loose_ends; /* its step does not wait for all that its packages need */
	Node *first_build;   /* set in the node that builds a recipe again, with check() */
	unsigned users;
	int step; /* its index in "steps", or -1 */

	Group *group;
	Node *next_member;
	unsigned mark, low, next_edge; /* scratch space of the walks */
};

struct Plan {
	char *arch;
	bool nocheck;
	GStringChunk *strings;
	GPtrArray *nodes;
	GPtrArray *recipes;
	GHashTable *needs;  /* text -> Need */
	GHashTable *offers; /* name -> GArray of Offer */
	GPtrArray *groups;
	GPtrArray *order; /* groups, each after those that it points to */
	json_t *duplicates;
};

/* A package's "name=version", or one of its provides. */
typedef struct {
	Node *package;
	const char *provision;
	bool is_own_name;
} Offer;

/* NOLINTBEGIN(bugprone-macro-parentheses): `edge` is a name that it declares */
#define node_each_edge(edge, node)                                                                           \
	for (Edge *edge = (Edge *)(void *)(node)->edges->data,                                               \
		  *edge##_end = (edge) ? (edge) + (node)->edges->len : NULL;                                 \
	     (edge) != edge##_end; (edge)++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline bool node_is_recipe(const Node *node)
{
	return node->recipe == node;
}

Node *plan_add_node(Plan *plan, const char *name, const char *version);

/* The steps of plan_solve(), in order. */

/* Points each edge at its provider, and settles which recipes are wanted. */
void plan_link(Plan *plan);
/* Gives each node its group. */
void plan_group(Plan *plan);
/* Opens the loops, adds the rebuilds and fills in `order`. */
void plan_order(Plan *plan);

Strength edge_strength(const Edge *edge);
void group_free(Group *group);

/* Output for people and scripts. Text may come from recipes, logs and hosts, so all of it is filtered. */
#pragma once

#include <stdio.h>

#include "base/document.h"

/* Put these into text for print(), which drops them where colour is not wanted. */
#define BOLD "\033[1m"
#define RED "\033[1;31m"
#define GREEN "\033[1;32m"
#define YELLOW "\033[1;33m"
#define BLUE "\033[1;34m"
#define PLAIN "\033[0m"
#define HEADING(colour, text) colour "==>" PLAIN BOLD " " text PLAIN "\n"

bool print_is_terminal(FILE *stream);

/* True for a terminal, unless NO_COLOR is set. */
bool print_wants_colour(FILE *stream);

/* fprintf through the terminal filter. */
void print(FILE *stream, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* "==> ERROR: cause" and the following lines, on standard error. */
void print_error(const char *message);

/* The one document of a --json run, on standard output. */
void print_json(const json_t *document);

/* A JSON array that may be too long for memory. It waits in a file, so that an error can be printed in its
 * place. */
typedef struct {
	FILE *file;
} Spool;
bool spool_open(Spool *spool, GError **error);
void spool_add(const json_t *item, void *spool);
bool spool_print(Spool *spool, const char *key, GError **error);
void spool_close(Spool *spool);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Spool, spool_close)

/* Prints rows (each a GStrv, the first the heading) in aligned columns. */
void print_table(FILE *stream, const GPtrArray *rows);

/* "0.4 s", "3 min 05 s", "2 h 10 min". */
char *print_duration(double seconds);

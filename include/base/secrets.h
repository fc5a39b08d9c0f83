/* Keeps the passwords and query values of URLs out of what others read: "https://me:***@host/f?token=***". */
#pragma once

#include "base/document.h"

#define SECRETS_MASK "***"

/* Secrets that are known, and so are hidden outside a URL too, such as in the name of a downloaded file.
 * Wherever this is a parameter, it may be NULL. */
typedef struct Secrets Secrets;

Secrets *secrets_new(void);
void secrets_free(Secrets *known);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Secrets, secrets_free)

/* Takes in those of each URL in the text. */
void secrets_learn(Secrets *known, const char *text);
void secrets_learn_document(Secrets *known, const json_t *document);

/* Appends the next piece of a stream to `shown`. An end that may be the first part of a secret stays in
 * `waiting` until the next piece; an empty piece ends the stream. */
void secrets_filter(const Secrets *known, GString *waiting, const char *data, size_t size, GString *shown);

/* From one descriptor to another. False sets errno. */
bool secrets_copy(const Secrets *known, int from, int to);

/* Hiding twice changes nothing more. */
char *secrets_hide(const Secrets *known, const char *text);

/* For a file that is named after the end of its URL. */
char *secrets_hide_in_name(const char *name);

/* A copy, with each string hidden. */
json_t *secrets_hide_document(const Secrets *known, const json_t *document);

/* Whether a file or a text has a URL with something to hide, or seems to set a password, a token or a key. */
bool secrets_may_hold(const char *data, size_t size);

/* Whether something in a URL has been hidden. */
bool secrets_are_hidden(const char *url);

/* Of the strings in `value`, notes in the state folder those that a record would hide, and puts the noted
 * ones in place of those that are hidden. */
void secrets_restore(json_t *value);

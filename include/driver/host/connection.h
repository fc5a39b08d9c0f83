/* A conversation with a host's agent that outlasts the link. Each connection belongs to one thread.
 *
 * A host that was never reached fails at once, with ERROR_HOST. After that a broken or silent link is
 * opened again, with back-off, until the patience runs out; the error is then ERROR_LINK. */
#pragma once

#include "base/reporter.h"
#include "driver/host/host.h"
#include "wire/calls.h"

typedef struct Connection Connection;

/* Borrows both. Connects when first used. */
Connection *connection_new(const Host *host, Reporter *reporter);
void connection_free(Connection *connection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Connection, connection_free)

const Host *connection_host(const Connection *connection);
Reporter *connection_reporter(const Connection *connection);

/* For how many seconds to go on reconnecting. The default is $PKGFERRY_RECONNECT_TIMEOUT, or an hour. */
void connection_set_patience(Connection *connection, int seconds);
int connection_default_patience(void);

/* Whether the host has refused a login of this process. No connection tries another then. */
bool connection_is_refused(const Connection *connection);

/* The agent's hello. Borrowed. */
const json_t *connection_hello(Connection *connection, GError **error);

/* One try at some work. After ERROR_LINK it is called again on a new wire, and goes on where it was. */
typedef json_t *Exchange(Wire *wire, void *data, GError **error);
json_t *connection_retry(Connection *connection, Exchange *exchange, void *data, GError **error);

/* For exchanges: more of a transfer is done, so the link is worth another try however often it breaks. */
void connection_note_progress(Connection *connection);

/* Makes a call that is safe to repeat, and returns the reply. Takes the caller's reference to `call`. */
json_t *connection_call(Connection *connection, json_t *call, GError **error);

/* The agent's answers to the calls of wire/calls.h. */
#pragma once

#include "wire/calls.h"

/* Returns the reply, or NULL. It may send events and data first. A second thread sends pings meanwhile,
 * so a call that needs identity_enter() does its work through relay_call(). */
typedef json_t *CallFunction(Wire *wire, const json_t *call, GError **error);

#define DECLARE_ANSWER(constant, name) CallFunction answer_##name;
CALLS(DECLARE_ANSWER)

/* Speaks the protocol on standard input and output until the driver leaves. */
bool agent_serve(GError **error);

/* On a cluster's node: answers the one call that the login node has passed on. */
bool agent_serve_node(GError **error);

/* Runs a call of gc on the scratch folder of each node that has had a job, and adds to the report. */
void agent_clean_nodes(const json_t *call, json_t *report);

/* A call's `job`, if it is a valid id. */
const char *call_job_id(const json_t *call, GError **error);

/* What this process has learnt of logging in to each host. All its threads share that, as they share the
 * terminal. */
#pragma once

#include "driver/host/host.h"

/* Whether what ssh printed says that it was turned away, or that it distrusts the host. */
bool login_was_refused(const char *complaints);

/* A host that has refused is not tried again: it would ban this machine, or lock the account. */
void login_note_refusal(const Host *host, const char *message);
const char *login_refusal(const Host *host);

/* Whether it takes an answer from the user. */
void login_note_prompt(const Host *host);
bool login_prompts(const Host *host);

/* Whether ssh has a terminal to ask on. */
bool login_can_prompt(void);

/* Waits until no other login may be asking. */
GMutexLocker *login_take_terminal(void);

/* Whether ssh would go through a master connection. */
bool login_has_master(const Host *host);

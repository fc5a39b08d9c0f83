/* What earlier tries of a pkgbase have taught. The repository keeps it as that pkgbase's `usage`. */
#pragma once

#include "driver/farm/state.h"

/* Of the last try. */
OPTIONAL_FIELD(usage_job, "job");
INTEGER_FIELD(usage_peak_memory, "peak_memory");
FIELD(double, usage_seconds, json_number_value(value), json_real(value), "seconds");
FLAG_FIELD(usage_has_failed, "failed");

/* The Need that all tries have shown. */
OBJECT_FIELD(usage_need, "need");

/* Of the last try that came to a verdict, if it failed: {job, cause, text, log}, and a digest of its inputs.
 */
OBJECT_FIELD(usage_failure, "failure");
TEXT_FIELD(usage_failed_inputs, "failed_inputs");
FLAG_FIELD(usage_was_emulated, "emulated");
FLAG_FIELD(usage_is_announced, "announced"); /* as failing, by --notify */

/* The kind of host that its failures ask for. */
FLAG_FIELD(usage_needs_native, "needs", "native");
INTEGER_FIELD(usage_needs_memory, "needs", "memory");
INTEGER_FIELD(usage_needs_address_bits, "needs", "address_bits");

/* Gives each step from the index `first` on its last peak, its own duration as its chain, and the needs that
 * some host can meet. */
void history_recall(Farm *farm, const LocalRepo *repo, guint first);

/* The usage after the step's job on `host` has come to this record. */
json_t *history_after(const Farm *farm, const Step *step, const FarmHost *host, const json_t *record,
		      const LocalRepo *repo);

/* After a failure: whether the step now asks for another kind of host, which the farm has. */
bool history_moves(const Farm *farm, Step *step);

/* Why an unattended run does not try the step again, or NULL if it does. */
char *history_forbids(const Farm *farm, const Step *step);

/* Runs the user's command if a package has started or stopped failing since it last succeeded. */
bool history_announce(const Farm *farm, GError **error);

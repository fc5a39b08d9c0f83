/* A replay, from the file that the user names to its verdict. */
#pragma once

#include "driver/replay/past_build.h"
#include "driver/request/build_options.h"
#include "driver/request/submission.h"

typedef struct {
	/* Given, and borrowed. The operands are the file, and perhaps a folder. */
	BuildOptions *options;
	Connection *connection;

	/* One of these two says what is replayed. */
	PastBuild *past;
	json_t *buildinfo;
	char *package; /* the file that `buildinfo` came from, or NULL */
} Replay;

void replay_clear(Replay *replay);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Replay, replay_clear)

/* Reads a record, a bundle, a package or a .BUILDINFO, and fills in the job that repeats its build. */
bool replay_prepare(Replay *replay, Submission *submission, GError **error);

/* NULL while the job runs. */
json_t *replay_verdict(const Replay *replay, const json_t *record, const char *output);
TEXT_FIELD(replay_outcome, "outcome");
FLAG_FIELD(replay_is_same, "same");

/* The job's, unless it is good but did not reproduce. */
int replay_exit_status(const Replay *replay, const json_t *record, const json_t *verdict);

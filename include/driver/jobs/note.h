/* This machine's note of a job that it submitted. It is all that the driver trusts about a job: a record
 * comes from a host, which must not choose what the driver reads, writes, signs or connects to. */
#pragma once

#include "driver/host/host.h"

/* Folders of this machine; each may be NULL. */
typedef struct {
	const char *output, *recipe, *ports;
} JobFolders;

/* All but `document` is borrowed from it, and NULL where it is not known. */
typedef struct {
	json_t *document;
	const char *job; /* with its host; NULL if this machine did not submit it */
	const char *name;
	JobFolders folders;
	const char *agent_path;
	const char *sign_key; /* NULL: its packages are not to be signed */
	const char *gpu_host;
	const char *recipes; /* the profile's URL of its distribution's */
} Note;

void note_clear(Note *note);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Note, note_clear)

/* Notes a request that is about to be submitted. With `vouches`, it is the user who chose its OPTION_NOTED
 * options. */
bool note_create(const json_t *request, const Host *host, const JobFolders *folders, bool vouches,
		 GError **error);

/* `id` is valid, and its host does not count. */
Note note_load(const char *id);

/* The stems of the noted jobs, oldest first. */
GStrv note_stems(void);

void note_change_ports(const char *id, const char *ports);

/* The OPTION_NOTED options that the user gave, if `request` has the recipe that they were given to; or NULL.
 * Borrowed. */
const json_t *note_options(const Note *note, const json_t *request);

/* The ids of the jobs that were submitted to that host before a time in Unix nanoseconds. */
json_t *note_list(const Host *host, int64_t before);

/* Whether the record of a job with this name lies in the note's output folder. */
bool note_was_delivered(const Note *note, const char *name);

/* For a job that its host no longer has. The note stays if a replay of its record would need its options. */
bool note_remove(const char *id, bool dry_run);

/* Has only the folders of the last job of this name whose note was removed while its record remained. */
Note note_load_last(const char *name);

/* The host that an id names, with `agent_path` or else the one that the job was submitted with. An id that
 * is not one is bad input. */
Host *submitted_host(const char *id, const char *agent_path, GError **error);

/* All that driver and agent say to each other. Only this file names the calls and their keys.
 *
 * The agent opens with a hello. Then the driver makes calls, which data frames may follow. The agent answers
 * each in turn with any number of data frames and events, then with a reply or an error.
 *
 * To add a call, give it a row here and write its answer_NAME() in agent/calls/. */
#pragma once

#include "model/items.h"
#include "wire/wire.h"

/* A comment lists the call's fields, then what comes back if that is more than `true`. */
#define CALLS(ROW)                                                                                           \
	ROW(CALL_MISSING, missing) /* files -> a sha256 and an offset for each that the store lacks */       \
	ROW(CALL_PUT, put) /* sha256, size, offset, and the data from there on -> whether it is intact */    \
	ROW(CALL_GET, get) /* sha256, offset -> the data of a file in the store */                           \
	ROW(CALL_DOWNLOAD, download) /* files, each with urls and is_package; it gets those that it can */   \
	ROW(CALL_CONVERT, convert)   /* profile, packages; makes them again on stage 0 */                    \
	ROW(CALL_PACK, pack)	 /* url, mirror -> sha256 and size of the mirror as a tar file, or false */  \
	ROW(CALL_SUBMIT, submit) /* request -> the record; repeating it is harmless */                       \
	ROW(CALL_FOLLOW, follow) /* job, offset, waits -> log data, checkpoints and progress; the record */  \
	ROW(CALL_FETCH, fetch) /* job, name, offset -> the data of an artifact, an attachment or "times" */  \
	ROW(CALL_FETCHED, fetched) /* job; a driver has its packages, verified, so gc may remove it */       \
	ROW(CALL_RECORD, record)   /* job -> the record */                                                   \
	ROW(CALL_JOBS, jobs)	 /* -> an event with each record; if is_brief, data with a summary a line */ \
	ROW(CALL_CANCEL, cancel) /* job -> the record, once nothing of the job runs */                       \
	ROW(CALL_FORGET, forget) /* job; removes a finished describe job */                                  \
	ROW(CALL_EDITS, edits)	 /* job, files, is_from_shell -> edits_* */                                  \
	ROW(CALL_INVENTORY, inventory) /* arch, machine, launcher, names -> inventory_* */                   \
	ROW(CALL_OFFERS, offers)       /* profile, dependencies, unexplained -> as offers_find() */          \
	ROW(CALL_TWIN, twin)	       /* entry -> the answer of made_update() */                            \
	ROW(CALL_UNFETCHED, unfetched) /* -> the list of gc_unfetched() */                                   \
	ROW(CALL_GC, gc)	       /* call_gc_* -> the report of gc_run(), with gc_reply_warnings */     \
	ROW(CALL_ERRAND, errand) /* job, answer to the last one, waits -> an errand of the job, or false */  \
	ROW(CALL_RUN_ERRAND, run_errand) /* errand, permit -> messages and progress; the answer */           \
	ROW(CALL_DOCTOR, doctor)	 /* machine, call_doctor_* -> the checks of model/checkup.h */

#define CALL_CONSTANT(constant, name) constant,
typedef enum {
	CALL_UNKNOWN,
	CALLS(CALL_CONSTANT)
} Call;
extern const char *const call_names[];

ENUM_FIELD(Call, call_names, call_kind, "call");
TEXT_FIELD(call_kind_text, "call");
OPTIONAL_FIELD(call_job, "job");
TEXT_FIELD(call_name, "name");
TEXT_FIELD(call_sha256, "sha256");
INTEGER_FIELD(call_size, "size");
INTEGER_FIELD(call_offset, "offset");
FLAG_FIELD(call_waits, "wait");
FLAG_FIELD(call_is_from_shell, "from_shell");
FLAG_FIELD(call_is_offline, "offline"); /* beside a profile */
FLAG_FIELD(call_is_package, "is_package");
FLAG_FIELD(call_is_brief, "brief");
OBJECT_FIELD(call_names_wanted, "names"); /* has the pkgbases whose jobs are of interest */
ARRAY_FIELD(call_files, "files");
ARRAY_FIELD(call_urls, "urls");
ARRAY_FIELD(call_packages, "packages");
ARRAY_FIELD(call_dependencies, "dependencies");
OBJECT_FIELD(call_unexplained, "unexplained");
OBJECT_FIELD(call_request, "request");
OBJECT_FIELD(call_entry, "entry");
OBJECT_FIELD(call_profile, "profile");
OBJECT_FIELD(call_launcher, "launcher");
OBJECT_FIELD(call_errand, "errand");
OBJECT_FIELD(call_answer, "answer");
OBJECT_FIELD(call_permit, "permit");
FLAG_FIELD(call_runs_errands, "runs_errands"); /* `follow` then ends with false as soon as one waits */
TEXT_FIELD(call_url, "url");
OPTIONAL_FIELD(call_mirror, "mirror");
TEXT_FIELD(call_arch, "arch");
TEXT_FIELD(call_machine, "machine");

INTEGER_FIELD(call_gc_max_age, "max_age"); /* seconds */
FIELD(int64_t, call_gc_max_size, value ? json_integer_value(value) : INT64_MAX, json_integer(value),
      "max_size");
FLAG_FIELD(call_gc_is_dry_run, "dry_run");
FLAG_FIELD(call_gc_drops_unfetched, "drop_unfetched");
ARRAY_FIELD(call_gc_keep, "keep");	 /* records */
ARRAY_FIELD(call_gc_fetched, "fetched"); /* ids of unmarked jobs whose packages the driver has */
FLAG_FIELD(call_gc_is_for_scratch, "scratch_only");
ARRAY_FIELD(call_gc_noted, "noted");	/* ids of jobs that the driver has old notes of */
ARRAY_FIELD(gc_reply_gone, "gone");	/* those of them that the host no longer has */
INTEGER_FIELD(gc_reply_notes, "notes"); /* how many of those notes the driver then removed */
ARRAY_FIELD(gc_reply_warnings, "warnings");

FLAG_FIELD(call_doctor_is_required, "required"); /* a host that cannot serve the machine fails */
FLAG_FIELD(call_doctor_needs_stage0, "stage0");
FLAG_FIELD(call_doctor_needs_network, "network");
ARRAY_FIELD(call_doctor_keyrings, "keyrings");
OPTIONAL_FIELD(call_doctor_launcher, "launcher");
OPTIONAL_FIELD(call_doctor_mirror, "mirror");		    /* the profile's first, if it names one */
FLAG_FIELD(call_doctor_skips_downloads, "skips_downloads"); /* its driver makes them */
FLAG_FIELD(call_doctor_only_downloads, "only_downloads");   /* it is that driver */

TEXT_FIELD(edits_diff, "diff"); /* base64 */
TEXT_FIELD(edits_folder, "folder");
OPTIONAL_FIELD(edits_name, "name");

FLAG_FIELD(inventory_is_native, "native");
FLAG_FIELD(inventory_emulates, "emulates");
INTEGER_FIELD(inventory_cpus, "cpus");
INTEGER_FIELD(inventory_memory, "memory");
INTEGER_FIELD(inventory_address_bits, "address_bits"); /* these two as in a Cpu */
ARRAY_FIELD(inventory_traits, "traits");
ARRAY_FIELD(inventory_gpus, "gpus");
ARRAY_FIELD(inventory_labels, "labels");
ARRAY_FIELD(inventory_layers, "layers"); /* the dependencies of recent jobs */
/* Each has its record's job, name, status and peak memory, and these. */
ARRAY_FIELD(inventory_jobs, "jobs");
FIELD(double, inventory_job_seconds, json_number_value(value), json_real(value), "seconds");
TEXT_FIELD(inventory_job_key, "farm", "key");
OBJECT_FIELD(inventory_job_against, "farm", "against");
FLAG_FIELD(inventory_job_was_ahead, "farm", "ahead");

typedef enum {
	EVENT_UNKNOWN,
	EVENT_CHECKPOINT, /* call_offset, and call_sha256 of the log up to there */
	EVENT_PROGRESS,
	EVENT_RECORD,
	EVENT_MESSAGE, /* event_report_kind, and the text as its event_label */
} Event;

ENUM_FIELD(Event, STRINGS("", "checkpoint", "progress", "record", "message"), event_kind, "event");
OPTIONAL_FIELD(event_label, "label");
INTEGER_FIELD(event_report_kind, "kind");
INTEGER_FIELD(event_done, "done");
INTEGER_FIELD(event_total, "total");
OBJECT_FIELD(event_record, "record");

INTEGER_FIELD(hello_protocol, "protocol");
TEXT_FIELD(hello_version, "version");
OBJECT_FIELD(hello_host, "host"); /* as in a record */

/* `job` may be NULL. */
json_t *call_new(Call kind, const char *job);
json_t *event_new(Event kind);

/* Reads an answer, handing its events and data to `handle` (or NULL), up to the reply. */
typedef bool FrameHandler(const Frame *frame, void *data, GError **error);
json_t *call_await_reply(Wire *wire, FrameHandler *handle, void *data, GError **error);

/* Sends the call first. */
json_t *call_make(Wire *wire, const json_t *call, FrameHandler *handle, void *data, GError **error);

/* Ends an answer with `reply`, or with `fault` if that is NULL. */
bool call_send_reply(Wire *wire, json_t *reply, const GError *fault, GError **error);

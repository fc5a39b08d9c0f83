/* The calls that an agent answers. src/agent/serve.c has their table. */
#pragma once

#include "wire/wire.h"

/* Returns the reply, or NULL. It may send events and data first. A second thread sends pings meanwhile,
 * so a call that needs identity_enter() does its work through relay_call(). */
typedef json_t *CallFunction(Wire *wire, const json_t *call, GError **error);

CallFunction call_missing;   /* {files[]{sha256,size}} -> [{sha256, offset}] */
CallFunction call_put;	     /* {sha256, size, offset} and the data from there on */
CallFunction call_get;	     /* {sha256, offset} -> the data of a file in the store */
CallFunction call_submit;    /* {request} -> the record; repeating it is harmless */
CallFunction call_follow;    /* {job, offset, wait} -> log data, "checkpoint" and "progress"; the record */
CallFunction call_fetch;     /* {job, name, offset} -> the data of an artifact, an attachment or "times" */
CallFunction call_fetched;   /* {job}: a driver has all its packages, verified, so gc may remove the job */
CallFunction call_record;    /* {job} -> the record */
CallFunction call_jobs;	     /* -> a "record" event for each */
CallFunction call_cancel;    /* {job} -> the record, once nothing of the job runs */
CallFunction call_edits;     /* {job, files[], from_shell} -> {diff (base64), folder, name} */
CallFunction call_forget;    /* {job}: removes a finished describe job */
CallFunction call_gc;	     /* the rules of gc_run() -> its report, with warnings[] */
CallFunction call_unfetched; /* -> the list of gc_unfetched() */
CallFunction call_doctor;    /* the wishes of doctor_examine() -> its checks */

/* {arch, machine, launcher} -> {native, emulates, cpus, memory, gpus[], labels[], layers[], jobs[]}, where
 * `layers` names the packages that recent jobs installed, and a job is {job, name, status, peak_memory,
 * seconds, farm} */
CallFunction call_inventory;
CallFunction call_offers; /* {profile, dependencies[]} -> the answer of offers_find() */

/* For replays. The first two do what they can, and "missing" then tells what is left. */
CallFunction call_download; /* {files[]}, the needs of driver/replay/supply.h */
CallFunction call_convert;  /* {profile, packages[]}: makes stage 0 packages again */
CallFunction call_pack;	    /* {url} -> {sha256, size} of a tar file of that source's mirror, or false */

/* Speaks the protocol on standard input and output until the driver leaves. */
bool agent_serve(GError **error);

/* {name, machine, kernel, cpus, memory}: for the hello and for records. */
json_t *agent_describe_host(void);

/* A call's `job`, if it is a valid id. */
const char *call_job_id(const json_t *call, GError **error);

/* A running farm, private to this folder. One thread makes all decisions. Workers, each with a
 * connection to one host, carry out tasks and hand them back. */
#pragma once

#include "driver/farm/farm.h"
#include "driver/farm/hosts.h"
#include "driver/farm/plan/plan.h"
#include "driver/farm/publication.h"
#include "driver/farm/survey/survey.h"
#include "model/need.h"

typedef enum {
	STEP_WAITING,
	STEP_RUNNING,
	STEP_BUILT,
	STEP_FAILED,
	STEP_BLOCKED,
	STEP_STATE_COUNT
} StepState;

typedef struct {
	PlacementJob place; /* first, so that placement's decisions lead back here */
	json_t *entry;	    /* in the plan's document */
	const Recipe *recipe;
	const char *name;
	const char *reason; /* why the plan has it */
	bool nocheck;
	char *rebuild;	   /* the repository's mark, if it is there for --rebuild */
	bool is_unchanged; /* it is there only for its dependencies */
	json_t *published; /* the versions that it may not take */
	char *key;	   /* equal for jobs that do the same for the same repository */
	GPtrArray *after, *dependents;
	StepState state;
	unsigned attempts;
	Need need;
	char *reported_job;    /* the last job of this pkgbase that any driver has collected */
	bool reported_failure; /* which it was, perhaps only by its test on a GPU host */

	/* The job that does it, once there is one. */
	char *job;
	FarmHost *job_host;
	bool job_has_ended, job_has_failed; /* when the run found it */
	gint64 started;
} Step;

typedef struct Worker Worker;
typedef struct FarmTwins FarmTwins;

typedef struct {
	const FarmOptions *options;
	FarmObserver *observer;
	GPtrArray *hosts;
	Survey *survey;
	char *repo, *repo_id;
	char *run;	      /* names this run in what it builds */
	const char *sign_key; /* NULL without --sign */
	json_t *plan;
	GPtrArray *steps;
	GPtrArray *workers;
	FarmTwins *twins;
	GAsyncQueue *news; /* of Tasks that are done */
	unsigned busy_workers;
	bool shows_log; /* a lone recipe's */
	bool is_dirty;	/* the plan's file is out of date */
	int status;
} Farm;

typedef enum {
	TASK_BUILD,	/* starts `step` unless it has a job, and collects the job unless the run detaches */
	TASK_CANCEL,	/* stops `job` */
	TASK_WATCH,	/* waits for a lost host, and has no worker */
	TASK_PACKAGING, /* only news: the job of `step` has got that far */
} TaskKind;

typedef struct {
	TaskKind kind;
	FarmHost *host;
	Worker *worker;
	Step *step;
	char *job;
	bool waits;

	bool has_job;	/* the host has accepted it */
	json_t *answer; /* the job's last record, or the host's inventory */
	bool is_collected;
	GError *error;
} Task;

void task_free(Task *task);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Task, task_free)

/* steps.c: the steps and their states */

bool farm_make_steps(Farm *farm, GError **error);
/* `entry` has to outlive it. */
Step *step_new(const Farm *farm, json_t *entry, LocalRepo *repo);
void step_free(Step *step);
void step_wait_for(Step *step, Step *earlier);
/* Settles `published` and `key`, by what the repository holds now. */
void step_find_key(const Farm *farm, Step *step, LocalRepo *repo);
/* `reason` may be NULL. A step that fails or is blocked blocks its dependents. */
void step_set_state(Farm *farm, Step *step, StepState state, const char *reason);
/* NULL for both forgets the job. */
void step_set_job(Step *step, FarmHost *host, const char *job);
/* Whether all that it comes after is built. */
bool step_is_ready(const Step *step);
const char *step_state_name(StepState state);
const char *step_output(const Farm *farm, const Step *step);
/* A cluster that is the only host gets the whole plan at once. */
bool farm_is_one_cluster(const Farm *farm);
void farm_save_plan(Farm *farm);

/* jobs.c: a step's request, the job that already does it, and its results */

/* The packages of the repository that its build and its GPU tests install. With `hands_on`, also what its own
 * packages need. The array borrows them. */
GPtrArray *step_local_packages(const Farm *farm, const Step *step, const LocalRepo *repo, bool hands_on);

/* Returns the record. `*job` is set as soon as the host may have the job. Earlier steps that are not built
 * yet must have jobs on the same cluster. */
json_t *step_submit(const Farm *farm, const Step *step, char **job, Connection *connection, GError **error);
/* Sets the step's job, if a host has one that does the same with the same packages. */
void step_adopt(const Farm *farm, Step *step);
/* Notes a collected job in the repository, and adds its packages if they are good. */
bool step_publish(const Farm *farm, const Step *step, const FarmHost *host, json_t *record, GError **error);

/* sonames.c: what follows when a build drops a library */

/* After a build: names the packages that need a dropped soname, and adds steps for their recipes. */
void sonames_follow(Farm *farm);
/* Adds to `published` the versions of such packages of the step, even unsigned ones. */
void sonames_add_taken(const Farm *farm, Step *step, const LocalRepo *repo);

/* twins.c: the twins that have to be made. Workers call the last two. */

FarmTwins *farm_twins_new(void);
void farm_twins_free(FarmTwins *twins);
/* Whether that has changed the plan. */
bool farm_twins_update_plan(Farm *farm);
/* Before a step's request is submitted. */
bool farm_twins_await(const Farm *farm, json_t *request, Connection *connection, GError **error);
/* After a job that has lacked twins all the same: has them made, without waiting. */
void farm_twins_follow(const Farm *farm, const json_t *record, Connection *connection);

/* workers.c */

/* Takes the task, which comes back through `news`. */
void workers_start(Farm *farm, Task *task);
void workers_release(Farm *farm, const Task *task);
void worker_free(Worker *worker);
/* What a host's workers are doing, as in the observer's view. */
json_t *workers_describe(const Farm *farm, const FarmHost *host);
void workers_watch(Farm *farm, FarmHost *host);

/* schedule.c */

/* Runs the steps until none can go on. */
void farm_schedule(Farm *farm);

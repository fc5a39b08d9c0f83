/* A job on a host that reaches no mirror sends its driver on an errand for each download. It leaves the
 * errand in a folder and waits. The driver's own agent runs it, and the files arrive in the store before the
 * answer does.
 *
 * An errand is a list of items of one kind. Each gets a result, which the job remembers. */
#pragma once

#include "base/field.h"
#include "base/reporter.h"

/* A comment gives an item, and what its result has in `files`. */
typedef enum {
	ERRAND_UNKNOWN,
	ERRAND_DATABASES,  /* nothing -> the profile's databases, verified, by their repositories' names */
	ERRAND_STAGE0,	   /* names -> the folder of a repository of stage 0 */
	ERRAND_EXPLAIN,	   /* names -> no files, but the reasons of stage0_explain() */
	ERRAND_OFFERS,	   /* names -> no files, but the offers of stage0_offers() */
	ERRAND_PACKAGES,   /* a Package -> its file */
	ERRAND_SIGNATURES, /* a Package -> no files; it has passed */
	ERRAND_DOWNLOADS,  /* the fields of a Download -> its file, or none and a failure */
	ERRAND_CLONE,	   /* a source's url and its pin -> the folder of its mirror */
} ErrandKind;

ENUM_FIELD(ErrandKind,
	   STRINGS("", "databases", "stage0", "explain", "offers", "packages", "signatures", "downloads",
		   "clone"),
	   errand_kind, "kind");
TEXT_FIELD(errand_ticket, "ticket");
TEXT_FIELD(errand_arch,
	   "arch"); /* which of the request's two profiles it is about; also in a result of stage 0 */
FLAG_FIELD(errand_refreshes, "refresh");
FLAG_FIELD(errand_is_offline, "offline");
ARRAY_FIELD(errand_items, "items");

ARRAY_FIELD(errand_names, "names");	    /* also in a result of stage 0 */
FLAG_FIELD(errand_is_complete, "complete"); /* they are for stage0_provide_packages() */
TEXT_FIELD(errand_name, "name");
ARRAY_FIELD(errand_urls, "urls");
OPTIONAL_FIELD(errand_sha256, "sha256"); /* also of a result's file */
INTEGER_FIELD(errand_size, "size");
OPTIONAL_FIELD(errand_alias, "alias");
FLAG_FIELD(errand_revalidates, "revalidate");
FLAG_FIELD(errand_is_optional, "optional");
TEXT_FIELD(errand_url, "url");
TEXT_FIELD(errand_pin, "pin");

ARRAY_FIELD(errand_results, "results"); /* an answer has these, or the next two */
OPTIONAL_FIELD(errand_error, "error");
INTEGER_FIELD(errand_error_code, "code");

ARRAY_FIELD(errand_files, "files"); /* a tree */
OBJECT_FIELD(errand_reasons, "reasons");
ARRAY_FIELD(errand_offers, "offers");
OPTIONAL_FIELD(errand_failure, "failure");
FLAG_FIELD(errand_differs, "differs");
FLAG_FIELD(errand_is_gone, "gone");

/* A tree has no empty folders, so in a clone each holds a file of this name. */
#define ERRAND_PLACEHOLDER ".pkgferry-empty"

typedef struct {
	const char *folder;
	json_t *answers; /* those from before; new ones are added */
	bool is_offline;
	bool gathers;	 /* the answers are for a later job, which is to get the failures too */
	bool only_lists; /* roots get their packages into the store, and no layers */
	int patience;	 /* seconds to wait while no driver is there; 0 for no limit */
	Reporter *reporter;
} Errands;

/* From now on this process downloads nothing itself. It is for the whole process, so that no caller can
 * forget it. */
void errands_open(const Errands *settings);

/* The settings, which may be changed; NULL in a process that downloads for itself. */
Errands *errands_current(void);

/* Whether roots are to get no layers. */
bool errands_only_list(void);

/* Between these two, errands are for what a build can do without, and it waits only briefly for an absent
 * driver. */
int errands_hurry(void);
void errands_relax(int patience);

/* Returns the results, in the order of the items. With `refresh` the driver asks the servers again. */
json_t *errands_ask(ErrandKind kind, const char *arch, const json_t *items, bool refresh, GError **error);

/* The same for one item, whose reference it takes. */
json_t *errands_ask_one(ErrandKind kind, const char *arch, json_t *item, bool refresh, GError **error);

/* Whether the store still has a result's files. */
bool errands_result_is_whole(const json_t *result);

/* Has the answers name a file that needed no errand, so that gc keeps it for the later job. */
void errands_keep(const char *sha256);

/* The agent's side of the folder. */

bool errands_are_waiting(const char *folder);

/* One that waits, or NULL. Its job knows that a driver is there until this process ends or takes another. */
json_t *errands_take(const char *folder);

bool errands_answer(const char *folder, const char *ticket, const json_t *answer, GError **error);

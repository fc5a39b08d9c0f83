/* The options of a job. Each is one row of the table in src/model/options.c, which says how it is typed,
 * where else it may be set, and who cares about it. A flag wins over the port's setting, and that over the
 * profile's. */
#pragma once

#include "base/document.h"
#include "base/error.h"

/* From the narrowest to the widest. */
typedef enum {
	NETWORK_OFF,
	NETWORK_PREPARE,
	NETWORK_ON,
	NETWORK_HOST,
} Network;

/* What the sandbox refuses unless it is asked. */
typedef enum {
	ALLOW_NAMESPACES = 1 << 0,
	ALLOW_IO_URING = 1 << 1,
} Allowance;

typedef enum {
	TWINS_AUTO,
	TWINS_OFF,
	TWINS_AUDIT,
} TwinMode;

typedef enum {
	EMULATE_YES,
	EMULATE_NO,
} Emulate;

typedef struct {
	const char *source; /* a path on the build host; a relative one is from the home folder */
	const char *target; /* NULL: the same path */
	bool is_writable;
} Bind;

/* The source as an absolute path of this machine. */
char *bind_host_path(const Bind *bind);

/* Texts are borrowed from the request, and NULL if they are not set. Lists are never NULL. */
typedef struct {
	const char *copy;
	bool nocheck, keep_going, skippgpcheck, namcap, sign, ccache;
	bool offline;
	Network network;
	unsigned allow; /* of Allowance */
	TwinMode twins;
	GStrv skip_twins;
	gint64 timeout, silence_timeout; /* seconds; 0 for none */
	GStrv makepkg;			 /* further arguments */
	GArray *binds;			 /* of Bind */
	Emulate emulate;
	GStrv lists;		   /* port/lists.h reads these further */
	const char *update_config; /* set if the port's list of that name has the recipe */
	GStrv labels;
	gint64 memory; /* bytes */
	/* gpu/settings.h reads these further. */
	const char *gpu_targets, *gpu_code, *hip_compiler, *gpu_host, *gpu_test_prefix, *gpu_test_timeout;
	const char *gpu_load;
	GStrv gpu_exceptions, machine_exceptions, gpu_test_depends;
	bool require_gpu;
} Options;

typedef enum {
	OPTION_IN_PORT = 1 << 0,    /* a key of pkgferry.conf */
	OPTION_IN_PROFILE = 1 << 1, /* a key of profile.conf */
	OPTION_BEARS = 1 << 2,	    /* on the packages, so a change makes a build stale */
	OPTION_DESCRIBES = 1 << 3,  /* a describe job gets it */
	OPTION_DRIVERS = 1 << 4,    /* it stays on the driver */
	OPTION_GPU_TEST = 1 << 5,   /* it goes to a GPU host */
	OPTION_INHERITED = 1 << 6,  /* a replay or a resumed build takes it from the record */
	OPTION_NOTED =
		1 << 7, /* it opens the host to a recipe, so a replay takes it from the driver's note */
} OptionTrait;

typedef enum {
	VALUE_FLAG,
	VALUE_TEXT,
	VALUE_NAME,	/* a plain file name */
	VALUE_CHOICE,	/* one of the words in its placeholder, in the order of its enum */
	VALUE_SET,	/* any of those words, as bits in that order */
	VALUE_DURATION, /* stored in seconds */
	VALUE_SIZE,
	VALUE_LIST,
	VALUE_ARGUMENTS,
	VALUE_BINDS,
} ValueKind;

typedef struct {
	const char *key; /* in a request's `options`, and its member of Options */
	size_t offset;
	ValueKind kind;
	unsigned traits;
	const char *setting;	 /* in a port or a profile, or NULL */
	const char *placeholder; /* for its value */
	const char *flag;	 /* NULL if it has none, or one that needs more than a row */
	const char *help;
	char letter;
} Option;

/* It ends with a NULL key. */
extern const Option option_table[];

const Option *option_find(const char *key);

/* Sets an option in `given`, a request's `options`, from what the user typed. With NULL it only checks. */
bool option_give(json_t *given, const Option *option, const char *text, GError **error);
void options_give_bind(json_t *given, const Bind *bind);
void options_give_makepkg_argument(json_t *given, const char *argument);

/* A copy of `given` that has only the options with one of the traits, or only those with none of them. */
json_t *options_with(const json_t *given, unsigned traits);
json_t *options_without(const json_t *given, unsigned traits);

/* The keys that a port or a profile may set, parted by spaces. */
char *options_setting_keys(OptionTrait place);

/* Checks the values of those keys in a group of a file that was read from `path`. */
bool options_check_settings(GKeyFile *file, const char *group, const char *path, GError **error);

/* Checks the options of a request from elsewhere. */
bool options_validate(const json_t *request, GError **error);

/* What holds for a valid request. */
Options options_resolve(const json_t *request);

/* The same for `given` alone. */
Options options_resolve_given(const json_t *given);

void options_clear(Options *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

/* {name: text} of the options that bear on the packages and are not at their default. */
json_t *options_bearing(const json_t *request);

bool option_is_from_profile(const json_t *request, const char *key);

/* Makes the error bad input, and has it say where the option was set. Returns false. */
bool option_blame(const json_t *request, const char *key, GError **error);

/* Whether the job fails on a host without a GPU. */
bool options_need_gpu(const Options *options);

const char *network_name(Network network);
const char *twin_mode_name(TwinMode mode);
const char *allowance_names(unsigned allowances);

/* For the words that those give. */
Network network_from_name(const char *name);
TwinMode twin_mode_from_name(const char *name);

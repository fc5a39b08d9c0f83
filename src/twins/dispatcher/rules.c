#include "rules.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	ARGUMENT_FILE_LIMIT = 64,
	ARGUMENT_FILE_SIZE_LIMIT = 16 * 1024 * 1024,
};

static bool matches(const char *pattern, const char *text)
{
	/* Most patterns fail at their first letter, and this runs for each argument of each exec. */
	if (pattern[0] != text[0] && !strchr("*?[+@!", pattern[0]))
		return false;
	return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

static bool matches_any(const char *pattern, char *const *texts)
{
	for (; texts && *texts; texts++)
		if (matches(pattern, *texts))
			return true;
	return false;
}

static bool is_listed(Entries entries, const char *key, const char *text)
{
	routing_each(pattern, entries, key)
		if (matches(pattern, text))
			return true;
	return false;
}

/* A name that is no file stays an ordinary argument. A pipe cannot be read twice. */
static bool read_argument_file(const char *path, Words *arguments)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return true;
	if (!S_ISREG(status.st_mode) || status.st_size > ARGUMENT_FILE_SIZE_LIMIT)
		return false;
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	char *text = calloc(status.st_size + 1, 1);
	bool is_read = text && read(fd, text, status.st_size) == status.st_size;
	close(fd);
	if (is_read)
		words_split(arguments, text);
	return is_read;
}

/* The value of an option in any of the forms -xVALUE, -x=VALUE and -x VALUE; or NULL. */
static const char *option_value(char *const *argument, const char *option)
{
	const char *rest = text_after(argument[0], option);

	if (!rest)
		return NULL;
	return *rest ? rest + (*rest == '=') : argument[1];
}

bool rules_read_arguments(const Twin *twin, const Call *call, Words *arguments)
{
	int files = 0;

	words_add_all(arguments, call->argv + 1);
	routing_each(option, twin->part, ROUTING_ARGUMENT_FILE)
		for (size_t i = 0; i < arguments->count; i++) {
			const char *path = option_value(&arguments->items[i], option);
			if (path && (++files > ARGUMENT_FILE_LIMIT || !read_argument_file(path, arguments)))
				return false;
		}
	return true;
}

static const char *find_emulated_argument(Entries entries, const Words *arguments)
{
	routing_each(pattern, entries, ROUTING_EMULATE_ARGUMENT)
		if (matches_any(pattern, arguments->items))
			return text_format("an argument matches %s", pattern);
	return NULL;
}

static const char *find_emulated_variable(Entries entries)
{
	routing_each(rule, entries, ROUTING_EMULATE_VARIABLE) {
		const char *bar = strchr(rule, '|');
		const char *pattern = bar ? text_format("%.*s", (int)(bar - rule), rule) : rule;
		if (bar && getenv(bar + 1))
			continue;
		if (bar == rule)
			return text_format("%s is not set", bar + 1);
		if (matches_any(pattern, environ))
			return text_format("a variable matches %s", pattern);
	}
	return NULL;
}

static bool named_modules_have_twins(const Routing *routing, const Twin *twin, const Words *arguments)
{
	char resolved[PATH_MAX];
	Twin module;

	routing_each(option, twin->part, ROUTING_MODULE_OPTION)
		for (size_t i = 0; i < arguments->count; i++) {
			const char *rest = text_after(arguments->items[i], option);
			if (!rest || (*rest && *rest != '='))
				continue;
			const char *path = option_value(&arguments->items[i], option);
			if (!path || !path_resolve(path, resolved) ||
			    !routing_find(routing, resolved, &module))
				return false;
		}
	return true;
}

/* ar and nm load whatever they find in a folder. */
static bool found_modules_have_twins(const Routing *routing, const Twin *twin)
{
	char resolved[PATH_MAX];
	bool have_twins = true;
	Twin module;

	routing_each(folder, twin->part, ROUTING_MODULE_FOLDER) {
		DIR *listing = opendir(folder);
		if (!listing)
			continue;
		for (struct dirent *entry; (entry = readdir(listing));)
			if (entry->d_name[0] != '.' &&
			    path_resolve(text_format("%s/%s", folder, entry->d_name), resolved))
				have_twins &= routing_find(routing, resolved, &module);
		closedir(listing);
	}
	return have_twins;
}

static const char *find_unserved(const Twin *twin, const Call *call)
{
	char **script = call->argv + 1;

	if (!routing_get(twin->part, ROUTING_SCRIPT) && !routing_get(twin->part, ROUTING_COMMAND) &&
	    !routing_get(twin->part, ROUTING_BUILD_COMMAND))
		return NULL;
	/* perl's -w, from a #! line, is the only option that is known to be harmless. */
	if (*script && strcmp(*script, "-w") == 0)
		script++;
	const char *command = words_join(call->argv + 1);
	if ((*script && **script != '-' && is_listed(twin->part, ROUTING_SCRIPT, *script)) ||
	    is_listed(twin->part, ROUTING_COMMAND, command))
		return NULL;
	if (!is_listed(twin->part, ROUTING_BUILD_COMMAND, command))
		return "its twin does not serve this command";
	return call->is_building ? NULL : "it ran in check(), or outside the build";
}

/* An empty item is kept: in a search path it means the working folder. */
static Words split_list(const char *list, const char *separators)
{
	Words items = { 0 };

	for (char *rest = list && *list ? text_format("%s", list) : NULL; rest;)
		words_add(&items, strsep(&rest, separators));
	return items;
}

static bool preloads_have_twins(const Routing *routing)
{
	Words names = split_list(getenv("LD_PRELOAD"), ": ");

	for (size_t i = 0; i < names.count; i++)
		if (*names.items[i] && !is_listed(routing->parts, ROUTING_PRELOAD, names.items[i]))
			return false;
	return true;
}

static bool twins_have_library(const Words *folders, const char *name)
{
	char path[PATH_MAX];

	for (size_t i = 0; i < folders->count; i++) {
		snprintf(path, sizeof(path), "%s/%s", folders->items[i], name);
		if (access(path, F_OK) == 0)
			return true;
	}
	return false;
}

/* Whether the target's program might take one of its libraries from this folder; or any, if it reads them. */
static bool may_replace_library(const Routing *routing, const char *folder, bool is_input)
{
	if (strchr(folder, '$'))
		return true;
	DIR *listing = opendir(*folder ? folder : ".");
	if (!listing)
		return errno != ENOENT && errno != ENOTDIR;
	Words own = split_list(routing_get(routing->general, ROUTING_LIBRARY_PATH), ":");
	bool found = false;
	for (struct dirent *entry; !found && (entry = readdir(listing));)
		found = strstr(entry->d_name, ".so") && (is_input || twins_have_library(&own, entry->d_name));
	closedir(listing);
	return found;
}

static bool library_path_is_harmless(const Routing *routing, const Twin *twin)
{
	Words folders = split_list(getenv("LD_LIBRARY_PATH"), ":;");
	bool is_input = routing_get(twin->part, ROUTING_READS_LIBRARY_PATH) != NULL;

	for (size_t i = 0; i < folders.count; i++)
		if (!is_listed(routing->parts, ROUTING_PRELOAD_FOLDER, folders.items[i]) &&
		    may_replace_library(routing, folders.items[i], is_input))
			return false;
	return true;
}

static const char *find_unfit_code(const Routing *routing, const Twin *twin, const Words *arguments)
{
	if (!named_modules_have_twins(routing, twin, arguments) || !found_modules_have_twins(routing, twin))
		return "a plug-in has no twin";
	if (!preloads_have_twins(routing))
		return "a library in LD_PRELOAD has no twin";
	if (!library_path_is_harmless(routing, twin))
		return "LD_LIBRARY_PATH may bear on it";
	return access(twin->path, X_OK) == 0 ? NULL : RULE_NO_TWIN;
}

const char *rules_object(const Routing *routing, const Twin *twin, const Call *call)
{
	Words arguments = { 0 };
	const char *rule = find_unserved(twin, call) ?: find_emulated_variable(routing->general) ?: find_emulated_variable(twin->part);

	if (rule)
		return rule;
	if (!rules_read_arguments(twin, call, &arguments))
		return "a file of arguments cannot be checked";
	return find_emulated_argument(routing->general, &arguments) ?: find_emulated_argument(twin->part, &arguments) ?: find_unfit_code(routing, twin, &arguments);
}

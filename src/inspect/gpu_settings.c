#include "inspect/gpu_settings.h"

#include "base/request.h"
#include "base/settings.h"
#include "inspect/exceptions.h"
#include "inspect/target.h"

enum {
	DEFAULT_TEST_TIMEOUT = 10 * 60
};

typedef enum {
	FROM_OPTION,
	FROM_PORT,
	FROM_PROFILE,
} Origin;

typedef struct {
	const char *option, *key;
	const char *text; /* NULL if it is not set */
	Origin origin;
} Setting;

static Setting find(const json_t *request, const char *option, const char *key)
{
	const json_t *groups = json_object_get(json_object_get(request, "profile"), "settings");
	const char *texts[] = {
		[FROM_OPTION] = option ? document_string(request_options(request), option) : NULL,
		[FROM_PORT] = document_string(json_object_get(request, "port"), key),
		[FROM_PROFILE] = document_string(json_object_get(groups, "profile"), key),
	};
	Origin origin = FROM_OPTION;

	while (origin < FROM_PROFILE && !texts[origin])
		origin++;
	return (Setting){ option, key, texts[origin], origin };
}

/* Says where the value came from that the error is about. Returns false. */
static bool blame(const json_t *request, Setting setting, GError **error)
{
	g_autofree char *flag = g_strdelimit(g_strconcat("--", setting.option, NULL), "_", '-');

	if (setting.origin == FROM_OPTION)
		g_prefix_error(error, "%s: ", flag);
	else if (setting.origin == FROM_PORT)
		g_prefix_error(error, "%s in the pkgferry.conf of %s: ", setting.key,
			       document_text(request, "name"));
	else
		g_prefix_error(error, "%s in the profile %s: ", setting.key,
			       document_text(json_object_get(request, "profile"), "name"));
	return error_recode(error, ERROR_INPUT);
}

static bool parse_targets(GpuSettings *settings, const json_t *request, GError **error)
{
	Setting targets = find(request, "gpu_targets", "GpuTargets");
	Setting code = find(request, NULL, "GpuCode");
	bool is_set = targets.text && !g_str_equal(targets.text, "none");

	settings->targets = is_set ? target_list_parse(targets.text, error) : g_new0(char *, 1);
	if (!settings->targets)
		return blame(request, targets, error);
	settings->needs_code = is_set && targets.origin != FROM_PROFILE;
	if (!code.text || settings_parse_flag(code.text, &settings->needs_code))
		return true;
	error_set(error, ERROR_INPUT, "'%s' is neither yes nor no", code.text);
	return blame(request, code, error);
}

static bool parse_exceptions(GpuSettings *settings, const json_t *request, GError **error)
{
	Setting exceptions = find(request, NULL, "GpuExceptions");

	settings->exceptions = settings_split(exceptions.text);
	settings->machine_exceptions = settings_split(find(request, NULL, "MachineExceptions").text);
	return exceptions_validate((const char *const *)settings->exceptions, error) ||
	       blame(request, exceptions, error);
}

static bool parse_test(GpuSettings *settings, const json_t *request, GError **error)
{
	const json_t *options = request_options(request);
	Setting prefix = find(request, "gpu_test_prefix", "GpuTestPrefix");
	Setting timeout = find(request, "gpu_test_timeout", "GpuTestTimeout");

	settings->needs_gpu = document_flag(options, "require_gpu");
	settings->test_host = document_string(options, "gpu_host");
	settings->test_depends = settings_split(find(request, NULL, "GpuTestDepends").text);
	if (!prefix.text || !*prefix.text)
		settings->test_prefix = g_new0(char *, 1);
	else if (!g_shell_parse_argv(prefix.text, NULL, &settings->test_prefix, error))
		return blame(request, prefix, error);

	settings->test_timeout = DEFAULT_TEST_TIMEOUT;
	if (!timeout.text || (settings_parse_duration(timeout.text, &settings->test_timeout) &&
			      settings->test_timeout > 0 && settings->test_timeout <= G_MAXINT))
		return true;
	error_set(error, ERROR_INPUT, "'%s' is no time limit\nGive a time such as 90, 15m or 2h.",
		  timeout.text);
	return blame(request, timeout, error);
}

GpuSettings *gpu_settings_parse(const json_t *request, GError **error)
{
	g_autoptr(GpuSettings) settings = g_new0(GpuSettings, 1);

	settings->compiler = find(request, NULL, "HipCompiler").text;
	if (!parse_targets(settings, request, error) || !parse_exceptions(settings, request, error) ||
	    !parse_test(settings, request, error))
		return NULL;
	return g_steal_pointer(&settings);
}

void gpu_settings_free(GpuSettings *settings)
{
	g_strfreev(settings->targets);
	g_strfreev(settings->exceptions);
	g_strfreev(settings->machine_exceptions);
	g_strfreev(settings->test_prefix);
	g_strfreev(settings->test_depends);
	g_free(settings);
}

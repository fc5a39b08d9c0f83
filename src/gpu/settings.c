#include "gpu/settings.h"

#include "base/settings.h"
#include "inspect/target.h"
#include "model/options.h"

enum {
	DEFAULT_TEST_TIMEOUT = 10 * 60
};

static bool parse_targets(GpuSettings *settings, const Options *options, const json_t *request,
			  GError **error)
{
	bool is_set = options->gpu_targets && !g_str_equal(options->gpu_targets, "none");

	settings->targets = is_set ? target_list_parse(options->gpu_targets, error) : g_new0(char *, 1);
	if (!settings->targets)
		return option_blame(request, "gpu_targets", error);
	settings->needs_code = is_set && !option_is_from_profile(request, "gpu_targets");
	if (!options->gpu_code || settings_parse_flag(options->gpu_code, &settings->needs_code))
		return true;
	error_set(error, ERROR_INPUT, "'%s' is neither yes nor no", options->gpu_code);
	return option_blame(request, "gpu_code", error);
}

static bool parse_exceptions(GpuSettings *settings, const Options *options, const json_t *request,
			     GError **error)
{
	settings->exceptions = g_strdupv(options->gpu_exceptions);
	settings->machine_exceptions = g_strdupv(options->machine_exceptions);
	return exceptions_validate((const char *const *)settings->exceptions, error) ||
	       option_blame(request, "gpu_exceptions", error);
}

static bool parse_test(GpuSettings *settings, const Options *options, const json_t *request, GError **error)
{
	const char *prefix = options->gpu_test_prefix, *timeout = options->gpu_test_timeout;

	settings->loads = true;
	if (options->gpu_load && !settings_parse_flag(options->gpu_load, &settings->loads)) {
		error_set(error, ERROR_INPUT, "'%s' is neither yes nor no", options->gpu_load);
		return option_blame(request, "gpu_load", error);
	}
	settings->needs_gpu = options->require_gpu;
	settings->test_host = options->gpu_host;
	settings->test_depends = g_strdupv(options->gpu_test_depends);
	if (!prefix || !*prefix)
		settings->test_prefix = g_new0(char *, 1);
	else if (!g_shell_parse_argv(prefix, NULL, &settings->test_prefix, error))
		return option_blame(request, "gpu_test_prefix", error);

	settings->test_timeout = DEFAULT_TEST_TIMEOUT;
	if (!timeout || (settings_parse_duration(timeout, &settings->test_timeout) &&
			 settings->test_timeout > 0 && settings->test_timeout <= G_MAXINT))
		return true;
	error_set(error, ERROR_INPUT, "'%s' is no time limit\nGive a time such as 90, 15m or 2h.", timeout);
	return option_blame(request, "gpu_test_timeout", error);
}

GpuSettings *gpu_settings_parse(const json_t *request, GError **error)
{
	g_autoptr(GpuSettings) settings = g_new0(GpuSettings, 1);
	g_auto(Options) options = options_resolve(request);

	settings->compiler = options.hip_compiler;
	if (!parse_targets(settings, &options, request, error) ||
	    !parse_exceptions(settings, &options, request, error) ||
	    !parse_test(settings, &options, request, error))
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

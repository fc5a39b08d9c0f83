#include "cli/commands.h"

#include "cli/view/print.h"
#include "cli/view/results.h"
#include "driver/host/host.h"
#include "driver/host/maintenance.h"

static bool install(Host *host, GError **error)
{
	g_autoptr(Console) console = console_new(stderr);
	char *path = agent_install(host, console_reporter(console), error);

	console_settle(console);
	g_free(host->agent_path);
	host->agent_path = path;
	return path && host_file_check(host->name, host->destination, path, error);
}

static int host_add(char **argv, GError **error)
{
	const Usage usage = { "NAME DEST", "Probes the ssh destination DEST, and records it as NAME." };
	gboolean installs = FALSE;
	const GOptionEntry entries[] = {
		FLAG_OPTION("install", 0, installs, "First put this pkgferry into your home there"),
		{ NULL },
	};
	g_auto(ExamineOptions) options = { 0 };
	g_auto(GStrv) operands = options_parse_examine(argv, &usage, entries, &options, error);

	if (!operands || !host_file_check(operands[0], operands[1], options.agent_path, error))
		return ERROR_INPUT;
	if (installs && options.agent_path)
		return error_set(error, ERROR_INPUT,
				 "--install chooses the agent's path itself\nLeave out --agent-path.");
	g_autoptr(json_t) call = examine_call(options.profile, options.arch, error);
	g_autoptr(Host) host = call ? host_find(operands[0], options.agent_path, error) : NULL;
	if (!host)
		return ERROR_INPUT;
	g_free(host->destination);
	host->destination = g_strdup(operands[1]);

	g_autoptr(json_t) report = !installs || install(host, error) ? examine_host(host, call, error) : NULL;
	if (!report || !host_file_save(host, error))
		return ERROR_HOST;
	g_autoptr(json_t) reports = json_pack("[O]", report);
	if (!options.json)
		examine_show(report);
	fflush(stdout);
	print(stderr, HEADING(GREEN, "Recorded %s; build there with -H %s"), host->name, host->name);
	return examine_finish(reports, options.json);
}

static int host_list(char **argv, GError **error)
{
	const Usage usage = { "", "Lists the hosts in hosts.conf, without connecting." };
	gboolean as_json = FALSE;
	const GOptionEntry entries[] = {
		JSON_OPTION(as_json),
		{ NULL },
	};
	g_auto(GStrv) operands = options_parse(argv, &usage, entries, NULL, error);
	g_auto(GStrv) names = operands ? host_list_names(error) : NULL;
	g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
	g_autoptr(json_t) document = json_pack("{s[]}", "hosts");

	if (!names)
		return ERROR_INPUT;
	g_ptr_array_add(rows,
			g_strdupv((char **)STRINGS("NAME", "DESTINATION", "AGENT", "GPUS", "SETTINGS")));
	for (char **name = names; *name; name++) {
		g_autoptr(Host) host = host_find(*name, NULL, error);
		if (!host)
			return ERROR_INPUT;
		g_autoptr(json_t) gpus = examine_last_gpus(*name);
		g_ptr_array_add(rows, host_table_row(*name, host, gpus));
		json_array_append_new(document_array(document, "hosts"),
				      json_pack("{ss ss? ss? sO sO?}", "name", *name, "destination",
						host->destination, "agent_path", host->agent_path, "settings",
						host->settings, "gpus", gpus));
	}
	if (as_json)
		print_json(document);
	else if (*names)
		print_table(stdout, rows);
	else
		print(stderr, "No host is recorded. Add one with 'pkgferry host add NAME DEST'.\n");
	return 0;
}

static int host_check(char **argv, GError **error)
{
	const Usage usage = { "[HOST...]", "Tries whether these hosts, or all recorded ones, can build." };
	g_auto(ExamineOptions) options = { 0 };
	g_auto(GStrv) operands = options_parse_examine(argv, &usage, NULL, &options, error);
	g_autoptr(json_t) call = operands ? examine_call(options.profile, options.arch, error) : NULL;
	g_auto(GStrv) names = !call ? NULL : *operands ? g_strdupv(operands) : host_list_names(error);
	g_autoptr(json_t) reports = json_array();

	if (!names)
		return ERROR_INPUT;
	if (!*names)
		return error_set(
			error, ERROR_INPUT,
			"no host is recorded\nName one, or check this machine with 'pkgferry doctor'.");
	for (char **name = names; *name; name++) {
		g_autoptr(GError) fault = NULL;
		g_autoptr(Host) host = host_find(*name, options.agent_path, error);
		if (!host)
			return ERROR_INPUT;
		json_t *report = examine_host(host, call, &fault);
		if (!report) {
			print_error(fault->message);
			report = json_object();
			examined_name_set(report, *name);
			examined_error_set(report, fault->message);
		} else if (!options.json) {
			examine_show(report);
		}
		json_array_append_new(reports, report);
	}
	return examine_finish(reports, options.json);
}

int cmd_host(char **argv, GError **error)
{
	static const Command commands[] = {
		{ "add", "Probe a host and record it under a name", host_add },
		{ "list", "List the recorded hosts", host_list },
		{ "check", "Try whether hosts can build, and name each fix", host_check },
		{ NULL },
	};

	return options_dispatch(&(CommandGroup){ commands, .has_footer = true }, *argv, argv + 1, error);
}

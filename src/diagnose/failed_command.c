/* The command that make or ninja reports as failed. */
#include <string.h>

#include "diagnose/diagnoser.h"

enum {
	COMMAND_REACH = 2000,  /* lines */
	COMMAND_LIMIT = 16000, /* a longer one may have been cut by the window */
};

static char *group(const GMatchInfo *match, int number)
{
	char *text = g_match_info_fetch(match, number);

	if (text && !*text)
		g_clear_pointer(&text, g_free);
	return text;
}

static void set_text(json_t *command, const Window *window, Slice line)
{
	line = line_without_tags(window_content(window, line));
	if (window->joined || slice_size(line) >= COMMAND_LIMIT)
		return;
	g_autofree char *text = slice_text(line, COMMAND_LIMIT);
	document_set_string(command, "text", text);
}

/* make echoes a command before it runs it, unless told to be silent. */
static void find_echo(json_t *command, Window *window, Slice line, const char *target)
{
	g_autofree char *output = g_strconcat(" -o ", target, " ", NULL);

	for (int i = 0; i < COMMAND_REACH && window_previous_line(window, &line); i++) {
		Slice content = window_content(window, line);
		g_autofree char *text = g_strdup_printf("%.*s ", (int)slice_size(content), content.start);
		if (strstr(text, output) && !strstr(text, "libtool: ")) {
			set_text(command, window, line);
			return;
		}
	}
}

static json_t *read_make(Diagnoser *diagnoser, Slice line, const GMatchInfo *match)
{
	g_autofree char *depth = group(match, 1);
	g_autofree char *makefile = group(match, 2);
	g_autofree char *target = group(match, 3);
	guint64 index = depth ? g_ascii_strtoull(depth, NULL, 10) : 0;
	json_t *command = json_pack("{ss}", "tool", "make");

	document_set_string(command, "target", target);
	if (g_strcmp0(makefile, "<builtin>") != 0)
		document_set_string(command, "makefile", makefile);
	document_set_string(command, "folder", index < SCAN_MAKE_DEPTH ? diagnoser->folders[index] : NULL);
	find_echo(command, &diagnoser->window, line, target);
	return command;
}

static json_t *read_ninja(Diagnoser *diagnoser, Slice line, const GMatchInfo *match)
{
	g_autofree char *target = group(match, 1);
	json_t *command = json_pack("{ss}", "tool", "ninja");

	document_set_string(command, "target", target);
	document_set_string(command, "folder", diagnoser->folders[0]);
	if (window_next_line(&diagnoser->window, &line))
		set_text(command, &diagnoser->window, line);
	return command;
}

json_t *failed_command_read(Diagnoser *diagnoser, Slice line)
{
	g_autoptr(GRegex) make =
		g_regex_new("make(?:\\[(\\d+)\\])?: \\*\\*\\* \\[(?:([^\\s:]+)(?::\\d+)?: )?([^\\]]+)\\]",
			    G_REGEX_RAW, 0, NULL);
	g_autoptr(GRegex) ninja = g_regex_new("^FAILED: (?:\\[code=\\d+\\] )?(\\S+)", G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	Slice content = line_without_tags(window_content(&diagnoser->window, line));

	if (slice_match(content, make, &match))
		return read_make(diagnoser, line, match);
	return slice_match(content, ninja, &match) ? read_ninja(diagnoser, line, match) : NULL;
}

/* The few lines of a log that are shown with a diagnosis. */
#include <string.h>

#include "diagnose/diagnoser.h"

enum {
	FOLLOWING_LINES = 4,
	LIKELY_LINES = 6,
	LIKELY_REACH = 60,
	LAST_LINES = 3,	 /* the lines just before a failure are shown whatever they say */
	MESSAGE_GAP = 8, /* error lines this close together tell of one failure */
	EXCERPT_WIDTH = 300,
};

static json_t *numbered(const Window *window, Slice line)
{
	g_autofree char *text = slice_text(window_content(window, line), EXCERPT_WIDTH);

	return json_pack("{sI so}", "line", (json_int_t)window_number_at(window, line.start), "text",
			 document_new_string(text));
}

static bool is_blank(const Window *window, Slice line)
{
	return slice_size(line_without_tags(window_content(window, line))) == 0;
}

static bool is_indented(const Window *window, Slice line)
{
	const char *content = window_content(window, line).start;
	int least = window->stamped ? 2 : 1;

	return content - line.start >= least && g_ascii_isspace(content[-least]) &&
	       g_ascii_isspace(content[-1]);
}

json_t *excerpt_following(Window *window, Slice line)
{
	json_t *lines = json_array();

	for (int i = 0; i < 2 * FOLLOWING_LINES && json_array_size(lines) < FOLLOWING_LINES; i++) {
		if (!window_next_line(window, &line))
			break;
		if (is_blank(window, line))
			continue;
		if (!is_indented(window, line))
			break;
		json_array_append_new(lines, numbered(window, line));
	}
	return lines;
}

typedef enum {
	SOUNDS_HARMLESS,
	SOUNDS_BAD,
	SAYS_ERROR,
} Sound;

#define ERROR_WORDS                                                                                          \
	"(?i)(?:^|[\\s:\\[(|>])(?:error|fatal|panic)(?:\\[\\w+\\]| \\w*\\d+)?(?:: "                          \
	"+\\S|[!\\]])|(?-i)^(?:E:|ERROR|FATAL|Error)\\s|: \\*\\*\\* [^\\[]"
#define BAD_WORDS                                                                                            \
	"(?i)\\b(?:errors?|fail(?:s|ed|ure)?|fatal|cannot|can.t|could ?n.t|could not|unable|not found|no "   \
	"such|denied|abort\\w*|invalid|missing|refus\\w+|unsupported|unknown|unrecogni[sz]ed|unexpected|"    \
	"not (?:a|permitted|allowed|supported|empty)|does not|(?:file|already) "                             \
	"exists|unterminated|unbound)\\b(?![./_-]\\w)"

static Sound listen(const Rules *rules, Slice line, const GRegex *error, const GRegex *bad)
{
	line = line_without_tags(line);
	line.end = line.start + MIN(slice_size(line), EXCERPT_WIDTH);
	if (memmem(line.start, slice_size(line), " -o ", 4) || slice_match(line, rules->ignore, NULL))
		return SOUNDS_HARMLESS;
	return slice_match(line, error, NULL) ? SAYS_ERROR
	       : slice_match(line, bad, NULL) ? SOUNDS_BAD
					      : SOUNDS_HARMLESS;
}

/* The key line is the first of the last group of error lines, or else of the last lines that sound bad. */
json_t *excerpt_likeliest(Diagnoser *diagnoser, Slice line)
{
	g_autoptr(GRegex) error = slice_regex(ERROR_WORDS), bad = slice_regex(BAD_WORDS);
	Window *window = &diagnoser->window;
	json_t *lines = json_array(), *key = NULL;
	Sound loudest = SOUNDS_HARMLESS;

	for (int i = 0, key_at = 0; i < LIKELY_REACH; i++) {
		Slice content = window_content(window, line);
		Sound sound = listen(diagnoser->rules, content, error, bad);
		/* Once a command has failed, the last line is the one that says so, and seldom why. */
		bool tells_why = i || !findings_have_failure(diagnoser->findings) ||
				 memmem(content.start, slice_size(content), "  Stop.", strlen("  Stop."));
		bool is_key = sound && tells_why &&
			      ((sound > loudest && (!key || i - key_at <= MESSAGE_GAP)) ||
			       (sound == loudest && i - key_at <= (sound == SAYS_ERROR ? MESSAGE_GAP : 1)));
		size_t count = json_array_size(lines);
		if (!is_blank(window, line) && (is_key || count < (sound ? LIKELY_LINES : LAST_LINES))) {
			json_array_insert_new(lines, 0, numbered(window, line));
			if (count == LIKELY_LINES)
				json_array_remove(lines, 1);
		}
		if (is_key) {
			key = json_array_get(lines, 0);
			loudest = sound;
			key_at = i;
		}
		if (memmem(content.start, slice_size(content), "==> Starting ", strlen("==> Starting ")) ||
		    !window_previous_line(window, &line))
			break;
	}
	if (key)
		json_object_set_new(key, "key", json_boolean(loudest == SAYS_ERROR));
	return lines;
}

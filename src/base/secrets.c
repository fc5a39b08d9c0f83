#include "base/secrets.h"

#include <string.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/settings.h"

#define URL_MARK "://"
#define SPACE " \t\r\n"
#define SECRET_KEY_PATTERN "token|key|secret|sig|auth|pass|pwd|cred|session|jwt"

enum {
	URL_LIMIT = 16 * 1024,
	/* A shorter secret that stands alone cannot be told from other text. */
	LONE_LEAST = 6,
	SWITCH_MOST = 12, /* the letters of a query such as "?signed", which has no value */
};

typedef struct {
	size_t size;
	size_t kept; /* how much of its start is shown */
	char text[];
} Known;

struct Secrets {
	GSList *by_first_byte[256]; /* of Known, the longest first */
	GHashTable *texts;
};

/* A secret, and in a query the item that it ends, from its '?' or '&' on. */
typedef void Visit(const char *item, const char *start, const char *end, void *data);

static const char *find_any(const char *at, const char *end, const char *bytes)
{
	while (at < end && !strchr(bytes, *at))
		at++;
	return at;
}

static bool is_word(const char *start, const char *end, const char *word)
{
	return (size_t)(end - start) == strlen(word) && memcmp(start, word, end - start) == 0;
}

static bool consists_of(const char *at, const char *end, const char *bytes)
{
	while (at < end && *at && strchr(bytes, *at))
		at++;
	return at == end;
}

static const char *url_end(const char *start, const char *end)
{
	const char *at = start;

	while (at < end && at - start < URL_LIMIT && !g_ascii_iscntrl(*at) && !strchr(" \"<>`", *at) &&
	       (*at != '\'' || (at + 1 < end && g_ascii_isalnum(at[1]))))
		at++;
	return at;
}

/* The '@' that ends the user and the password, or NULL. A password may have any character in it. */
static const char *credentials_end(const char *start, const char *end)
{
	const char *limit = start + MIN(end - start, URL_LIMIT);
	const char *colon = find_any(start, limit, SPACE ":/?#[\"");
	bool has_colon = colon < limit && *colon == ':';
	const char *path = has_colon ? find_any(colon, limit, SPACE "/") : colon;
	const char *sign = memrchr(start, '@', path - start);

	/* Digits after the colon are a port. */
	if (sign || !has_colon || consists_of(colon + 1, find_any(colon, path, "?#\"'"), G_CSET_DIGITS))
		return sign;
	sign = find_any(path, limit, SPACE "@");
	return sign < limit && *sign == '@' ? sign : NULL;
}

/* Where there is no real password, the user is a token. */
static void visit_credentials(const char *start, const char *sign, Visit *visit, void *data)
{
	const char *colon = find_any(start, sign, ":");

	if (colon + 1 < sign && !is_word(colon + 1, sign, "x-oauth-basic"))
		visit(NULL, colon + 1, sign, data);
	else if (start < colon && !is_word(start, colon, "git") && !is_word(start, colon, "anonymous"))
		visit(NULL, start, colon, data);
}

static void visit_query(const char *item, const char *end, Visit *visit, void *data)
{
	for (const char *next; item < end; item = next) {
		next = find_any(item + 1, end, "&");
		const char *equals = find_any(item, next, "=");
		bool has_key = !consists_of(equals, next, "=");
		if (has_key)
			visit(item, equals + 1, next, data);
		else if (equals - item > SWITCH_MOST + 1 || !consists_of(item + 1, equals, G_CSET_a_2_z "_"))
			visit(item, item + 1, next, data);
	}
}

static void visit_urls(const char *text, size_t size, Visit *visit, void *data)
{
	const char *end = text + size;

	for (const char *at = text; (at = memmem(at, end - at, URL_MARK, strlen(URL_MARK)));) {
		bool is_ssh = at - text >= 3 && memcmp(at - 3, "ssh", 3) == 0;
		at += strlen(URL_MARK);
		const char *sign = credentials_end(at, end);
		if (sign && (!is_ssh || memchr(at, ':', sign - at)))
			visit_credentials(at, sign, visit, data);
		at = sign ?: at;
		const char *inner = memmem(at, MIN(end - at, URL_LIMIT), URL_MARK, strlen(URL_MARK));
		const char *query = find_any(at, url_end(at, inner ?: end), "?");
		if (query == end || *query != '?')
			continue;
		at = find_any(query, url_end(query, end), "#");
		/* These belong to the sentence around it. */
		while (at > query + 1 && strchr(".,:;)", at[-1]))
			at--;
		visit_query(query, at, visit, data);
	}
}

Secrets *secrets_new(void)
{
	Secrets *known = g_new0(Secrets, 1);

	known->texts = g_hash_table_new(g_str_hash, g_str_equal);
	return known;
}

void secrets_free(Secrets *known)
{
	for (size_t i = 0; i < G_N_ELEMENTS(known->by_first_byte); i++)
		g_slist_free_full(known->by_first_byte[i], g_free);
	g_hash_table_unref(known->texts);
	g_free(known);
}

static int longest_first(const void *one, const void *other)
{
	return (int)((const Known *)other)->size - (int)((const Known *)one)->size;
}

static void add_known(Secrets *known, const char *text, size_t size, size_t kept)
{
	g_autofree Known *secret = g_malloc0(sizeof(Known) + size + 1);
	GSList **list = &known->by_first_byte[(guchar)*text];

	secret->size = size;
	secret->kept = kept;
	memcpy(secret->text, text, size);
	if (g_hash_table_contains(known->texts, secret->text))
		return;
	g_hash_table_add(known->texts, secret->text);
	*list = g_slist_insert_sorted(*list, g_steal_pointer(&secret), longest_first);
}

/* Most values, such as a version or a file's name, are too common in a log to be hidden without their key. */
static void learn_one(const char *item, const char *start, const char *end, void *known)
{
	g_autofree char *key = item ? g_strndup(item, start - item) : NULL;
	g_autofree char *decoded = g_uri_unescape_segment(start, end, NULL);

	if (is_word(start, end, SECRETS_MASK))
		return;
	if (item)
		add_known(known, item, end - item, start - item);
	if (key && !g_regex_match_simple(SECRET_KEY_PATTERN, key, G_REGEX_CASELESS | G_REGEX_RAW, 0))
		return;
	if (end - start >= LONE_LEAST)
		add_known(known, start, end - start, 0);
	if (decoded && strlen(decoded) >= LONE_LEAST)
		add_known(known, decoded, strlen(decoded), 0);
}

void secrets_learn(Secrets *known, const char *text)
{
	visit_urls(text, strlen(text), learn_one, known);
}

/* With `partly`, the data may end within it. */
static const Known *known_at(const Secrets *known, const char *at, const char *end, bool partly)
{
	for (const GSList *link = known->by_first_byte[(guchar)*at]; link; link = link->next) {
		const Known *secret = link->data;
		size_t size = MIN(secret->size, (size_t)(end - at));
		if ((partly || size == secret->size) && memcmp(at, secret->text, size) == 0)
			return secret;
	}
	return NULL;
}

typedef struct {
	GString *shown;
	const char *copied; /* up to here */
} Copy;

static void mask_one(const char *item G_GNUC_UNUSED, const char *start, const char *end, void *data)
{
	Copy *copy = data;

	g_string_append_len(copy->shown, copy->copied, start - copy->copied);
	g_string_append(copy->shown, SECRETS_MASK);
	copy->copied = end;
}

static void append_without_known(const Secrets *known, const char *at, const char *end, GString *shown)
{
	Copy copy = { shown, at };

	while (at < end) {
		const Known *secret =
			known->by_first_byte[(guchar)*at] ? known_at(known, at, end, false) : NULL;
		if (secret)
			mask_one(NULL, at + secret->kept, at + secret->size, &copy);
		at += secret ? secret->size : 1;
	}
	g_string_append_len(shown, copy.copied, end - copy.copied);
}

static bool knows_any(const Secrets *known)
{
	return known && g_hash_table_size(known->texts);
}

static void append_hidden(const Secrets *known, const char *data, size_t size, GString *shown)
{
	g_autoptr(GString) half = knows_any(known) ? g_string_sized_new(size) : NULL;
	Copy copy = { half ?: shown, data };

	visit_urls(data, size, mask_one, &copy);
	g_string_append_len(copy.shown, copy.copied, data + size - copy.copied);
	if (half)
		append_without_known(known, half->str, half->str + half->len, shown);
}

static size_t settled_size(const Secrets *known, const char *data, size_t size)
{
	const char *end = data + size, *word = end;

	while (word > data && end - word < URL_LIMIT && !strchr(SPACE, word[-1]))
		word--;
	for (const char *at = word; at < end; at++)
		if ((*at == ':' && memcmp(at, URL_MARK, MIN(strlen(URL_MARK), (size_t)(end - at))) == 0) ||
		    (known && known_at(known, at, end, true)))
			return (end - word < URL_LIMIT ? word : at) - data;
	return size;
}

void secrets_filter(const Secrets *known, GString *waiting, const char *data, size_t size, GString *shown)
{
	g_string_append_len(waiting, data, (gssize)size);
	size_t settled = size ? settled_size(known, waiting->str, waiting->len) : waiting->len;
	append_hidden(known, waiting->str, settled, shown);
	g_string_erase(waiting, 0, (gssize)settled);
}

bool secrets_copy(const Secrets *known, int from, int to)
{
	g_autoptr(GString) waiting = g_string_new(NULL);
	char block[64 * 1024];

	for (ssize_t count = 1; count > 0;) {
		g_autoptr(GString) shown = g_string_new(NULL);
		if ((count = TEMP_FAILURE_RETRY(read(from, block, sizeof(block)))) < 0)
			return false;
		secrets_filter(known, waiting, block, count, shown);
		if (!fd_write_all(to, shown->str, shown->len))
			return false;
	}
	return true;
}

char *secrets_hide(const Secrets *known, const char *text)
{
	GString *shown = g_string_new(NULL);

	append_hidden(known, text, strlen(text), shown);
	return g_string_free(shown, false);
}

char *secrets_hide_in_name(const char *name)
{
	const char *end = name + strlen(name);
	const char *query = find_any(name, end, strchr(name, '=') ? "?&" : "?");
	Copy copy = { g_string_new(NULL), name };

	visit_query(query, end, mask_one, &copy);
	return g_string_free(g_string_append(copy.shown, copy.copied), false);
}

static void note_one(const char *item G_GNUC_UNUSED, const char *start G_GNUC_UNUSED,
		     const char *end G_GNUC_UNUSED, void *found)
{
	*(bool *)found = true;
}

bool secrets_may_hold(const char *data, size_t size)
{
	static const char settings[] = "(?:token|secret|passw(?:or)?d|_pass|_pw|(?:api|access|secret|private)"
				       "_?key|credentials?|[?&](?:key|sig|auth))=\\\\?[\"']?[^\\s\"'$(]{4}|"
				       "\\bauthorization: |PRIVATE KEY( BLOCK)?-----";
	bool found = size > G_MAXINT;

	if (!found)
		visit_urls(data, size, note_one, &found);
	g_autoptr(GRegex) regex = g_regex_new(settings, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
	return found || g_regex_match_full(regex, data, (gssize)size, 0, 0, NULL, NULL);
}

bool secrets_are_hidden(const char *url)
{
	return strstr(url, URL_MARK) && strstr(url, SECRETS_MASK);
}

static void each_string(json_t *value, void (*visit)(json_t *string, void *known), void *known)
{
	const char *key;
	json_t *member;

	if (json_is_string(value))
		visit(value, known);
	document_each(element, value)
		each_string(element, visit, known);
	json_object_foreach(value, key, member)
		each_string(member, visit, known);
}

static void learn_string(json_t *string, void *known)
{
	secrets_learn(known, json_string_value(string));
}

void secrets_learn_document(Secrets *known, const json_t *document)
{
	each_string((json_t *)document, learn_string, known);
}

static void hide_string(json_t *string, void *known)
{
	if (!knows_any(known) && !strstr(json_string_value(string), URL_MARK))
		return;
	g_autofree char *shown = secrets_hide(known, json_string_value(string));
	g_autofree char *valid = g_utf8_make_valid(shown, -1);
	json_string_set(string, valid);
}

json_t *secrets_hide_document(const Secrets *known, const json_t *document)
{
	json_t *copy = json_deep_copy(document);

	each_string(copy, hide_string, (void *)known);
	return copy;
}

/* A note that cannot be written only makes a later replay miss that mirror. */
static void restore_string(json_t *string, void *known)
{
	const char *text = json_string_value(string);
	g_autofree char *shown = secrets_hide(known, text);
	g_autofree char *name = digest_of_data(shown, strlen(shown));
	g_autofree char *path = paths_state("addresses", name, NULL);
	g_autofree char *folder = g_path_get_dirname(path);
	g_autofree char *noted =
		secrets_are_hidden(shown) ? file_read(path, SETTINGS_SIZE_LIMIT, NULL, NULL) : NULL;

	if (g_str_equal(shown, text))
		json_string_set(string, noted ?: shown);
	else if (g_strcmp0(noted, text) != 0 && folder_make(folder, NULL))
		file_write(path, text, -1, 0600, NULL);
}

void secrets_restore(json_t *value)
{
	each_string(value, restore_string, NULL);
}

#include <stdint.h>
#include <string.h>

#include "base/secrets.h"

#define PASSWORD "Xq7vLm2pZw"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static GString *filter_in_pieces(const Secrets *known, const GString *log, size_t piece)
{
	g_autoptr(GString) waiting = g_string_new(NULL);
	GString *shown = g_string_new(NULL);

	for (size_t at = 0; at < log->len; at += piece)
		secrets_filter(known, waiting, log->str + at, MIN(piece, log->len - at), shown);
	secrets_filter(known, waiting, "", 0, shown);
	g_assert_cmpuint(waiting->len, ==, 0);
	return shown;
}

/* No text around a known password, and no cut of the log, lets it through. */
static void check_password_within(const char *data, size_t size)
{
	g_autoptr(Secrets) known = secrets_new();
	g_autoptr(GString) log = g_string_new_len(data, (gssize)size);

	secrets_learn(known, "https://porter:" PASSWORD "@example.org/");
	g_string_insert(log, (gssize)size / 2, PASSWORD);
	g_autoptr(GString) shown = filter_in_pieces(known, log, 1 + size % 17);
	g_assert_null(memmem(shown->str, shown->len, PASSWORD, strlen(PASSWORD)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *bytes = size ? (const char *)data : "";
	g_autofree char *text = g_strndup(bytes, size);
	g_autoptr(Secrets) known = secrets_new();
	g_autofree char *plain = secrets_hide(NULL, text);

	g_assert_true(g_str_equal(plain, text) || secrets_may_hold(text, strlen(text)));
	secrets_learn(known, text);
	g_free(secrets_hide(known, text));
	g_free(secrets_hide_in_name(text));
	check_password_within(bytes, size);
	return 0;
}

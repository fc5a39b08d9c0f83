#include <string.h>

#include "base/secrets.h"

static const char *const samples[][2] = {
	{ "get https://me:pw@host/f now", "get https://me:***@host/f now" },
	{ "ftp://me:p@s?s#'w@host", "ftp://me:***@host" },
	{ "https://me:a/b@host/f", "https://me:***@host/f" },
	{ "https://me@mail.org:pw@host/f", "https://me@mail.org:***@host/f" },
	{ "'https://token@host/a.git'", "'https://***@host/a.git'" },
	{ "https://token:x-oauth-basic@host", "https://***:x-oauth-basic@host" },
	{ "(http://h/f?a=1&b=&c=x=#part).", "(http://h/f?a=***&b=&c=***#part)." },
	{ "http://h/f?0a1b2c: status 404", "http://h/f?***: status 404" },
	{ "http://h/f?dG9rZW4=", "http://h/f?***" },
	{ "http://h/?u=http://me:pw@i/f", "http://h/?u=***" },
	{ "http://h/a,http://me:pw@i/f?a=1", "http://h/a,http://me:***@i/f?a=***" },
	{ "Found f.tar?v=12&token=sesame1, sesame1 and 12", "Found f.tar?v=***&token=***, *** and 12" },
	{ "git+ssh://porter@host/a.git?signed#tag=v1" },
	{ "https://git@host:8080/@scope/a http://[::1]:80/a@b" },
	{ "what? a=b, file:///a/b and ://" },
};

/* However a stream is cut. */
static void test_hiding(void)
{
	g_autoptr(Secrets) known = secrets_new();

	secrets_learn(known, "source = http://host/f.tar?v=12&token=sesame1\n");
	for (size_t i = 0; i < G_N_ELEMENTS(samples); i++) {
		const char *text = samples[i][0], *expected = samples[i][1] ?: text;
		g_autofree char *once = secrets_hide(known, text);
		g_autofree char *twice = secrets_hide(known, once);
		g_autoptr(GString) waiting = g_string_new(NULL);
		g_autoptr(GString) shown = g_string_new(NULL);

		g_assert_cmpstr(once, ==, expected);
		g_assert_cmpstr(twice, ==, expected);
		for (size_t at = 0; at <= strlen(text); at++)
			secrets_filter(known, waiting, text + at, text[at] != '\0', shown);
		if (!strstr(text, "ssh://"))
			g_assert_cmpstr(shown->str, ==, expected);
	}
}

static void test_any_bytes(void)
{
	static const char *const pieces[] = { "://", ":", "/", "@", "?", "&", "=",
					      "#",   "'", " ", "a", "1", "",  "\xff" };
	g_autoptr(GRand) chance = g_rand_new_with_seed(1);

	for (int round = 0; round < 20000; round++) {
		g_autoptr(GString) text = g_string_new(NULL);
		g_autoptr(GString) waiting = g_string_new(NULL);
		g_autoptr(GString) shown = g_string_new(NULL);
		g_autoptr(Secrets) known = secrets_new();

		for (int count = g_rand_int_range(chance, 1, 12); count; count--) {
			const char *piece = pieces[g_rand_int_range(chance, 0, G_N_ELEMENTS(pieces))];
			g_string_append_len(text, piece, MAX(strlen(piece), 1));
		}
		secrets_learn(known, text->str);
		g_string_append(text, " http://me:sesame@host");
		secrets_filter(known, waiting, text->str, text->len, shown);
		secrets_filter(known, waiting, "", 0, shown);
		g_assert_null(memmem(shown->str, shown->len, "sesame", strlen("sesame")));
		g_assert_cmpmem(shown->str + shown->len - strlen("***@host"), 8, "***@host", 8);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/secrets/hiding", test_hiding);
	g_test_add_func("/secrets/any-bytes", test_any_bytes);
	return g_test_run();
}

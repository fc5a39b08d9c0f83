#include <string.h>

#include "base/child.h"
#include "base/files.h"
#include "model/record.h"
#include "model/request.h"
#include "wire_properties.h"

enum {
	ROUNDS = 2000
};

/* Tries a fuzz seed with a few bytes changed, added or taken out. */
static void try_damaged(Property *property, const char *seed)
{
	static const char bytes[] = "/.-@\\\"09aDJ \n\033\377";
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	size_t size;
	g_autofree char *sound = file_read(seed, RECORD_SIZE_LIMIT, &size, NULL);

	g_assert_nonnull(sound);
	for (int round = 0; round < ROUNDS; round++) {
		g_autoptr(GString) text = g_string_new_len(sound, (gssize)size);
		for (int left = round % 3 + (round > 0); left > 0; left--) {
			int at = g_rand_int_range(random, 0, (int)text->len);
			if (g_rand_boolean(random))
				g_string_erase(text, at, 1);
			if (g_rand_boolean(random))
				g_string_insert_c(text, at,
						  bytes[g_rand_int_range(random, 0, sizeof(bytes))]);
		}
		property((const uint8_t *)text->str, text->len);
	}
}

static void test_frames(void)
{
	try_damaged(property_wire, "tests/fuzz/seeds/wire/answer");
}

static void test_records(void)
{
	g_autoptr(json_t) sound = record_load("tests/fuzz/seeds/record/failed", NULL);

	g_assert_nonnull(sound);
	try_damaged(property_record, "tests/fuzz/seeds/record/failed");
}

static void test_requests(void)
{
	g_autoptr(json_t) request = document_load("tests/fuzz/seeds/request/build", REQUEST_SIZE_LIMIT, NULL);

	g_assert_true(request_validate(request, NULL));
	try_damaged(property_request, "tests/fuzz/seeds/request/build");
	for (const char *const *name = STRINGS("-a", ".a", "a/b", ""); *name; name++) {
		request_name_set(request, *name);
		g_assert_false(request_validate(request, NULL));
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/wire/frames", test_frames);
	g_test_add_func("/wire/records", test_records);
	g_test_add_func("/wire/requests", test_requests);
	return g_test_run();
}

#include "diagnose/keywords.h"

#include <stdint.h>
#include <string.h>

/* Each keyword is filed under the hash of its rarest four bytes. A search hashes every four bytes of the
 * text; the steps do not depend on each other, so the processor overlaps them. */
enum {
	HASH_BITS = 18,
	BUCKET_BITS = 14,
};

typedef struct {
	char *word;
	size_t size;
	size_t anchor; /* where its four bytes are */
	bool any_case;
	guint id;
	guint next; /* in the same bucket, counted from 1 */
} Keyword;

struct Keywords {
	GArray *words;
	uint8_t taken[1 << HASH_BITS];
	guint buckets[1 << BUCKET_BITS];
};

Keywords *keywords_new(void)
{
	Keywords *keywords = g_new0(Keywords, 1);

	keywords->words = g_array_new(false, false, sizeof(Keyword));
	return keywords;
}

void keywords_free(Keywords *keywords)
{
	for (guint i = 0; i < keywords->words->len; i++)
		g_free(g_array_index(keywords->words, Keyword, i).word);
	g_array_unref(keywords->words);
	g_free(keywords);
}

static inline uint32_t hash_at(const char *text)
{
	uint32_t bytes;

	memcpy(&bytes, text, sizeof(bytes));
	return ((bytes | 0x20202020) * 0x9e3779b1) >> (32 - HASH_BITS);
}

static size_t rarest_anchor(const char *word)
{
	static const char commonest_first[] = "eriocltsnad/-.upm_bfgwh0123456789 :";
	size_t best = 0, best_rarity = 0;

	for (size_t at = 0; at + KEYWORD_LEAST <= strlen(word); at++) {
		size_t rarity = 0;
		for (size_t i = 0; i < KEYWORD_LEAST; i++)
			rarity += strchrnul(commonest_first, g_ascii_tolower(word[at + i])) - commonest_first;
		if (rarity > best_rarity) {
			best = at;
			best_rarity = rarity;
		}
	}
	return best;
}

void keywords_add(Keywords *keywords, const char *word, bool any_case, guint id)
{
	Keyword keyword = { any_case ? g_ascii_strdown(word, -1) : g_strdup(word), strlen(word),
			    rarest_anchor(word), any_case, id };
	uint32_t hash = hash_at(word + keyword.anchor);

	keyword.next = keywords->buckets[hash % (1 << BUCKET_BITS)];
	g_array_append_val(keywords->words, keyword);
	keywords->buckets[hash % (1 << BUCKET_BITS)] = keywords->words->len;
	keywords->taken[hash] = true;
}

static bool is_spelled_at(const Keyword *keyword, const char *text)
{
	for (size_t i = 0; i < keyword->size; i++)
		if (keyword->word[i] !=
		    (keyword->any_case && g_ascii_isupper(text[i]) ? text[i] | 0x20 : text[i]))
			return false;
	return true;
}

static bool collect(const Keywords *keywords, const char *first, const char *at, const char *last,
		    GArray *ids)
{
	guint before = ids->len;

	for (guint index = keywords->buckets[hash_at(at) % (1 << BUCKET_BITS)]; index;) {
		const Keyword *keyword = &g_array_index(keywords->words, Keyword, index - 1);
		if ((size_t)(at - first) >= keyword->anchor &&
		    (size_t)(last - at) >= keyword->size - keyword->anchor &&
		    is_spelled_at(keyword, at - keyword->anchor))
			g_array_append_val(ids, keyword->id);
		index = keyword->next;
	}
	return ids->len > before;
}

const char *keywords_find(const Keywords *keywords, const char *first, const char *from, const char *to,
			  const char *last, GArray *ids)
{
	const uint8_t *taken = keywords->taken;

	if (last - from < KEYWORD_LEAST)
		return NULL;
	to = MIN(to, last - KEYWORD_LEAST + 1);
	for (const char *at = from; at < to; at++) {
		while (to - at > 4 && !(taken[hash_at(at)] | taken[hash_at(at + 1)] | taken[hash_at(at + 2)] |
					taken[hash_at(at + 3)]))
			at += 4;
		if (taken[hash_at(at)] && collect(keywords, first, at, last, ids))
			return at;
	}
	return NULL;
}

#include "recipe/checksum.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <unistd.h>

enum {
	READ_BLOCK = 256 * 1024,
	CKSUM_POLYNOMIAL = 0x04c11db7,
};

static const struct {
	const char *name;
	const char *array;
	const EVP_MD *(*algorithm)(void);
} kinds[CHECKSUM_KINDS] = {
	[CHECKSUM_CK] = { "cksum", "cksums" },
	[CHECKSUM_MD5] = { "md5", "md5sums", EVP_md5 },
	[CHECKSUM_SHA1] = { "sha1", "sha1sums", EVP_sha1 },
	[CHECKSUM_SHA224] = { "sha224", "sha224sums", EVP_sha224 },
	[CHECKSUM_SHA256] = { "sha256", "sha256sums", EVP_sha256 },
	[CHECKSUM_SHA384] = { "sha384", "sha384sums", EVP_sha384 },
	[CHECKSUM_SHA512] = { "sha512", "sha512sums", EVP_sha512 },
	[CHECKSUM_B2] = { "b2", "b2sums", EVP_blake2b512 },
};

/* POSIX cksum. It is not zlib's CRC-32: its bits run the other way, and the length is part of it. */
typedef struct {
	uint32_t table[256];
	uint32_t crc;
} Cksum;

static void cksum_start(Cksum *sum)
{
	sum->crc = 0;
	for (uint32_t byte = 0; byte < G_N_ELEMENTS(sum->table); byte++) {
		uint32_t crc = byte << 24;
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 31 ? (crc << 1) ^ CKSUM_POLYNOMIAL : crc << 1;
		sum->table[byte] = crc;
	}
}

static void cksum_add(Cksum *sum, const uint8_t *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		sum->crc = (sum->crc << 8) ^ sum->table[(sum->crc >> 24) ^ data[i]];
}

static char *cksum_finish(Cksum *sum, uint64_t size)
{
	for (; size > 0; size >>= 8)
		cksum_add(sum, &(uint8_t){ size & 0xff }, 1);
	return g_strdup_printf("%" PRIu32, ~sum->crc);
}

static char *finish_digest(EVP_MD_CTX *context)
{
	unsigned char bytes[EVP_MAX_MD_SIZE];
	unsigned int size = 0;
	GString *hex = g_string_new(NULL);

	EVP_DigestFinal_ex(context, bytes, &size);
	EVP_MD_CTX_free(context);
	for (unsigned int i = 0; i < size; i++)
		g_string_append_printf(hex, "%02x", bytes[i]);
	return g_string_free(hex, FALSE);
}

void checksums_clear(Checksums *sums)
{
	for (int kind = 0; kind < CHECKSUM_KINDS; kind++)
		g_clear_pointer(&sums->values[kind], g_free);
}

const char *checksum_array_name(ChecksumKind kind)
{
	return kinds[kind].array;
}

bool checksums_compute(int fd, const Checksums *expected, Checksums *found)
{
	g_autofree uint8_t *block = g_malloc(READ_BLOCK);
	EVP_MD_CTX *contexts[CHECKSUM_KINDS] = { NULL };
	Cksum cksum;
	off_t size = 0;
	ssize_t count;

	cksum_start(&cksum);
	for (int kind = 0; kind < CHECKSUM_KINDS; kind++)
		if (kinds[kind].algorithm && (expected->values[kind] || kind == CHECKSUM_SHA256)) {
			contexts[kind] = EVP_MD_CTX_new();
			if (!EVP_DigestInit_ex(contexts[kind], kinds[kind].algorithm(), NULL))
				g_error("OpenSSL offers no %s", kinds[kind].name);
		}
	for (; (count = TEMP_FAILURE_RETRY(pread(fd, block, READ_BLOCK, size))) > 0; size += count) {
		if (expected->values[CHECKSUM_CK])
			cksum_add(&cksum, block, count);
		for (int kind = 0; kind < CHECKSUM_KINDS; kind++)
			if (contexts[kind])
				EVP_DigestUpdate(contexts[kind], block, count);
	}
	int saved = errno;
	if (expected->values[CHECKSUM_CK])
		found->values[CHECKSUM_CK] = cksum_finish(&cksum, size);
	for (int kind = 0; kind < CHECKSUM_KINDS; kind++)
		if (contexts[kind])
			found->values[kind] = finish_digest(contexts[kind]);
	errno = saved;
	return count == 0;
}

bool checksums_compare(const Checksums *expected, const Checksums *found, GError **error)
{
	for (int kind = 0; kind < CHECKSUM_KINDS; kind++)
		if (expected->values[kind] && g_strcmp0(expected->values[kind], found->values[kind]) != 0)
			return error_set(error, ERROR_FAILED, "its %s is %s, not %.128s", kinds[kind].name,
					 found->values[kind], expected->values[kind]);
	return true;
}

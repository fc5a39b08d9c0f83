#include "base/digest.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"

enum {
	HEX_LENGTH = 2 * SHA256_DIGEST_LENGTH,
	READ_BLOCK = 256 * 1024,
};

struct Digest {
	EVP_MD_CTX *context;
};

Digest *digest_new(void)
{
	Digest *digest = g_new(Digest, 1);

	digest->context = EVP_MD_CTX_new();
	if (!EVP_DigestInit_ex(digest->context, EVP_sha256(), NULL))
		g_error("OpenSSL offers no SHA-256");
	return digest;
}

void digest_free(Digest *digest)
{
	EVP_MD_CTX_free(digest->context);
	g_free(digest);
}

void digest_add(Digest *digest, const void *data, size_t size)
{
	EVP_DigestUpdate(digest->context, data, size);
}

void digest_add_field(Digest *digest, const char *text)
{
	digest_add(digest, text ? text : "", text ? strlen(text) + 1 : 1);
}

int64_t digest_add_fd(Digest *digest, int fd, int64_t offset, int64_t size)
{
	g_autofree char *block = g_malloc(READ_BLOCK);
	int64_t done = 0;

	while (done != size) {
		size_t wanted = size < 0 ? READ_BLOCK : MIN(size - done, READ_BLOCK);
		ssize_t count = TEMP_FAILURE_RETRY(pread(fd, block, wanted, offset + done));
		if (count <= 0)
			return count < 0 ? -1 : done;
		digest_add(digest, block, count);
		done += count;
	}
	return done;
}

char *digest_hex(const Digest *digest)
{
	EVP_MD_CTX *copy = EVP_MD_CTX_new();
	unsigned char bytes[SHA256_DIGEST_LENGTH];
	char *hex = g_malloc(HEX_LENGTH + 1);

	EVP_MD_CTX_copy_ex(copy, digest->context);
	EVP_DigestFinal_ex(copy, bytes, NULL);
	EVP_MD_CTX_free(copy);
	for (size_t i = 0; i < sizeof(bytes); i++)
		g_snprintf(hex + 2 * i, 3, "%02x", bytes[i]);
	return hex;
}

char *digest_of_data(const void *data, size_t size)
{
	g_autoptr(Digest) digest = digest_new();

	digest_add(digest, data, size);
	return digest_hex(digest);
}

char *digest_of_file(const char *path, GError **error)
{
	g_auto(Fd) fd = file_open(path, O_RDONLY, 0, error);
	g_autoptr(Digest) digest = digest_new();

	if (fd < 0)
		return NULL;
	if (digest_add_fd(digest, fd, 0, -1) < 0) {
		error_set_errno(error, ERROR_HOST, "cannot read %s", path);
		return NULL;
	}
	return digest_hex(digest);
}

bool digest_is_valid(const char *text)
{
	return text && strspn(text, "0123456789abcdef") == HEX_LENGTH && !text[HEX_LENGTH];
}

/* The checksums that makepkg knows. */
#pragma once

#include "base/error.h"

typedef enum {
	CHECKSUM_CK,
	CHECKSUM_MD5,
	CHECKSUM_SHA1,
	CHECKSUM_SHA224,
	CHECKSUM_SHA256,
	CHECKSUM_SHA384,
	CHECKSUM_SHA512,
	CHECKSUM_B2,
	CHECKSUM_KINDS,
} ChecksumKind;

/* As coreutils print them; NULL for a kind that is absent. */
typedef struct {
	char *values[CHECKSUM_KINDS];
} Checksums;

void checksums_clear(Checksums *sums);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Checksums, checksums_clear)

/* The PKGBUILD's array, such as "b2sums". */
const char *checksum_array_name(ChecksumKind kind);

/* Reads the file once, for its SHA-256 and each kind that `expected` has. Sets errno. */
bool checksums_compute(int fd, const Checksums *expected, Checksums *found);

/* ERROR_FAILED, giving both values, if one that is expected differs. */
bool checksums_compare(const Checksums *expected, const Checksums *found, GError **error);

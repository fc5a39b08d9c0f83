/* Writes pacman packages. The same input gives the same bytes. */
#pragma once

#include "base/archives.h"
#include "base/field.h"
#include "repo/database.h"
#include "root/stage0/index.h"

/* Raise this when the same input would give other bytes. */
#define STAGE0_PACKAGE_FORMAT "1"

TEXT_FIELD(receipt_sha256, "sha256");
INTEGER_FIELD(receipt_size, "size");
INTEGER_FIELD(receipt_installed_size, "installed_size");

/* A package of the repository. */
typedef struct {
	char *name;
	char *version;
	const char *arch;
	const DebianPackage *debian; /* NULL: it holds only what its fixups add */
	GPtrArray *fixups;
	GPtrArray *depends; /* names; these and `provides` stand in the database alone */
	GPtrArray *provides;
	json_t *made; /* its receipt, once it is in the store */
} Stage0Package;

void stage0_package_free(Stage0Package *package);

typedef struct PackageWriter PackageWriter;

/* `folder` is for the writer alone. */
PackageWriter *package_writer_new(const char *folder, GError **error);
void package_writer_free(PackageWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PackageWriter, package_writer_free)

/* Adds an entry after the folders that lead to it. Its content is the current entry of `source`, or else
 * `data`. The first entry of a path wins. */
bool package_writer_add(PackageWriter *writer, ArchiveEntry *entry, ArchiveReader *source, const void *data,
			GError **error);

/* Puts the package into the store, and returns what belongs in its `made`. */
json_t *package_writer_finish(PackageWriter *writer, const Stage0Package *package, GError **error);

/* An entry of root's, from the start of time. */
ArchiveEntry *stage0_entry_new(const char *path, mode_t mode, int64_t size);

/* Makes the package from a .deb (NULL for one of fixups alone), with its temporary files in `folder`. */
json_t *stage0_convert(const Stage0Package *package, const char *deb, const char *folder, GError **error);

/* Its entry in a database, once it has been made. NULL if pacman would refuse it. */
RepoPackage *stage0_package_entry(const Stage0Package *package);

/* The parsers behind contents.h, a file each. They fail with ERROR_INPUT for a damaged file. */
#pragma once

#include "inspect/contents.h"
#include "inspect/elf_file.h"
#include "inspect/scan.h"
#include "inspect/target.h"

#define ELF_MAGIC "\177ELF"
#define OFFLOAD_BUNDLE_MAGIC "__CLANG_OFFLOAD_BUNDLE__"
#define COMPRESSED_BUNDLE_MAGIC "CCOB"
#define OFFLOAD_BINARY_MAGIC "\x10\xff\x10\xad"
#define BITCODE_MAGIC "BC\xc0\xde"
#define WRAPPED_BITCODE_MAGIC "\xde\xc0\x17\x0b"
#define SPIRV_MAGIC "\x03\x02\x23\x07"
#define FATBIN_MAGIC "\x50\xed\x55\xba"
#define AR_MAGIC "!<arch>\n"

bool bytes_start_with(const uint8_t *bytes, size_t size, const char *magic);

/* Reads a member of a static library as if it were a file. */
bool contents_read_member(Contents *contents, Span member, const char *name, GError **error);

/* An empty set for target_set_add(). */
GPtrArray *contents_new_targets(void);

/* Counts one bundle. It `stands_alone` if it is not part of a host binary. */
bool contents_add_offload_bundle(Contents *contents, const GPtrArray *targets, bool stands_alone,
				 GError **error);

/* Notes where the code that was just read lies, unless it has yet to be linked. */
void contents_add_image(Contents *contents, Span image, const GPtrArray *targets, bool stands_alone);

/* Reads containers of one `kind` with zeros between them. `read` gets the rest of the span, and sets `size`.
 */
typedef bool ContainerReader(Contents *contents, Span rest, bool stands_alone, uint64_t *size,
			     GError **error);
bool containers_read(Contents *contents, Span span, bool stands_alone, ContainerReader *read,
		     const char *kind, GError **error);

/* Any number of bundles, plain or compressed, with zeros between them. */
bool offload_bundles_read(Contents *contents, Span span, bool stands_alone, GError **error);

/* The same for the new offload driver's binaries. */
bool offload_binaries_read(Contents *contents, Span span, bool stands_alone, GError **error);

/* And for NVIDIA's fat binaries. */
bool fatbins_read(Contents *contents, Span span, bool stands_alone, GError **error);

/* NVIDIA's ELF file outside any fat binary. */
bool cubin_read(Contents *contents, const ElfHeader *header, Span span, GError **error);

bool host_elf_read(Contents *contents, const ElfHeader *header, Span span, GError **error);

/* AMD's ELF file outside any bundle. */
bool code_object_read(Contents *contents, const ElfHeader *header, Span span, GError **error);

/* Checks code against its label, a bundle's entry ID or a target ID, and adds its target to `targets`.
 * Reads only forwards. Entries for hosts and for other makers' GPUs add nothing. */
bool labelled_code_read(Contents *contents, const char *label, Span code, GPtrArray *targets, GError **error);

/* Calls `visit` for each member of an ar archive, but not for its tables, until one fails. */
typedef bool ArVisitor(void *data, Span member, const char *name, GError **error);
bool ar_each(Span archive, ArVisitor *visit, void *data, GError **error);

/* Tensile's libraries, as in rocBLAS: code objects and indexes whose names say which processor they serve. */

/* Whether a file's name is that of the index for one processor. */
bool tensile_is_index(const char *name);

/* Adds findings for code that is not what its name says, code without an index, and the reverse. */
void tensile_check(Scan *scan, const Collection *collection);

/* Packages and other archives, read as a stream. */

/* Whether the name is that of a pacman or Debian package, or of a Python wheel. */
bool package_has_name(const char *path);

/* Whether the file starts like an archive or a compressed file. */
bool package_has_magic(Span file);

/* Adds the package to the scan, as a collection of that name. */
bool package_scan(Scan *scan, Span file, const char *name, GError **error);

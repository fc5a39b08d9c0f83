/* The items of a request's and a record's lists. Each borrows from its `document`. A text that is absent is
 * "", unless it is said to be NULL. */
#pragma once

#include "base/field.h"

/* A file, by its content. */
typedef struct {
	json_t *document;
	const char *name;   /* its path, in a tree */
	const char *sha256; /* NULL for a link, and for a source under version control */
	int64_t size;
	const char *link; /* NULL unless it is one */
	bool is_executable;
	const char *kind;	  /* of an attachment */
	bool is_rejected;	  /* a package that failed a check or the GPU test */
	const char *origin;	  /* of a source: "recipe", "driver", "download" or its protocol */
	const char *url, *commit; /* of a source, or NULL */
	const char *mirror;	  /* the name of a source's clone on the host, or NULL */
} File;

/* A package of a root. */
typedef struct {
	json_t *document;
	const char *name, *version, *arch;
	const char *file, *sha256;
	int64_t size, installed_size;
	const char *origin; /* its repository */
	bool is_base;
	const char *signature; /* in base64, until the package is part of a root; or NULL */
} Package;

/* Of an artifact that lies in a subfolder of the output folder. */
OPTIONAL_FIELD(artifact_folder, "folder");

/* The document of a result, and that of a file in a tree. */
json_t *file_result_new(const File *file);
json_t *file_entry_new(const File *file);

File file_from_json(const json_t *document);
Package package_from_json(const json_t *document);

/* Writes all but `is_base` into the package's document. NULL leaves a text out. */
void package_store(const Package *package);

#define files_each(item, array) field_each(File, file_from_json, item, array)
#define packages_each(item, array) field_each(Package, package_from_json, item, array)

/* For a package whose other fields stay as they are. */
TEXT_FIELD(package_name, "name");
OPTIONAL_FIELD(package_signature, "signature");
TEXT_FIELD(package_origin, "origin");
FLAG_FIELD(package_is_base, "base");

#include "model/items.h"

json_t *file_result_new(const File *file)
{
	return json_pack("{ss ss sI}", "name", file->name, "sha256", file->sha256, "size",
			 (json_int_t)file->size);
}

json_t *file_entry_new(const File *file)
{
	return json_pack("{ss sI ss*}", "path", file->name, "size", (json_int_t)file->size, "sha256",
			 file->sha256);
}

File file_from_json(const json_t *document)
{
	return (File){
		.document = (json_t *)document,
		.name = document_string(document, "name") ?: document_text(document, "path"),
		.sha256 = document_string(document, "sha256"),
		.size = document_integer(document, "size"),
		.link = document_string(document, "link"),
		.is_executable = document_flag(document, "executable"),
		.kind = document_text(document, "kind"),
		.is_rejected = document_flag(document, "rejected"),
		.origin = document_text(document, "origin"),
		.url = document_string(document, "url"),
		.commit = document_string(document, "commit"),
		.mirror = document_string(document, "mirror"),
	};
}

Package package_from_json(const json_t *document)
{
	return (Package){
		.document = (json_t *)document,
		.name = document_text(document, "name"),
		.version = document_text(document, "version"),
		.arch = document_text(document, "arch"),
		.file = document_text(document, "file"),
		.sha256 = document_text(document, "sha256"),
		.size = document_integer(document, "size"),
		.installed_size = document_integer(document, "installed_size"),
		.origin = document_text(document, "origin"),
		.is_base = package_is_base(document),
		.signature = document_string(document, "signature"),
	};
}

void package_store(const Package *package)
{
	document_set_string(package->document, "name", package->name);
	document_set_string(package->document, "version", package->version);
	document_set_string(package->document, "arch", package->arch);
	document_set_string(package->document, "sha256", package->sha256);
	document_set_integer(package->document, "size", package->size);
	document_set_integer(package->document, "installed_size", package->installed_size);
	document_set_string(package->document, "file", package->file);
	document_set_string(package->document, "origin", package->origin);
	document_set_string(package->document, "signature", package->signature);
}

#pragma once

/* The file of trusted certificates, where it is not the one that libcurl was built with; otherwise NULL. An
 * installed agent brings the libcurl of another distribution. */
const char *certificates_file(void);

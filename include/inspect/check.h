/* Judges a scan. The report is what `pkgferry targets --json` prints and a record keeps as `checks`;
 * pkgferry-formats(5) lists its fields. */
#pragma once

#include "base/field.h"
#include "inspect/scan.h"
#include "inspect/target.h"

/* All is borrowed, and each list may be NULL. */
typedef struct {
	const char *const *expected;	       /* canonical target IDs */
	const char *const *exceptions;	       /* as in exceptions.h, for all that concerns GPU code */
	const char *const *machine_exceptions; /* for ELF files of another machine */
	bool needs_code;		       /* no GPU code at all is an error */
	bool needs_every_file;		       /* so is a file that is damaged or cannot be inspected */
	bool needs_machine;		       /* so is an ELF file of another machine */
} CheckRules;

/* Adds its own findings to the scan, so call it once. The report is bounded: it has no `files`. */
json_t *check_report(Scan *scan, const CheckRules *rules);
FLAG_FIELD(check_is_ok, "ok");

/* Every file with GPU code: {path, package, targets[], bundles}. */
json_t *check_list_files(const Scan *scan);

/* 1 << Vendor for each that has any code. */
unsigned check_vendors(const Scan *scan);

/* The worst verdict on any of its vendor's code for one target. That on no code is VERDICT_EXACT. */
Verdict check_verdict(const Scan *scan, const char *target, const char *const *exceptions);

/* "PACKAGE: PATH: TEXT" for one of a report's findings. */
char *check_finding_text(const json_t *finding);

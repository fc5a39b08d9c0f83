#include "base/child.h"
#include "inspect/check.h"
#include "inspect/linkage.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const CheckRules rules = { STRINGS("gfx1100", "gfx90a"), .needs_code = true,
				   .needs_every_file = true };
	g_autoptr(Scan) scan = scan_new(machine_find("riscv64"), g_get_tmp_dir());
	g_autoptr(json_t) installed = json_array();
	MemorySource memory;

	if (!scan_span(scan, span_of_memory(&memory, data, size), "input", NULL))
		return 0;
	linkage_check_needed(scan, installed);

	g_autoptr(json_t) report = check_report(scan, &rules);
	g_autoptr(json_t) files = check_list_files(scan);
	g_assert_true(report && (json_array_size(files) > 0 || !document_flag(report, "ok")));
	return 0;
}

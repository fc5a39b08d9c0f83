#include <sys/mman.h>

#include "base/files.h"
#include "driver/replay/bundle.h"
#include "driver/replay/request.h"
#include "driver/replay/supply.h"
#include "model/compare.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Takes records as well as bundles. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_auto(Fd) fd = memfd_create("bundle", MFD_CLOEXEC);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autoptr(GError) error = NULL;

	fd_write_all(fd, data, size);
	g_autoptr(PastBuild) past = replay_bundle_or_record(path, NULL, &error);
	g_assert_true((past != NULL) != (error != NULL));
	if (!past)
		return 0;
	g_autoptr(json_t) request = replay_request_pin(past);
	json_decref(supply_list_needs(request));
	g_autoptr(json_t) changes = compare_records(past->record, past->record);
	g_assert_cmpuint(json_array_size(changes), ==, 0);
	return 0;
}

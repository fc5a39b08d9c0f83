/* Each worker downloads its share and converts it. There are more workers than cores, so that one's
 * download overlaps another's conversion. A receipt, written last, says what a package became. */
#include "root/stage0/steps.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/allotment.h"
#include "base/child.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/relay.h"
#include "store/offline.h"
#include "store/store.h"

enum {
	WORKER_LIMIT = 8,
	BYTES_PER_WORKER = 2 * 1024 * 1024, /* less is not worth starting apt-get for */
	RECEIPT_SIZE_LIMIT = 4096,
	PROGRESS_INTERVAL_MS = 200,
};

typedef struct {
	GPtrArray *packages;
	int64_t size;
	pid_t pid;
	Fd channel; /* a file in memory, as it is read only when the worker has gone */
} Worker;

static char *receipt_path(const Stage0Package *package)
{
	g_autoptr(Digest) digest = digest_new();

	digest_add_field(digest, STAGE0_PACKAGE_FORMAT);
	digest_add_field(digest, package->name);
	digest_add_field(digest, package->version);
	digest_add_field(digest, package->arch);
	digest_add_field(digest, package->debian ? package->debian->sha256 : NULL);
	for (unsigned i = 0; i < package->fixups->len; i++) {
		const Fixup *fixup = package->fixups->pdata[i];
		g_autofree char *numbers = g_strdup_printf("%u %o", fixup->kind, fixup->mode);
		digest_add_field(digest, numbers);
		digest_add_field(digest, fixup->path);
		digest_add_field(digest, fixup->argument);
	}
	g_autofree char *key = digest_hex(digest);
	return paths_cache("stage0", "receipts", key, NULL);
}

static bool read_receipt(Stage0Package *package)
{
	g_autofree char *path = receipt_path(package);
	g_autoptr(json_t) made = document_load(path, RECEIPT_SIZE_LIMIT, NULL);
	const char *sha256 = receipt_sha256(made);

	if (digest_is_valid(sha256) && store_has_sealed(sha256))
		package->made = g_steal_pointer(&made);
	return package->made != NULL;
}

static bool make_package(const Apt *apt, Stage0Package *package, GError **error)
{
	g_autofree char *deb = package->debian ? apt_download_path(apt, package->debian) : NULL;
	g_autofree char *receipt = receipt_path(package);

	package->made = stage0_convert(package, deb, apt_downloads(apt), error);
	if (deb)
		unlink(deb);
	return package->made && document_save(package->made, receipt, error);
}

/* Writes the size of each finished .deb to `progress`. */
static bool work(const Apt *apt, const Worker *worker, int progress, GError **error)
{
	g_autoptr(GPtrArray) debs = g_ptr_array_new();

	for (unsigned i = 0; i < worker->packages->len; i++)
		g_ptr_array_add(debs, (void *)((Stage0Package *)worker->packages->pdata[i])->debian);
	if (!apt_download(apt, debs, error))
		return false;
	for (unsigned i = 0; i < worker->packages->len; i++) {
		Stage0Package *package = worker->packages->pdata[i];
		if (!make_package(apt, package, error))
			return false;
		fd_write_all(progress, &package->debian->size, sizeof(int64_t));
	}
	return true;
}

static bool start_worker(const Apt *apt, Worker *worker, int progress, GError **error)
{
	pid_t parent = getpid();

	worker->channel = memfd_create("converter", MFD_CLOEXEC);
	worker->pid = worker->channel < 0 ? -1 : fork();
	if (worker->pid != 0)
		return worker->pid > 0 || error_set_errno(error, ERROR_HOST, "cannot start a converter");

	GError *fault = NULL;
	signal(SIGTERM, SIG_DFL);
	signal(SIGINT, SIG_DFL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() == parent && work(apt, worker, progress, &fault))
		_exit(0);
	if (fault)
		relay_send_error(worker->channel, fault);
	_exit(1);
}

static bool finish_worker(const Worker *worker, GError **error)
{
	int status = worker->pid > 0 ? child_wait(worker->pid) : 0;

	if (status == 0)
		return true;
	g_autoptr(json_t) nothing = NULL;
	lseek(worker->channel, 0, SEEK_SET);
	if (!relay_collect(worker->channel, -1, NULL, &nothing, error))
		return false;
	return error_set(error, ERROR_HOST,
			 "a converter of Debian's packages ended with status %d\n"
			 "See that %s has free memory and disk space.",
			 status, g_get_host_name());
}

static int64_t bytes_waiting(const Apt *apt)
{
	g_auto(GStrv) names = folder_list(apt_downloads(apt));
	int64_t total = 0;

	for (char **name = names; *name; name++) {
		g_autofree char *path = g_build_filename(apt_downloads(apt), *name, NULL);
		int64_t size = g_str_has_suffix(*name, ".deb") ? file_size(path) : 0;
		total += MAX(size, 0);
	}
	return total;
}

/* Returns when the last worker has gone. A .deb counts half once it is here, and whole once converted. */
static void show_progress(const Stage0Source *source, int progress, int64_t total)
{
	struct pollfd event = { .fd = progress, .events = POLLIN };
	int64_t converted = 0;
	int64_t shown = 0;

	for (;;) {
		int64_t size = 0;
		if (poll(&event, 1, PROGRESS_INTERVAL_MS) > 0 && read(progress, &size, sizeof(size)) == 0)
			break;
		converted += size;
		int64_t done = converted + bytes_waiting(source->apt) / 2;
		shown = CLAMP(done, shown, total);
		reporter_progress(source->reporter, "Downloading and converting", shown, total);
	}
	reporter_progress(source->reporter, NULL, 0, 0);
}

static int larger_first(const void *a, const void *b)
{
	int64_t first = (*(Stage0Package *const *)a)->debian->size;
	int64_t second = (*(Stage0Package *const *)b)->debian->size;

	return (first < second) - (first > second);
}

static void share_out(GPtrArray *packages, Worker *workers, int count)
{
	g_ptr_array_sort(packages, larger_first);
	for (unsigned i = 0; i < packages->len; i++) {
		Stage0Package *package = packages->pdata[i];
		Worker *idlest = workers;
		for (Worker *worker = workers; worker < workers + count; worker++)
			if (worker->size < idlest->size)
				idlest = worker;
		g_ptr_array_add(idlest->packages, package);
		idlest->size += package->debian->size;
	}
}

static bool run_workers(const Stage0Source *source, GPtrArray *packages, int64_t total, GError **error)
{
	int64_t useful = MIN(1 + total / BYTES_PER_WORKER, MIN(packages->len, allotment_processors() + 1));
	int count = CLAMP(useful, 1, WORKER_LIMIT);
	Worker workers[WORKER_LIMIT] = { 0 };
	g_auto(Pipe) progress = { -1, -1 };
	bool ok = true;

	if (!pipe_open(&progress, error))
		return false;
	for (int i = 0; i < count; i++)
		workers[i] = (Worker){ g_ptr_array_new(), .channel = -1 };
	share_out(packages, workers, count);
	for (int i = 0; ok && i < count; i++)
		ok = start_worker(source->apt, &workers[i], progress.write, error);
	fd_close(&progress.write);
	show_progress(source, progress.read, total);
	for (int i = 0; i < count; i++) {
		ok = finish_worker(&workers[i], ok ? error : NULL) && ok;
		g_ptr_array_unref(workers[i].packages);
		fd_close(&workers[i].channel);
	}
	return ok;
}

bool stage0_make(const Stage0Source *source, const GPtrArray *packages, GError **error)
{
	g_autofree char *receipts = paths_cache("stage0", "receipts", NULL);
	g_autoptr(GPtrArray) lacking = g_ptr_array_new();
	int64_t total = 0;

	if (!folder_make(receipts, error))
		return false;
	for (unsigned i = 0; i < packages->len; i++) {
		Stage0Package *package = packages->pdata[i];
		if (read_receipt(package))
			continue;
		if (package->debian) {
			g_ptr_array_add(lacking, package);
			total += package->debian->size;
		} else if (!make_package(source->apt, package, error)) {
			return false;
		}
	}
	if (lacking->len == 0)
		return true;
	if (apt_is_offline(source->profile)) {
		for (unsigned i = 0; i < lacking->len; i++) {
			const DebianPackage *package = ((Stage0Package *)lacking->pdata[i])->debian;
			offline_lacks(error, "package", "%s %s", package->name, package->version);
		}
		return false;
	}

	g_autofree char *size = g_format_size(total);
	reporter_step(source->reporter, "Converting %u of Debian's packages for %s (%s)...", lacking->len,
		      source->profile->arch, size);
	if (!run_workers(source, lacking, total, error))
		return false;
	for (unsigned i = 0; i < lacking->len; i++) {
		Stage0Package *package = lacking->pdata[i];
		if (!read_receipt(package))
			return error_set(error, ERROR_HOST,
					 "%s left the store as soon as it was converted\nTry again.",
					 package->name);
	}
	return true;
}

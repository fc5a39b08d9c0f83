/* The virtual GPU's driver, preloaded into a program of the root. It answers in user space, so it works under
 * qemu too. It acknowledges every packet and runs no instruction.
 *
 * The device nodes are /dev/zero, so that mapping GPU memory or a doorbell at offset 0 gives fresh pages. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "kfd.h"

/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's interface has addresses as numbers */
#define POINTER(address) ((void *)(uintptr_t)(address))

enum {
	QUEUE_LIMIT = 128,
	EVENT_SLOTS = 4096,
	POLL_MICROSECONDS = 200,
	WAIT_MICROSECONDS = 2000,
};

static pthread_mutex_t queues_lock = PTHREAD_MUTEX_INITIALIZER;
static KfdQueue queues[QUEUE_LIMIT];

static bool acknowledge_packet(const KfdQueue *queue)
{
	uint64_t *read_index = POINTER(queue->read_pointer_address);
	const uint64_t *write_index = POINTER(queue->write_pointer_address);

	if (!read_index || __atomic_load_n(write_index, __ATOMIC_ACQUIRE) <= *read_index)
		return false;
	/* Not `ring_size`: on gfx8 that counts a second mapping of the ring. */
	const uint32_t *size = POINTER(queue->read_pointer_address - AQL_SIZE_BEFORE_READ_INDEX);
	AqlPacket *packet = (AqlPacket *)POINTER(queue->ring_base_address) + *read_index % *size;
	if ((__atomic_load_n(&packet->header, __ATOMIC_ACQUIRE) & 0xff) == AQL_INVALID)
		return false;
	AqlSignal *signal = packet->completion_signal;
	__atomic_store_n(&packet->header, AQL_INVALID, __ATOMIC_RELEASE);
	__atomic_store_n(read_index, *read_index + 1, __ATOMIC_RELEASE);
	if (signal)
		__atomic_fetch_sub(&signal->value, 1, __ATOMIC_RELEASE);
	return true;
}

/* Polling needs no trap on the doorbells. */
static void *serve_queues(void *unused)
{
	for (;; usleep(POLL_MICROSECONDS)) {
		pthread_mutex_lock(&queues_lock);
		for (int i = 0; i < QUEUE_LIMIT; i++)
			while (acknowledge_packet(&queues[i]))
				continue;
		pthread_mutex_unlock(&queues_lock);
	}
	return unused;
}

static int create_queue(KfdQueue *queue)
{
	static bool is_served;
	pthread_t server;
	uint32_t id = 0;

	if (queue->queue_type != KFD_QUEUE_AQL)
		return EINVAL;
	pthread_mutex_lock(&queues_lock);
	is_served = is_served || pthread_create(&server, NULL, serve_queues, NULL) == 0;
	while (id < QUEUE_LIMIT && queues[id].read_pointer_address)
		id++;
	bool ok = is_served && id < QUEUE_LIMIT;
	if (ok) {
		queue->queue_id = id;
		queue->doorbell_offset = 0;
		queues[id] = *queue;
	}
	pthread_mutex_unlock(&queues_lock);
	return ok ? 0 : ENOMEM;
}

static int destroy_queue(const KfdQueueId *queue)
{
	if (queue->queue_id >= QUEUE_LIMIT)
		return EINVAL;
	pthread_mutex_lock(&queues_lock);
	queues[queue->queue_id].read_pointer_address = 0;
	pthread_mutex_unlock(&queues_lock);
	return 0;
}

/* The kernel's for gfx9 and later. */
static void list_apertures(KfdApertures *list)
{
	if (list->num_of_nodes)
		*(KfdAperture *)POINTER(list->kfd_process_device_apertures_ptr) = (KfdAperture){
			.lds_base = 1ULL << 48,
			.lds_limit = 1ULL << 48 | UINT32_MAX,
			.scratch_base = 2ULL << 48,
			.scratch_limit = 2ULL << 48 | UINT32_MAX,
			.gpuvm_base = 1 << 24,
			.gpuvm_limit = (1ULL << 47) - 1,
			.gpu_id = VIRTUAL_GPU_ID,
		};
	list->num_of_nodes = 1;
}

static void read_clocks(KfdClocks *clocks)
{
	const uint64_t per_second = 1000000000;
	struct timespec time;

	clock_gettime(CLOCK_BOOTTIME, &time);
	uint64_t now = time.tv_sec * per_second + time.tv_nsec;
	*clocks = (KfdClocks){ now / 10, now, now, per_second };
}

/* Returns an errno, or 0. */
static int answer(KfdCall call, void *argument)
{
	static atomic_uint serial;
	static atomic_int xnack;

	switch (call) {
	case KFD_GET_VERSION:
		*(KfdVersion *)argument = (KfdVersion){ 1, 13 };
		return 0;
	case KFD_GET_PROCESS_APERTURES_NEW:
		list_apertures(argument);
		return 0;
	case KFD_GET_CLOCK_COUNTERS:
		read_clocks(argument);
		return 0;
	case KFD_SET_XNACK_MODE: {
		KfdXnack *mode = argument;
		if (mode->xnack_enabled >= 0)
			xnack = mode->xnack_enabled;
		mode->xnack_enabled = xnack;
		return 0;
	}
	case KFD_AVAILABLE_MEMORY:
		((KfdAvailable *)argument)->available = 8ULL << 30;
		return 0;
	case KFD_ALLOC_MEMORY_OF_GPU:
		((KfdAllocation *)argument)->handle = ++serial;
		((KfdAllocation *)argument)->mmap_offset = 0;
		return 0;
	case KFD_MAP_MEMORY_TO_GPU:
	case KFD_UNMAP_MEMORY_FROM_GPU:
		((KfdMapping *)argument)->n_success = ((KfdMapping *)argument)->n_devices;
		return 0;
	case KFD_CREATE_QUEUE:
		return create_queue(argument);
	case KFD_DESTROY_QUEUE:
		return destroy_queue(argument);
	case KFD_CREATE_EVENT: {
		KfdEvent *event = argument;
		event->event_trigger_data = event->event_id = ++serial;
		event->event_slot_index = event->event_id % EVENT_SLOTS;
		return 0;
	}
	case KFD_WAIT_EVENTS:
		/* No event ever comes. The runtime then looks at its signals, and waits again. */
		usleep(((KfdWait *)argument)->timeout ? WAIT_MICROSECONDS : 0);
		((KfdWait *)argument)->wait_result = KFD_WAIT_TIMED_OUT;
		return 0;
	case KFD_ACQUIRE_VM:
	case KFD_DESTROY_EVENT:
	case KFD_FREE_MEMORY_OF_GPU:
	case KFD_GET_TILE_CONFIG:
	case KFD_RESET_EVENT:
	case KFD_SET_CU_MASK:
	case KFD_SET_EVENT:
	case KFD_SET_MEMORY_POLICY:
	case KFD_SET_SCRATCH_BACKING_VA:
	case KFD_SET_TRAP_HANDLER:
	case KFD_UPDATE_QUEUE:
		return 0;
	}
	fprintf(stderr, "The virtual GPU does not know KFD's call %#x.\n", call);
	return EINVAL;
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;

	va_start(arguments, request);
	void *argument = va_arg(arguments, void *);
	va_end(arguments);
	/* The console's calls have the same letter, but no size. */
	if (_IOC_TYPE(request) != KFD_TYPE || _IOC_SIZE(request) == 0)
		return ((typeof(ioctl) *)dlsym(RTLD_NEXT, "ioctl"))(fd, request, argument);
	int fault = answer(_IOC_NR(request), argument);
	if (fault)
		errno = fault;
	return fault ? -1 : 0;
}

/* In place of libdrm_amdgpu's, which ask the graphics driver. A handle points to the render node's fd. */

int amdgpu_device_initialize(int fd, uint32_t *major, uint32_t *minor, int **handle);
int amdgpu_device_deinitialize(int *handle);
int amdgpu_device_get_fd(const int *handle);
const char *amdgpu_get_marketing_name(int *handle);
int amdgpu_query_gpu_info(int *handle, DrmGpuInfo *info);

int amdgpu_device_initialize(int fd, uint32_t *major, uint32_t *minor, int **handle)
{
	static int own_fd;

	own_fd = own_fd ?: fcntl(fd, F_DUPFD_CLOEXEC, 1);
	*major = 3;
	*minor = 57;
	*handle = &own_fd;
	return 0;
}

int amdgpu_device_deinitialize(__attribute__((unused)) int *handle)
{
	return 0;
}

int amdgpu_device_get_fd(const int *handle)
{
	return *handle;
}

const char *amdgpu_get_marketing_name(__attribute__((unused)) int *handle)
{
	return "pkgferry's virtual GPU";
}

int amdgpu_query_gpu_info(__attribute__((unused)) int *handle, DrmGpuInfo *info)
{
	*info = (DrmGpuInfo){ .gpu_counter_freq = 100000 };
	return 0;
}

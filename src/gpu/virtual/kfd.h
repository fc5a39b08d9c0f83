/* As much of the kernel's KFD interface as the device answers. A root need not have <linux/kfd_ioctl.h>, or
 * the DRM headers that it includes, so the layouts stand here; tests/fixtures/gpu/kfd_check.c compares them
 * with the kernel's and libhsakmt's. Only the start of each is given, since the kernel lets them grow. */
#pragma once

#include <stdint.h>

enum {
	VIRTUAL_GPU_ID = 4660, /* in the topology and in the ioctls */
	KFD_TYPE = 'K',
	KFD_QUEUE_AQL = 2,
	KFD_WAIT_TIMED_OUT = 1,
};

typedef enum {
	KFD_GET_VERSION = 0x01,
	KFD_CREATE_QUEUE = 0x02,
	KFD_DESTROY_QUEUE = 0x03,
	KFD_SET_MEMORY_POLICY = 0x04,
	KFD_GET_CLOCK_COUNTERS = 0x05,
	KFD_UPDATE_QUEUE = 0x07,
	KFD_CREATE_EVENT = 0x08,
	KFD_DESTROY_EVENT = 0x09,
	KFD_SET_EVENT = 0x0a,
	KFD_RESET_EVENT = 0x0b,
	KFD_WAIT_EVENTS = 0x0c,
	KFD_SET_SCRATCH_BACKING_VA = 0x11,
	KFD_GET_TILE_CONFIG = 0x12,
	KFD_SET_TRAP_HANDLER = 0x13,
	KFD_GET_PROCESS_APERTURES_NEW = 0x14,
	KFD_ACQUIRE_VM = 0x15,
	KFD_ALLOC_MEMORY_OF_GPU = 0x16,
	KFD_FREE_MEMORY_OF_GPU = 0x17,
	KFD_MAP_MEMORY_TO_GPU = 0x18,
	KFD_UNMAP_MEMORY_FROM_GPU = 0x19,
	KFD_SET_CU_MASK = 0x1a,
	KFD_SET_XNACK_MODE = 0x21,
	KFD_AVAILABLE_MEMORY = 0x23,
} KfdCall;

typedef struct {
	uint32_t major_version, minor_version;
} KfdVersion;

typedef struct {
	uint64_t ring_base_address, write_pointer_address, read_pointer_address, doorbell_offset;
	uint32_t ring_size, gpu_id, queue_type, queue_percentage, queue_priority, queue_id;
} KfdQueue;

typedef struct {
	uint32_t queue_id;
} KfdQueueId;

typedef struct {
	uint64_t gpu_clock_counter, cpu_clock_counter, system_clock_counter, system_clock_freq;
} KfdClocks;

typedef struct {
	uint64_t event_page_offset;
	uint32_t event_trigger_data, event_type, auto_reset, node_id, event_id, event_slot_index;
} KfdEvent;

typedef struct {
	uint64_t events_ptr;
	uint32_t num_events, wait_for_all, timeout, wait_result;
} KfdWait;

typedef struct {
	uint64_t lds_base, lds_limit, scratch_base, scratch_limit, gpuvm_base, gpuvm_limit;
	uint32_t gpu_id, pad;
} KfdAperture;

typedef struct {
	uint64_t kfd_process_device_apertures_ptr;
	uint32_t num_of_nodes;
} KfdApertures;

typedef struct {
	uint64_t va_addr, size, handle, mmap_offset;
} KfdAllocation;

typedef struct {
	uint64_t handle, device_ids_array_ptr;
	uint32_t n_devices, n_success;
} KfdMapping;

typedef struct {
	int32_t xnack_enabled;
} KfdXnack;

typedef struct {
	uint64_t available;
} KfdAvailable;

/* libdrm's amdgpu_gpu_info. */
typedef struct {
	uint32_t before[18], gpu_counter_freq, after[85];
} DrmGpuInfo;

/* What the GPU's firmware knows of the runtime's queues, packets and signals. */
enum {
	AQL_SIZE_BEFORE_READ_INDEX = 104, /* bytes, within amd_queue_t */
	AQL_INVALID = 1,
};

typedef struct {
	int64_t kind, value;
} AqlSignal;

typedef struct {
	uint16_t header, body[27];
	AqlSignal *completion_signal;
} AqlPacket;

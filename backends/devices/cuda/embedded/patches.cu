/* What the Sanitizer API calls before each patched instruction. It follows embedded/access.h. */
#define PATCH extern "C" __device__ __noinline__ __attribute__((used)) int

enum { GO_ON, EXIT_WARP };
enum { READS = 1, WRITES = 2, SYSTEM_ATOMIC = 4, PREFETCHES = 8 };

static __device__ __forceinline__ uint32_t lane() {
    uint32_t number;
    asm("mov.u32 %0, %%laneid;" : "=r"(number));
    return number;
}

static __device__ __forceinline__ void append(void *user, uint64_t pc, sd_access access) {
    sd_access_header *log = (sd_access_header *)((uint64_t)user & ((1ul << SD_LAUNCH_SHIFT) - 1));
    if (*(volatile unsigned long long *)&log->count > log->room) return;
    const unsigned long long at = atomicAdd(&log->count, 1ull);
    if (at >= log->room) return;
    access.pc = (uint32_t)pc;
    access.block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
    access.thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    access.launch = (uint64_t)user >> SD_LAUNCH_SHIFT;
    ((sd_access *)(log + 1))[at] = access;
}

static __device__ __forceinline__ sd_access of_memory(uint64_t address, uint32_t bytes,
                                                      uint32_t flags, bool is_shared) {
    sd_access access = {address};
    const bool is_atomic = (flags & (READS | WRITES)) == (READS | WRITES) || flags & SYSTEM_ATOMIC;
    access.lanes = __activemask();
    access.kind = is_atomic ? SD_ACCESS_ATOMIC : flags & WRITES ? SD_ACCESS_WRITE : SD_ACCESS_READ;
    access.bytes = bytes;
    access.is_shared = is_shared;
    return access;
}

static __device__ __forceinline__ int on_memory(void *user, uint64_t pc, void *address,
                                                uint32_t bytes, uint32_t flags, const void *data,
                                                bool is_shared) {
    if (!user || flags & PREFETCHES) return GO_ON;
    sd_access access = of_memory((uint64_t)address, bytes, flags, is_shared);
    /* A reduction that returns nothing may come as a write with no value. */
    if (access.kind == SD_ACCESS_WRITE && !data) access.kind = SD_ACCESS_ATOMIC;
    if (access.kind == SD_ACCESS_WRITE && bytes <= sizeof access.value) {
        const uint8_t *from = (const uint8_t *)data;
        for (uint32_t i = 0; i < bytes && i < 8; i++) access.value[0] |= (uint64_t)from[i] << 8 * i;
        for (uint32_t i = 8; i < bytes; i++) access.value[1] |= (uint64_t)from[i] << 8 * (i - 8);
        access.has_value = true;
    }
    append(user, pc, access);
    /* It would fault, and the log would be lost with the context. */
    return access.address & (bytes - 1) ? EXIT_WARP : GO_ON;
}

PATCH on_global(void *user, uint64_t pc, void *address, uint32_t bytes, uint32_t flags,
                const void *data) {
    return on_memory(user, pc, address, bytes, flags, data, false);
}

PATCH on_shared(void *user, uint64_t pc, void *address, uint32_t bytes, uint32_t flags,
                const void *data) {
    return on_memory(user, pc, address, bytes, flags, data, true);
}

/* cp.async. With no source, it writes zeros. */
PATCH on_async_copy(void *user, uint64_t pc, void *from, uint32_t to, uint32_t bytes) {
    const sd_access write = of_memory(to, bytes, WRITES, true);
    if (user && from) append(user, pc, of_memory((uint64_t)from, bytes, READS, false));
    if (user) append(user, pc, write);
    return GO_ON;
}

/* The first of the lanes that come together logs it for them all. */
static __device__ __forceinline__ int on_meeting(void *user, uint64_t pc, uint8_t kind,
                                                 uint32_t threads) {
    sd_access access = {threads};
    access.lanes = __activemask();
    access.kind = kind;
    if (user && !(access.lanes & ((1u << lane()) - 1))) append(user, pc, access);
    return GO_ON;
}

PATCH on_barrier(void *user, uint64_t pc, uint32_t, uint32_t threads, uint32_t) {
    return on_meeting(user, pc, SD_ACCESS_BARRIER, threads);
}

/* Callbacks that have more parameters may be served by these two. */
PATCH on_signal(void *user, uint64_t pc) {
    return on_meeting(user, pc, SD_ACCESS_SIGNAL, 0);
}

PATCH on_warp_sync(void *user, uint64_t pc) {
    return on_meeting(user, pc, SD_ACCESS_WARP_SYNC, 0);
}

/* ldmatrix and stmatrix: eight lanes give the rows of each matrix, and the whole warp meets. */
PATCH on_matrix(void *user, uint64_t pc, uint32_t address, uint32_t bytes, uint32_t flags,
                uint32_t matrices, const void *) {
    const uint32_t lanes = __activemask();
    const sd_access access = of_memory(address, bytes, flags, true);
    on_meeting(user, pc, SD_ACCESS_WARP_SYNC, 0);
    __syncwarp(lanes);
    if (user && lane() < 8 * matrices) append(user, pc, access);
    __syncwarp(lanes);
    return on_meeting(user, pc, SD_ACCESS_WARP_SYNC, 0);
}

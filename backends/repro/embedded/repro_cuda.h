static void repro_must(cudaError_t code, int status) {
    if (code == cudaSuccess) return;
    printf("%s: %s\n", status == 1 ? "FAIL" : "cannot run", cudaGetErrorString(code));
    exit(status);
}

static char *repro_allocate(size_t bytes) {
    char *memory;
    repro_must(cudaMalloc(&memory, bytes), 2);
    return memory;
}

/* compute-sanitizer knows both edges of an allocation. */
#define repro_allocate_at_edge(bytes, side) repro_allocate(bytes)

static void repro_copy(void *to, const void *from, size_t bytes) {
    repro_must(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), 2);
}

__attribute__((unused)) static void repro_launch(const void *kernel, dim3 grid, dim3 block,
                                                 size_t shared, void **args) {
    if (shared > 48 << 10)
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, (int)shared);
    repro_must(cudaLaunchKernel(kernel, grid, block, args, shared, 0), 1);
    repro_must(cudaDeviceSynchronize(), 1);
}

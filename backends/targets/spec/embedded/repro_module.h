#include <cuda.h>

static void repro_must_drive(CUresult code, int status) {
    const char *why = "an unknown error";
    if (code == CUDA_SUCCESS) return;
    cuGetErrorString(code, &why);
    printf("%s: %s\n", status == 1 ? "FAIL" : "cannot run", why);
    exit(status);
}

/* The mangled name of the kernel that kernel.cu keeps in this variable. */
__attribute__((unused)) static const char *repro_name_in(const char *variable) {
    static char line[1 << 16];
    FILE *ptx = fopen("kernel.ptx", "r");
    while (ptx && fgets(line, sizeof line, ptx)) {
        char *at = strstr(line, variable);
        if (at && strchr(at, '=')) return fclose(ptx), strtok(strchr(at, '='), "= ;\n");
    }
    puts("cannot run: kernel.ptx does not name the kernel");
    exit(2);
}

static void repro_launch_from(const char *file, const char *name, dim3 grid, dim3 block,
                              size_t shared, void **args) {
    static CUmodule module;
    CUfunction kernel;
    cudaFree(NULL); /* makes the context */
    if (!module) repro_must_drive(cuModuleLoad(&module, file), 2);
    repro_must_drive(cuModuleGetFunction(&kernel, module, name), 2);
    if (shared > 48 << 10)
        cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)shared);
    repro_must_drive(cuLaunchKernel(kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                    (unsigned)shared, NULL, args, NULL),
                     1);
    repro_must_drive(cuCtxSynchronize(), 1);
}

static cl_program repro_program;

static void repro_build(const char *path, const char *options, const char *cpu_options) {
    static char source[1 << 24], text[1 << 16];
    FILE *file = fopen(path, "rb");
    repro_must(file && fread(source, 1, sizeof source - 1, file) ? CL_SUCCESS : CL_INVALID_VALUE, 2, path);
    const char *parts[] = {source + (source[0] == '\xef' ? 3 : 0)};
    repro_program = clCreateProgramWithSource(repro_context, 1, parts, NULL, NULL);
    snprintf(text, sizeof text, "%s %s", options, repro_on_cpu ? cpu_options : "");
    char version[256] = "", *standard = strstr(text, "-cl-std=CL3.0");
    clGetDeviceInfo(repro_device, CL_DEVICE_VERSION, sizeof version, version, NULL);
    if (standard && !strncmp(version, "OpenCL 2.", 9)) standard[10] = '2';
    const cl_int code = clBuildProgram(repro_program, 1, &repro_device, text, NULL, NULL);
    clGetProgramBuildInfo(repro_program, repro_device, CL_PROGRAM_BUILD_LOG, sizeof text, text, NULL);
    repro_must(code, 2, text);
}

/* A CPU device takes plain memory, of which untouched pages cost nothing. */
static char *repro_allocate(size_t bytes) {
    char *memory = repro_on_cpu && bytes >> 30
        ? mmap(NULL, bytes + 256, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
        : clSVMAlloc(repro_context, CL_MEM_READ_WRITE, bytes + 256, 0);
    repro_must(memory && memory != MAP_FAILED ? CL_SUCCESS : CL_OUT_OF_RESOURCES, 2, "no shared virtual memory");
    return memory + -(uintptr_t)memory % 256;
}

static void repro_copy(void *to, const void *from, size_t bytes) {
    if (repro_on_cpu) memcpy(to, from, bytes);
    else repro_must(clEnqueueSVMMemcpy(repro_queue, CL_TRUE, to, from, bytes, 0, NULL, NULL), 2, "a copy");
}

static inline void repro_launch(cl_kernel kernel, int axes, const size_t *global, const size_t *local) {
    repro_must(clEnqueueNDRangeKernel(repro_queue, kernel, axes, NULL, global, local[0] ? local : NULL, 0, NULL, NULL), 1, "the launch");
    repro_must(clFinish(repro_queue), 1, "the kernel");
}

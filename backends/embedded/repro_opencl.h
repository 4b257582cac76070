static cl_context repro_context;
static cl_command_queue repro_queue;
static cl_program repro_program;
static int repro_on_cpu;

static void repro_must(cl_int code, int status, const char *what) {
    if (code == CL_SUCCESS) return;
    printf("%s: %s (OpenCL error %d)\n", status == 1 ? "FAIL" : "cannot run", what, code);
    exit(status);
}

/* Takes the device that the fault was found on if it is here, and else the first. */
static void repro_start(const char *path, const char *options, const char *cpu_options) {
    static char source[1 << 24], text[1 << 16];
    cl_platform_id platforms[8];
    cl_device_id devices[8], device = NULL;
    cl_device_type type;
    cl_uint platform_count = 0, count;
    cl_int code;
    clGetPlatformIDs(8, platforms, &platform_count);
    for (cl_uint p = 0; p < platform_count && p < 8; p++)
        for (cl_uint d = 0; !clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, 8, devices, &count) && d < count && d < 8; d++)
            if (!clGetDeviceInfo(devices[d], CL_DEVICE_NAME, sizeof text, text, NULL) && (!device || !strcmp(text, DEVICE_NAME)))
                device = devices[d];
    repro_must(clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL), 2, "no device");
    repro_on_cpu = type == CL_DEVICE_TYPE_CPU;
    repro_context = clCreateContext(NULL, 1, &device, NULL, NULL, &code);
    repro_queue = clCreateCommandQueueWithProperties(repro_context, device, NULL, &code);
    FILE *file = fopen(path, "rb");
    repro_must(file && fread(source, 1, sizeof source - 1, file) ? code : CL_INVALID_VALUE, 2, path);
    const char *parts[] = {source + (source[0] == '\xef' ? 3 : 0)};
    repro_program = clCreateProgramWithSource(repro_context, 1, parts, NULL, NULL);
    snprintf(text, sizeof text, "%s %s", options, repro_on_cpu ? cpu_options : "");
    code = clBuildProgram(repro_program, 1, &device, text, NULL, NULL);
    clGetProgramBuildInfo(repro_program, device, CL_PROGRAM_BUILD_LOG, sizeof text, text, NULL);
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

static void repro_launch(cl_kernel kernel, int axes, const size_t *global, const size_t *local) {
    repro_must(clEnqueueNDRangeKernel(repro_queue, kernel, axes, NULL, global, local[0] ? local : NULL, 0, NULL, NULL), 1, "the launch");
    repro_must(clFinish(repro_queue), 1, "the kernel");
}

static cl_context repro_context;
static cl_command_queue repro_queue;
static cl_device_id repro_device;
static int repro_on_cpu;

static void repro_must(cl_int code, int status, const char *what) {
    if (code == CL_SUCCESS) return;
    printf("%s: %s (OpenCL error %d)\n", status == 1 ? "FAIL" : "cannot run", what, code);
    exit(status);
}

/* Takes the device that the fault was found on if it is here, and else the first. */
static void repro_start(void) {
    char text[1024];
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
    repro_must(code, 2, "no queue");
    repro_device = device;
}

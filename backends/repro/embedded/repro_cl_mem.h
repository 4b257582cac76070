static cl_mem repro_lend(const struct repro_buffer *b) {
    cl_int code;
    cl_mem memory = clCreateBuffer(repro_context, CL_MEM_USE_HOST_PTR, b->end * b->size, b->start, &code);
    repro_must(code, 2, "no buffer of this size");
    return memory;
}

static void repro_take_back(const struct repro_buffer *b, cl_mem memory) {
    cl_int code;
    repro_must(clFinish(repro_queue), 1, "the kernel");
    clEnqueueMapBuffer(repro_queue, memory, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, b->end * b->size, 0, NULL, NULL, &code);
    repro_must(code, 2, "a map");
}

/* Untouched pages cost nothing. */
static char *repro_allocate(size_t bytes) {
    char *memory = mmap(NULL, bytes + 256, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) perror("cannot run"), exit(2);
    return memory;
}

static void repro_copy(void *to, const void *from, size_t bytes) {
    memcpy(to, from, bytes);
}

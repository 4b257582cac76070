/* Memory that ends (side 1) or starts (side -1) at pages that may not be touched. */
static char *repro_allocate_at_edge(size_t bytes, int side) {
    const size_t guard = 16 << 20, room = (bytes + guard) / guard * guard;
    char *memory =
        mmap(NULL, room + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED || mprotect(memory + guard, room, PROT_READ | PROT_WRITE))
        perror("cannot run"), exit(2);
    return memory + guard + (side > 0 ? room - bytes : 0);
}

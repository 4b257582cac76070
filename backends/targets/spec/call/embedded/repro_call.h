
#ifdef __CUDACC__
/* The launcher and its kernels can both read it. */
#define REPRO_HOST_LIST(type, count, ...) ({ const type items[] = {__VA_ARGS__}; char *list; \
    repro_must(cudaMallocHost(&list, sizeof items), 2); (char *)memcpy(list, items, sizeof items); })
extern "C"
#endif
int strideck_call(void **args, void *store, char *why, int room); /* in the file named caller */

static void repro_call(void **args, void *store) {
    char why[1024] = "no memory";
    const int outcome = strideck_call(args, store, why, sizeof why);
    if (outcome) printf("%s: %s\n", outcome == 4 ? "cannot run" : "FAIL", why), exit(outcome == 4 ? 2 : 1);
}

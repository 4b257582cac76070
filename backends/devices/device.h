/* A kind of device is one table of functions. Only worker processes call into it. */
#ifndef SD_DEVICE_H
#define SD_DEVICE_H

#include "backends/devices/answer.h"

enum { SD_MAX_DEVICES = 32, SD_MAX_ARGUMENTS = 256, SD_MAX_ENTRIES = 16, SD_MAX_OPTIONS = 256 };

/* Plain data, so that a worker can hand it to the supervisor. */
typedef struct sd_device_info {
    char backend[16], name[128], driver[128];
    char pool[32]; /* devices that share memory have the same one */
    int index;     /* among its backend's */
    bool is_cpu, has_f64;
    int64_t memory, largest_buffer;
    int pointer_align;  /* a kernel's pointer argument must be a multiple of this, in bytes */
    bool is_sparse;     /* it is expected to have virtual memory */
    bool is_exclusive;  /* to one process at a time */
    bool is_integrated; /* a GPU whose memory is the host's */
    bool flushes_f32;   /* it has no subnormals */
    bool lacks_64_bit_atomics;
    int architecture;                /* of a CUDA device: 90 for sm_90 */
    bool lacks_f16, lacks_subgroups; /* in OpenCL C */
    int uneven_groups_standard; /* the OpenCL C, 20 or 30, in which groups need not divide the grid;
                                   or 0 */
    bool has_tracer;
    char tracer_note[256]; /* if its backend has one: where that is, or else what to install */
} sd_device_info;

typedef struct sd_buffer {
    void *handle;  /* the backend's own */
    char *address; /* as kernels see it; NULL if the device does not tell */
    bool on_host;  /* the host may use `address` too */
    int64_t bytes;
    int64_t granule; /* above 0 if only reserved: see sd_buffer_back */
    int64_t *backed; /* the granules that have memory */
    int backed_count;
} sd_buffer;

/* What a kernel's signature says of one parameter. A size of 0 is unknown. */
typedef enum sd_slot_kind {
    SD_SLOT_UNKNOWN,
    SD_SLOT_INTEGER,
    SD_SLOT_FLOAT,
    SD_SLOT_STRUCT,
    SD_SLOT_POINTER,
    SD_SLOT_LOCAL,
    SD_SLOT_STREAM,
    SD_SLOT_OBJECT /* of a C++ class that is more than its bytes */
} sd_slot_kind;

typedef struct sd_slot {
    sd_slot_kind kind, pointee;
    int size; /* of the value, or of what it points to */
    char text[64];
    const char *float_dtype; /* the name of what it points to, if that is known to be a float */
} sd_slot;

typedef struct sd_kernel {
    void *handle;
    int slot_count; /* -1 if the signature is unknown */
    sd_slot slot[SD_MAX_ARGUMENTS];
} sd_kernel;

typedef struct sd_source {
    const char *path; /* names it in errors; with `on_disk`, its includes are found beside it */
    const char *text;
    size_t length;
    bool on_disk, use_nvcc, unoptimised;
    int option_count, entry_count;
    const char *option[SD_MAX_OPTIONS], *entry[SD_MAX_ENTRIES];
} sd_source;

/* PTX or a cubin, which the driver loads as it is. */
bool sd_source_is_compiled(const char *path);

typedef enum sd_argument_kind { SD_ARG_BYTES, SD_ARG_POINTER, SD_ARG_LOCAL } sd_argument_kind;

typedef struct sd_argument {
    sd_argument_kind kind;
    const void *bytes;
    const sd_buffer *buffer; /* NULL for a null pointer */
    int64_t at, size;
} sd_argument;

typedef struct sd_launch {
    const sd_kernel *kernel;
    int axes;
    int64_t global[3], local[3]; /* in work-items; a local size of 0 leaves it to the driver */
    int count;
    sd_argument argument[SD_MAX_ARGUMENTS];
} sd_launch;

typedef struct sd_backend sd_backend;
typedef struct sd_tracer sd_tracer;

/* Each backend's own device begins with this. */
typedef struct sd_device {
    const sd_backend *backend;
    sd_device_info info;
    void *context, *queue; /* the driver's, for targets that launch by themselves */
} sd_device;

struct sd_backend {
    const char *name;
    /* "cuda" or "opencl": whose kernel files `build` takes, the built-in ones among them. NULL if
     * it has no compiler, and so no `launch` or `build`. */
    const char *language;
    /* SD_UNAVAILABLE, saying what to install, when there is no driver or no device. */
    sd_status (*list)(sd_device_info infos[SD_MAX_DEVICES], int *count, sd_error *err);
    /* A device lasts as long as its worker process. */
    sd_status (*open)(int index, sd_device **device, sd_error *err);
    int64_t (*free_memory)(sd_device *device);

    /* These three give SD_SKIP when memory runs out. */
    sd_status (*allocate)(sd_device *device, int64_t bytes, sd_buffer *buffer, sd_error *err);
    /* Address space only. These two are called only on a device that `is_sparse`; SD_UNAVAILABLE
     * says that it has no virtual memory after all. */
    sd_status (*reserve)(sd_device *device, int64_t bytes, sd_buffer *buffer, sd_error *err);
    sd_status (*back)(sd_device *device, sd_buffer *buffer, int64_t at, int64_t bytes,
                      sd_error *err);
    void (*release)(sd_device *device, sd_buffer *buffer);
    /* Optional: host memory that kernels can read too, for as long as the process. NULL if there is
     * no more. */
    void *(*allocate_on_host)(sd_device *device, int64_t bytes);
    /* Optional: makes transfers of this host memory faster, until it is unpinned (bytes = 0). */
    void (*pin)(sd_device *device, void *host, int64_t bytes);

    /* These three are queued in order. Host memory is borrowed until the next finish. */
    sd_status (*write)(sd_device *device, const sd_buffer *to, int64_t at, const void *from,
                       int64_t bytes, sd_error *err);
    sd_status (*read)(sd_device *device, const sd_buffer *from, int64_t at, void *to, int64_t bytes,
                      sd_error *err);
    /* If the driver refuses the launch, that is the answer. */
    sd_status (*launch)(sd_device *device, const sd_launch *launch, sd_answer *answer,
                        sd_error *err);
    /* SD_DEVICE_LOST if a kernel faulted, and SD_WATCHDOG if the driver ended it. */
    sd_status (*finish)(sd_device *device, sd_error *err);

    /* One kernel for each entry. SD_BAD_INPUT carries the compiler's log. */
    sd_status (*build)(sd_device *device, const sd_source *source, sd_kernel *kernels,
                       sd_error *err);
    const sd_tracer *tracer; /* optional: see tracer.h */
};

extern const sd_backend *const sd_backends[]; /* ends at NULL */
sd_status sd_backend_find(const char *name, const sd_backend **backend, sd_error *err);

/* Gives memory to the granules of a reserved buffer that this range touches. Any other buffer has
 * all of it already. */
sd_status sd_buffer_back(sd_device *device, sd_buffer *buffer, int64_t at, int64_t bytes,
                         sd_error *err);
/* Accepts a zeroed buffer, and leaves one. */
void sd_buffer_release(sd_device *device, sd_buffer *buffer);

/* Looks up `count` symbols, in order, into a struct of function pointers. Gives the first that is
 * missing, or NULL; a name that starts with "?" may be missing. */
const char *sd_load_symbols(void *library, const char *const *names, int count, void *table);

#endif

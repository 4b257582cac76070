/* The machine's devices, as workers report them. */
#ifndef SD_DEVICES_H
#define SD_DEVICES_H

#include "backends/targets/target.h"

enum { SD_MAX_BACKENDS = 8 };

typedef struct sd_devices {
    int count;
    sd_device_info item[SD_MAX_BACKENDS * SD_MAX_DEVICES];
    char missing[SD_MAX_BACKENDS]
                [256]; /* for each of sd_backends that was asked: why it has none */
} sd_devices;

/* Asks the backends in the bit set `wanted`, numbered as in sd_backends. */
sd_status sd_devices_find(unsigned wanted, sd_devices *devices, sd_error *err);
/* Keeps those that `list` names, such as "cuda,opencl:1". SD_UNAVAILABLE if one is missing. */
sd_status sd_devices_choose(const char *list, sd_devices *devices, sd_error *err);
/* For a dry run: adds a CUDA device if one was sought and none found. `status` is what the search
 * gave, and comes back unless that lack is all that it tells of. */
sd_status sd_devices_imagine_cuda(const char *list, sd_devices *devices, sd_status status);
/* The first that can run the target, among those that `list` names if it is not NULL. */
sd_status sd_device_for(const char *list, const sd_target *target, sd_device_info *device,
                        sd_error *err);
/* The bit set of those on which a target runs without being asked to. */
unsigned sd_backends_for(const sd_target *target);
/* Why no device can run this target. */
const char *sd_why_stranded(const sd_devices *devices, const sd_target *target);
/* Begins what the next search would ask of this backend. */
void sd_devices_ask_early(const char *backend);

#endif

/* The log of a traced call, as both the host and the device's patches see it. */
#ifndef SD_ACCESS_H
#define SD_ACCESS_H

#include <stdint.h>

enum {
    SD_ACCESS_READ,
    SD_ACCESS_WRITE,
    SD_ACCESS_ATOMIC,
    SD_ACCESS_BARRIER,  /* `address` is the threads that it waits for, or 0 for the whole block */
    SD_ACCESS_SIGNAL,   /* on an mbarrier, or a barrier of a cluster */
    SD_ACCESS_WARP_SYNC /* __syncwarp, or an instruction for which a warp's lanes meet */
};

/* Each is logged just before it is made. */
typedef struct sd_access {
    uint64_t address;
    uint64_t value[2]; /* the bytes that are written, if `has_value` */
    uint32_t pc;       /* its low bits */
    uint32_t block;
    uint16_t thread, launch;
    uint8_t kind, bytes, is_shared, has_value;
    uint32_t lanes; /* of its warp, that come to the instruction together */
} sd_access;

/* On the device, the accesses follow this. `count` may pass `room`. */
typedef struct sd_access_header {
    unsigned long long count, room;
} sd_access_header;

/* A patch is given one pointer: the header's address, with the launch's number above it. */
enum { SD_LAUNCH_SHIFT = 52, SD_MOST_TRACED_LAUNCHES = 1 << (64 - SD_LAUNCH_SHIFT) };

#endif

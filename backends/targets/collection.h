/* A run of many targets that nobody wrote for strideck: PyTorch's table of ops, or a benchmark's
 * solutions. Describing one member takes seconds, and may fail. So a shard describes only its own,
 * and a member that fails is reported and does not stop the rest. */
#ifndef SD_COLLECTION_H
#define SD_COLLECTION_H

#include "backends/targets/target.h"

typedef struct sd_collection_request {
    char *const *origins;
    int count;
    const char *against, *ops; /* each may be NULL */
    int shard, shards, jobs;
    double timeout;
    const char *kept; /* the file that keeps descriptions for --resume, or NULL */
} sd_collection_request;

/* Starts zeroed. */
typedef struct sd_collection {
    cJSON *not_run; /* as the report lists targets; NULL unless the run is of a collection */
    bool is_table;  /* then --op has chosen its members; else each gets a worker to itself */
    bool on_gpu;
    uint64_t names, sources; /* hashes of all members, in every shard */
} sd_collection;

bool sd_is_collection(const sd_collection_request *request);
/* Adds the targets of this shard's members. The caller deletes `collection->not_run`. */
sd_status sd_collection_open(const sd_collection_request *request, sd_collection *collection,
                             sd_targets *targets, sd_error *err);
/* Tells Python, here and in workers, where examples belong. `backends` is --backend, or NULL. */
void sd_collection_place(const char *backends);

#endif

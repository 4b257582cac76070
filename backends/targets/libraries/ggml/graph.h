/* One call of an op as a ggml graph, which can be run or written out as C. It needs no ggml. */
#ifndef SD_GGML_GRAPH_H
#define SD_GGML_GRAPH_H

#include "backends/targets/plugin/strideck_plugin.h"

#include <stdbool.h>

enum { SD_GGML_AXES = 4, SD_GGML_MOST_NODES = 12, SD_GGML_MOST_ARGUMENTS = 10 };

/* Its number is ggml's, which files store, and so stays the same from release to release. */
typedef struct sd_ggml_type {
    const char *name;
    int number, bytes, block; /* so many bytes hold a block of so many elements */
} sd_ggml_type;

/* An operand as ggml describes it: axes from the last, and strides and offsets in bytes. */
typedef struct sd_ggml_view {
    const strideck_tensor *tensor;
    sd_ggml_type type;
    int64_t ne[SD_GGML_AXES], nb[SD_GGML_AXES], offset;
    bool is_whole; /* dense, and all of its buffer */
} sd_ggml_view;

/* A call of ggml_FUNCTION, or else an operand. Its signature has a letter for each argument: t is
 * another node, i an int, b a bool, l an int64_t and f a float. A function that returns nothing
 * starts it with a dash. */
typedef struct sd_ggml_node {
    const char *function, *signature;
    union {
        int64_t i;
        float f;
    } argument[SD_GGML_MOST_ARGUMENTS];
    sd_ggml_view view;
} sd_ggml_node;

typedef struct sd_ggml_graph {
    const strideck_call *call;
    const sd_ggml_type *quantised; /* the type of the first operand's records, or NULL */
    int count, result;
    int written; /* the node of the output, if the graph writes into that; else -1 */
    sd_ggml_node node[SD_GGML_MOST_NODES];
} sd_ggml_graph;

/* These return the new node. `axes` has the operand's axis for each of ggml's, or a dot for one of
 * length 1; NULL takes them all, from the last. */
int sd_ggml_operand(sd_ggml_graph *graph, int operand, const char *axes);
/* The same, with length 1 for each axis of stride 0, which is how ggml broadcasts. */
int sd_ggml_broadcast(sd_ggml_graph *graph, int operand);
int sd_ggml_apply(sd_ggml_graph *graph, const char *function, const char *signature, ...);
sd_ggml_type sd_ggml_type_of(strideck_dtype dtype);

static inline const strideck_tensor *sd_ggml_output(const sd_ggml_graph *graph) {
    return graph->call->tensor[graph->call->tensor_count - 1];
}

#endif

/* The ops that ggml shares with the catalogue, and those on its quantised types. */
#ifndef SD_GGML_RECIPES_H
#define SD_GGML_RECIPES_H

#include "backends/targets/libraries/ggml/graph.h"

typedef struct sd_ggml_recipe {
    const char *op;
    int (*build)(sd_ggml_graph *graph, const char *function); /* returns the result's node */
    const char *function;
    const char *dtypes;   /* with spaces between */
    const char *requires; /* optional: what ggml's function means or asserts, as one expression */
    const char *keys;     /* optional: more settings, each with a comma after it */
} sd_ggml_recipe;

/* Each list ends at a NULL op. The second's are for each type of block, whose name they end in. */
extern const sd_ggml_recipe sd_ggml_recipes[], sd_ggml_quantised_recipes[];

void sd_ggml_graph_of(const strideck_call *call, sd_ggml_graph *graph);
/* Whether the op's graph writes through a view of the output, and repeats an input of stride 0. */
bool sd_ggml_takes_output_views(const sd_ggml_recipe *recipe);
bool sd_ggml_broadcasts(const sd_ggml_recipe *recipe, int operand);

#endif

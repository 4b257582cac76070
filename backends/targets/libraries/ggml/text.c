/* A graph as source code, for repros that ggml's maintainers can read. */
#include "backends/targets/libraries/ggml/recipes.h"
#include "backends/targets/libraries/libraries.h"
#include "ops/base/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static sd_word name_of(const sd_ggml_graph *graph, int64_t node) {
    sd_word name = {"NULL"};
    if (node >= 0 && graph->node[node].function)
        snprintf(name.text, sizeof name.text, "t%d", (int)node);
    if (node >= 0 && !graph->node[node].function)
        sd_copy_text(name.text, sizeof name.text, graph->node[node].view.tensor->name);
    return name;
}

static void add_numbers(sd_text *text, const int64_t *numbers, int count) {
    for (int i = 0; i < count; i++) sd_text_add(text, ", %" PRId64, numbers[i]);
}

static void add_operand(sd_text *text, const sd_ggml_view *view) {
    const char *name = view->tensor->name;
    const int64_t flat[] = {view->tensor->buffer_bytes / view->type.bytes * view->type.block, 1, 1,
                            1};
    sd_text_add(text, "    struct ggml_tensor *%s%s = ggml_new_tensor_4d(ctx, GGML_TYPE_%s", name,
                view->is_whole ? "" : "_base", view->type.name);
    add_numbers(text, view->is_whole ? view->ne : flat, SD_GGML_AXES);
    sd_text_add(text, ");\n");
    if (view->is_whole) return;
    sd_text_add(text, "    struct ggml_tensor *%s = ggml_view_4d(ctx, %s_base", name, name);
    add_numbers(text, view->ne, SD_GGML_AXES);
    add_numbers(text, view->nb + 1, SD_GGML_AXES - 1);
    sd_text_add(text, ", %" PRId64 ");\n", view->offset);
    if (view->nb[0] != view->type.bytes)
        sd_text_add(text, "    %s->nb[0] = %" PRId64 "; /* as ggml_permute would leave it */\n",
                    name, view->nb[0]);
}

static void add_function(sd_text *text, const sd_ggml_graph *graph, int n) {
    const sd_ggml_node *node = &graph->node[n];
    const bool is_void = node->signature[0] == '-';
    if (is_void)
        sd_text_add(text, "    ggml_%s(", node->function);
    else
        sd_text_add(text, "    struct ggml_tensor *%s = ggml_%s(ctx, ", name_of(graph, n).text,
                    node->function);
    for (int i = 0; node->signature[i + is_void]; i++) {
        const char letter = node->signature[i + is_void];
        sd_text_add(text, "%s", i ? ", " : "");
        if (letter == 't')
            sd_text_add(text, "%s", name_of(graph, node->argument[i].i).text);
        else if (letter == 'f')
            sd_text_add(
                text, "%s",
                sd_c_literal(SD_F32, sd_encode(SD_F32, (sd_value){.f = node->argument[i].f})).text);
        else
            sd_text_add(text, "%" PRId64, node->argument[i].i);
    }
    sd_text_add(text, ");\n");
}

static void add_transfers(sd_text *text, const sd_ggml_graph *graph, const char *verb) {
    for (int n = 0; n < graph->count; n++) {
        const sd_ggml_view *view = &graph->node[n].view;
        if (view->tensor)
            sd_text_add(text, "    %s(%s%s, %s);\n", verb, view->tensor->name,
                        view->is_whole ? "" : "_base", (const char *)view->tensor->buffer);
    }
    if (graph->written < 0)
        sd_text_add(text, "    %s(%s, %s);\n", verb, name_of(graph, graph->result).text,
                    (const char *)sd_ggml_output(graph)->buffer);
}

/* Its headers are taken to lie beside its library's folder. */
static void add_flags(sd_text *flags) {
    const char *chosen = getenv("STRIDECK_GGML");
    char *path = chosen && strchr(chosen, '/') ? realpath(chosen, NULL) : NULL;
    char *folder = path ? sd_path_folder(path) : NULL;
    static const char *const around[][2] = {{"-I", "/../include"}, {"-L", ""}, {"-Wl,-rpath,", ""}};
    for (int i = 0; i < SD_COUNT(around) && folder; i++) {
        char *flag = sd_format("%s%s%s", around[i][0], folder, around[i][1]);
        sd_text_add(flags, " ");
        sd_text_add_shell_word(flags, flag);
        free(flag);
    }
    sd_text_add(flags, " -lggml -lggml-base");
    free(folder);
    free(path);
}

void sd_ggml_write_call(const strideck_call *call, sd_c_program *program) {
    const char *target = call->user;
    sd_ggml_graph graph;
    sd_ggml_graph_of(call, &graph);
    add_flags(&program->flags);
    sd_text_add(&program->head, "%s",
                sd_embedded("backends/targets/libraries/ggml/embedded/repro_ggml.h"));
    sd_text *text = &program->calls;
    sd_text_add(text, "    ggml_backend_t backend = start_backend(");
    sd_c_add_string(text, target + strlen("ggml."));
    sd_text_add(text, ");\n    struct ggml_context *ctx = ggml_init((struct ggml_init_params){1 << "
                      "24, NULL, true});\n");
    for (int n = 0; n < graph.count; n++) {
        if (graph.node[n].function)
            add_function(text, &graph, n);
        else
            add_operand(text, &graph.node[n].view);
    }
    sd_text_add(text, "    struct ggml_cgraph *graph = graph_of(ctx, backend, %s);\n",
                name_of(&graph, graph.result).text);
    add_transfers(text, &graph, "UPLOAD");
    sd_text_add(text, "    compute(backend, graph);\n");
    add_transfers(text, &graph, "DOWNLOAD");
}

#include "backends/targets/plugin/repro.h"

#include "backends/targets/libraries/libraries.h"

#include "backends/targets/plugin/call.h"
#include "ops/base/file.h"

#include <inttypes.h>
#include <stdlib.h>

/* With a spare item, since C has no empty array. */
static void add_list(sd_text *text, const char *name, const char *what, const int64_t *items,
                     int count) {
    sd_text_add(text, "    const int64_t %s_%s[] = {", name, what);
    for (int i = 0; i < count; i++) sd_text_add(text, "%" PRId64 ", ", items[i]);
    sd_text_add(text, "0};\n");
}

static void add_tensors(sd_text *text, const strideck_call *call) {
    for (int o = 0; o < call->tensor_count; o++) {
        const strideck_tensor *t = call->tensor[o];
        if (!t) continue;
        add_list(text, t->name, "shape", t->shape, t->rank);
        add_list(text, t->name, "stride", t->stride, t->rank);
        sd_text_add(text,
                    "    const strideck_tensor %s_tensor = {sizeof(strideck_tensor), %d, \"%s\", "
                    "%s, %" PRId64 ", %" PRId64 ", %" PRId64
                    ", %s_shape, %s_stride, {%d, %d, 1}, %u};\n",
                    t->name, t->rank, t->name, (const char *)t->buffer, t->buffer_bytes, t->offset,
                    t->numel, t->name, t->name, t->dtype.code, t->dtype.bits, t->is_output);
    }
    sd_text_add(text, "    const strideck_tensor *tensors[] = {");
    for (int o = 0; o < call->tensor_count; o++) {
        sd_text_add(text, "%s", o ? ", " : "");
        if (call->tensor[o])
            sd_text_add(text, "&%s_tensor", call->tensor[o]->name);
        else
            sd_text_add(text, "NULL");
    }
    sd_text_add(text, "};\n");
}

static void add_params(sd_text *text, const strideck_call *call) {
    sd_text_add(text, "    const double params[] = {");
    for (int p = 0; p < call->param_count; p++)
        sd_text_add(text, "%s, ",
                    sd_c_literal(SD_F64, sd_encode(SD_F64, (sd_value){.f = call->param[p]})).text);
    sd_text_add(text, "0};\n    const char *names[] = {");
    for (int p = 0; p < call->param_count; p++) sd_text_add(text, "\"%s\", ", call->param_name[p]);
    sd_text_add(text, "NULL};\n    const char *texts[] = {");
    for (int p = 0; p < call->param_count; p++) {
        if (call->param_text[p]) sd_c_add_string(text, call->param_text[p]);
        sd_text_add(text, "%s, ", call->param_text[p] ? "" : "NULL");
    }
    sd_text_add(text, "NULL};\n");
    add_list(text, "all", "sizes", call->sizes, call->size_count);
}

static sd_status call_plugin(const sd_target *target, const char *source, const sd_repro *repro,
                             const strideck_call *call, sd_c_program *program, sd_error *err) {
    const bool on_cuda = sd_repro_is_for(repro, "cuda");
    char *path = realpath(source, NULL);
    if (!path) return sd_fail(err, SD_BAD_INPUT, "%s is gone", source);
    sd_c_add_path(&program->head, "PLUGIN_FILE", path);
    free(path);
    sd_text_add(&program->head, "%s%s", on_cuda ? "#include <cuda.h>\n" : "",
                sd_embedded("backends/targets/plugin/embedded/repro_plugin.h"));
    sd_text_add(&program->flags, " -ldl%s", on_cuda ? " -lcuda" : "");
    sd_text *text = &program->calls;
    add_tensors(text, call);
    add_params(text, call);
    sd_text_add(
        text,
        "    strideck_call call = {sizeof call, %d, %d, %d, \"%s\", tensors, params, "
        "names, all_sizes%s};\n    call.param_text = texts;\n%s    repro_call_plugin(%d, call);\n",
        call->tensor_count, call->param_count, call->size_count, call->op,
        program->takes_cl_mem ? ", repro_context, repro_queue" : "",
        on_cuda ? "    cuCtxGetCurrent((CUcontext *)&call.context);\n" : "", target->ordinal);
    return SD_OK;
}

sd_status sd_plugin_repro(const sd_target *target, const sd_repro *repro, sd_error *err) {
    static const sd_device no_device;
    sd_c_program program = {.takes_cl_mem = sd_repro_is_for(repro, "opencl")};
    sd_abi_call abi;
    sd_abi_call_fill(&abi, &no_device, repro->call, NULL);
    for (int o = 0; o < abi.call.tensor_count; o++)
        abi.tensor[o].buffer = sd_c_operand_buffer(repro, &program, o);
    char *source = sd_origin_source(target->origin);
    const sd_library *library = sd_library_named(source);
    sd_status status = SD_OK;
    abi.call.user = target->contract.name;
    if (library)
        library->write_call(&abi.call, &program);
    else
        status = call_plugin(target, source, repro, &abi.call, &program, err);
    free(source);
    for (int o = 0; o < abi.call.tensor_count; o++) free(abi.tensor[o].buffer);
    SD_TRY(status);
    if (sd_repro_is_for(repro, "cuda"))
        sd_text_add(&program.calls, "    repro_must(cudaDeviceSynchronize(), 1);\n");
    SD_TRY(sd_c_program_write(repro, &program, err));
    return library ? SD_OK
                   : sd_repro_save(repro, "strideck_plugin.h",
                                   sd_embedded("backends/targets/plugin/strideck_plugin.h"), err);
}

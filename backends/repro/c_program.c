#include "backends/repro/c_program.h"

#include "ops/base/file.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LONGEST_INLINE_DATA = 8000 };

static void move_text(sd_text *to, sd_text *from) {
    char *chars = sd_text_take(from);
    sd_text_add(to, "%s", chars);
    free(chars);
}

void sd_c_add_string(sd_text *text, const char *string) {
    sd_text_add(text, "\"");
    for (const unsigned char *c = (const unsigned char *)string; *c; c++)
        sd_text_add(text, *c < ' ' ? "\\%03o" : strchr("\"\\?", *c) ? "\\%c" : "%c", *c);
    sd_text_add(text, "\"");
}

void sd_c_add_path(sd_text *text, const char *macro, const char *path) {
    sd_text_add(text, "#ifndef %s\n#define %s ", macro, macro);
    sd_c_add_string(text, path);
    sd_text_add(text, "\n#endif\n");
}

char *sd_c_operand_buffer(const sd_repro *repro, const sd_c_program *program, int operand) {
    if (operand < SD_MAX_OPERANDS) operand = repro->home[operand];
    if (!repro->buffer[operand].name) return sd_strdup("NULL");
    return sd_format(program->takes_cl_mem ? "%s_memory" : "%s_buffer.start",
                     repro->buffer[operand].name);
}

void sd_c_add_comment_text(sd_text *text, const char *words) {
    for (const char *c = words; *c; c++) {
        const bool breaks_out = *c == '\\' || (unsigned char)*c < ' ' ||
                                (*c == '*' && c[1] == '/') || (*c == '/' && c[1] == '*');
        sd_text_add(text, "%c", breaks_out ? ' ' : *c);
    }
}

static void add_comment(const sd_repro *repro, sd_text *text) {
    const sd_call *call = repro->call;
    sd_text_add(text, "/* ");
    sd_c_add_comment_text(text, repro->message);
    sd_text_add(text, "\n *\n");
    for (int o = 0; o < sd_operand_count(call->op); o++) {
        const sd_tensor *tensor = &call->tensor[o];
        if (tensor->absent) {
            sd_text_add(text, " *   %s: left out\n", call->op->operand[o].name);
            continue;
        }
        sd_text_add(text, " *   %s: %s, shape ", call->op->operand[o].name,
                    sd_dtypes[tensor->dtype].name);
        sd_text_add_list(text, tensor->shape, tensor->rank);
        sd_text_add(text, ", stride ");
        sd_text_add_list(text, tensor->stride, tensor->rank);
        sd_text_add(text, ", offset %" PRId64 "\n", tensor->offset);
    }
    sd_text_add(text, " *\n * Build and run: ");
    sd_c_add_comment_text(text, repro->commands->chars);
    sd_text_add(text, "\n * It exits 0 if the kernel is right, 1 (or crashes) if not, and 2 if it "
                      "cannot run. */\n");
}

static void add_part(sd_text *text, const char *name) {
    char *path = sd_format("backends/repro/embedded/%s", name);
    sd_text_add(text, "\n%s", sd_embedded(path));
    free(path);
}

static void add_head(const sd_repro *repro, sd_c_program *program, sd_text *text) {
    const bool on_opencl = sd_repro_is_for(repro, "opencl");
    if (on_opencl) {
        sd_text_add(text, "#define DEVICE_NAME ");
        sd_c_add_string(text, repro->device);
        sd_text_add(text, "\n#define CL_TARGET_OPENCL_VERSION 200\n#include <CL/cl.h>\n");
    }
    static const char *const headers[] = {"fcntl",  "math",   "stdint",   "stdio",
                                          "stdlib", "string", "sys/mman", "unistd"};
    for (int i = 0; i < SD_COUNT(headers); i++) sd_text_add(text, "#include <%s.h>\n", headers[i]);
    move_text(text, &program->head);
    if (on_opencl) add_part(text, "repro_opencl.h");
    add_part(text, sd_repro_is_for(repro, "cuda")        ? "repro_cuda.h"
                   : on_opencl && !program->takes_cl_mem ? "repro_svm.h"
                                                         : "repro_host.h");
    if (!sd_repro_is_for(repro, "cuda")) add_part(text, "repro_edge.h");
    add_part(text, "repro.h");
    if (program->takes_cl_mem) add_part(text, "repro_cl_mem.h");
    sd_text_add(text, "\n");
}

/* Adds a statement for each buffer, whose name takes the place of every @. */
static void add_for_each(const sd_repro *repro, const char *statement, sd_text *text) {
    for (int b = 0; b < SD_COUNT(repro->buffer); b++)
        for (const char *c = statement; *c && repro->buffer[b].name; c++)
            sd_text_add(text, "%.*s", *c == '@' ? INT32_MAX : 1,
                        *c == '@' ? repro->buffer[b].name : c);
}

static void add_main(const sd_repro *repro, sd_c_program *program, sd_text *text) {
    sd_text_add(text, "int main(void) {\n    alarm(%d); /* a kernel that hangs fails too */\n",
                sd_call_largest(repro->call) > 1 << 24 ? 900
                : program->takes_cl_mem                ? 120
                                                       : 30);
    if (sd_repro_is_for(repro, "opencl")) sd_text_add(text, "    repro_start();\n");
    move_text(text, &program->setup);
    add_for_each(repro, "    repro_fill(&@_buffer);\n", text);
    if (program->takes_cl_mem)
        add_for_each(repro, "    cl_mem @_memory = repro_lend(&@_buffer);\n", text);
    move_text(text, &program->calls);
    if (program->takes_cl_mem)
        add_for_each(repro, "    repro_take_back(&@_buffer, @_memory);\n", text);
    sd_text_add(text, "    int64_t wrong = 0;\n");
    add_for_each(repro, "    wrong += repro_check(&@_buffer);\n", text);
    sd_text_add(text, "    printf(wrong ? \"FAIL: %%lld wrong\\n\" : \"PASS\\n\", (long "
                      "long)wrong);\n    return wrong != 0;\n}\n");
}

sd_status sd_c_program_write(const sd_repro *repro, sd_c_program *program, sd_error *err) {
    const bool on_cuda = sd_repro_is_for(repro, "cuda");
    const char *name = on_cuda ? "repro.cu" : "repro.c";
    sd_text text = {0}, data = {0};
    sd_text_add(repro->commands, "%s %s -o repro", on_cuda ? "nvcc -O1 -arch=native" : "cc -O1",
                name);
    move_text(repro->commands, &program->flags);
    sd_text_add(repro->commands, "%s && %s./repro",
                sd_repro_is_for(repro, "opencl") ? " -lOpenCL" : "", repro->checker);
    add_comment(repro, &text);
    add_head(repro, program, &text);
    sd_repro_write_buffers(repro, &data);
    const bool apart = data.length > LONGEST_INLINE_DATA;
    sd_text_add(&text, "%s", apart ? "#include \"data.h\"\n\n" : data.chars);
    add_main(repro, program, &text);
    sd_status status = sd_repro_save(repro, name, text.chars, err);
    if (status == SD_OK && apart) status = sd_repro_save(repro, "data.h", data.chars, err);
    free(data.chars);
    free(text.chars);
    return status;
}

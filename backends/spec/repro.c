/* Writes a spec's launches for one case as a C or CUDA program. */
#include "backends/repro.h"

#include "backends/spec/spec.h"
#include "ops/core/file.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LONGEST_INLINE_DATA = 8000, FIRST_FOLDER_FD = 100 };

typedef struct writer {
    const sd_spec *spec;
    const sd_repro *repro;
    bool for_cuda;
    sd_source source;
    sd_text text;
    sd_text opens; /* statements that open the include folders whose names have spaces */
    int open_count;
} writer;

static void add_string(sd_text *text, const char *string) {
    sd_text_add(text, "\"");
    for (const unsigned char *c = (const unsigned char *)string; *c; c++)
        sd_text_add(text, *c < ' ' ? "\\%03o" : strchr("\"\\?", *c) ? "\\%c" : "%c", *c);
    sd_text_add(text, "\"");
}

/* Whatever it holds, it stays inside the comment. */
static void add_comment_text(sd_text *text, const char *words) {
    for (const char *c = words; *c; c++) {
        const bool breaks_out = *c == '\\' || (unsigned char)*c < ' ' ||
                                (*c == '*' && c[1] == '/') || (*c == '/' && c[1] == '*');
        sd_text_add(text, "%c", breaks_out ? ' ' : *c);
    }
}

static sd_dtype bits_dtype(int size) {
    return size == 8 ? SD_I64 : size == 4 ? SD_I32 : size == 2 ? SD_I16 : SD_I8;
}

static void add_address(writer *w, const sd_piece *piece, int item_size) {
    const sd_repro *repro = w->repro;
    if (piece->kind == SD_PIECE_NULL) {
        sd_text_add(&w->text, "NULL");
    } else if (piece->kind == SD_PIECE_TABLE) {
        sd_text_add(&w->text, "REPRO_LIST(int%d_t, %d", 8 * item_size, piece->which / item_size);
        for (int at = 0; at < SD_MAX(piece->which, 1); at += item_size) {
            const uint64_t bits =
                piece->which ? sd_load_bits(repro->plan->table.chars + piece->value + at, item_size)
                             : 0;
            sd_text_add(&w->text, ", %s", sd_c_literal(bits_dtype(item_size), bits).text);
        }
        sd_text_add(&w->text, ")");
    } else {
        int buffer = piece->which + (piece->kind == SD_PIECE_SCRATCH ? SD_MAX_OPERANDS : 0);
        if (buffer == repro->in_place - 1) buffer = sd_first_output(repro->call->op);
        sd_text_add(&w->text, "%s_buffer.start", repro->buffer[buffer].name);
        if (piece->value) sd_text_add(&w->text, " + %" PRId64, piece->value);
    }
}

/* Declares a variable that holds the piece. */
static void declare(writer *w, const char *name, const sd_piece *piece, const sd_arg *arg) {
    if (piece->kind != SD_PIECE_BYTES) {
        sd_text_add(&w->text, "char *%s = ", name);
        add_address(w, piece,
                    arg && arg->form == SD_FORM_LIST
                        ? arg->type->size
                        : 1 << __builtin_ctz((unsigned)piece->which | 8));
    } else if (arg && piece->size >= 4 &&
               (arg->form == SD_FORM_VALUE ? sd_is_float(w->repro->call->dtype)
                                           : arg->form == SD_FORM_REAL || arg->type->is_float)) {
        sd_text_add(&w->text, "%s %s = %s", piece->size == 4 ? "float" : "double", name,
                    sd_c_literal(piece->size == 4 ? SD_F32 : SD_F64, (uint64_t)piece->value).text);
    } else {
        sd_text_add(&w->text, "int%d_t %s = %s", 8 * piece->size, name,
                    sd_c_literal(bits_dtype(piece->size), (uint64_t)piece->value).text);
    }
    sd_text_add(&w->text, ";");
}

/* Returns the piece after this parameter's. */
static const sd_piece *add_parameter(writer *w, int number, const sd_piece *piece,
                                     const sd_arg *arg) {
    char *name = sd_format("a%d", number);
    const bool opens = piece->kind == SD_PIECE_STRUCT;
    sd_text_add(&w->text, "        ");
    if (opens)
        sd_text_add(&w->text, "char %s[%" PRId64 "] = {0};", name, piece->value);
    else if (piece->kind == SD_PIECE_LOCAL)
        sd_text_add(&w->text, "size_t %s = %" PRId64 ";", name, piece->value);
    else
        declare(w, name, piece, arg);
    sd_text_add(&w->text, " /* ");
    add_comment_text(&w->text, arg->text);
    sd_text_add(&w->text, " */\n");
    for (const sd_piece *field = piece + 1; opens && field <= piece + piece->which; field++) {
        sd_text_add(&w->text, "        { ");
        declare(w, "field", field, NULL);
        sd_text_add(&w->text, " memcpy(%s + %d, &field, sizeof field); }\n", name, field->offset);
    }
    if (!w->for_cuda && (opens || piece->kind == SD_PIECE_BYTES))
        sd_text_add(&w->text, "        clSetKernelArg(kernel, %d, sizeof %s, &%s);\n", number, name,
                    name);
    else if (!w->for_cuda && piece->kind == SD_PIECE_LOCAL)
        sd_text_add(&w->text, "        clSetKernelArg(kernel, %d, %s ? %s : 1, NULL);\n", number,
                    name, name);
    else if (!w->for_cuda)
        sd_text_add(&w->text, "        clSetKernelArgSVMPointer(kernel, %d, %s);\n", number, name);
    free(name);
    return piece + 1 + (opens ? piece->which : 0);
}

static void add_cuda_launch(writer *w, const sd_step *step, const sd_spec_launch *launch) {
    sd_text shared = {0};
    sd_text_add(&shared, "0");
    sd_text_add(&w->text, "        void *args[] = {");
    for (int i = 0; i < launch->args.field_count; i++) {
        if (launch->args.field[i].form == SD_FORM_SHARED)
            sd_text_add(&shared, " + a%d", i);
        else
            sd_text_add(&w->text, "&a%d, ", i);
    }
    sd_text_add(&w->text, "NULL};\n        repro_launch((const void *)%s",
                sd_source_is_compiled(w->source.path) ? "kernel" : w->source.entry[launch->entry]);
    for (int of_block = 0; of_block < 2; of_block++) {
        for (int axis = 0; axis < step->axes; axis++)
            sd_text_add(&w->text, "%s%" PRId64, axis ? ", " : ", dim3(",
                        of_block ? step->local[axis]
                                 : sd_cdiv(step->global[axis], step->local[axis]));
        sd_text_add(&w->text, ")");
    }
    sd_text_add(&w->text, ", %s, args);\n", shared.chars);
    free(shared.chars);
}

static void add_launches(writer *w) {
    const sd_text *steps = &w->repro->plan->steps;
    for (size_t at = 0; at < steps->length;) {
        const sd_step *step = (const sd_step *)(steps->chars + at);
        const sd_spec_launch *launch = &w->spec->launch[step->launch];
        const sd_piece *piece = (const sd_piece *)(step + 1);
        sd_text_add(&w->text, "    {\n");
        if (!w->for_cuda || sd_source_is_compiled(w->source.path)) {
            sd_text_add(&w->text,
                        w->for_cuda ? "        cudaKernel_t kernel;\n        "
                                      "repro_must(cudaLibraryGetKernel(&kernel, library, "
                                    : "        cl_kernel kernel = clCreateKernel(repro_program, ");
            add_string(&w->text, w->source.entry[launch->entry]);
            sd_text_add(&w->text, w->for_cuda ? "), 2);\n" : ", NULL);\n");
        }
        for (int i = 0; i < launch->args.field_count; i++)
            piece = add_parameter(w, i, piece, &launch->args.field[i]);
        if (w->for_cuda)
            add_cuda_launch(w, step, launch);
        else
            sd_text_add(&w->text,
                        "        repro_launch(kernel, %d, (size_t[]){%" PRId64 ", %" PRId64
                        ", %" PRId64 "}, (size_t[]){%" PRId64 ", %" PRId64 ", %" PRId64 "});\n",
                        (int)step->axes, step->global[0], step->global[1], step->global[2],
                        step->local[0], step->local[1], step->local[2]);
        sd_text_add(&w->text, "    }\n");
        at = (size_t)((const char *)piece - steps->chars);
    }
}

/* The program is built in another folder, so include paths become absolute. */
static char *absolute_option(const char *option) {
    char *folder = strncmp(option, "-I", 2) == 0 ? realpath(option + 2, NULL) : NULL;
    char *result = folder ? sd_format("-I%s", folder) : sd_strdup(option);
    free(folder);
    return result;
}

/* OpenCL drivers split options at spaces, so such a folder is named by a descriptor. */
static void add_opencl_include(writer *w, const char *folder, sd_text *options) {
    if (!strchr(folder, ' ')) {
        sd_text_add(options, " -I %s", folder);
        return;
    }
    const int descriptor = FIRST_FOLDER_FD + w->open_count++;
    sd_text_add(options, " -I /proc/self/fd/%d", descriptor);
    sd_text_add(&w->opens, "    dup2(open(");
    add_string(&w->opens, folder);
    sd_text_add(&w->opens, ", O_RDONLY), %d); /* for -I, which takes no spaces */\n", descriptor);
}

static char *options_text(writer *w, const char *kernel_path) {
    sd_text text = {0};
    for (int i = 0; i < w->source.option_count; i++) {
        char *option = absolute_option(w->source.option[i]);
        if (w->for_cuda) {
            sd_text_add(&text, " ");
            sd_text_add_shell_word(&text, option);
        } else if (strncmp(option, "-I", 2) == 0 && sd_file_is_special(option + 2)) {
            add_opencl_include(w, option + 2, &text);
        } else {
            sd_text_add(&text, " %s", option);
        }
        free(option);
    }
    char *folder = sd_path_folder(kernel_path);
    if (!w->for_cuda && strstr(w->spec->source_text, "include"))
        add_opencl_include(w, folder, &text);
    free(folder);
    return sd_text_take(&text);
}

static void add_head(writer *w, const char *kernel_path, const char *build) {
    const sd_call *call = w->repro->call;
    sd_text *text = &w->text;
    sd_text_add(text, "/* ");
    add_comment_text(text, w->repro->message);
    sd_text_add(text, "\n *\n");
    for (int o = 0; o < sd_operand_count(call->op); o++) {
        const sd_tensor *tensor = &call->tensor[o];
        sd_text_add(text, " *   %s: %s, shape ", call->op->operand[o].name,
                    sd_dtypes[tensor->dtype].name);
        sd_text_add_list(text, tensor->shape, tensor->rank);
        sd_text_add(text, ", stride ");
        sd_text_add_list(text, tensor->stride, tensor->rank);
        sd_text_add(text, ", offset %" PRId64 "\n", tensor->offset);
    }
    sd_text_add(text, " *\n * Build and run: ");
    add_comment_text(text, build);
    sd_text_add(text, "\n * It exits 0 if the kernel is right, 1 (or crashes) if not, and 2 if it "
                      "cannot run. */\n#ifndef KERNEL_FILE\n#define KERNEL_FILE ");
    add_string(text, kernel_path);
    sd_text_add(text, "\n#endif\n");
    if (!w->for_cuda) {
        sd_text_add(text, "#define DEVICE_NAME ");
        add_string(text, w->repro->device);
        sd_text_add(
            text,
            "\n#define CL_TARGET_OPENCL_VERSION 200\n#define "
            "_DEFAULT_SOURCE\n#include <CL/cl.h>\n#include <fcntl.h>\n#include <sys/mman.h>\n");
    }
    sd_text_add(text, "#include <math.h>\n#include <stdint.h>\n#include <stdio.h>\n#include "
                      "<stdlib.h>\n#include <string.h>\n#include <unistd.h>\n");
    if (w->for_cuda && !sd_source_is_compiled(w->source.path))
        sd_text_add(text, "#define main kernel_file_main\n#include KERNEL_FILE\n#undef main\n");
    sd_text_add(text,
                "\n%s\n%s#define REPRO_LIST(type, count, ...) ({ const type items[] = "
                "{__VA_ARGS__}; repro_upload(items, count * sizeof(type)); })\n\n",
                sd_embedded(w->for_cuda ? "backends/embedded/repro_cuda.h"
                                        : "backends/embedded/repro_opencl.h"),
                sd_embedded("backends/embedded/repro.h"));
}

static void add_main(writer *w, const char *options) {
    const sd_repro *repro = w->repro;
    sd_text *text = &w->text;
    sd_text_add(text, "int main(void) {\n    alarm(%d); /* a kernel that hangs fails too */\n",
                sd_call_largest(repro->call) > 1 << 24 ? 900 : 30);
    if (!w->for_cuda) {
        sd_text_add(text, "%s    repro_start(KERNEL_FILE, ", w->open_count ? w->opens.chars : "");
        add_string(text, options);
        sd_text_add(text, repro->unoptimised
                              ? ", \"-cl-opt-disable\"); /* optimising can hide an overflow */\n"
                              : ", \"\");\n");
    } else if (sd_source_is_compiled(w->source.path)) {
        sd_text_add(text,
                    "    cudaLibrary_t library;\n    repro_must(cudaLibraryLoadFromFile(&library, "
                    "KERNEL_FILE, 0, 0, 0, 0, 0, 0), 2);\n");
    }
    for (int b = 0; b < SD_COUNT(repro->buffer); b++)
        if (repro->buffer[b].name)
            sd_text_add(text, "    repro_fill(&%s_buffer);\n", repro->buffer[b].name);
    add_launches(w);
    sd_text_add(text, "    int64_t wrong = 0;\n");
    for (int b = 0; b < SD_COUNT(repro->buffer); b++)
        if (repro->buffer[b].name)
            sd_text_add(text, "    wrong += repro_check(&%s_buffer);\n", repro->buffer[b].name);
    sd_text_add(text, "    printf(wrong ? \"FAIL: %%lld wrong\\n\" : \"PASS\\n\", (long "
                      "long)wrong);\n    return wrong != 0;\n}\n");
}

static sd_status save(const writer *w, const char *name, const char *text, sd_error *err) {
    char *path = sd_format("%s/%s", w->repro->folder, name);
    const sd_status status = sd_file_write(path, text, strlen(text), err);
    free(path);
    return status;
}

static sd_status add_data(writer *w, sd_error *err) {
    sd_text data = {0};
    sd_repro_write_buffers(w->repro, &data);
    const bool apart = data.length > LONGEST_INLINE_DATA;
    sd_text_add(&w->text, "%s", apart ? "#include \"data.h\"\n\n" : data.chars);
    const sd_status status = apart ? save(w, "data.h", data.chars, err) : SD_OK;
    free(data.chars);
    return status;
}

sd_status sd_spec_repro(const sd_target *target, const sd_repro *repro, sd_error *err) {
    writer w = {(const sd_spec *)target, repro, strcmp(repro->backend, "cuda") == 0};
    /* The user's own file, so that mending it mends the program. A built-in kernel has none. */
    char *kernel_path =
        target->is_builtin ? sd_strdup("kernel.h") : realpath(w.spec->source_path, NULL);
    if (!kernel_path) return sd_fail(err, SD_BAD_INPUT, "%s is gone", w.spec->source_path);
    sd_spec_source(w.spec, repro->call, w.for_cuda, &w.source);
    char *options = options_text(&w, kernel_path);
    if (w.for_cuda)
        sd_text_add(repro->commands, "nvcc -arch=native%s repro.cu -o repro && ./repro", options);
    else
        sd_text_add(repro->commands, "cc -O1 repro.c -o repro -lOpenCL && ./repro");
    add_head(&w, kernel_path, repro->commands->chars);
    sd_status status = add_data(&w, err);
    add_main(&w, options);
    if (status == SD_OK) status = save(&w, w.for_cuda ? "repro.cu" : "repro.c", w.text.chars, err);
    if (status == SD_OK && target->is_builtin)
        status = save(&w, kernel_path, w.spec->source_text, err);
    sd_spec_source_free(&w.source);
    free(w.opens.chars);
    free(w.text.chars);
    free(options);
    free(kernel_path);
    return status;
}

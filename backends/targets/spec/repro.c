/* Writes a spec's launches for one case as a C or CUDA program. */
#include "backends/repro/c_program.h"

#include "backends/targets/spec/call/repro.h"
#include "backends/targets/spec/repro_module.h"
#include "ops/base/file.h"

#include <inttypes.h>
#include <stdlib.h>

enum { FIRST_FOLDER_FD = 100 };

typedef struct writer {
    const sd_spec *spec;
    const sd_repro *repro;
    bool for_cuda, for_opencl, uses_module;
    sd_source source;
    sd_c_program program;
    int open_count; /* of include folders whose names have spaces */
} writer;

static sd_dtype bits_dtype(int size) {
    return size == 8 ? SD_I64 : size == 4 ? SD_I32 : size == 2 ? SD_I16 : SD_I8;
}

static void add_address(writer *w, const sd_piece *piece, int item_size) {
    const sd_repro *repro = w->repro;
    if (piece->kind == SD_PIECE_NULL) {
        sd_text_add(&w->program.calls, "NULL");
    } else if (piece->kind == SD_PIECE_TABLE) {
        sd_text_add(&w->program.calls, "REPRO_%sLIST(int%d_t, %d",
                    w->spec->is_call && w->for_cuda ? "HOST_" : "", 8 * item_size,
                    piece->which / item_size);
        for (int at = 0; at < SD_MAX(piece->which, 1); at += item_size) {
            const uint64_t bits =
                piece->which ? sd_load_bits(repro->plan->table.chars + piece->value + at, item_size)
                             : 0;
            sd_text_add(&w->program.calls, ", %s", sd_c_literal(bits_dtype(item_size), bits).text);
        }
        sd_text_add(&w->program.calls, ")");
    } else {
        char *start = sd_c_operand_buffer(
            repro, &w->program,
            piece->which + (piece->kind == SD_PIECE_SCRATCH ? SD_MAX_OPERANDS : 0));
        sd_text_add(&w->program.calls, "%s", start);
        free(start);
        if (piece->value) sd_text_add(&w->program.calls, " + %" PRId64, piece->value);
    }
}

/* Declares a variable that holds the piece. */
static void declare(writer *w, const char *name, const sd_piece *piece, const sd_arg *arg) {
    if (piece->kind != SD_PIECE_BYTES) {
        sd_text_add(&w->program.calls, "char *%s = ", name);
        add_address(w, piece,
                    arg && arg->form == SD_FORM_LIST
                        ? arg->type->size
                        : 1 << __builtin_ctz((unsigned)piece->which | 8));
    } else if (arg && piece->size >= 4 &&
               (arg->form == SD_FORM_VALUE ? sd_is_float(w->repro->call->dtype)
                                           : arg->form == SD_FORM_REAL || arg->type->is_float)) {
        sd_text_add(&w->program.calls, "%s %s = %s", piece->size == 4 ? "float" : "double", name,
                    sd_c_literal(piece->size == 4 ? SD_F32 : SD_F64, (uint64_t)piece->value).text);
    } else {
        sd_text_add(&w->program.calls, "int%d_t %s = %s", 8 * piece->size, name,
                    sd_c_literal(bits_dtype(piece->size), (uint64_t)piece->value).text);
    }
    sd_text_add(&w->program.calls, ";");
}

/* Returns the piece after this parameter's. */
static const sd_piece *add_parameter(writer *w, int number, const sd_piece *piece,
                                     const sd_arg *arg) {
    char *name = sd_format("a%d", number);
    const bool opens = piece->kind == SD_PIECE_STRUCT;
    sd_text_add(&w->program.calls, "        ");
    if (opens)
        sd_text_add(&w->program.calls, "char %s[%" PRId64 "]%s = {0};", name, piece->value,
                    w->spec->is_call ? " __attribute__((aligned(16)))" : "");
    else if (piece->kind == SD_PIECE_LOCAL)
        sd_text_add(&w->program.calls, "size_t %s = %" PRId64 ";", name, piece->value);
    else
        declare(w, name, piece, arg);
    sd_text_add(&w->program.calls, " /* ");
    sd_c_add_comment_text(&w->program.calls, arg->text);
    sd_text_add(&w->program.calls, " */\n");
    for (const sd_piece *field = piece + 1; opens && field <= piece + piece->which; field++) {
        sd_text_add(&w->program.calls, "        { ");
        declare(w, "field", field, NULL);
        sd_text_add(&w->program.calls, " memcpy(%s + %d, &field, sizeof field); }\n", name,
                    field->offset);
    }
    if (w->for_opencl && (opens || piece->kind == SD_PIECE_BYTES))
        sd_text_add(&w->program.calls, "        clSetKernelArg(kernel, %d, sizeof %s, &%s);\n",
                    number, name, name);
    else if (w->for_opencl && piece->kind == SD_PIECE_LOCAL)
        sd_text_add(&w->program.calls, "        clSetKernelArg(kernel, %d, %s ? %s : 1, NULL);\n",
                    number, name, name);
    else if (w->for_opencl)
        sd_text_add(&w->program.calls, "        clSetKernelArgSVMPointer(kernel, %d, %s);\n",
                    number, name);
    free(name);
    return piece + 1 + (opens ? piece->which : 0);
}

static void add_cuda_launch(writer *w, const sd_step *step, const sd_spec_launch *launch,
                            const sd_parameters *parameters) {
    sd_text shared = {0};
    sd_text_add(&shared, "0");
    sd_text_add(&w->program.calls, "        void *args[] = {");
    for (int i = 0; i < parameters->count; i++) {
        if (parameters->arg[i]->form == SD_FORM_SHARED)
            sd_text_add(&shared, " + a%d", i);
        else
            sd_text_add(&w->program.calls, "&a%d, ", i);
    }
    sd_text_add(&w->program.calls, "NULL};\n        ");
    if (w->uses_module)
        sd_repro_module_add_launch(&w->source, launch->entry, &w->program.calls);
    else
        sd_text_add(&w->program.calls, "repro_launch((const void *)%s",
                    w->source.entry[launch->entry]);
    for (int of_block = 0; of_block < 2; of_block++) {
        for (int axis = 0; axis < step->axes; axis++)
            sd_text_add(&w->program.calls, "%s%" PRId64, axis ? ", " : ", dim3(",
                        of_block ? step->local[axis]
                                 : sd_cdiv(step->global[axis], step->local[axis]));
        sd_text_add(&w->program.calls, ")");
    }
    sd_text_add(&w->program.calls, ", %s, args);\n", shared.chars);
    free(shared.chars);
}

static void add_host_call(writer *w, const sd_parameters *parameters) {
    sd_text_add(&w->program.calls, "        void *args[] = {");
    for (int i = 0; i < parameters->count; i++) sd_text_add(&w->program.calls, "&a%d, ", i);
    sd_text_add(&w->program.calls, "NULL};\n        repro_call(args, ");
    sd_piece store = {SD_PIECE_NULL};
    if (w->spec->returns == SD_RETURNS_OUTPUT) {
        const sd_tensor *tensor = &w->repro->call->tensor[w->spec->returned_operand];
        store = (sd_piece){SD_PIECE_OPERAND, w->spec->returned_operand,
                           .value = tensor->offset * sd_itemsize(tensor->dtype)};
    }
    add_address(w, &store, 1);
    sd_text_add(&w->program.calls, ");\n");
    if (w->for_cuda)
        sd_text_add(&w->program.calls, "        repro_must(cudaDeviceSynchronize(), 1);\n");
}

static void add_launches(writer *w) {
    SD_EACH_STEP(step, w->repro->plan) {
        const sd_spec_launch *launch = &w->spec->launch[step->launch];
        const sd_piece *piece = (const sd_piece *)(step + 1);
        sd_text_add(&w->program.calls, "    {\n");
        if (w->for_opencl) {
            sd_text_add(&w->program.calls,
                        "        cl_kernel kernel = clCreateKernel(repro_program, ");
            sd_c_add_string(&w->program.calls, w->source.entry[launch->entry]);
            sd_text_add(&w->program.calls, ", NULL);\n");
        }
        sd_parameters parameters;
        sd_parameters_of(&launch->args, w->repro->call, &parameters);
        for (int i = 0; i < parameters.count; i++)
            piece = add_parameter(w, i, piece, parameters.arg[i]);
        if (w->spec->is_call)
            add_host_call(w, &parameters);
        else if (w->for_cuda)
            add_cuda_launch(w, step, launch, &parameters);
        else
            sd_text_add(&w->program.calls,
                        "        repro_launch(kernel, %d, (size_t[]){%" PRId64 ", %" PRId64
                        ", %" PRId64 "}, (size_t[]){%" PRId64 ", %" PRId64 ", %" PRId64 "});\n",
                        (int)step->axes, step->global[0], step->global[1], step->global[2],
                        step->local[0], step->local[1], step->local[2]);
        sd_text_add(&w->program.calls, "    }\n");
    }
}

/* The program is built in another folder, so include paths become absolute. */
static void make_includes_absolute(sd_source *source) {
    for (int i = 0; i < source->option_count; i++) {
        char *option = (char *)source->option[i],
             *folder = sd_starts_with(option, "-I") ? realpath(option + 2, NULL) : NULL;
        if (!folder) continue;
        source->option[i] = sd_format("-I%s", folder);
        free(folder);
        free(option);
    }
}

/* OpenCL drivers split options at spaces, so such a folder is named by a descriptor. */
static void add_opencl_include(writer *w, const char *folder, sd_text *options) {
    if (!strchr(folder, ' ')) {
        sd_text_add(options, " -I %s", folder);
        return;
    }
    const int descriptor = FIRST_FOLDER_FD + w->open_count++;
    sd_text_add(options, " -I /proc/self/fd/%d", descriptor);
    sd_text_add(&w->program.setup, "    dup2(open(");
    sd_c_add_string(&w->program.setup, folder);
    sd_text_add(&w->program.setup, ", O_RDONLY), %d); /* for -I, which takes no spaces */\n",
                descriptor);
}

static char *options_text(writer *w, const char *kernel_path) {
    sd_text text = {0};
    for (int i = 0; i < w->source.option_count; i++) {
        const char *option = w->source.option[i];
        if (w->for_cuda) {
            sd_text_add(&text, " ");
            sd_text_add_shell_word(&text, option);
        } else if (strncmp(option, "-I", 2) == 0 && sd_file_is_special(option + 2)) {
            add_opencl_include(w, option + 2, &text);
        } else {
            sd_text_add(&text, " %s", option);
        }
    }
    const char *standard = sd_spec_standard_for(w->spec, w->repro->plan, 0);
    if (standard) sd_text_add(&text, " %s", standard);
    char *folder = sd_path_folder(kernel_path);
    if (!w->for_cuda && strstr(w->spec->source_text, "include"))
        add_opencl_include(w, folder, &text);
    free(folder);
    return sd_text_take(&text);
}

static void add_setup(writer *w, const char *kernel_path) {
    sd_c_program *program = &w->program;
    char *options = options_text(w, kernel_path);
    sd_c_add_path(&program->head, "KERNEL_FILE", kernel_path);
    if (!w->for_cuda) {
        sd_text_add(&program->setup, "    repro_build(KERNEL_FILE, ");
        sd_c_add_string(&program->setup, options);
        sd_text_add(&program->setup,
                    w->repro->unoptimised
                        ? ", \"-cl-opt-disable\"); /* optimising can hide an overflow */\n"
                        : ", \"\");\n");
    } else {
        sd_text_add(&program->head,
                    "#define main kernel_file_main\n#include KERNEL_FILE\n#undef main\n");
        sd_text_add(&program->flags, "%s", options);
    }
    free(options);
}

sd_status sd_spec_repro(const sd_target *target, const sd_repro *repro, sd_error *err) {
    writer w = {(const sd_spec *)target, repro, sd_repro_is_for(repro, "cuda"),
                sd_repro_is_for(repro, "opencl")};
    if (w.spec->is_call) {
        SD_TRY(sd_call_repro_begin(w.spec, repro, &w.program, err));
        add_launches(&w);
        return sd_c_program_write(repro, &w.program, err);
    }
    /* The user's own file, so that mending it mends the program. A built-in kernel has none. */
    char *kernel_path =
        target->is_builtin ? sd_strdup("kernel.h") : realpath(w.spec->source_path, NULL);
    if (!kernel_path) return sd_fail(err, SD_BAD_INPUT, "%s is gone", w.spec->source_path);
    sd_spec_source(w.spec, repro->call, w.for_cuda ? SD_CUDA_DIALECT : SD_OPENCL_DIALECT,
                   &w.source);
    make_includes_absolute(&w.source);
    w.uses_module = w.for_cuda && sd_repro_needs_module(&w.source);
    sd_status status = SD_OK;
    if (w.uses_module)
        status = sd_repro_module_begin(&w.source, kernel_path, repro, &w.program, err);
    else
        add_setup(&w, kernel_path);
    if (status == SD_OK) {
        add_launches(&w);
        status = sd_c_program_write(repro, &w.program, err);
    }
    if (status == SD_OK && target->is_builtin)
        status = sd_repro_save(repro, kernel_path, w.spec->source_text, err);
    sd_spec_source_free(&w.source);
    free(kernel_path);
    return status;
}

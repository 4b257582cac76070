/* Kernel specs: targets that say how a kernel in a file is launched. */
#ifndef SD_SPEC_H
#define SD_SPEC_H

#include "backends/compile/toolchain.h"
#include "backends/targets/target.h"

enum { SD_LARGEST_SPEC = 1 << 20, SD_LARGEST_SOURCE = 64 << 20, SD_MAX_LAUNCHES = 64 };
enum { SD_MAX_OTHER_SOURCES = 64 };

/* On SD_OK the caller releases `*target` with sd_target_free. */
sd_status sd_spec_load(const char *path, sd_target **target, sd_error *err);
sd_status sd_spec_open(const char *path, sd_targets *targets, sd_error *err);
bool sd_is_spec_path(const char *path);
sd_status sd_spec_builtin(const sd_op *op, sd_target **target, sd_error *err);

/* The rest is shared by the files of this folder, and by tests. */

typedef struct sd_scalar_type {
    const char *name;
    int size;
    bool is_float;
    int64_t least, most;
} sd_scalar_type;

typedef enum sd_arg_form {
    SD_FORM_PTR,
    SD_FORM_BUFFER,
    SD_FORM_SCRATCH,
    SD_FORM_STREAM,
    SD_FORM_NULL,
    SD_FORM_SCALAR,
    SD_FORM_VALUE,
    SD_FORM_REAL,
    SD_FORM_LIST,
    SD_FORM_SHARED,
    SD_FORM_STRUCT
} sd_arg_form;

typedef struct sd_arg {
    sd_arg_form form;
    char *text;
    int which; /* operand or scratch */
    const sd_scalar_type *type;
    int64_t inline_length; /* of a list that lies in a struct, as in "i64[8] x.shape" */
    bool is_spread; /* a scalar for each item of its lists, as in "i32... x.shape" */
    int expr_count, field_count;
    sd_expr **expr;
    struct sd_arg *field;
} sd_arg;

typedef struct sd_spec_launch {
    char *place; /* "launches[1]: ", or empty */
    int entry;
    sd_expr *when;
    sd_arg args; /* a struct of them all */
    bool counts_groups;
    int axes;
    sd_expr *outer[3], *inner[3]; /* grid or global; block or local. NULL where not given */
} sd_spec_launch;

/* A spec's kernels as they were built for some calls. */
typedef struct sd_program {
    struct sd_program *next;
    uint64_t variant; /* of the calls that it was checked for */
    uint64_t recipe;  /* of the build, which other variants may share */
    bool owns_kernels;
    sd_kernel *kernels;
} sd_program;

static inline const sd_kernel *sd_program_kernel(const sd_program *program, int entry) {
    return &program->kernels[entry];
}

/* One of a call's "sources". */
typedef struct sd_other_source {
    char *path;
    sd_words flags; /* from compile_commands.json */
} sd_other_source;

typedef enum sd_returns { SD_RETURNS_ANYTHING, SD_RETURNS_STATUS, SD_RETURNS_OUTPUT } sd_returns;

/* Which names {ctype} stands for. */
typedef enum sd_dialect { SD_OPENCL_DIALECT, SD_CUDA_DIALECT, SD_HOST_DIALECT } sd_dialect;

typedef struct sd_spec {
    sd_target target;
    char *path, *source_path, *source_text;
    size_t source_length;
    sd_language language; /* means nothing for a built-in kernel */
    bool use_nvcc;
    bool is_call; /* its one launch, which has no axes, is a call of the host function entry[0] */
    bool has_spreads;
    char *compile_commands; /* a path, or NULL */
    int other_count;
    sd_other_source other[SD_MAX_OTHER_SOURCES];
    sd_words libraries; /* as the linker takes them */
    sd_returns returns;
    int returned_operand;
    int64_t success;
    int option_count, entry_count, scratch_count, launch_count;
    char *option[SD_MAX_OPTIONS], *entry[SD_MAX_ENTRIES], *scratch_name[SD_MAX_SCRATCH];
    sd_expr *scratch[SD_MAX_SCRATCH];
    sd_spec_launch launch[SD_MAX_LAUNCHES];
    sd_program *programs; /* those built so far */
} sd_spec;

/* NULL if it is another kind of target. */
const sd_spec *sd_spec_of(const sd_target *target);
/* `source_text` is taken, and stands for the file that the spec would name, if not NULL. */
sd_status sd_spec_parse(const cJSON *json, const char *path, char *source_text, sd_target **target,
                        sd_error *err);

sd_status sd_spec_parse_sources(const cJSON *json, sd_spec *spec, sd_error *err);

/* `arg` starts zeroed, and is to be freed even after an error. */
sd_status sd_args_parse(const cJSON *list, const sd_spec *spec, sd_arg *args, sd_error *err);
void sd_arg_free(sd_arg *arg);
/* The C layout of what the kernel receives, or of one item of a spread. With a NULL call, the
 * most that it can be if each spread has one item. */
int sd_arg_size(const sd_arg *arg, const sd_call *call);
int sd_arg_align(const sd_arg *arg, const sd_call *call);
/* How many items a spread has, or -1 if it cannot be evaluated. Of any other argument, 1. */
int sd_arg_count(const sd_arg *arg, const sd_call *call);
bool sd_arg_has_spreads(const sd_arg *arg);

/* The argument that each parameter comes from. `count` may exceed the room for them. */
typedef struct sd_parameters {
    int count;
    const sd_arg *arg[SD_MAX_ARGUMENTS];
} sd_parameters;
void sd_parameters_of(const sd_arg *args, const sd_call *call, sd_parameters *parameters);

static inline sd_dialect sd_spec_dialect(const sd_spec *spec) {
    return spec->language == SD_CUDA     ? SD_CUDA_DIALECT
           : spec->language == SD_OPENCL ? SD_OPENCL_DIALECT
                                         : SD_HOST_DIALECT;
}

const char *sd_dialect_type(sd_dialect dialect, sd_dtype dtype);
/* Fails if a template names something that the op lacks. */
sd_status sd_spec_check_template(const sd_spec *spec, const char *text, sd_error *err);
/* Fills in {dtype}, {ctype}, {x.dtype} and {x.ctype}. The caller frees `*result`, even after an
 * error. */
sd_status sd_spec_expand(const char *text, const sd_call *call, sd_dialect dialect, char **result,
                         sd_error *err);
/* The source as it is compiled for this call. */
void sd_spec_source(const sd_spec *spec, const sd_call *call, sd_dialect dialect, sd_source *source);
void sd_spec_source_free(sd_source *source);
sd_status sd_spec_check_signature(const sd_spec *spec, const sd_spec_launch *launch,
                                  const sd_call *call, const sd_kernel *kernel, bool for_cuda,
                                  sd_error *err);
/* Whether the launch is made for this call. */
bool sd_launch_is_wanted(const sd_spec_launch *launch, const sd_call *call);
/* Equal for calls that one build, checked once, can serve; 0 if none can. */
uint64_t sd_spec_variant(const sd_spec *spec, const sd_call *call);
/* Compiles one file of a "call" into the cache, for a device that need not exist. Part 0
 * is `source`, and then come the "sources". Several threads may call these two at once. */
sd_status sd_spec_compile_part(const sd_spec *spec, const sd_device_info *device,
                               const sd_call *call, bool unoptimised, int part, sd_error *err);
/* Builds a "call" or CUDA kernels likewise, and holds the arguments to the signatures. */
sd_status sd_spec_check_build(const sd_spec *spec, const sd_device_info *device,
                              const sd_call *call, bool unoptimised, sd_error *err);
/* "-cl-std=CL3.0" if the plan's work-groups need that and the spec names no standard; else NULL. */
const char *sd_spec_standard_for(const sd_spec *spec, const sd_plan *plan, int standard);
sd_status sd_spec_prepare(sd_target *target, sd_device *device, const sd_call *call,
                          bool unoptimised, sd_plan *plan, sd_answer *answer, sd_error *err);
sd_status sd_spec_plan(const sd_target *target, const sd_device *device, const sd_call *call,
                       sd_plan *plan, sd_answer *answer, sd_error *err);
sd_status sd_spec_run(const sd_target *target, sd_device *device, const sd_invocation *invocation,
                      sd_answer *answer, sd_error *err);
void sd_programs_free(sd_program *programs);
sd_status sd_spec_repro(const sd_target *target, const sd_repro *repro, sd_error *err);

/* A plan's steps: for each launch an sd_step, and then its pieces. A piece is one parameter, or
 * one field of a struct. */
typedef struct sd_step {
    int64_t launch, axes, piece_count;
    int64_t global[3], local[3];
} sd_step;

typedef enum sd_piece_kind {
    SD_PIECE_BYTES,
    SD_PIECE_NULL,
    SD_PIECE_OPERAND,
    SD_PIECE_SCRATCH,
    SD_PIECE_TABLE, /* a list of `which` bytes */

    SD_PIECE_LOCAL,
    SD_PIECE_STRUCT /* opens a parameter of `value` bytes, made of the next `which` pieces */
} sd_piece_kind;

typedef struct sd_piece {
    sd_piece_kind kind;
    int which, offset, size; /* `offset` is within its struct */
    int64_t value;           /* the bytes; or the distance from the buffer's start */
} sd_piece;

static inline const sd_step *sd_step_after(const sd_step *step) {
    return (const sd_step *)((const sd_piece *)(step + 1) + step->piece_count);
}

#define SD_EACH_STEP(step, plan)                                                                   \
    for (const sd_step *step = (const sd_step *)(plan)->steps.chars; /* NOLINT */                  \
         step && (const char *)(step) < (plan)->steps.chars + (plan)->steps.length;                \
         (step) = sd_step_after(step))

enum { SD_LARGEST_STRUCT = 4096, SD_STRUCT_ALIGN = 16 };
typedef struct sd_struct_room {
    _Alignas(SD_STRUCT_ALIGN) char bytes[2 * SD_LARGEST_STRUCT + SD_STRUCT_ALIGN * SD_MAX_ARGUMENTS];
} sd_struct_room;

/* Fills in all but the kernel. The arguments point into the plan and into `structs`. */
void sd_step_bind(const sd_step *step, const sd_invocation *invocation, sd_struct_room *structs,
                  sd_launch *launch);
/* Whether on some axis its groups do not divide its work-items. */
bool sd_plan_has_uneven_groups(const sd_plan *plan);
/* One launch as C would write it, for people. */
void sd_step_describe(const sd_spec *spec, const sd_call *call, const sd_plan *plan,
                      const sd_step *step, sd_text *text);

#endif

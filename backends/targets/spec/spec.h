/* Kernel specs: targets that say how a kernel in a file is launched. */
#ifndef SD_SPEC_H
#define SD_SPEC_H

#include "backends/targets/target.h"

enum { SD_LARGEST_SPEC = 1 << 20, SD_LARGEST_SOURCE = 64 << 20, SD_MAX_LAUNCHES = 64 };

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

typedef struct sd_program sd_program;

typedef struct sd_spec {
    sd_target target;
    char *path, *source_path, *source_text;
    size_t source_length;
    bool use_nvcc;
    int option_count, entry_count, scratch_count, launch_count;
    char *option[SD_MAX_OPTIONS], *entry[SD_MAX_ENTRIES], *scratch_name[SD_MAX_SCRATCH];
    sd_expr *scratch[SD_MAX_SCRATCH];
    sd_spec_launch launch[SD_MAX_LAUNCHES];
    sd_program *programs; /* those built so far */
} sd_spec;

/* `source_text` is taken, and stands for the file that the spec would name, if not NULL. */
sd_status sd_spec_parse(const cJSON *json, const char *path, char *source_text, sd_target **target,
                        sd_error *err);

/* `arg` starts zeroed, and is to be freed even after an error. */
sd_status sd_args_parse(const cJSON *list, const sd_spec *spec, sd_arg *args, sd_error *err);
void sd_arg_free(sd_arg *arg);
/* The C layout of what the kernel receives. */
int sd_arg_size(const sd_arg *arg, sd_dtype dtype);
int sd_arg_align(const sd_arg *arg, sd_dtype dtype);

/* Fills in {dtype}, {ctype}, {x.dtype} and {x.ctype}. The caller frees `*result`, even after an
 * error. */
sd_status sd_spec_expand(const char *text, const sd_call *call, bool for_cuda, char **result,
                         sd_error *err);
/* The source as it is compiled for this call. */
void sd_spec_source(const sd_spec *spec, const sd_call *call, bool for_cuda, sd_source *source);
void sd_spec_source_free(sd_source *source);
sd_status sd_spec_check_signature(const sd_spec *spec, const sd_spec_launch *launch,
                                  const sd_call *call, const sd_kernel *kernel, bool for_cuda,
                                  sd_error *err);
sd_status sd_spec_prepare(sd_target *target, sd_device *device, const sd_call *call,
                          bool unoptimised, sd_plan *plan, sd_answer *answer, sd_error *err);
sd_status sd_spec_plan(const sd_target *target, const sd_device *device, const sd_call *call,
                       sd_plan *plan, sd_answer *answer, sd_error *err);
sd_status sd_spec_run(const sd_target *target, sd_device *device, const sd_invocation *invocation,
                      sd_answer *answer, sd_error *err);
const sd_kernel *sd_program_kernel(const sd_program *program, int entry);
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

#endif

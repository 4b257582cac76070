/* Writes the code that calls the user's function, and reads back what it learnt of it. */
#include "backends/compile/preprocess.h"
#include "backends/compile/signature.h"
#include "backends/targets/spec/call/call.h"
#include "ops/base/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define EMBEDDED "backends/targets/spec/call/embedded/"

static const int mark[] = {0x69727473, 0x7e6b6364};

typedef struct caller {
    const sd_spec *spec;
    const sd_call *call;
    char *function;
    sd_parameters given;
    sd_text *text;
} caller;

/* Those of CUDA's that caller.hpp does not declare go as an address of any type. */
static const char *element_type(const caller *c, sd_dtype dtype) {
    if (dtype == SD_F16) return "strideck_caller::f16";
    if (c->spec->language != SD_CUDA) return sd_dialect_type(SD_HOST_DIALECT, dtype);
    return dtype == SD_F8E4M3 || dtype == SD_F8E5M2 ? NULL : sd_dtypes[dtype].cuda_type;
}

static void add_given(const caller *c, const sd_arg *arg) {
    const int size = sd_arg_size(arg, c->call);
    const bool is_tensor = arg->form <= SD_FORM_BUFFER && !c->call->tensor[arg->which].record_bytes;
    const char *element = is_tensor ? element_type(c, c->call->tensor[arg->which].dtype) : NULL;
    sd_text_add(c->text, "strideck_caller::");
    if (element)
        sd_text_add(c->text, "plain<%s *>", element);
    else if (arg->form <= SD_FORM_NULL || arg->form == SD_FORM_LIST)
        sd_text_add(c->text, "address");
    else if (arg->form == SD_FORM_STRUCT)
        sd_text_add(c->text, "fields<%d>", size);
    else if (arg->form == SD_FORM_VALUE && element_type(c, c->call->dtype))
        sd_text_add(c->text, "plain<%s>", element_type(c, c->call->dtype));
    else if (arg->form == SD_FORM_REAL || (arg->type && arg->type->is_float))
        sd_text_add(c->text, "plain<%s>", size == 8 ? "double" : "float");
    else
        sd_text_add(c->text, "integer<%d>", size);
}

static void add_cxx(const caller *c) {
    sd_text_add(c->text, "#define STRIDECK_FUNCTION %s\n#define STRIDECK_GIVEN ", c->function);
    for (int i = 0; i < SD_MIN(c->given.count, SD_MAX_ARGUMENTS); i++) {
        sd_text_add(c->text, "%s", i ? ", " : "");
        add_given(c, c->given.arg[i]);
    }
    sd_text_add(c->text, "\n%s", sd_embedded(EMBEDDED "caller.hpp"));
}

static bool points_to_fields(const caller *c, const sd_signature *function, int i) {
    return c->given.arg[i]->form == SD_FORM_STRUCT && function->parameter[i].is_pointer;
}

static void add_c_call(const caller *c, const sd_signature *function) {
    const sd_spec *spec = c->spec;
    sd_text_add(c->text, "    %s%s(",
                spec->returns == SD_RETURNS_OUTPUT   ? "*(STRIDECK_STORES *)store = "
                : spec->returns == SD_RETURNS_STATUS ? "const long long status = "
                                                     : "",
                c->function);
    for (int i = 0; i < function->count; i++) {
        sd_text_add(c->text, "%s", i ? ", " : "");
        if (!function->parameter[i].is_pointer)
            sd_text_add(c->text, "*(strideck_p%d *)", i);
        else if (!points_to_fields(c, function, i))
            sd_text_add(c->text, "*(void **)");
        sd_text_add(c->text, "args[%d]", i);
    }
    sd_text_add(c->text, ");\n");
    if (spec->returns == SD_RETURNS_STATUS)
        sd_text_add(c->text,
                    "    if (status != STRIDECK_SUCCESS)\n"
                    "        return snprintf(why, room, \"it returned %%lld\", status), %d;\n",
                    SD_CALL_FAILED);
}

/* C cannot ask for a function's parameters, so they are read from its text. */
static void add_c(const caller *c, const sd_signature *function) {
    static const char exported[] = "__attribute__((visibility(\"default\")))";
    const int count = function->count == c->given.count ? function->count : 0;
    sd_text_add(c->text, "%s", sd_embedded(EMBEDDED "caller.h"));
    for (int i = 0; i < count; i++)
        sd_text_add(c->text, "typedef __typeof__(%s) strideck_p%d;\n",
                    function->parameter[i].spelling, i);
    sd_text_add(c->text,
                "%s const int *strideck_signature(void) {\n"
                "    static const int table[] = {STRIDECK_MARK, %d",
                exported, function->count);
    for (int i = 0; i < count; i++)
        sd_text_add(c->text, ", STRIDECK_CODE%s(strideck_p%d)",
                    points_to_fields(c, function, i) ? "_OF_FIELDS" : "", i);
    sd_text_add(c->text,
                "};\n    return table;\n}\n"
                "%s int strideck_call(void **args, void *store, char *why, int room) {\n",
                exported);
    if (function->count == c->given.count) add_c_call(c, function);
    sd_text_add(c->text, "    return %d;\n}\n", SD_CALL_ACCEPTED);
}

static sd_status add_c_from_source(const caller *c, const sd_words *flags, sd_error *err) {
    char *source;
    SD_TRY(sd_preprocess(c->spec->source_path, SD_C, flags, &source, err));
    sd_signature *function;
    const sd_status status = sd_signature_find(source, c->function, &function, err);
    if (status == SD_OK) add_c(c, function);
    sd_signatures_free(function, 1);
    free(source);
    return status == SD_OK ? SD_OK : sd_fail_at(err, status, "call: %s", c->spec->source_path);
}

sd_status sd_caller_write(const sd_spec *spec, const sd_call *call, const sd_words *flags,
                          sd_text *text, sd_error *err) {
    caller c = {spec, call, .text = text};
    sd_text_add(text, "#define main main_of_the_source\n");
    SD_TRY(sd_add_include_line(text, spec->source_path, err));
    sd_text_add(text, "#undef main\n#line 1 \"(the call)\"\n#define STRIDECK_MARK %d, %d\n", mark[0],
                mark[1]);
    if (spec->returns == SD_RETURNS_STATUS)
        sd_text_add(text, "#define STRIDECK_SUCCESS %" PRId64 "\n", spec->success);
    if (spec->returns == SD_RETURNS_OUTPUT) {
        const sd_dtype dtype = call->tensor[spec->returned_operand].dtype;
        if (sd_is_float(dtype) && sd_itemsize(dtype) < 4)
            return sd_fail(err, SD_BAD_INPUT, "returns: a result cannot be stored as %s",
                           sd_dtypes[dtype].name);
        sd_text_add(text, "#define STRIDECK_STORES %s\n",
                    dtype == SD_BOOL ? "char" : sd_dtypes[dtype].cuda_type);
    }
    sd_parameters_of(&spec->launch[0].args, call, &c.given);
    sd_status status = sd_spec_expand(spec->entry[0], call, sd_spec_dialect(spec), &c.function, err);
    if (status == SD_OK && spec->language == SD_C) status = add_c_from_source(&c, flags, err);
    if (status == SD_OK && spec->language != SD_C) add_cxx(&c);
    free(c.function);
    return status;
}

static void read_slot(int code, sd_slot *slot) {
    static const char *const kinds[] = {"value", "integer", "float", "struct"};
    const int dtype = (code >> 6 & 15) - 1;
    *slot = (sd_slot){(sd_slot_kind)(code & 7), (sd_slot_kind)(code >> 3 & 7), code >> 10};
    if (dtype >= 0 && dtype < SD_DTYPE_COUNT) slot->float_dtype = sd_dtypes[dtype].name;
    if (slot->kind == SD_SLOT_STREAM)
        snprintf(slot->text, sizeof slot->text, "a cudaStream_t: pass \"stream\"");
    else if (slot->kind == SD_SLOT_OBJECT)
        snprintf(slot->text, sizeof slot->text, "a C++ object: call a wrapper that makes it");
    else if (slot->kind != SD_SLOT_POINTER)
        snprintf(slot->text, sizeof slot->text, "a %d-byte %s", slot->size, kinds[slot->kind & 3]);
    else if (slot->float_dtype)
        snprintf(slot->text, sizeof slot->text, "a pointer to %s", slot->float_dtype);
    else if (slot->size)
        snprintf(slot->text, sizeof slot->text, "a pointer to %d-byte integers", slot->size);
    else
        snprintf(slot->text, sizeof slot->text, "a pointer");
}

void sd_caller_read_signature(const sd_text *library, sd_kernel *kernel) {
    const char *at = memmem(library->chars, library->length, mark, sizeof mark),
               *end = library->chars + library->length;
    kernel->slot_count = -1;
    if (!at || end - (at += sizeof mark) < (ptrdiff_t)sizeof(int)) return;
    memcpy(&kernel->slot_count, at, sizeof(int));
    for (int i = 0, code; i < SD_MIN(kernel->slot_count, SD_MAX_ARGUMENTS); i++) {
        if (end - (at += sizeof code) < (ptrdiff_t)sizeof code) return;
        memcpy(&code, at, sizeof code);
        read_slot(code, &kernel->slot[i]);
    }
}

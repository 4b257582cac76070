/* Fills a call's dtypes into a spec's entries and options. */
#include "backends/targets/spec/spec.h"

#include <stdlib.h>

const char *sd_dialect_type(sd_dialect dialect, sd_dtype dtype) {
    if (dialect == SD_OPENCL_DIALECT) return sd_dtypes[dtype].opencl_type;
    if (dialect == SD_CUDA_DIALECT || dtype < SD_F16 || !sd_is_float(dtype))
        return sd_dtypes[dtype].cuda_type;
    return dtype == SD_F16 ? "_Float16" : dtype == SD_BF16 ? "unsigned short" : "unsigned char";
}

static const char *dtype_word(sd_dtype dtype, const char *attribute, sd_dialect dialect) {
    if (strcmp(attribute, "dtype") == 0) return sd_dtypes[dtype].name;
    return strcmp(attribute, "ctype") != 0 ? NULL : sd_dialect_type(dialect, dtype);
}

static sd_status expand_name(char *name, const sd_call *call, sd_dialect dialect, sd_text *text,
                             sd_error *err) {
    static const char *const attributes[] = {"dtype", "ctype"};
    char *dot = strchr(name, '.');
    sd_dtype dtype = call->dtype;
    if (dot) {
        *dot = '\0';
        const int operand = sd_operand_named(call->op, name);
        if (operand < 0)
            return sd_fail(err, SD_BAD_INPUT, "%s has no operand \"%s\"", call->op->name, name);
        dtype = call->tensor[operand].dtype;
    }
    const char *attribute = dot ? dot + 1 : name, *word = dtype_word(dtype, attribute, dialect);
    if (!word)
        return sd_fail_unknown(err, "placeholder", attribute, attributes, SD_COUNT(attributes));
    sd_text_add(text, "%s", word);
    return SD_OK;
}

sd_status sd_spec_expand(const char *text, const sd_call *call, sd_dialect dialect, char **result,
                         sd_error *err) {
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.0123456789";
    sd_text expanded = {0};
    sd_status status = SD_OK;
    for (const char *at = text; *at && status == SD_OK; at++) {
        const size_t length =
            *at == '{' && !strchr("0123456789", at[1]) ? strspn(at + 1, letters) : 0;
        if (length == 0 || at[1 + length] != '}') {
            sd_text_add_bytes(&expanded, at, 1);
            continue;
        }
        char *name = sd_format("%.*s", (int)length, at + 1);
        status = expand_name(name, call, dialect, &expanded, err);
        free(name);
        at += 1 + length;
    }
    *result = sd_text_take(&expanded);
    return status;
}

void sd_spec_source(const sd_spec *spec, const sd_call *call, sd_dialect dialect,
                    sd_source *source) {
    sd_error unused; /* the templates were checked when the spec was read */
    *source = (sd_source){spec->source_path,        spec->source_text, spec->source_length,
                          !spec->target.is_builtin, spec->use_nvcc,    false,
                          spec->option_count,       spec->entry_count};
    for (int i = 0; i < spec->option_count; i++)
        sd_spec_expand(spec->option[i], call, dialect, (char **)&source->option[i], &unused);
    /* For a finding's line. It leaves the code as it is. */
    if (dialect == SD_CUDA_DIALECT && source->on_disk && source->option_count < SD_MAX_OPTIONS)
        source->option[source->option_count++] = sd_strdup("-lineinfo");
    for (int i = 0; i < spec->entry_count; i++)
        sd_spec_expand(spec->entry[i], call, dialect, (char **)&source->entry[i], &unused);
}

void sd_spec_source_free(sd_source *source) {
    for (int i = 0; i < source->option_count; i++) free((char *)source->option[i]);
    for (int i = 0; i < source->entry_count; i++) free((char *)source->entry[i]);
}

sd_status sd_spec_check_template(const sd_spec *spec, const char *text, sd_error *err) {
    char *expanded = NULL;
    const sd_status status =
        sd_spec_expand(text, &(sd_call){spec->target.contract.op}, SD_CUDA_DIALECT, &expanded, err);
    free(expanded);
    return status;
}

/* Writes a failing case as a Python script that needs only the framework. */
#include "backends/repro/repro.h"
#include "backends/targets/plugin/call.h"
#include "backends/targets/python/target.h"
#include "ops/base/file.h"

#include <inttypes.h>
#include <stdlib.h>

/* As in a worker: which path a CPU library takes can depend on it. */
#define SAME_THREADS "import os\nos.environ.setdefault(\"OMP_NUM_THREADS\", \"2\")\n"

enum { MOST_INLINE = 4096, ALIGN = 256 };

static const char *entry_text(const sd_target *target, const char *key) {
    return sd_json_text(((const sd_python_target *)target)->entry, key, "");
}

static bool is_torch(const sd_target *target) {
    return strcmp(entry_text(target, "framework"), "torch") == 0;
}

static void add_dtype(sd_text *text, const sd_target *target, sd_dtype dtype) {
    static const char *const names[SD_DTYPE_COUNT] = {
        "float64", "float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "int64",
        "int32",   "uint32",  "int16",   "int8",     "uint8",         "bool"};
    if (is_torch(target))
        sd_text_add(text, "xp.%s", names[dtype]);
    else if (dtype >= SD_BF16 && dtype <= SD_F8E5M2)
        sd_text_add(text, "xp.dtype(__import__(\"ml_dtypes\").%s)", names[dtype]);
    else
        sd_text_add(text, "xp.dtype(\"%s\")", names[dtype]);
}

/* An interval that holds all bit patterns has ends that are no numbers, or are out of order. */
static bool is_anything(sd_dtype dtype, const sd_repro_run *run, int64_t i) {
    const int size = sd_itemsize(dtype);
    const uint64_t low = sd_load_bits((const char *)run->low + i * size, size),
                   high = sd_load_bits((const char *)run->high + i * size, size);
    if (sd_is_float(dtype)) return low != high && isnan(sd_decode(dtype, low).f);
    return low == 0 && high == UINT64_MAX >> (64 - 8 * size);
}

static sd_value extreme(sd_dtype dtype, bool highest) {
    const double largest = dtype == SD_F8E4M3 ? sd_dtypes[dtype].largest : INFINITY;
    if (sd_is_float(dtype)) return (sd_value){.f = highest ? largest : -largest};
    const int64_t most = INT64_MAX >> (63 - sd_dtypes[dtype].digits);
    return (sd_value){.i = highest ? most : sd_dtypes[dtype].is_signed ? -most : 0};
}

static void add_table(sd_text *text, const char *key, sd_dtype dtype, const sd_repro_run *run,
                      const void *table) {
    const int size = sd_itemsize(dtype);
    if (!table) return;
    sd_text_add(text, ", %s=[", key);
    for (int64_t i = 0; i < run->period; i++) {
        sd_value value = sd_decode(dtype, sd_load_bits((const char *)table + i * size, size));
        if (table != run->initial && is_anything(dtype, run, i))
            value = extreme(dtype, table == run->high);
        sd_text_add(text, "%s", i ? ", " : "");
        if (!sd_is_float(dtype))
            sd_text_add(text, "%" PRId64, value.i);
        else if (value.f == 0) /* Python reads -0 as the integer 0 */
            sd_text_add(text, "%.1f", value.f);
        else
            sd_text_add(text, "%s", sd_value_text(dtype, value).text);
    }
    sd_text_add(text, "]");
}

static void add_run(sd_text *text, sd_dtype dtype, const sd_repro_run *run) {
    sd_text_add(text, "        dict(count=%" PRId64, run->count);
    if (run->position) {
        sd_text_add(text, ", at=");
        sd_text_add_list(text, run->position, (int)run->count);
    } else {
        sd_text_add(text, ", first=%" PRId64 "%s", run->first, run->is_guard ? ", guard=True" : "");
    }
    add_table(text, "start", dtype, run, run->initial);
    add_table(text, "low", dtype, run, run->low);
    add_table(text, "high", dtype, run, run->high);
    for (int d = 0; d < run->axis_count; d++) {
        sd_text_add(text, d ? ", " : ", axes=[");
        sd_text_add_list(text, &run->axes[INT64_C(4) * d], 4);
        if (d == run->axis_count - 1) sd_text_add(text, "]");
    }
    if (run->initial_drift) sd_text_add(text, ", start_drift=%" PRId64, run->initial_drift);
    if (run->drift) sd_text_add(text, ", drift=%" PRId64, run->drift);
    sd_text_add(text, "),\n");
}

static void add_buffers(sd_text *text, const sd_target *target, const sd_repro *repro) {
    int64_t lowest = 0;
    sd_text_add(text, "# Each buffer's dtype, length and contents: what they start as, and what "
                      "results may be.\nBUFFERS = {\n");
    for (int o = 0; o < SD_MAX_OPERANDS; o++) {
        const sd_repro_buffer *buffer = &repro->buffer[o];
        if (!buffer->name) continue;
        lowest = SD_MIN(lowest, buffer->lowest);
        sd_text_add(text, "    \"%s\": (", buffer->name);
        add_dtype(text, target, buffer->dtype);
        sd_text_add(text, ", %" PRId64 ", [\n",
                    SD_MAX(buffer->end, sd_tensor_end(&repro->call->tensor[o])));
        for (int r = 0; r < buffer->run_count; r++) add_run(text, buffer->dtype, &buffer->run[r]);
        sd_text_add(text, "    ]),\n");
    }
    sd_text_add(text, "}\nBELOW = %" PRId64 "  # elements of room before each buffer\n",
                sd_round_up(-lowest, ALIGN));
}

static void add_tensors(sd_text *text, const sd_repro *repro) {
    const sd_op *op = repro->call->op;
    sd_text_add(text, "\ntensor = {}\n");
    for (int o = 0; o < sd_operand_count(op); o++) {
        const sd_tensor *tensor = &repro->call->tensor[o];
        if (!repro->buffer[o].name) continue;
        sd_text_add(text, "tensor[\"%s\"] = view(memory[\"%s\"], ", op->operand[o].name,
                    op->operand[o].name);
        sd_text_add_list(text, tensor->shape, tensor->rank);
        sd_text_add(text, ", ");
        sd_text_add_list(text, tensor->stride, tensor->rank);
        sd_text_add(text, ", %" PRId64 ")\n", tensor->offset);
    }
    for (int o = 0; o < sd_operand_count(op); o++) {
        if (repro->call->tensor[o].absent)
            sd_text_add(text, "tensor[\"%s\"] = None\n", op->operand[o].name);
        if (repro->home[o] != o)
            sd_text_add(text, "tensor[\"%s\"] = tensor[\"%s\"]\n", op->operand[o].name,
                        op->operand[repro->home[o]].name);
    }
}

static void add_param(sd_text *text, const strideck_call *call, int p, char kind) {
    if (kind == 'n') {
        sd_text_add(text, "None");
    } else if (kind == 'b') {
        sd_text_add(text, "%s", call->param[p] != 0 ? "True" : "False");
    } else if (kind == 's') { /* JSON's strings are Python's too */
        cJSON *string = cJSON_CreateString(call->param_text[p]);
        char *quoted = cJSON_PrintUnformatted(string);
        sd_text_add(text, "%s", quoted);
        free(quoted);
        cJSON_Delete(string);
    } else if (kind == 'l') {
        sd_text_add(text, "tuple(");
        sd_text_add_list(text, call->sizes, call->size_count);
        sd_text_add(text, ")");
    } else {
        sd_text_add(text, "%s(%s)", kind == 'f' ? "float" : "int",
                    sd_value_text(SD_F64, (sd_value){.f = call->param[p]}).text);
    }
}

static void add_arguments(sd_text *text, const sd_target *target, const sd_call *call) {
    static const sd_device no_device;
    const sd_op *op = call->op;
    const char *out = op->operand[sd_first_output(op)].name;
    const bool takes_all =
        cJSON_IsTrue(sd_json_get(((const sd_python_target *)target)->entry, "takes_all"));
    sd_abi_call abi;
    sd_abi_call_fill(&abi, &no_device, call, NULL);
    for (int o = 0; o < sd_operand_count(op); o++) {
        const char *name = op->operand[o].name;
        if (sd_python_takes(target, name) || (takes_all && !sd_is_output(op, o)))
            sd_text_add(text, "%s=tensor[\"%s\"], ", name, name);
    }
    for (int p = 0; p < sd_param_count(op); p++) {
        if (!takes_all && !sd_python_takes(target, op->param[p].name)) continue;
        sd_text_add(text, "%s=", op->param[p].name);
        add_param(text, &abi.call, p, sd_python_param_kinds(call).text[p]);
        sd_text_add(text, ", ");
    }
    static const char *const extras[] = {"shape", "dtype", "device"};
    for (int i = 0; i < SD_COUNT(extras); i++)
        if (sd_python_takes(target, extras[i]) && sd_operand_named(op, extras[i]) < 0 &&
            sd_param_named(op, extras[i]) < 0)
            sd_text_add(text, "%s=tensor[\"%s\"].%s, ", extras[i], out, extras[i]);
    if (sd_path_ends_with(text->chars, ", ")) text->chars[text->length -= 2] = '\0';
}

static void add_call(sd_text *text, const sd_target *target, const sd_call *call) {
    const sd_op *op = call->op;
    int returned = 0, at = 0;
    sd_text_add(text, "result = call(");
    add_arguments(text, target, call);
    sd_text_add(text, ")\n");
    for (int o = sd_first_output(op); o < sd_operand_count(op); o++)
        returned += !sd_python_takes(target, op->operand[o].name);
    for (int o = sd_first_output(op); o < sd_operand_count(op); o++) {
        const char *name = op->operand[o].name;
        if (sd_python_takes(target, name)) continue;
        sd_text_add(text, "tensor[\"%s\"][...] = result", name);
        if (returned > 1)
            sd_text_add(text, "[\"%s\" if isinstance(result, dict) else %d]", name, at++);
        sd_text_add(text, ".reshape(tensor[\"%s\"].shape)\n", name);
    }
    sd_text_add(text, "\nwrong = sum(count_wrong(name, dtype, runs) for name, (dtype, _, runs) in "
                      "BUFFERS.items())\nprint(f\"FAIL: {wrong} wrong\" if wrong else \"PASS\")\n"
                      "raise SystemExit(bool(wrong))\n");
}

static sd_status save(const sd_repro *repro, const char *name, sd_text *text, sd_error *err) {
    const sd_status status = sd_repro_save(repro, name, text->chars, err);
    free(sd_text_take(text));
    return status;
}

sd_status sd_python_repro(const sd_target *target, const sd_repro *repro, sd_error *err) {
    const char *framework = entry_text(target, "framework");
    sd_text script = {0}, data = {0};
    for (int o = 0; o < sd_operand_count(repro->call->op); o++) {
        const sd_repro_buffer *buffer = &repro->buffer[o];
        /* Only torch on CUDA can be made to give a tensor an allocation of its own. */
        if (buffer->side &&
            (!is_torch(target) || !*repro->checker || (buffer->side < 0 && buffer->edge)))
            return sd_fail(err, SD_BAD_INPUT,
                           "this access changes no result, and a script cannot put its tensor at "
                           "the edge of its memory: use its replay line");
    }
    sd_text_add(&data, "from math import inf, nan\n\nimport %s as xp\n\n", framework);
    if (is_torch(target))
        sd_text_add(&data, "DEVICE = \"%s\"\n", sd_repro_is_for(repro, "cuda") ? "cuda" : "cpu");
    add_buffers(&data, target, repro);
    if (data.length > MOST_INLINE) {
        SD_TRY(save(repro, "repro_data.py", &data, err));
        sd_text_add(&data, "from repro_data import *\n");
    }
    /* On the first two lines, a report's message could name an encoding in which it is code. */
    sd_text_add(&script, "#!/usr/bin/env python3\n#\n# %.*s\n%s%s\n\n%s\n%s\n\n%s",
                (int)strcspn(repro->message, "\r\n"), repro->message,
                sd_repro_is_for(repro, "cpu") ? SAME_THREADS : "", entry_text(target, "source"),
                data.chars,
                sd_embedded(is_torch(target) ? "backends/targets/python/embedded/torch.py.in"
                                             : "backends/targets/python/embedded/arrays.py.in"),
                sd_embedded("backends/targets/python/embedded/repro.py.in"));
    free(data.chars);
    add_tensors(&script, repro);
    add_call(&script, target, repro->call);
    sd_text_add(repro->commands, "%s%spython3 repro.py",
                *repro->checker ? "PYTORCH_NO_CUDA_MEMORY_CACHING=1 " : "", repro->checker);
    return save(repro, "repro.py", &script, err);
}

/* The bounds bite: a kernel with a real numeric fault is caught, and its correct twin is clean.
 * Also what ops/ promises that only the generator or a device can show. */
#include "backends/devices/device.h"
#include "cases/generate/generate.h"
#include "harness/tests/support.h"
#include "ops/base/file.h"
#include "ops/catalogue/registry.h"

#include <stdlib.h>

TestSuite(numerics, .init = enter_test_folder, .fini = leave_test_folder);

/* One work-item for each element of out. Twins differ by an argument, and so share a compile. */
typedef struct twins {
    const char *op, *parameters, *arguments, *body;
    const char *keys, *options; /* optional: more of the spec; more of the command */
} twins;

static outcome run_twin(const twins *kernel, bool faulty, const char *declared) {
    char *source =
        sd_format("#define IN global const float *\n"
                  "#define FOR(j, n) for (long j = 0; j < (n); j++)\n"
                  "#define TO_HALF(x) (faulty ? through_half(x) : (x))\n"
                  "#define TO_TF32(x) (faulty ? as_float(as_uint(x) & 0xffffe000) : (x))\n"
                  "float through_half(float x) {\n"
                  "    ushort bits;\n"
                  "    vstore_half_rte(x, 0, (half *)&bits);\n"
                  "    return vload_half(0, (half *)&bits);\n"
                  "}\n"
                  "kernel void k(%s, global float *out, long count, int faulty) {\n"
                  "    const long i = get_global_id(0);\n"
                  "    float total = 0;\n"
                  "    if (i >= count) return;\n"
                  "    %s\n"
                  "}",
                  kernel->parameters, kernel->body);
    char *keys = sd_format("\"op\": \"%s\", \"entry\": \"k\", \"dtypes\": [\"f32\"], %s %s"
                           "\"args\": [%s, \"ptr out\", \"i64 out.numel\", \"i32 %d\"],"
                           "\"grid\": [\"cdiv(out.numel, 16)\"], \"block\": [16]",
                           kernel->op, kernel->keys ? kernel->keys : "", declared,
                           kernel->arguments, faulty);
    write_kernel(keys, source);
    free(keys);
    free(source);
    return strideck("run k.json --backend opencl --jobs 1 --layout dense %s",
                    kernel->options ? kernel->options : "--scale small --cases 800");
}

static void expect_clean(const twins *kernel, bool faulty, const char *declared) {
    const outcome result = run_twin(kernel, faulty, declared);
    expect_status(result, 0);
    cr_assert_gt(int_at(result.report, "summary.passed"), 20, "%s", result.output);
}

/* Returns the first finding. */
static const cJSON *expect_only_the_fault_caught(const twins *kernel) {
    expect_clean(kernel, false, "");
    const outcome result = run_twin(kernel, true, "");
    expect_status(result, 1);
    const cJSON *finding = json_at(result.report, "findings.0");
    cr_assert_str_eq(text_at(finding, "symptom"), "wrong_value", "%s", result.output);
    return finding;
}

#define ROWS "\"requires\": [\"dim == x.rank - 1\"],"
#define X_AND_WIDTH "IN x, long n", "\"ptr x\", \"i64 x.shape[-1]\""
#define HALF_SUMS "\"accumulate\": \"f16\","

Test(numerics, a_half_accumulator_is_caught_unless_declared) {
    const twins sum = {"sum", X_AND_WIDTH,
                       "FOR(j, n) total = TO_HALF(total + x[i * n + j]); out[i] = total;", ROWS};
    expect_only_the_fault_caught(&sum);
    expect_clean(&sum, true, HALF_SUMS);
}

Test(numerics, a_half_accumulator_in_a_scan_is_caught_unless_declared) {
    const twins scan = {"cumsum", X_AND_WIDTH,
                        "FOR(j, i % n + 1) total = TO_HALF(total + x[i - j]); out[i] = total;",
                        ROWS};
    expect_only_the_fault_caught(&scan);
    expect_clean(&scan, true, HALF_SUMS);
}

Test(numerics, half_updates_in_a_scatter_are_caught_unless_declared) {
    const twins scatter = {"scatter_add", "IN src, global const long *index, long n",
                           "\"ptr src\", \"ptr index\", \"i64 src.numel\"",
                           "FOR(j, n) if (index[j] == i) out[i] = TO_HALF(out[i] + src[j]);",
                           "\"requires\": [\"src.rank == 1\"],"};
    expect_only_the_fault_caught(&scatter);
    expect_clean(&scatter, true, HALF_SUMS);
}

Test(numerics, one_term_dropped_from_a_million_is_caught) {
    expect_only_the_fault_caught(
        &(twins){"sum", X_AND_WIDTH,
                 "FOR(j, n) if (!faulty || j != 999999) total += x[i * n + j]; out[i] = total;",
                 ROWS, "--scale long"});
}

Test(numerics, one_pass_variance_is_caught_on_a_large_mean) {
    const cJSON *finding = expect_only_the_fault_caught(
        &(twins){"layer_norm", "IN x, IN weight, IN bias, long n, float eps",
                 "\"ptr x\", \"ptr weight\", \"ptr bias\", \"i64 x.shape[-1]\", \"f32 eps\"",
                 "IN row = x + i / n * n;"
                 "FOR(j, n) total += row[j];"
                 "float mean = total / n, shift = faulty ? 0 : mean, squares = 0;"
                 "FOR(j, n) squares += (row[j] - shift) * (row[j] - shift);"
                 "float variance = fmax(squares / n - (mean - shift) * (mean - shift), 0.0f);"
                 "out[i] = (x[i] - mean) * rsqrt(variance + eps) * weight[i % n] + bias[i % n];",
                 "\"nan\": false,"});
    cr_expect_str_eq(text_at(finding, "cause"), "precision");
}

Test(numerics, softmax_without_the_maximum_subtracted_is_caught) {
    const cJSON *finding =
        expect_only_the_fault_caught(&(twins){"softmax", X_AND_WIDTH,
                                              "IN row = x + i / n * n;"
                                              "float top = faulty ? 0 : -INFINITY;"
                                              "if (!faulty) FOR(j, n) top = fmax(top, row[j]);"
                                              "FOR(j, n) total += exp(row[j] - top);"
                                              "out[i] = exp(x[i] - top) / total;",
                                              "\"nan\": false," ROWS});
    cr_expect_str_eq(text_at(finding, "cause"), "precision");
}

/* Good to about 14 bits. */
#define SLOPPY_EXP(x) "(faulty ? exp(" x ") * (1 + 0x1p-14f) : exp(" x "))"

Test(numerics, a_sloppy_exp_is_caught_unless_fast_maths_is_declared) {
    const twins sloppy = {"exp", "IN x", "\"ptr x\"", "out[i] = " SLOPPY_EXP("x[i]") ";"};
    expect_only_the_fault_caught(&sloppy);
    expect_clean(&sloppy, true, "\"math\": \"fast\",");
    expect_clean(&sloppy, true, "\"tolerance\": {\"rtol\": 1e-4},");
}

Test(numerics, a_sloppy_gate_is_caught_unless_fast_maths_is_declared) {
    const twins gated = {"silu_and_mul", "IN x, long h", "\"ptr x\", \"i64 h\"",
                         "float gate = x[i + i / h * h], up = x[i + i / h * h + h];"
                         "out[i] = gate / (1 + " SLOPPY_EXP("-gate") ") * up;"};
    expect_only_the_fault_caught(&gated);
    expect_clean(&gated, true, "\"math\": \"fast\",");
}

Test(numerics, a_matmul_with_truncated_inputs_is_caught_unless_tf32_is_declared) {
    const twins product = {"matmul", "IN a, IN b, long m, long depth, long n",
                           "\"ptr a\", \"ptr b\", \"i64 m\", \"i64 k\", \"i64 n\"",
                           "FOR(j, depth)"
                           "    total += TO_TF32(a[i / n * depth + j]) * TO_TF32(b[(i / n / m * "
                           "depth + j) * n + i % n]);"
                           "out[i] = total;"};
    expect_only_the_fault_caught(&product);
    expect_clean(&product, true, "\"math\": \"tf32\",");
}

Test(numerics, a_gemv_that_reads_its_output_at_beta_zero_is_caught) {
    const cJSON *finding = expect_only_the_fault_caught(
        &(twins){"gemv", "IN a, IN x, long n, float alpha, float beta",
                 "\"ptr a\", \"ptr x\", \"i64 n\", \"f32 alpha\", \"f32 beta\"",
                 "FOR(j, n) total += alpha * a[i * n + j] * x[j];"
                 "out[i] = total + (faulty || beta != 0 ? beta * out[i] : 0);"});
    cr_expect_eq(cJSON_GetNumberValue(json_at(finding, "case.params.beta")), 0);
    cr_expect_str_eq(text_at(finding, "cause"), "uninitialized");
}

Test(numerics, a_convolution_with_truncated_weights_is_caught_unless_tf32_is_declared) {
    const twins pointwise = {
        "conv2d", "IN x, IN weight, IN bias, long depth, long filters, long area",
        "\"ptr x\", \"ptr weight\", \"ptr bias\", \"i64 c\", \"i64 filters\", \"i64 h * w\"",
        "long f = i / area % filters, start = i / area / filters * depth * area + i % area;"
        "FOR(c, depth) total += x[start + c * area] * TO_TF32(weight[f * depth + c]);"
        "out[i] = total + bias[f];",
        "\"requires\": [\"kernel_size == 1\", \"stride == 1\", \"padding == 0\", \"groups == "
        "1\"],"};
    expect_only_the_fault_caught(&pointwise);
    expect_clean(&pointwise, true, "\"math\": \"tf32\",");
}

Test(numerics, an_average_with_a_half_reciprocal_is_caught) {
    expect_only_the_fault_caught(
        &(twins){"avg_pool2d", "IN x, long h, long w, long size, long rows, long columns",
                 "\"ptr x\", \"i64 h\", \"i64 w\", \"i64 kernel_size\", \"i64 out.shape[2]\","
                 "\"i64 out.shape[3]\"",
                 "IN corner = x + (i / columns / rows * h + i / columns % rows) * w + i % columns;"
                 "FOR(j, size * size) total += corner[j / size * w + j % size];"
                 "out[i] = total * TO_HALF(1.0f / (size * size));",
                 "\"requires\": [\"kernel_size == 3\", \"stride == 1\", \"padding == 0\"],"});
}

Test(numerics, rope_with_half_tables_is_caught) {
    expect_only_the_fault_caught(&(twins){
        "rope", "IN x, IN cosines, IN sines, long heads, long pairs",
        "\"ptr x\", \"ptr cos\", \"ptr sin\", \"i64 heads\", \"i64 pairs\"",
        "long angle = i / 2 / pairs / heads * pairs + i / 2 % pairs;"
        "out[i] = x[i] * TO_HALF(cosines[angle]) + (i % 2 ? 1 : -1) * x[i ^ 1] * sines[angle];",
        "\"requires\": [\"interleaved == 1\"],"});
}

Test(numerics, online_attention_is_clean_and_half_scores_are_caught) {
    expect_only_the_fault_caught(&(twins){
        "attention", "IN query, IN key, IN value, long queries, long keys, long d, int causal",
        "\"ptr query\", \"ptr key\", \"ptr value\", \"i64 queries\", \"i64 keys\", \"i64 d\","
        "\"i32 is_causal\"",
        "long row = i / d, head = row / queries * keys * d;"
        "float top = -INFINITY, mixed = 0;"
        "FOR(j, causal ? min(keys, row % queries + 1) : keys) {"
        "    float score = 0;"
        "    FOR(f, d) score += query[row * d + f] * rsqrt((float)d) * key[head + j * d + f];"
        "    score = TO_HALF(score) * M_LOG2E_F;"
        "    float next = fmax(top, score), keep = exp2(top - next), share = exp2(score - next);"
        "    total = total * keep + share;"
        "    mixed = mixed * keep + share * value[head + j * d + i % d];"
        "    top = next;"
        "}"
        "out[i] = mixed / total;"});
}

Test(numerics, a_gradient_with_a_half_accumulator_is_caught_unless_declared) {
    const twins backward = {
        "rms_norm_backward", "IN grad, IN x, IN weight, long n, float eps",
        "\"ptr grad\", \"ptr x\", \"ptr weight\", \"i64 x.shape[-1]\", \"f32 eps\"",
        "long row = i / n * n;"
        "float squares = 0;"
        "FOR(j, n) squares += x[row + j] * x[row + j];"
        "float scale = 1 / sqrt(squares / n + eps);"
        "FOR(j, n) total = TO_HALF(total + grad[row + j] * weight[j] * (x[row + j] * scale));"
        "out[i] = scale * (grad[i] * weight[i % n] - x[i] * scale * total / n);"};
    expect_only_the_fault_caught(&backward);
    expect_clean(&backward, true, HALF_SUMS);
}

/* A generator for the op in all of its dtypes. The caller frees `contract`. */
static sd_generator generator_for(const sd_op *op, sd_contract *contract) {
    cJSON *json = cJSON_CreateObject(), *dtypes = cJSON_AddArrayToObject(json, "dtypes");
    sd_error err;
    sd_json_set_text(json, "op", op->name);
    for (sd_dtype dtype = 0; dtype < SD_DTYPE_COUNT; dtype++)
        if (op->dtypes & SD_BIT(dtype))
            cJSON_AddItemToArray(dtypes, cJSON_CreateString(sd_dtypes[dtype].name));
    cr_assert_eq(sd_contract_parse(json, op->name, contract, &err), SD_OK, "%s", err.text);
    cJSON_Delete(json);
    return (sd_generator){contract, op->dtypes, SD_ALL_FEATURES, 1};
}

Test(numerics, every_op_has_a_kernel_and_cases_at_every_scale) {
    cr_assert_geq(sd_op_count(), 70);
    for (int i = 0; i < sd_op_count(); i++) {
        const sd_op *op = sd_op_at(i);
        sd_contract contract = {0};
        const sd_generator generator = generator_for(op, &contract);
        cr_expect(op->summary && op->builtin.file, "%s is incomplete", op->name);
        for (sd_scale scale = 0; scale < SD_SCALE_COUNT; scale++) {
            sd_case c;
            sd_call call;
            int made = 0;
            for (int n = 0; n < 8; n++) made += sd_generate(&generator, scale, n, &c, &call);
            cr_expect_gt(made, 0, "%s has no %s case", op->name, sd_scale_names[scale]);
        }
        sd_contract_free(&contract);
    }
}

Test(numerics, pooling_is_often_tried_channels_last_with_padding) {
    const sd_op *op;
    sd_error err;
    sd_contract contract = {0};
    cr_assert_eq(sd_op_find("avg_pool2d_backward", &op, &err), SD_OK);
    const sd_generator generator = generator_for(op, &contract);
    int found = 0;
    for (int64_t n = 0; n < sd_quick_count(&generator, SD_SMALL); n++) {
        sd_case c;
        sd_call call;
        if (!sd_generate(&generator, SD_SMALL, n, &c, &call)) continue;
        const sd_tensor *x = &call.tensor[sd_operand_named(op, "x")];
        found += x->shape[1] > 1 && x->shape[2] > 1 && x->shape[3] > 1 && x->stride[1] == 1 &&
                 x->stride[3] == x->shape[1] && x->stride[2] == x->shape[1] * x->shape[3] &&
                 sd_int_param(&call, sd_param_named(op, "padding")) > 0;
    }
    cr_expect_geq(found, 5, "only %d cases", found);
    sd_contract_free(&contract);
}

enum { NARROW_TYPES = 4, PATTERNS = 1 << 16, NEIGHBOURS = 8, PROBES = PATTERNS * NEIGHBOURS };

/* For each narrow dtype in turn: every pattern decoded, and every probe encoded. */
typedef struct conversions {
    uint32_t executor[NARROW_TYPES][PROBES];
    uint32_t decoded[NARROW_TYPES][PATTERNS], encoded[NARROW_TYPES][PROBES];
} conversions;

static void convert_on_device(conversions *table) {
    char *text = sd_format(
        "%s%s\n"
        "#define CONVERT(type, n) \\\n"
        "    decoded[n * %d + i / %d] = as_uint(type##_load((type##_stored)(i / %d))); \\\n"
        "    encoded[n * probes + i] = type##_store(as_float(probe[n * probes + i]));\n"
        "kernel void convert(global uint *probe) {\n"
        "    const long i = get_global_id(0), probes = get_global_size(0);\n"
        "    global uint *decoded = probe + 4 * probes, *encoded = decoded + 4 * %d;\n"
        "    CONVERT(f16, 0) CONVERT(bf16, 1) CONVERT(f8e4m3, 2) CONVERT(f8e5m2, 3)\n"
        "}",
        sd_embedded("ops/catalogue/portable.cl"), sd_embedded("ops/catalogue/dtypes.cl"), PATTERNS,
        NEIGHBOURS, NEIGHBOURS, PATTERNS);
    const sd_source source = {"convert.cl", text, strlen(text), .entry_count = 1,
                              .entry = {"convert"}};
    static sd_device *device; /* it lasts as long as the process */
    static sd_kernel kernel;
    const sd_backend *opencl;
    sd_device_info infos[SD_MAX_DEVICES];
    sd_buffer buffer = {0};
    sd_error err;
    int count;
    const sd_launch launch = {&kernel,    1, {PROBES, 1, 1},
                              {64, 1, 1}, 1, {{SD_ARG_POINTER, .buffer = &buffer}}};
    const bool ran = sd_backend_find("opencl", &opencl, &err) == SD_OK &&
                     opencl->list(infos, &count, &err) == SD_OK &&
                     opencl->open(0, &device, &err) == SD_OK &&
                     opencl->build(device, &source, &kernel, &err) == SD_OK &&
                     opencl->allocate(device, sizeof *table, &buffer, &err) == SD_OK &&
                     opencl->write(device, &buffer, 0, table, sizeof *table, &err) == SD_OK &&
                     opencl->launch(device, &launch, &(sd_answer){0}, &err) == SD_OK &&
                     opencl->read(device, &buffer, 0, table, sizeof *table, &err) == SD_OK &&
                     opencl->finish(device, &err) == SD_OK;
    cr_assert(ran, "%s", err.text);
    sd_buffer_release(device, &buffer);
    free(text);
}

/* The f32 numbers at and beside a pattern's value and the tie above it, and two from elsewhere. */
static uint32_t probe_for(sd_dtype dtype, uint32_t i) {
    const uint32_t pattern = i / NEIGHBOURS % (1U << 8 * sd_itemsize(dtype)), kind = i % NEIGHBOURS;
    if (kind >= 6) return i / NEIGHBOURS << 16 | (kind == 7 ? 0xffff : 0);
    const double at = sd_decode(dtype, pattern).f, next = sd_decode(dtype, pattern + 1).f;
    const double gap = isfinite(next) ? next - at : at - sd_decode(dtype, pattern - 1).f;
    return (uint32_t)sd_encode(SD_F32, (sd_value){.f = kind < 3 ? at : at + gap / 2}) + kind % 3 -
           1;
}

static bool same_number(sd_value a, sd_value b) {
    return a.i == b.i || (isnan(a.f) && isnan(b.f));
}

Test(numerics, kernels_convert_narrow_floats_as_the_host_does) {
    conversions *table = sd_alloc(1, sizeof *table);
    for (int n = 0; n < NARROW_TYPES; n++)
        for (uint32_t i = 0; i < PROBES; i++) table->executor[n][i] = probe_for(SD_F16 + n, i);
    convert_on_device(table);
    for (int n = 0; n < NARROW_TYPES; n++) {
        const sd_dtype dtype = SD_F16 + n;
        for (uint32_t bits = 0; bits < 1U << 8 * sd_itemsize(dtype); bits++)
            if (!same_number(sd_decode(SD_F32, table->decoded[n][bits]), sd_decode(dtype, bits)))
                cr_assert_fail("%s %#x is loaded wrongly", sd_dtypes[dtype].name, bits);
        for (int i = 0; i < PROBES; i++) {
            const sd_value x = sd_decode(SD_F32, table->executor[n][i]);
            if (!same_number(sd_decode(dtype, table->encoded[n][i]), sd_round(dtype, x)))
                cr_assert_fail("%a is stored as %s %#x", x.f, sd_dtypes[dtype].name,
                               table->encoded[n][i]);
        }
    }
    free(table);
}

/* PoCL's tanh gives 1 less an ULP there, which is inside the function's bound. */
Test(numerics, a_finite_result_of_an_infinite_input_keeps_its_bound) {
    expect_status(strideck("replay tanh-f32-1-1111010JQe021000000HLg --backend opencl"), 0);
}

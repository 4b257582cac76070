#include "backends/targets/libraries/ggml/blocks.h"

#include "backends/targets/libraries/libraries.h"
#include "ops/base/file.h"

#include <stdlib.h>

enum { LARGEST_BLOCK = 256 };

static double half_at(const uint8_t *bytes) {
    return sd_decode(SD_F16, bytes[0] | (uint64_t)bytes[1] << 8).f;
}

/* Of `run` elements in the low halves of as many bytes, and then `run` in the high halves. */
static int nibble(const uint8_t *bytes, int i, int run) {
    return bytes[i / (2 * run) * run + i % run] >> (i / run % 2 * 4) & 15;
}

static int fifth_bit(const uint8_t *bytes, int i) {
    return (bytes[i / 8] >> i % 8 & 1) << 4;
}

static double q4_0(const uint8_t *b, int i) {
    return half_at(b) * (nibble(b + 2, i, 16) - 8);
}

static double q4_1(const uint8_t *b, int i) {
    return half_at(b) * nibble(b + 4, i, 16) + half_at(b + 2);
}

static double q5_0(const uint8_t *b, int i) {
    return half_at(b) * (nibble(b + 6, i, 16) + fifth_bit(b + 2, i) - 16);
}

static double q5_1(const uint8_t *b, int i) {
    return half_at(b) * (nibble(b + 8, i, 16) + fifth_bit(b + 4, i)) + half_at(b + 2);
}

static double q8_0(const uint8_t *b, int i) {
    return half_at(b) * (int8_t)b[2 + i];
}

/* Each run of 32 has a scale and a minimum of 6 bits. Those of the last four runs are split. */
static double with_run_scales(const uint8_t *b, int i, int quant) {
    const uint8_t *packed = b + 4 + i / 32 % 4;
    const bool is_split = i >= 128;
    const int scale = is_split ? (packed[8] & 15) + 16 * (packed[0] >> 6) : packed[0] & 63;
    const int least = is_split ? (packed[8] >> 4) + 16 * (packed[4] >> 6) : packed[4] & 63;
    return half_at(b) * scale * quant - half_at(b + 2) * least;
}

static double q4_k(const uint8_t *b, int i) {
    return with_run_scales(b, i, nibble(b + 16, i, 32));
}

static double q5_k(const uint8_t *b, int i) {
    return with_run_scales(b, i, nibble(b + 48, i, 32) + 16 * (b[16 + i % 32] >> i / 32 & 1));
}

static double q6_k(const uint8_t *b, int i) {
    const int high = b[128 + i / 128 * 32 + i % 32] >> (i / 32 % 4 * 2) & 3;
    return half_at(b + 208) * (int8_t)b[192 + i / 16] * (nibble(b, i, 64) + 16 * high - 32);
}

#define D "\"d\": \"f16\", "
#define M "\"m\": \"f16\", "
#define QS(count) "\"qs\": \"u8[" #count "]\""

const sd_ggml_block sd_ggml_blocks[] = {
    {"q4_0", {"Q4_0", 2, 18, 32}, D QS(16), q4_0},
    {"q4_1", {"Q4_1", 3, 20, 32}, D M QS(16), q4_1},
    {"q5_0", {"Q5_0", 6, 22, 32}, D QS(20), q5_0},
    {"q5_1", {"Q5_1", 7, 24, 32}, D M QS(20), q5_1},
    {"q8_0", {"Q8_0", 8, 34, 32}, D "\"qs\": \"i8[32]\"", q8_0},
    {"q4_K", {"Q4_K", 12, 144, 256}, D M QS(140), q4_k},
    {"q5_K", {"Q5_K", 13, 176, 256}, D M QS(172), q5_k},
    {"q6_K", {"Q6_K", 14, 210, 256}, QS(192) ", \"scales\": \"i8[16]\", \"d\": \"f16\"", q6_k},
    {0}};

const sd_ggml_block *sd_ggml_block_of(const char *op) {
    for (const sd_ggml_block *block = sd_ggml_blocks; block->name; block++)
        if (sd_path_ends_with(op, block->name)) return block;
    return NULL;
}

static bool is_product(const char *op) {
    return strncmp(op, "mul_mat", strlen("mul_mat")) == 0;
}

void sd_ggml_add_own_op(const char *stem, const sd_ggml_block *block, sd_text *text) {
    const int n = block->type.block;
    sd_text_add(text,
                "{\"name\": \"%s%s\", \"reference\": \"built in\", \"inputs\": {\"w\": {\"shape\": "
                "[\"rows\", \"blocks\"], \"record\": {%s}}, ",
                stem, block->name, block->fields);
    if (is_product(stem))
        sd_text_add(text,
                    "\"x\": [\"tokens\", \"%d * blocks\"]}, \"outputs\": {\"out\": [\"tokens\", \"rows\"]}, "
                    "\"independent\": \"tokens\", \"work\": \"%d * blocks * rows * tokens / 8\"}", n, n);
    else
        sd_text_add(text,
                    "\"index\": {\"shape\": \"picks\", \"dtype\": \"i32\", \"range\": \"rows\"}}, \"outputs\": "
                    "{\"out\": [\"picks\", \"%d * blocks\"]}, \"independent\": \"picks\"}", n);
}

static void expand_row(const sd_ggml_block *block, const sd_eval *eval, int64_t row, sd_value *to) {
    const int64_t blocks = eval->call->tensor[0].shape[1];
    const sd_value *from = eval->value[0] + row * blocks * block->type.bytes;
    for (int64_t b = 0; b < blocks; b++) {
        uint8_t bytes[LARGEST_BLOCK] = {0};
        for (int i = 0; i < block->type.bytes; i++) bytes[i] = (uint8_t)from++->i;
        for (int i = 0; i < block->type.block; i++) to++->f = block->element(bytes, i);
    }
}

void sd_ggml_reference(const sd_target *target, const sd_eval *eval) {
    const char *op = target->contract.op->name;
    const sd_ggml_block *block = sd_ggml_block_of(op);
    const int64_t rows = eval->call->tensor[0].shape[0], count = eval->call->tensor[1].shape[0],
                  width = eval->call->tensor[0].shape[1] * block->type.block;
    if (!is_product(op)) {
        for (int64_t pick = 0; pick < count; pick++)
            expand_row(block, eval, eval->value[1][pick].i, eval->value[2] + pick * width);
        return;
    }
    sd_value *weights = sd_alloc((size_t)width + 1, sizeof *weights);
    for (int64_t row = 0; row < rows; row++) {
        expand_row(block, eval, row, weights);
        for (int64_t token = 0; token < count; token++) {
            const sd_value *x = eval->value[1] + token * width;
            double sum = 0;
            for (int64_t i = 0; i < width; i++) sum += weights[i].f * ((x[i].f > 0) - (x[i].f < 0));
            eval->value[2][token * rows + row].f = sum;
        }
    }
    free(weights);
}

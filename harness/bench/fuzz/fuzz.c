#include "harness/bench/fuzz/fuzz.h"

#include "cases/case_id.h"
#include "harness/diagnose/case_json.h"
#include "harness/stage/stage.h"

#include <stdio.h>
#include <stdlib.h>

enum { QUICK_WORK = 2048, MARGIN = 4096 };
#define MOST_STAGED (INT64_C(4) << 30)

void fuzz_require(bool holds, const char *promise) {
    if (holds) return;
    fprintf(stderr, "broken promise: %s\n", promise);
    abort();
}

char *fuzz_text(const uint8_t *bytes, size_t size) {
    return memcpy(sd_alloc(size + 1, 1), bytes, size);
}

const char *fuzz_file(const uint8_t *bytes, size_t size) {
    static const char name[] = "input.json";
    remove(name); /* emptying a file makes some file systems flush it */
    FILE *file = fopen(name, "wb");
    fuzz_require(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0, "a free disk");
    return name;
}

static void check_id(const sd_case *c) {
    char *id = sd_case_id(c);
    sd_case again;
    sd_error err;
    fuzz_require(sd_case_parse(id, c->op, &again, &err) == SD_OK && sd_case_equal(c, &again),
                 "a case's id gives the case back");
    free(id);
}

void fuzz_case(const sd_target *target, const sd_case *c) {
    static const sd_device device = {.info.pointer_align = 1};
    sd_stage stage = {0};
    sd_error err;
    check_id(c);
    cJSON_Delete(sd_case_json(c));
    sd_stage_begin(&stage, c, &target->contract.numerics);
    const bool is_quick = sd_call_work(stage.geometry.model) <= QUICK_WORK;
    if (!sd_case_is_huge(c)) {
        int64_t bytes = sd_stage_place_near(&stage, target, 0, MARGIN, SD_BUFFER_ALIGN);
        if (is_quick) bytes = sd_stage_place_far(&stage, bytes, MARGIN, true);
        fuzz_require(bytes <= MOST_STAGED, "a case's buffers fit the host");
    }
    target->kind->plan(target, &device, &stage.geometry.call, &stage.plan, &(sd_answer){0}, &err);
    if (is_quick) sd_stage_make_inputs(&stage);
    if (is_quick && c->op->reference) c->op->reference(&stage.eval);
    sd_stage_free(&stage);
}

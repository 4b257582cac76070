#include "harness/reference/twin.h"

#include "harness/stage/launch.h"

enum { MARGIN = 4096 };

typedef struct part {
    sd_stage *whole, *twin;
    int64_t first;
} part;

/* Copies an operand's values into the twin, or an output's back. */
static void copy_slices(const part *p, int operand, sd_value *whole, sd_value *twin, bool back) {
    const sd_tensor *all = &p->whole->geometry.model->tensor[operand],
                    *few = &p->twin->geometry.model->tensor[operand];
    if (all->absent) return;
    int axis = 0;
    while (axis < all->rank && all->shape[axis] == few->shape[axis]) axis++;
    const bool cut = axis < all->rank;
    const sd_lines lines = cut ? sd_tensor_lines(all, axis) : (sd_lines){1, 1, all->numel};
    const int64_t first =
        cut ? p->first * (lines.length / p->whole->geometry.model->problem.extent[SD_SIZE0]) : 0;
    const int64_t count = (cut ? few->shape[axis] : 1) * lines.inner;
    for (int64_t outer = 0; outer < lines.outer; outer++) {
        sd_value *there = whole + (outer * lines.length + first) * lines.inner,
                 *here = twin + outer * count;
        memcpy(back ? there : here, back ? here : there, (size_t)count * sizeof *here);
    }
}

static void lend_inputs(const part *p) {
    sd_stage_make_inputs(p->twin);
    for (int o = 0; o < p->twin->operand_count; o++)
        if (p->twin->c.op->operand[o].role != SD_OUTPUT)
            copy_slices(p, o, sd_stage_first_values(p->whole, o), sd_stage_first_values(p->twin, o),
                        false);
}

static void nudge_inputs(const sd_stage *twin, int seed) {
    for (int o = 0; o < twin->operand_count; o++) {
        const sd_tensor *tensor = &twin->geometry.model->tensor[o];
        if (twin->c.op->operand[o].role == SD_OUTPUT || !sd_is_float(tensor->dtype)) continue;
        sd_value *values = sd_stage_first_values(twin, o);
        /* In f32 a single ULP often leaves a long sum's rounding as it was. */
        const uint64_t choices = sd_itemsize(tensor->dtype) > 2 ? 16 : 2;
        for (int64_t i = 0; i < tensor->numel; i++) {
            const uint64_t ulps =
                sd_hash(sd_hash((uint64_t)seed, (uint64_t)o), (uint64_t)i) % choices;
            const sd_value nudged =
                sd_decode(tensor->dtype, sd_encode(tensor->dtype, values[i]) - ulps);
            if (isfinite(values[i].f) && fabs(nudged.f) < fabs(values[i].f)) values[i] = nudged;
        }
    }
}

static void take_outputs(const part *p) {
    const sd_op *op = p->twin->c.op;
    for (int o = sd_first_output(op); o < sd_operand_count(op); o++) {
        const sd_tensor *tensor = &p->twin->geometry.model->tensor[o];
        for (int64_t i = 0; i < tensor->numel; i++)
            p->twin->eval.value[o][i] =
                sd_decode(tensor->dtype, sd_load_bits(p->twin->got + p->twin->places[o][i],
                                                      sd_itemsize(tensor->dtype)));
        copy_slices(p, o, p->whole->eval.value[o], p->twin->eval.value[o], true);
    }
}

sd_case sd_twin_case(const sd_stage *stage, const sd_target *target, bool same_layouts) {
    sd_case c = stage->c;
    c.op = target->contract.op;
    c.problem = stage->geometry.model->problem;
    c.form = SD_WHOLE;
    c.unoptimised = false;
    sd_case_separate_outputs(&c);
    SD_EACH_OPERAND(operand, &c) operand->content.zeroed = false;
    if (!same_layouts || sd_case_is_wide(&stage->c)) sd_case_make_dense(&c);
    return c;
}

/* The worker's own, if the target runs there. */
static sd_status choose_device(sd_reference_device *lent, const sd_target *target, sd_error *err) {
    sd_memory *memory = &lent->memory;
    if (memory->device && sd_target_runs_on(target, &memory->device->info)) return SD_OK;
    if (memory->device) sd_buffer_release(memory->device, &memory->arena);
    memory->device = lent->device;
    if (sd_target_runs_on(target, &lent->device->info)) return SD_OK;
    const sd_backend *backend;
    SD_TRY(sd_backend_find(target->backend ? target->backend : "opencl", &backend, err));
    memory->device = NULL;
    return backend->open(0, &memory->device, err);
}

static sd_status run(sd_reference_device *lent, const sd_twin *twin, const part *p,
                     sd_verdict *verdict, sd_error *err) {
    sd_memory *memory = &lent->memory;
    sd_device *device = memory->device;
    sd_stage *stage = p->twin;
    sd_stage_begin(stage, &twin->c, &twin->target->contract.numerics);
    sd_stage_plan(stage, twin->target, device, verdict);
    SD_TRY(sd_stage_prepare(stage, twin->target, device, verdict, err));
    if (verdict->outcome != SD_PASS) return SD_OK;

    const int64_t bytes = sd_stage_place_near(stage, twin->target, 0, MARGIN,
                                              SD_MAX(device->info.pointer_align, SD_BUFFER_ALIGN));
    SD_TRY(sd_memory_make_room(memory, bytes, bytes, err));
    stage->sent = memory->sent;
    stage->got = memory->got;
    lend_inputs(p);
    if (twin->nudge) nudge_inputs(stage, twin->nudge);
    sd_stage_write(stage);

    sd_phase_enter(lent->clock, twin->phase);
    SD_TRY(device->backend->write(device, &memory->arena, SD_ARENA_GUARD, stage->sent, bytes, err));
    SD_TRY(sd_fence(twin->target, device, err));
    SD_TRY(sd_stage_launch(stage, twin->target, memory, verdict, err));
    SD_TRY(sd_fence(twin->target, device, err));
    SD_TRY(device->backend->read(device, &memory->arena, SD_ARENA_GUARD, stage->got, bytes, err));
    SD_TRY(device->backend->finish(device, err));
    if (verdict->outcome == SD_PASS) take_outputs(p);
    return SD_OK;
}

sd_status sd_twin_run(sd_reference_device *lent, const sd_twin *twin, sd_stage *whole,
                      sd_verdict *verdict, sd_error *err) {
    sd_phase_enter(lent->clock, SD_PREPARING);
    SD_TRY(choose_device(lent, twin->target, err));
    SD_TRY(sd_verdict_take_skip(
        verdict, run(lent, twin, &(part){whole, &lent->stage, twin->first}, verdict, err), err));
    sd_phase_enter(lent->clock, SD_IN_REFERENCE);
    return SD_OK;
}

#include "harness/stage/repro.h"

#include "harness/reference/giant.h"
#include "harness/stage/tiling.h"

#include <stdlib.h>

enum { GUARD_PERIOD = 8, MARGIN = 64 /* elements */, MOST_GUARDS = 1024 };

typedef struct maker {
    sd_stage *stage;
    sd_repro repro;
    const cJSON *finding;
    sd_giant giant;
    bool has_guards; /* an access that is to be caught in the act must not land in one */
    int64_t *positions[SD_MAX_OPERANDS];
    sd_value guard[SD_TABLE][GUARD_PERIOD];
} maker;

static void add_run(sd_repro_buffer *buffer, sd_repro_run run) {
    buffer->run = sd_resize(buffer->run, (size_t)buffer->run_count + 1, sizeof run);
    buffer->run[buffer->run_count++] = run;
    if (run.position) return;
    buffer->lowest = SD_MIN(buffer->lowest, run.first);
    buffer->end = SD_MAX(buffer->end, run.first + run.count);
}

static void add_guard(maker *m, int region, int64_t first, int64_t end) {
    add_run(&m->repro.buffer[region],
            (sd_repro_run){first, end - first, GUARD_PERIOD, .initial = m->guard[region],
                           .is_guard = true});
}

/* Guards start on a whole period, so that they agree wherever they overlap. */
static void guard_around(maker *m, int region, int64_t first, int64_t end) {
    sd_repro_buffer *buffer = &m->repro.buffer[region];
    if (!m->has_guards && end > first) {
        buffer->end = SD_MAX(buffer->end, end);
        return;
    }
    first = (first - MARGIN) & -GUARD_PERIOD;
    end += MARGIN;
    buffer->lowest = SD_MIN(buffer->lowest, first);
    buffer->end = SD_MAX(buffer->end, end);
    for (int r = 0; r < buffer->run_count; r++) {
        sd_repro_run *run = &buffer->run[r];
        if (first > run->first + run->count || end < run->first) continue;
        end = SD_MAX(end, run->first + run->count);
        run->first = SD_MIN(first, run->first);
        run->count = end - run->first;
        return;
    }
    if (buffer->run_count < MOST_GUARDS) add_guard(m, region, first, end);
}

/* Stray writes that the finding saw, if they are near enough for one allocation to cover. */
static void guard_strays(maker *m, int operand) {
    const sd_repro_buffer *buffer = &m->repro.buffer[operand];
    const int64_t end = buffer->end;
    SD_JSON_EACH(mismatch, sd_json_get(m->finding, "mismatches")) {
        const int64_t position = sd_json_int(mismatch, "position");
        if (!strcmp(sd_json_text(mismatch, "operand", ""), buffer->name) && position > -(1 << 24) &&
            position < end + (1 << 24))
            guard_around(m, operand, position, position + 1);
    }
}

static void add_listed(maker *m, int operand) {
    const sd_stage *stage = m->stage;
    const sd_tensor *tensor = &stage->geometry.call.tensor[operand];
    const int64_t count = stage->geometry.model->tensor[operand].numel;
    int64_t *positions = m->positions[operand] = sd_alloc((size_t)count, sizeof *positions);
    guard_around(m, operand, 0, sd_tensor_end(tensor) < 1 << 24 ? sd_tensor_end(tensor) : 0);
    for (int64_t i = 0; i < count; i++) {
        int64_t coordinates[SD_MAX_RANK];
        sd_stage_coordinates(stage, operand, i, coordinates);
        positions[i] = sd_rule_place(SD_RULE_TRUE, tensor, coordinates);
        guard_around(m, operand, positions[i], positions[i] + 1);
    }
    guard_strays(m, operand);
    const int input = sd_case_aliased_input(&stage->c, operand),
              source = input == SD_NO_OPERAND ? operand : input;
    if (count > 0)
        add_run(&m->repro.buffer[operand],
                (sd_repro_run){0, count, count, 0, 0, positions, m->giant.initial[source].low,
                               m->giant.wanted[operand].low, m->giant.wanted[operand].high});
}

static void add_segments(maker *m, int operand) {
    const sd_tensor *tensor = &m->stage->geometry.call.tensor[operand];
    add_guard(m, operand, -MARGIN, 0);
    add_guard(m, operand, tensor->numel, tensor->numel + MARGIN);
    for (int i = 0; i < m->giant.initial[operand].count; i++) {
        const sd_pattern *before = &m->giant.initial[operand].item[i];
        const sd_pattern after =
            m->giant.wanted[operand].count ? m->giant.wanted[operand].item[i] : (sd_pattern){0};
        add_run(&m->repro.buffer[operand],
                (sd_repro_run){before->at / sd_itemsize(tensor->dtype), before->count,
                               before->period, before->drift, after.drift, NULL, before->low,
                               after.low, after.high});
    }
}

static char *with_gap(char **table, const maker *m, int operand, int64_t count) {
    const size_t size = (size_t)sd_itemsize(sd_region_dtype(m->stage, operand));
    if (!*table) return NULL;
    *table = sd_resize(*table, (size_t)count + 1, size);
    memcpy(*table + (size_t)count * size, m->guard[operand], size);
    return *table;
}

static void add_periodic(maker *m, int operand) {
    sd_tensor table = m->stage->geometry.model->tensor[operand];
    sd_tensor_make_dense(&table);
    const sd_tiling tiling = sd_tiling_of(&m->stage->geometry.call.tensor[operand], &table);
    sd_repro_run run = {tiling.offset,
                        tiling.end - tiling.offset,
                        table.numel + 1,
                        .initial =
                            with_gap(&m->giant.initial[operand].low, m, operand, table.numel),
                        with_gap(&m->giant.wanted[operand].low, m, operand, table.numel),
                        with_gap(&m->giant.wanted[operand].high, m, operand, table.numel),
                        .axis_count = tiling.rank};
    memcpy(run.axes, tiling.axis, sizeof run.axes);
    add_guard(m, operand, -MARGIN, tiling.offset);
    add_guard(m, operand, tiling.end, tiling.end + MARGIN);
    add_run(&m->repro.buffer[operand], run);
}

static void add_buffers(maker *m, const sd_target *target) {
    static const uint8_t least = 0, most = UINT8_MAX;
    static const char *const plain_names[SD_MAX_SCRATCH] = {"scratch0", "scratch1", "scratch2",
                                                            "scratch3"};
    const sd_stage *stage = m->stage;
    const sd_op *op = stage->c.op;
    for (int o = 0; o < sd_operand_count(op); o++) {
        m->repro.home[o] = sd_case_home(&stage->c, o);
        if (m->repro.home[o] != o || !stage->c.operand[o].present) continue;
        m->repro.buffer[o] = (sd_repro_buffer){op->operand[o].name, sd_region_dtype(stage, o)};
        sd_stage_canaries(stage, o, 0, GUARD_PERIOD, (char *)m->guard[o]);
        (sd_case_is_huge(&stage->c)       ? add_segments
         : sd_case_is_periodic(&stage->c) ? add_periodic
                                          : add_listed)(m, o);
    }
    for (int s = 0, region = SD_FIRST_SCRATCH; s < SD_MAX_SCRATCH && target->scratch_name[s];
         s++, region++) {
        const int64_t bytes = stage->plan.scratch[s];
        m->repro.buffer[region] = (sd_repro_buffer){
            sd_is_identifier(target->scratch_name[s]) ? target->scratch_name[s] : plain_names[s],
            SD_U8};
        sd_stage_canaries(stage, region, 0, GUARD_PERIOD, (char *)m->guard[region]);
        add_guard(m, region, -MARGIN, 0);
        add_guard(m, region, bytes, bytes + MARGIN);
        add_run(&m->repro.buffer[region],
                (sd_repro_run){0, bytes, 1, .initial = &most, &least, &most});
    }
}

/* For a fault that changes no result. On a CPU its operand ends at an unreadable page, as when it
 * was found. On CUDA it ends with its allocation, and compute-sanitizer watches. */
static sd_status expose_access(maker *m, const cJSON *access, sd_error *err) {
    enum { VECTOR = 16, MOST_SLACK = 1 << 20 };
    const sd_stage *stage = m->stage;
    const bool on_cuda = sd_repro_is_for(&m->repro, "cuda");
    const char *symptom = sd_json_text(m->finding, "symptom", ""),
               *name = sd_json_text(access, "operand", NULL);
    const int64_t distance = sd_json_int(access, "distance");
    int o = 0;
    while (name && o < stage->operand_count && strcmp(stage->c.op->operand[o].name, name) != 0) o++;
    if (on_cuda && !name && strcmp(symptom, "data_race") == 0) {
        m->repro.checker = "compute-sanitizer --tool racecheck --error-exitcode 1 ";
        return SD_OK;
    }
    if (!name || o == stage->operand_count || distance == 0 || stage->c.scale > SD_LONG ||
        !m->repro.buffer[o].run_count)
        return sd_fail(err, SD_BAD_INPUT,
                       "this access changes no result and leaves no buffer, so a program would "
                       "pass: use its replay line");
    const sd_tensor *tensor = &stage->geometry.call.tensor[o];
    const int64_t size = sd_itemsize(tensor->dtype), end = sd_tensor_end(tensor) * size,
                  first = end - sd_tensor_span(tensor) * size;
    const int64_t slack = SD_MIN(SD_MAX(sd_json_int(access, "slack"), 0), MOST_SLACK),
                  grain = on_cuda && strcmp(symptom, "stray_read") == 0 ? VECTOR : 1;
    m->repro.buffer[o].side = distance > 0 ? 1 : -1;
    m->repro.buffer[o].edge =
        distance > 0 ? sd_round_up(end, grain) + slack : (first & -grain) - slack;
    if (on_cuda) m->repro.checker = "compute-sanitizer --padding 4096 --error-exitcode 1 ";
    return SD_OK;
}

static sd_status make(maker *m, const sd_target *target, sd_error *err) {
    static const sd_device any_device = {.info.pointer_align = 1};
    if (!target->kind->repro)
        return sd_fail(err, SD_BAD_INPUT,
                       "%s cannot be written out as a program: use `strideck replay`",
                       target->origin);
    sd_answer answer = {0};
    if (target->kind->plan)
        SD_TRY(
            target->kind->plan(target, &any_device, m->repro.call, &m->stage->plan, &answer, err));
    if (answer.kind != SD_ACCEPTED)
        return sd_fail(err, SD_BAD_INPUT, "there is no launch to reproduce: the fault is that %s",
                       answer.why);
    m->giant = sd_giant_of(m->stage, NULL);
    const cJSON *access = sd_json_get(m->finding, "access");
    m->has_guards = !access;
    add_buffers(m, target);
    if (access) SD_TRY(expose_access(m, access, err));
    return target->kind->repro(target, &m->repro, err);
}

sd_status sd_write_repro(const sd_target *target, sd_stage *stage, const cJSON *finding,
                         const char *folder, sd_text *commands, sd_error *err) {
    maker *m = sd_alloc(1, sizeof *m);
    m->finding = finding;
    m->stage = stage;
    m->repro = (sd_repro){folder,
                          sd_json_text(finding, "message", ""),
                          target->backend ? target->backend : sd_json_text(finding, "backend", ""),
                          sd_json_text(finding, "device", ""),
                          &m->stage->geometry.call,
                          &m->stage->plan,
                          stage->c.unoptimised,
                          .checker = "",
                          .commands = commands};
    const sd_status status = make(m, target, err);
    sd_giant_free(&m->giant);
    for (int o = 0; o < SD_MAX_OPERANDS; o++) free(m->positions[o]);
    for (int b = 0; b < SD_COUNT(m->repro.buffer); b++) free(m->repro.buffer[b].run);
    free(m);
    return status;
}

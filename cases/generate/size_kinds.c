#include "cases/generate/size_kinds.h"

/* Where a slot shows in the operands. */
typedef struct sighting {
    int rank, axis;   /* in the first of those that have the most axes */
    bool is_last;     /* in any float operand of several axes */
    bool is_alone;    /* on some axis, no other slot has a say */
    bool is_earliest; /* of the slots that share its axis */
    bool is_range;    /* integers point along it */
    bool is_in_floats;
} sighting;

static int first_sharer(const sd_case *c, int slot, int operand, int axis) {
    int slots[SD_SLOT_COUNT];
    for (int s = 0, count = sd_problem_slots(c->op, &c->problem, slots); s < count; s++)
        if (slots[s] != slot && !sd_slot_limit(c->op, slots[s]) &&
            sd_slot_axis(c, slots[s], operand) == axis)
            return slots[s];
    return -1;
}

static sighting look_for(const sd_case *c, int slot) {
    sighting seen = {0};
    sd_case doubled = *c;
    sd_call call, grown;
    doubled.problem.extent[slot] *= 2;
    sd_case_shapes(c, &call);
    const bool can_grow = sd_case_shapes(&doubled, &grown);
    for (int o = 0; o < sd_operand_count(c->op); o++) {
        const sd_tensor *tensor = &call.tensor[o];
        const int axis = sd_slot_axis(c, slot, o);
        seen.is_range |= can_grow && grown.tensor[o].range != tensor->range;
        if (axis == SD_NO_AXIS) continue;
        const int sharer = first_sharer(c, slot, o, axis);
        const bool holds_data = !tensor->range;
        seen.is_alone |= sharer < 0;
        seen.is_in_floats |= holds_data;
        seen.is_last |= holds_data && tensor->rank > 1 && axis == tensor->rank - 1;
        if (tensor->rank <= seen.rank) continue;
        seen.rank = tensor->rank;
        seen.axis = axis;
        seen.is_earliest = sharer < 0 || slot < sharer;
    }
    return seen;
}

static sd_size_kind kind_of_last_axis(const sighting *seen, sd_reading reading) {
    if (!seen->is_alone) return seen->is_earliest ? SD_HEADS : SD_HEAD_SIZE;
    if (seen->is_range) return SD_VOCABULARY;
    return seen->rank > 3 || (seen->rank == 3 && reading.has_heads) ? SD_HEAD_SIZE : SD_WIDTH;
}

sd_size_kind sd_size_kind_of(const sd_case *c, int slot, sd_reading reading) {
    if (slot >= SD_SIZE0 && c->op->size_kind[slot - SD_SIZE0])
        return c->op->size_kind[slot - SD_SIZE0];
    const sighting seen = look_for(c, slot);
    const int from_last = seen.rank - 1 - seen.axis;
    if (seen.is_last) return kind_of_last_axis(&seen, reading);
    if (seen.rank == 0) return seen.is_range ? SD_WIDTH : SD_GROUP;
    if (!seen.is_alone) return SD_GROUP;
    if (seen.is_range) return SD_VOCABULARY;
    if (!seen.is_in_floats) return seen.axis == 0 ? SD_TOKENS : SD_GROUP;
    if (seen.rank <= 2)
        return seen.rank == 1 && sd_size_count(c->op) + c->problem.rank == 1 ? SD_ELEMENTS
                                                                             : SD_TOKENS;
    if (seen.rank == 3 && !reading.has_heads) return from_last == 1 ? SD_TOKENS : SD_BATCH;
    if (from_last > 2) return SD_BATCH;
    return (from_last == 1) == (seen.rank > 3 && reading.heads_first) ? SD_TOKENS : SD_HEADS;
}

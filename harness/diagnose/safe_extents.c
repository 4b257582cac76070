#include "harness/diagnose/safe_extents.h"

#include "cases/simpler.h"

enum { NO_SLOT = -1, CHEAP_WORK = 1 << 14 };

static int slot_of(const sd_multiple *multiple, const sd_case *c) {
    const int rank = c->problem.rank;
    int slot = multiple->at;
    if (multiple->anchor == SD_AT_SLOT && slot >= SD_SIZE0) return slot;
    if (multiple->anchor == SD_AT_AXIS_PARAM)
        slot = multiple->at < sd_param_count(c->op) && c->op->param[slot].kind == SD_PARAM_AXIS
                   ? (int)c->problem.param[slot]
                   : NO_SLOT;
    else if (multiple->anchor != SD_AT_SLOT)
        slot = rank - 1 - multiple->at;
    return slot >= 0 && slot < rank ? slot : NO_SLOT;
}

/* What the slot's own extent must be a multiple of. */
static int64_t step_of(const sd_multiple *multiple, const sd_case *c, int slot) {
    int64_t step = multiple->of;
    for (int d = 0; d < c->problem.rank && multiple->anchor == SD_OF_ALL_AXES; d++)
        if (d != slot) step /= sd_gcd(step, c->problem.extent[d]);
    return step;
}

bool sd_extents_are_safe(const sd_safe_extents *safe, const sd_case *c) {
    for (const sd_multiple *multiple = safe->item; multiple < safe->item + safe->count;
         multiple++) {
        const int slot = slot_of(multiple, c);
        if (slot == NO_SLOT || c->problem.extent[slot] % step_of(multiple, c, slot)) return false;
    }
    return true;
}

static bool round_extents(const sd_safe_extents *safe, sd_case *c, bool up, bool *is_rounded) {
    for (const sd_multiple *multiple = safe->item; multiple < safe->item + safe->count;
         multiple++) {
        const int slot = slot_of(multiple, c);
        if (slot == NO_SLOT) return false;
        const int64_t step = step_of(multiple, c, slot), extent = c->problem.extent[slot];
        sd_set_extent(c, slot,
                      up || extent < step ? sd_round_up(extent, step) : extent / step * step);
        is_rounded[slot] = true;
    }
    return true;
}

static bool halve_another_extent(sd_case *c, const bool *is_rounded) {
    int longest = NO_SLOT;
    for (int slot = 0; slot < SD_SLOT_COUNT; slot++)
        if (!is_rounded[slot] && c->problem.extent[slot] > 2 &&
            (longest == NO_SLOT || c->problem.extent[slot] > c->problem.extent[longest]))
            longest = slot;
    if (longest != NO_SLOT) sd_set_extent(c, longest, sd_cdiv(c->problem.extent[longest], 2));
    return longest != NO_SLOT;
}

static bool is_giant_scale(const sd_case *c) {
    return sd_case_is_wide(c) || sd_case_is_huge(c);
}

bool sd_make_extents_safe(const sd_safe_extents *safe, const sd_contract *contract, sd_case *c) {
    sd_call call;
    if (sd_extents_are_safe(safe, c)) return true;
    if (!sd_case_shapes(c, &call)) return false;
    const double enough = SD_MAX(2 * sd_call_work(&call), CHEAP_WORK);
    for (int up = 1; up >= 0; up--) {
        bool is_rounded[SD_SLOT_COUNT] = {0}, found = false;
        sd_case next = *c, best;
        do {
            if (!round_extents(safe, &next, up, is_rounded)) return false;
            sd_case tidied = next;
            if (sd_contract_progress(contract, &tidied, &call) != contract->clause_count ||
                (tidied.scale != c->scale && (is_giant_scale(c) || is_giant_scale(&tidied))))
                continue;
            best = tidied;
            found = true;
            if (sd_call_work(&call) <= enough) break;
        } while (!sd_case_is_huge(c) && halve_another_extent(&next, is_rounded));
        if (!found) continue;
        *c = best;
        return true;
    }
    return false;
}

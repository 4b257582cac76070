/* Decides which pointer is which operand. */
#include "backends/targets/spec/draft/drafter.h"

#include <strings.h>

#define OUTPUT_WORDS "out output dst dest result res"

bool sd_is_list(const sd_item *item) {
    return sd_is_integer_item(item) &&
           sd_name_has(&item->name, "shape shapes stride strides sizes dims extents info");
}

static bool may_be(const sd_drafter *d, const sd_item *item, int operand) {
    const sd_declared *declared = &item->declared;
    if (item->kind != SD_ITEM_VALUE || !declared->is_pointer || declared->is_local ||
        item->length || sd_is_list(item) || sd_name_has(&item->name, "stream") ||
        (declared->is_const && sd_is_output(d->op, operand)))
        return false;
    return d->op->operand[operand].typing != SD_INDEX_TYPED || !item->type || sd_is_integer_item(item);
}

static bool is_usual_name(const sd_op *op, const sd_name *name, int operand) {
    static const char *const usual[][2] = {{"x", "in inp input src"},
 {"weight", "w weights gamma table"},
                                           {"bias", "b beta"},
                                           {"grad", "dy dout"},
                                           {"query", "q"},
                                           {"key", "k"},
                                           {"value", "v"}};
    const sd_operand *about = &op->operand[operand];
    if (sd_name_has(name, about->name)) return true;
    if (operand == sd_first_output(op)) return sd_name_has(name, OUTPUT_WORDS);
    if (about->typing == SD_INDEX_TYPED) return sd_name_has(name, "ids idx index indices indexes");
    for (int i = 0; i < SD_COUNT(usual); i++)
        if (strcmp(usual[i][0], about->name) == 0 && sd_name_has(name, usual[i][1])) return true;
    return false;
}

typedef enum evidence { SAME_NAME, USUAL_NAME, CONSTNESS, ORDER, EVIDENCE_COUNT } evidence;

static bool suggests(const sd_drafter *d, const sd_item *item, int operand, evidence by) {
    switch (by) {
    case SAME_NAME: return !strcasecmp(item->declared.name, sd_name_of_operand(d, operand));
    case USUAL_NAME: return is_usual_name(d->op, &item->name, operand);
    case CONSTNESS: return item->declared.is_const;
    default: return true;
    }
}

void sd_match_operands(sd_drafter *d) {
    unsigned taken = 0;
    for (evidence by = 0; by < EVIDENCE_COUNT; by++)
        for (int o = 0; o < sd_operand_count(d->op); o++) {
            /* By order alone, one of the op's inputs must not take the last pointer from its output. */
            int left = 0;
            for (int i = 0; i < d->count; i++)
                left += d->item[i].operand < 0 && may_be(d, &d->item[i], sd_first_output(d->op));
            const bool is_needed = by == ORDER && left == 1 && !sd_is_output(d->op, o) &&
                                   !(taken & SD_BIT(sd_first_output(d->op))) &&
                                   d->sample.tensor[sd_first_output(d->op)].rank > 0;
            for (sd_item *item = d->item; item < d->item + d->count && !is_needed; item++) {
                if (taken & SD_BIT(o) || item->operand >= 0 || !may_be(d, item, o) ||
                    !suggests(d, item, o, by))
                    continue;
                taken |= SD_BIT(item->operand = o);
                item->is_certain = by == SAME_NAME;
            }
        }
}

int sd_operand_called(const sd_drafter *d, const char *word) {
    for (const sd_item *item = d->item; item < d->item + d->count; item++)
        if (item->operand >= 0 && !sd_is_listed(word, "ptr data") && sd_name_has(&item->name, word))
            return item->operand;
    const sd_name name = sd_name_split(word);
    for (int o = 0; o < sd_operand_count(d->op); o++)
        if (is_usual_name(d->op, &name, o)) return o;
    if (sd_is_listed(word, "x in inp input src")) return 0; /* whatever the op calls it */
    return sd_is_listed(word, "y c o") ? sd_first_output(d->op) : SD_NO_OPERAND;
}

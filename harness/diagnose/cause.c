#include "harness/diagnose/cause.h"

bool sd_remove_trigger(sd_cause cause, int operand, sd_case *c) {
    const sd_cause_kind *kind = sd_causes[cause];
    sd_case before;
    sd_call call;
    sd_case_copy(&before, c);
    if (!kind->remove || !sd_case_call(c, &call)) return false;
    const bool of_each = kind->scope == SD_OF_AN_OPERAND || kind->scope == SD_OF_A_BUFFER;
    if (!of_each) kind->remove(c, operand, &call);
    for (int o = 0; o < sd_operand_count(c->op) && of_each; o++) {
        if ((operand != SD_NO_OPERAND && operand != o) || !c->operand[o].present) continue;
        if (kind->scope == SD_OF_AN_OPERAND)
            kind->remove(c, o, &call);
        else if (!sd_case_is_huge(c))
            kind->remove(c, sd_case_home(c, o), &call);
    }
    sd_case_call(c, &call);
    return !sd_case_equal(&before, c);
}

void sd_make_plain(sd_case *c) {
    sd_remove_trigger(SD_CAUSE_OVERFLOW, SD_NO_OPERAND, c);
    sd_case_make_dense(c);
    sd_case_clear_specials(c);
    sd_case_separate_outputs(c);
    const sd_flavour flavour = sd_case_content(c).flavour;
    if (flavour != SD_EXACT && flavour != SD_TIED && !sd_case_is_keen(c))
        sd_case_set_flavour(c, SD_PLAIN);
}

sd_cause sd_cause_named(const char *name) {
    sd_cause cause = 0;
    while (cause < SD_CAUSE_COUNT && strcmp(sd_causes[cause]->name, name) != 0) cause++;
    return cause;
}

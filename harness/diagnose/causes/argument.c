/* A fault that needs one value of a parameter, or an optional input given or left out. Of an
 * op from an example, whose dtypes were only guessed, the width of an index counts too. */
#include "harness/diagnose/experiment.h"

static bool is_about_width(const sd_case *c, int subject) {
    return subject < SD_FIRST_PARAM && c->op->traits & SD_BY_EXAMPLE &&
           !c->op->operand[subject].optional &&
           (c->operand[subject].dtype == SD_I32 || c->operand[subject].dtype == SD_I64);
}

static void set_argument(sd_case *c, int subject, int choice) {
    if (is_about_width(c, subject))
        c->operand[subject].dtype = choice ? SD_I64 : SD_I32;
    else if (subject < SD_FIRST_PARAM)
        c->operand[subject].present = choice;
    else
        sd_choose_param(c->op, &c->problem, subject - SD_FIRST_PARAM, choice);
}

static int argument_of(const sd_case *c, int subject) {
    if (is_about_width(c, subject)) return c->operand[subject].dtype == SD_I64;
    return subject < SD_FIRST_PARAM ? c->operand[subject].present
                                    : sd_param_choice(c->op, &c->problem, subject - SD_FIRST_PARAM);
}

/* The value to try in place of the failing one, or -1. A number is only ever set to its first and
 * plainest value, since another, such as a factor of 0, may hide any fault. */
static int other_choice(const sd_case *failing, int subject) {
    const int choice = argument_of(failing, subject);
    if (is_about_width(failing, subject)) return !choice;
    if (subject < SD_FIRST_PARAM) return failing->op->operand[subject].optional ? !choice : -1;
    const sd_param *param = &failing->op->param[subject - SD_FIRST_PARAM];
    if (choice < 0 || param->choice_count < 2) return -1;
    return choice > 0 ? 0 : param->types[0] == SD_NUMBER && param->types[1] == SD_NUMBER ? -1 : 1;
}

static bool cure(const sd_fault *fault, sd_case *c) {
    const int subject = fault->operand;
    if (subject == SD_NO_OPERAND ||
        argument_of(c, subject) != argument_of(&fault->smallest, subject))
        return false;
    const int other = other_choice(&fault->smallest, subject);
    if (other >= 0) set_argument(c, subject, other);
    return other >= 0;
}

static void add_argument(sd_text *text, const sd_case *c, int subject) {
    const int choice = argument_of(c, subject);

    if (subject < SD_FIRST_PARAM) {
        const char *state = choice ? "given" : "left out";
        sd_text_add(text, "%s is %s", c->op->operand[subject].name,
                    is_about_width(c, subject) ? sd_dtypes[c->operand[subject].dtype].name : state);
        return;
    }
    const int p = subject - SD_FIRST_PARAM;
    const double value = c->problem.param[p];
    sd_text_add(text, "%s is ", c->op->param[p].name);
    switch (c->problem.param_type[p]) {
    case SD_STRING: sd_text_add(text, "\"%s\"", sd_param_text(c->op, &c->problem, p)); break;
    case SD_BOOLEAN: sd_text_add(text, "%s", value != 0 ? "true" : "false"); break;
    case SD_NULL: sd_text_add(text, "null"); break;
    default: sd_text_add(text, "%g", value);
    }
}

/* A parameter that changes a shape may only have moved a fault of size out of reach. */
static bool keeps_shapes(const sd_case *a, const sd_case *b) {
    sd_call one, other;
    bool same = sd_case_shapes(a, &one) && sd_case_shapes(b, &other);
    for (int o = 0; same && o < sd_operand_count(a->op); o++)
        same = sd_tensor_same_shape(&one.tensor[o], &other.tensor[o]);
    return same;
}

static bool is_cured_by(sd_experiment *experiment, int subject) {
    sd_case changed = experiment->fault->smallest, grown = sd_experiment_grown(experiment);
    const int other = other_choice(&changed, subject);
    if (other < 0) return false;
    set_argument(&changed, subject, other);
    set_argument(&grown, subject, other);
    if (!sd_contract_takes_dtypes(&experiment->executor->target->contract, &changed) ||
        !keeps_shapes(&changed, &experiment->fault->smallest) ||
        sd_experiment_try(experiment, &changed) != SD_PASSES ||
        sd_experiment_try(experiment, &grown) == SD_FAILS)
        return false;
    sd_text change = {0};
    add_argument(&change, &changed, subject);
    sd_experiment_record(experiment, sd_text_take(&change), SD_PASSES);
    return true;
}

static bool find(sd_experiment *experiment) {
    const sd_op *op = experiment->fault->smallest.op;
    for (int subject = 0; subject < SD_FIRST_PARAM + sd_param_count(op); subject++) {
        if (!sd_experiment_has_time(experiment)) break;
        if ((subject >= sd_operand_count(op) && subject < SD_FIRST_PARAM) ||
            !is_cured_by(experiment, subject))
            continue;
        experiment->fault->operand = subject;
        return true;
    }
    return false;
}

static void word(sd_text *text, const sd_fault *fault, const char *verb, const char *operand) {
    sd_text_add(text, "it %s when ", verb);
    if (fault->operand == SD_NO_OPERAND)
        sd_text_add(text, "%s has some value", operand);
    else
        add_argument(text, &fault->smallest, fault->operand);
}

const sd_cause_kind sd_argument_cause = {"argument", .find = find, .cure = cure,
                                         .refines_older_causes = true, .word = word};

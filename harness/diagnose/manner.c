#include "harness/diagnose/manner.h"

/* From this many elements, a wrong index may reach past the guards. */
enum { FAR_REACHING = 256 };

/* An error up to where it starts to quote the call. */
static int opening_length(const char *note) {
    return (int)strcspn(note, "0123456789-([{'\"");
}

static bool does_damage(const sd_verdict *verdict) {
    return verdict->symptom <= SD_STRAY_WRITE;
}

/* As opposed to an abort or an exit, which the target chose. */
static bool is_bad_access(const sd_verdict *verdict) {
    return verdict->symptom == SD_CRASH && !strstr(verdict->note, "Aborted") &&
           !strstr(verdict->note, "exited");
}

bool sd_fails_alike(const sd_fault *fault, const sd_case *c, const sd_verdict *verdict) {
    const sd_verdict *known = &fault->verdict;
    sd_call call;
    if (does_damage(known) && does_damage(verdict))
        return (fault->damage | known->damage) & verdict->damage;
    if (does_damage(known) && is_bad_access(verdict))
        return sd_case_shapes(c, &call) && sd_call_largest(&call) > FAR_REACHING;
    if (known->symptom != verdict->symptom) return false;
    if (known->symptom == SD_STRAY_READ || known->symptom == SD_DATA_RACE)
        return known->operand == verdict->operand;
    if (known->symptom == SD_CRASH) return is_bad_access(known) == is_bad_access(verdict);
    const int length = opening_length(known->note);
    return known->symptom != SD_ERROR || (length == opening_length(verdict->note) &&
                                          !strncmp(known->note, verdict->note, (size_t)length));
}

static const char *spread_of(const sd_fault *fault) {
    return fault->keeps_state         ? "state"
           : fault->safe.count        ? "multiple"
           : fault->threshold.what[0] ? "threshold"
                                      : "";
}

bool sd_are_one_fault(const sd_fault *known, const sd_fault *found) {
    if (known->is_traced_race && found->is_traced_race) return true;
    return !strcmp(spread_of(known), spread_of(found)) &&
           (known->keeps_state || known->flaky || found->flaky ||
            sd_fails_alike(known, &found->smallest, &found->verdict));
}

char *sd_manner_text(const sd_fault *fault) {
    const sd_verdict *verdict = &fault->verdict;
    if (fault->keeps_state) return sd_strdup(spread_of(fault));
    if (does_damage(verdict))
        return sd_format("%s damage %d", spread_of(fault), __builtin_ffs((int)verdict->damage));
    return sd_format("%s %s %d %.*s", spread_of(fault), sd_symptom_names[verdict->symptom],
                     is_bad_access(verdict),
                     verdict->symptom == SD_ERROR ? opening_length(verdict->note) : 0,
                     verdict->note);
}

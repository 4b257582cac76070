/* Words the access that is at fault, and finds its line. */
#include "harness/trace/trace.h"
#include "ops/base/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { LARGEST_SOURCE = 64 << 20 };

const sd_line_row *sd_line_of(const sd_access_log *log, const sd_access *access) {
    const sd_traced_launch *launch = &log->launch[access->launch];
    const uint32_t offset = access->pc - launch->first_pc;
    const sd_line_row *best = NULL;
    if (!launch->code || offset >= launch->code_bytes) return NULL;
    for (int i = 0; i < launch->code->row_count; i++) {
        const sd_line_row *row = &launch->code->row[i];
        if (row->offset <= offset && (!best || row->offset >= best->offset)) best = row;
    }
    return best && best->file && best->line > 0 ? best : NULL;
}

static void read_line_text(const char *path, sd_source_line *source) {
    char *text = NULL;
    sd_error ignored;
    if (sd_file_read_source(path, LARGEST_SOURCE, &text, &ignored) != SD_OK) return;
    char *rest = text, *line = NULL;
    for (int number = 0; number < source->line && (line = strsep(&rest, "\n"));) number++;
    if (line) {
        line[strcspn(line, "\r")] = '\0';
        sd_copy_text(source->text, sizeof source->text, line + strspn(line, " \t"));
    }
    free(text);
}

/* A file under the working folder is named from there, as editors and CI want it. */
static void locate(const sd_access_log *log, const sd_access *access, sd_source_line *source) {
    const sd_line_row *row = sd_line_of(log, access);
    if (!row) return;
    char *real = realpath(row->file, NULL), *folder = getcwd(NULL, 0);
    const char *path = real ? real : row->file;
    const size_t length = folder ? strlen(folder) : 0;
    const bool is_under = folder && !strncmp(path, folder, length) && path[length] == '/';
    sd_copy_text(source->file, sizeof source->file, is_under ? path + length + 1 : path);
    source->line = row->line;
    read_line_text(path, source);
    free(folder);
    free(real);
}

static const char *verb_of(const sd_access *access) {
    static const char *const verbs[] = {"reads", "writes", "atomically updates"};
    return verbs[access->kind];
}

/* Takes `deed`. */
static void blame(const sd_traced_call *call, const sd_access *access, char *deed,
                  sd_culprit *culprit) {
    *culprit = (sd_culprit){.is_read = access->kind == SD_ACCESS_READ};
    sd_copy_text(culprit->deed, sizeof culprit->deed, deed);
    locate(&call->log, access, &culprit->source);
    free(deed);
}

void sd_describe_stray(const sd_traced_call *call, const sd_stray *stray, sd_culprit *culprit) {
    blame(call, stray->access,
          sd_format("%s position %s of the buffer of %s, which is %s", verb_of(stray->access),
                    sd_grouped(stray->position).text, call->operand[stray->operand].name,
                    stray->distance < 0   ? "before its first element"
                    : stray->distance > 0 ? "past its last element"
                                          : "in a gap between its elements"),
          culprit);
    culprit->is_amiss = true;
}

/* The caller frees it. */
static char *place_of(const sd_traced_call *call, const sd_race *race) {
    if (race->operand == SD_NO_OPERAND) return sd_strdup("shared memory");
    const sd_traced_operand *operand = &call->operand[race->operand];
    const uint64_t at = SD_MAX(race->write->address, race->other->address) -
                        (race->is_returned ? operand->returned.low : operand->buffer);
    return sd_format("position %s of %s%s", sd_grouped((int64_t)at / operand->itemsize).text,
                     race->is_returned ? "the returned " : "the buffer of ", operand->name);
}

void sd_describe_race(const sd_traced_call *call, const sd_race *race, sd_culprit *culprit) {
    const sd_access *write = race->write, *other = race->other;
    const char *does = other->kind == SD_ACCESS_WRITE ? "writes another value to" : verb_of(other);
    char *place = place_of(call, race);
    blame(call, write,
          race->is_in_block
              ? sd_format("writes %s in thread %d, and thread %d %s the same bytes with no barrier "
                          "between them",
                          place, write->thread, other->thread, does)
              : sd_format("writes %s in block %u, and block %u %s it with nothing to order the two",
                          place, write->block, other->block, does),
          culprit);
    free(place);
    locate(&call->log, other, &culprit->other);
    culprit->is_amiss = true;
}

/* From the weakest ground to the strongest. */
typedef enum ground {
    NONE,
    WENT_THERE,
    IS_OUTSIDE,
    WENT_OUTSIDE,
    WRITES_INPUT,
    IS_MISALIGNED
} ground;

static bool covers(const sd_traced_operand *operand, const sd_access *access, int64_t position) {
    const uint64_t address = operand->buffer + (uint64_t)(position * operand->itemsize);
    return address - access->address < access->bytes;
}

static bool is_its_use(const sd_traced_operand *operand, const sd_access *access) {
    return (access->kind != SD_ACCESS_READ) == operand->is_output;
}

static ground ground_of(const sd_traced_call *call, int o, const sd_explanation *explanation,
                        const sd_access *access) {
    const sd_traced_operand *operand = &call->operand[o];
    const bool went_there = explanation->rule && explanation->operand == o &&
                            is_its_use(operand, access) &&
                            covers(operand, access, explanation->went);
    if (access->bytes && access->address % access->bytes) return IS_MISALIGNED;
    if (sd_stray_of(call, access).access) return went_there ? WENT_OUTSIDE : IS_OUTSIDE;
    if (!operand->is_output && access->kind != SD_ACCESS_READ) return WRITES_INPUT;
    return went_there ? WENT_THERE : NONE;
}

/* Any of them, if all that use the operand are on one line; else NULL. */
static const sd_access *sole_use(const sd_traced_call *call, int o) {
    const sd_access *first = NULL;
    const sd_line_row *line = NULL;
    for (const sd_access *a = call->log.item; a < call->log.item + call->log.count; a++) {
        if (sd_operand_accessed(call, a) != o || !is_its_use(&call->operand[o], a) ||
            (first && a->pc == first->pc))
            continue;
        const sd_line_row *row = sd_line_of(&call->log, a);
        if (!row || (line && (row->line != line->line || strcmp(row->file, line->file) != 0)))
            return NULL;
        first = a;
        line = row;
    }
    return first;
}

/* A write outranks a read, and then the earliest instruction wins, whatever the log's order. */
static bool is_likelier(const sd_access *a, const sd_access *b) {
    if ((a->kind == SD_ACCESS_READ) != (b->kind == SD_ACCESS_READ))
        return b->kind == SD_ACCESS_READ;
    if (a->launch != b->launch) return a->launch < b->launch;
    return a->pc != b->pc ? a->pc < b->pc : a->address < b->address;
}

void sd_find_culprit(const sd_traced_call *call, int o, const sd_explanation *explanation,
                     sd_culprit *culprit) {
    const char *name = call->operand[o].name;
    const sd_access *best = NULL;
    ground strongest = NONE;
    for (const sd_access *a = call->log.item; a < call->log.item + call->log.count; a++) {
        const ground g =
            sd_operand_accessed(call, a) == o ? ground_of(call, o, explanation, a) : NONE;
        if (g == NONE || g < strongest || (g == strongest && !is_likelier(a, best))) continue;
        strongest = g;
        best = a;
    }
    if (!best && !(best = sole_use(call, o))) return;
    const sd_stray stray = sd_stray_of(call, best);
    if (strongest == IS_MISALIGNED)
        blame(call, best,
              sd_format("%s %d bytes of %s at once, at an address that is no multiple of %d",
                        verb_of(best), best->bytes, name, best->bytes),
              culprit);
    else if (stray.access)
        sd_describe_stray(call, &stray, culprit);
    else
        blame(call, best,
              sd_format(strongest == NONE ? "is the only line that %s %s" : "%s %s", verb_of(best),
                        name),
              culprit);
    culprit->is_amiss = strongest > WENT_THERE;
    culprit->is_misaligned = strongest == IS_MISALIGNED;
    culprit->follows_rule = strongest == WENT_THERE || strongest == WENT_OUTSIDE;
}

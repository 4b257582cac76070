/* One judged case in full. It is plain data with room for every case, so it crosses between
 * processes whole. */
#ifndef SD_DETAIL_H
#define SD_DETAIL_H

#include "harness/judge/verdict.h"
#include "harness/stage/stage.h"

enum { SD_MOST_CELLS = 64, SD_MISMATCHES_OF_A_KIND = 4, SD_NOT_IN_VIEW = -1 };
enum { SD_CELL_SYMPTOMS = SD_STRAY_WRITE + 1 };

/* One element of a buffer. */
typedef struct sd_cell {
    int64_t position;
    int64_t element; /* its row-major number in the tensor, or SD_NOT_IN_VIEW */
    uint64_t want, got;
    bool is_bad;
    sd_symptom symptom;
} sd_cell;

typedef struct sd_mismatch {
    int region;
    sd_cell cell;
    double bound; /* 0 if it has none */
} sd_mismatch;

/* Some consecutive ones of the detail's cells. */
typedef struct sd_cell_run {
    int first, count;
} sd_cell_run;

typedef struct sd_picture {
    bool is_drawn, is_cut;
    int64_t length; /* of the buffer */
    sd_cell_run cells;
} sd_picture;

/* A faulty way to address an operand, which gives just the bytes that were seen. */
typedef struct sd_explanation {
    sd_rule rule; /* SD_RULE_TRUE if there is none */
    int operand;
    int64_t element, should, went; /* the first that it misplaces, and the two positions */
} sd_explanation;

typedef struct sd_source_line {
    int line; /* 0 if it is not known */
    char file[512], text[200];
} sd_source_line;

/* An access that a trace of the case points to. */
typedef struct sd_culprit {
    char deed[216]; /* "reads position 4 of ..."; empty if there is no such access */
    bool is_read;
    bool is_amiss, is_misaligned; /* in itself, whatever the experiments blame */
    bool follows_rule;            /* it went where the explanation has it */
    sd_source_line source, other; /* the second is that of a race's other access */
} sd_culprit;

typedef struct sd_detail {
    bool is_given;
    bool has_cells; /* a huge case has only mismatches */
    int64_t counts[SD_CELL_SYMPTOMS];
    int mismatch_count;
    sd_mismatch mismatch[SD_CELL_SYMPTOMS * SD_MISMATCHES_OF_A_KIND];
    sd_explanation explanation;
    sd_culprit watched;                        /* if only the watch fails the case */
    sd_culprit race, culprit[SD_MAX_OPERANDS]; /* or else these */
    int race_operand;
    sd_cell_run values[SD_MAX_OPERANDS]; /* the first elements, in row-major order */
    sd_picture picture[SD_REGION_COUNT];
    int cell_count;
    sd_cell cell[(SD_MAX_OPERANDS + SD_REGION_COUNT) * SD_MOST_CELLS];
} sd_detail;

/* Makes it given, and empty. */
void sd_detail_begin(sd_detail *detail);
/* Counts `count` bad cells, and lists this one if its kind has room. */
void sd_detail_add_mismatch(sd_detail *detail, sd_mismatch mismatch, int64_t count);
/* `run` must be the one that was added to last, or empty. False if it is full. */
bool sd_detail_add_cell(sd_detail *detail, sd_cell_run *run, sd_cell cell);
/* NULL if it is not given. The caller frees it. */
sd_detail *sd_detail_copy(const sd_detail *detail);

#endif

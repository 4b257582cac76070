#include "harness/judge/detail.h"

void sd_detail_begin(sd_detail *detail) {
    memset(detail, 0, offsetof(sd_detail, cell));
    detail->is_given = true;
}

void sd_detail_add_mismatch(sd_detail *detail, sd_mismatch mismatch, int64_t count) {
    sd_mismatch *list = detail->mismatch;
    int alike = 0, at = 0;
    detail->counts[mismatch.cell.symptom] += count;
    for (int i = 0; i < detail->mismatch_count; i++) {
        alike += list[i].cell.symptom == mismatch.cell.symptom;
        /* Elements of the view come before writes outside it. */
        at += mismatch.cell.element == SD_NOT_IN_VIEW || list[i].cell.symptom != SD_STRAY_WRITE;
    }
    if (alike == SD_MISMATCHES_OF_A_KIND) return;
    memmove(list + at + 1, list + at, (size_t)(detail->mismatch_count++ - at) * sizeof *list);
    list[at] = mismatch;
}

bool sd_detail_add_cell(sd_detail *detail, sd_cell_run *run, sd_cell cell) {
    if (run->count == SD_MOST_CELLS) return false;
    if (run->count++ == 0) run->first = detail->cell_count;
    detail->cell[detail->cell_count++] = cell;
    return true;
}

sd_detail *sd_detail_copy(const sd_detail *detail) {
    if (!detail->is_given) return NULL;
    return memcpy(sd_resize(NULL, 1, sizeof *detail), detail,
                  offsetof(sd_detail, cell) + (size_t)detail->cell_count * sizeof *detail->cell);
}

#include "harness/diagnose/fault.h"

static void align(sd_case *c, int operand, const sd_call *call) {
    sd_layout_align(&c->operand[operand].layout, &call->tensor[operand]);
}

/* Padding rows to align them may also take a kernel off its dense path. */
static bool pad_alike(const sd_case *aligned, sd_case *control) {
    bool padded = false;
    for (int o = 0; o < sd_operand_count(control->op); o++) {
        sd_layout *layout = &control->operand[o].layout;
        const int32_t pitch = aligned->operand[o].layout.pitch;
        if (pitch == layout->pitch || layout->padded) continue;
        layout->padded = UINT8_MAX;
        layout->pad = pitch;
        padded = true;
    }
    return padded;
}

const sd_cause_kind sd_alignment_cause = {
    "alignment",
    align,
    SD_OF_A_BUFFER,
    pad_alike,
    .is_about_addressing = true,
    .removal = "has its start and rows aligned to 16 bytes",
    "it %s when %s, or a row of it, starts off a 16-byte boundary"};

static void write_out(sd_case *c, int operand, const sd_call *call) {
    sd_layout_remove(&c->operand[operand].layout, SD_BROADCAST, &call->tensor[operand]);
}

const sd_cause_kind sd_broadcast_cause = {"broadcast",
                                          write_out,
                                          SD_OF_A_BUFFER,
                                          .is_about_addressing = true,
                                          .is_cured_by_dense_strides = true,
                                          .removal = "has its stride of 0 written out",
                                          "it %s when %s has a stride of 0"};

static void unflip(sd_case *c, int operand, const sd_call *call) {
    sd_layout_remove(&c->operand[operand].layout, SD_FLIPPED, &call->tensor[operand]);
}

const sd_cause_kind sd_negative_stride_cause = {"negative_stride",
                                                unflip,
                                                SD_OF_A_BUFFER,
                                                .is_about_addressing = true,
                                                .is_cured_by_dense_strides = true,
                                                .removal = "is not flipped",
                                                "it %s when %s has a negative stride"};

/* A flipped view cannot start at its buffer's start. */
static void move_to_start(sd_case *c, int operand, const sd_call *call) {
    unflip(c, operand, call);
    c->operand[operand].layout.lead = 0;
}

const sd_cause_kind sd_offset_cause = {"offset",
                                       move_to_start,
                                       SD_OF_A_BUFFER,
                                       .is_about_addressing = true,
                                       .removal = "starts at its buffer's start",
                                       "it %s when %s starts inside its buffer"};

static void make_dense(sd_case *c, int operand, const sd_call *call) {
    (void)call;
    sd_layout_make_strides_dense(&c->operand[operand].layout);
}

const sd_cause_kind sd_strides_cause = {"strides",
                                        make_dense,
                                        SD_OF_A_BUFFER,
                                        .is_about_addressing = true,
                                        .removal = "has dense strides",
                                        "it %s when the strides of %s are not dense"};

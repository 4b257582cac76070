#if defined(STEP_silu_and_mul) || defined(STEP_activation)
DEVICE void activate(TENSOR(x), TENSOR(out), i64 row, i64 j, i64 gate_half) {
    const i64 h = SHAPE(out, 1);
    const T gate = GET(x, AT2(x, row, gate_half * h + j));
    const T up = GET(x, AT2(x, row, (1 - gate_half) * h + j));
    PUT(out, AT2(out, row, j), gate / (1 + exp(-gate)) * up);
}
#endif

#ifdef STEP_silu_and_mul
KERNEL silu_and_mul(TENSOR(x), TENSOR(out)) {
    const i64 h = SHAPE(out, 1);
    FOR_EACH(i, NUMEL(out)) activate(x_buffer, x_view, out_buffer, out_view, i / h, i % h, 0);
}
#endif

#ifdef STEP_activation
KERNEL activation(TENSOR(x), TENSOR(row), TENSOR(out), i64 sparse, i64 gate) {
    const i64 h = SHAPE(out, 1);
    FOR_EACH(i, NUMEL(row) * h) {
        const i64 named = GET(row, AT(row, i / h));
        if (named >= 0) activate(x_buffer, x_view, out_buffer, out_view, named, i % h, gate);
    }
}
#endif

#ifdef STEP_permute
KERNEL permute(TENSOR(x), TENSOR(row), TENSOR(out), i64 sparse) {
    const i64 h = SHAPE(out, 1), k = SHAPE(row, 1);
    FOR_EACH(i, NUMEL(row) * h) {
        const i64 named = GET(row, AT(row, i / h));
        if (named >= 0) RAW(out, AT2(out, named, i % h)) = RAW(x, AT2(x, i / h / k, i % h));
    }
}
#endif

#ifdef STEP_finalize
KERNEL finalize(TENSOR(x), TENSOR(row), TENSOR(weight), TENSOR(out), i64 sparse) {
    const i64 h = SHAPE(out, 1);
    FOR_EACH(i, NUMEL(out)) {
        const i64 token = i / h, column = i % h;
        T total = 0;
        for (i64 j = 0; j < SHAPE(row, 1); j++) {
            const i64 named = GET(row, AT2(row, token, j));
            if (named >= 0) total += GET(weight, AT2(weight, token, j)) * GET(x, AT2(x, named, column));
        }
        PUT(out, AT2(out, token, column), total);
    }
}
#endif

#ifdef STEP_activation_fp8
#define PER_SCALE 128
#define f8e4m3_largest 448
#define f8e5m2_largest 57344

DEVICE float scaled_activation(TENSOR(x), TENSOR(x_scale), i64 row, i64 j, i64 gate_half) {
    const i64 h = SHAPE(x, 1) / 2, gate_at = gate_half * h + j, up_at = (1 - gate_half) * h + j;
    const float gate =
        GET(x, AT2(x, row, gate_at)) * GET(x_scale, AT2(x_scale, gate_at / PER_SCALE, row));
    const float up = GET(x, AT2(x, row, up_at)) * GET(x_scale, AT2(x_scale, up_at / PER_SCALE, row));
    return gate / (1 + exp(-gate)) * up;
}

/* One work-item for each block, which it goes through twice. */
KERNEL activation_fp8(TENSOR(x), TENSOR(row), TENSOR(x_scale), TENSOR(out), TENSOR(out_scale),
                      i64 sparse, i64 gate) {
#define ACTIVATED(j) scaled_activation(x_buffer, x_view, x_scale_buffer, x_scale_view, named, j, gate)
    const i64 blocks = SHAPE(out_scale, 0);
    FOR_EACH(i, NUMEL(row) * blocks) {
        const i64 named = GET(row, AT(row, i / blocks)), first = i % blocks * PER_SCALE;
        if (named < 0) continue;
        float top = 0;
        for (i64 j = first; j < first + PER_SCALE; j++) top = fmax(top, fabs(ACTIVATED(j)));
        const float scale = fmax(top / CAT(TYPE_out, _largest), bits_float(0x00800000));
        PUT(out_scale, AT2(out_scale, i % blocks, named), scale);
        for (i64 j = first; j < first + PER_SCALE; j++)
            PUT(out, AT2(out, named, j), ACTIVATED(j) / scale);
    }
}
#endif

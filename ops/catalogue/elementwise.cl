/* INPUTS(X) applies X to each input's name, and FORMULA is written in those names. */
#ifndef PARAMS
#define PARAMS
#endif

/* Anything but zero converts to a true bool. */
#define bool_is_bool 1
#if CAT(TYPE_out, _is_bool)
#define CONVERT_TO_OUT(value) ((value) != 0)
#else
#define CONVERT_TO_OUT(value) (value)
#endif

/* Dense, aligned operands move 16 bytes at a time. */
enum { PACK = 16 / sizeof(STORED(DTYPE)) };
#define DEFINE_PACK(t)                                                                             \
    typedef struct ALIGNED(PACK * sizeof(STORED(TYPE(t))) < 16 ? PACK * sizeof(STORED(TYPE(t))) : 16) { \
        STORED(TYPE(t)) part[PACK];                                                                \
    } t##_pack;
INPUTS(DEFINE_PACK)
DEFINE_PACK(out)

#define PARAMETER(t) TENSOR(t),
#define AND_PACKS(t) &&CONTIGUOUS(t) && OFFSET(t) % PACK == 0
#define PACKS(t) ((GLOBAL t##_pack *)(BUFFER(t) + OFFSET(t)))
#define LOAD_PACK(t) const t##_pack t##_loaded = PACKS(t)[pack];
#define FROM_PACK(t) const WIDE(TYPE(t)) t = LOAD(TYPE(t), t##_loaded.part[j]);
#define FROM_VIEW(t) const WIDE(TYPE(t)) t = GET(t, AT(t, i));

KERNEL map(INPUTS(PARAMETER) TENSOR(out) PARAMS) {
    const i64 packs = 1 INPUTS(AND_PACKS) AND_PACKS(out) ? NUMEL(out) / PACK : 0;
    FOR_EACH(pack, packs) {
        INPUTS(LOAD_PACK)
        out_pack result;
#pragma unroll
        for (int j = 0; j < PACK; j++) {
            INPUTS(FROM_PACK)
            result.part[j] = STORE(TYPE_out, FORMULA);
        }
        PACKS(out)[pack] = result;
    }
    FOR_EACH(rest, NUMEL(out) - packs * PACK) {
        const i64 i = packs * PACK + rest;
        INPUTS(FROM_VIEW)
        PUT(out, AT(out, i), FORMULA);
    }
}

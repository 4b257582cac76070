/* Describes a C parameter as caller.hpp does: kind + 8 * pointee's kind + 64 * its dtype + 1024 * size. */
#include <stdio.h>
#define STRIDECK_TO(type, kind, dtype) type *: 4 + 8 * kind + 64 * dtype + 1024 * sizeof(type), const type *: 4 + 8 * kind + 64 * dtype + 1024 * sizeof(type),
#define STRIDECK_TO_INTEGERS(type) STRIDECK_TO(signed type, 1, 0) STRIDECK_TO(unsigned type, 1, 0)
#ifdef __FLT16_MAX__
#define STRIDECK_TO_F16 STRIDECK_TO(_Float16, 2, 3)
#else
#define STRIDECK_TO_F16
#endif
#define STRIDECK_POINTER(value) __extension__ _Generic(value, STRIDECK_TO(double, 2, 1) STRIDECK_TO(float, 2, 2) STRIDECK_TO_F16 \
    STRIDECK_TO_INTEGERS(short) STRIDECK_TO_INTEGERS(int) STRIDECK_TO_INTEGERS(long) STRIDECK_TO_INTEGERS(long long) default: 4 + 8 * 3)
#define STRIDECK_CLASS(type) __builtin_classify_type(*(type *)0)
#define STRIDECK_CODE(type) (STRIDECK_CLASS(type) == 5 ? STRIDECK_POINTER(*(type *)0) \
    : (STRIDECK_CLASS(type) == 8 ? 2 : STRIDECK_CLASS(type) < 5 ? 1 : 3) + 1024 * sizeof(type))
#define STRIDECK_CODE_OF_FIELDS(pointer) (3 + 1024 * sizeof *(pointer)0)

/* Runs an op's reference on numbers that a test wrote down. */
#ifndef SD_TEST_EVALUATE_H
#define SD_TEST_EVALUATE_H

#include "ops/core/eval.h"

#include <criterion/criterion.h>

enum { MOST_TEST_ELEMENTS = 512 };

typedef struct numbers {
    int count;
    const double *item;
} numbers;
#define NUMBERS(...) ((numbers){SD_COUNT(((double[]){__VA_ARGS__})), (double[]){__VA_ARGS__}})

typedef struct request {
    const char *op;
    numbers axes, sizes, params;
    numbers data[SD_MAX_OPERANDS]; /* of each operand that is read, dense and row-major */
    sd_dtype dtype;
    sd_numerics numerics;
} request;

/* The elements of all outputs, one output after another. */
typedef struct answer {
    int count;
    double value[MOST_TEST_ELEMENTS], bound[MOST_TEST_ELEMENTS];
} answer;

answer evaluate(request asked);

#endif

#include <stdint.h>

void reference(const double *w_d, const int64_t *w_qs, const double *x, double *out, int64_t rows,
               int64_t blocks) {
    for (int64_t b = 0; b < rows * blocks; b++)
        for (int i = 0; i < 32; i++) {
            const int64_t q = w_qs[16 * b + i % 16] >> (i / 16 * 4) & 15;
            out[b / blocks] += w_d[b] * (double)(q - 8) * x[b % blocks * 32 + i];
        }
}

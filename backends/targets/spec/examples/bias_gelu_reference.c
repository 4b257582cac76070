#include <math.h>
#include <stdint.h>

void reference(const double *x, const double *bias, double *out, int64_t rows, int64_t n) {
    for (int64_t i = 0; i < rows * n; i++) {
        const double v = x[i] + bias[i % n];
        out[i] = 0.5 * v * (1 + erf(v / sqrt(2)));
    }
}

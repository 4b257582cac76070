#include <math.h>
#include <stdint.h>

void reference(const double *x, double *out, int64_t rows, int64_t n) {
    for (const double *end = x + rows * n; x < end; x += n, out += n) {
        double top = -INFINITY, total = 0;
        for (int64_t j = 0; j < n; j++) top = fmax(top, x[j]);
        for (int64_t j = 0; j < n; j++) total += exp(x[j] - top);
        for (int64_t j = 0; j < n; j++) out[j] = x[j] - top - log(total);
    }
}

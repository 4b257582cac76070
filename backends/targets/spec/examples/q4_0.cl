// A matrix of 4-bit blocks times a vector. As fast kernels do, it takes the zero point out of the sum.
typedef struct { ushort d; uchar qs[16]; } block;

kernel void q4_0_gemv(global const block *w, long row_stride, global const float *x,
                      global float *out, long blocks) {
    global const block *row = w + (long)get_global_id(0) * row_stride;
    float total = 0;
    for (long b = 0; b < blocks; b++, x += 32) {
        float products = 0, sum = 0;
        for (int i = 0; i < 16; i++) {
            products += (row[b].qs[i] & 15) * x[i] + (row[b].qs[i] >> 4) * x[i + 16];
            sum += x[i] + x[i + 16];
        }
        total += vload_half(0, (global const half *)&row[b].d) * (products - 8 * sum);
    }
    out[get_global_id(0)] = total;
}

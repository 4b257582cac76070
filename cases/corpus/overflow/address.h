/* Element `column` of row `row`, reached rightly or through one of the usual 32-bit slips. */
#if defined(WRAP_int32)
#define AT(base, row, pitch, column) ((base) + (int)((row) * (pitch) + (column)))
#elif defined(WRAP_uint32)
#define AT(base, row, pitch, column) ((base) + (unsigned)((row) * (pitch) + (column)))
#elif defined(WRAP_bytes)
#define AT(base, row, pitch, column)                                                               \
    ((global float *)((global char *)(base) + (unsigned)(((row) * (pitch) + (column)) * 4)))
#elif defined(WRAP_product) /* signed overflow, which an optimiser may widen away */
#define AT(base, row, pitch, column) ((base) + (int)(row) * (int)(pitch) + (column))
#else
#define AT(base, row, pitch, column) ((base) + (row) * (pitch) + (column))
#endif

#ifdef WRAP_counter
typedef int counter;
#else
typedef long counter;
#endif
#define FOR_EACH(i, count)                                                                         \
    for (counter i = get_global_id(0); i >= 0 && i < (count); i += get_global_size(0))

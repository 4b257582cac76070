/* CUDA C++ to machine code, by NVRTC or nvcc. Neither needs a driver or a GPU. */
#ifndef SD_CUDA_COMPILE_H
#define SD_CUDA_COMPILE_H

#include "backends/devices/device.h"

/* `architecture` is 90 for sm_90. On SD_OK the caller frees `result->chars`, which holds, for
 * each entry, its mangled name and its signature's, each ending in a NUL; and then the image. */
sd_status sd_cuda_compile(const sd_source *source, int architecture, sd_text *result,
                          sd_error *err);
/* Reads the mangled name of a signature: see embedded/signature.cuh. */
void sd_cuda_read_signature(const char *mangled, sd_kernel *kernel);

/* The tracer's patches, as a cubin. The caller frees `cubin->chars`. */
sd_status sd_cuda_compile_patches(int architecture, sd_text *cubin, sd_error *err);

/* Loads NVRTC, and gives "13.0". */
sd_status sd_nvrtc_version(sd_word *version, sd_error *err);
/* These two follow that. */
const char *sd_nvrtc_path(void);
sd_status sd_nvrtc_check_architecture(int architecture, sd_error *err);

/* For sd_cuda_compile. `text` is the source with the probe appended, and `names` lists each entry
 * and its signature as C++ expressions. */
sd_status sd_nvrtc_compile(const sd_source *source, const char *text, char *const *names,
                           const char *architecture, sd_text *result, sd_error *err);
sd_status sd_nvcc_compile(const sd_source *source, const char *text, char *const *names,
                          const char *architecture, sd_text *result, sd_error *err);

#endif

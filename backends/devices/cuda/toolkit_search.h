/* Where NVRTC, its headers and the Sanitizer API are: in a Toolkit, a conda environment, or
 * NVIDIA's wheels. */
#ifndef SD_TOOLKIT_SEARCH_H
#define SD_TOOLKIT_SEARCH_H

/* Each gives the library's handle, or NULL. */
void *sd_nvrtc_open(void);
void *sd_sanitizer_open(void);
const char *sd_library_path(void *library);
/* The folder of cuda_fp16.h that goes with this library; "" if there is none. The caller frees it.
 */
char *sd_nvrtc_include_folder(const char *library);

#endif

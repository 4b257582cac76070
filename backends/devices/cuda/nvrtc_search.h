/* Where NVRTC and its headers are: in a Toolkit, a conda environment, or NVIDIA's wheels. */
#ifndef SD_NVRTC_SEARCH_H
#define SD_NVRTC_SEARCH_H

/* The library's handle, or NULL. */
void *sd_nvrtc_open(void);
/* The folder of cuda_fp16.h that goes with this library; "" if there is none. The caller frees it.
 */
char *sd_nvrtc_include_folder(const char *library);

#endif

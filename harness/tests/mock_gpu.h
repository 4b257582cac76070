/* Mocks of CUDA's driver and of the Sanitizer API, in the test's folder. */
#ifndef SD_TEST_MOCK_GPU_H
#define SD_TEST_MOCK_GPU_H

#include "harness/tests/support.h"

/* The program, on the mocks. A real Toolkit still gives NVRTC. */
#define MOCKED                                                                                     \
    "LD_LIBRARY_PATH=\"$PWD:$LD_LIBRARY_PATH\" CUDA_PATH=\"${CUDA_HOME:-$CUDA_PATH}\" "            \
    "CUDA_HOME=\"$PWD\" \"$STRIDECK\" "

/* Builds p.so from p.c, against both. Without `has_tracer`, the API lacks all its functions. */
void build_on_mock_gpu(bool has_tracer);

#endif

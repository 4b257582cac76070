/* The same host code, handing the kernel the strides of the source. */
#define FIXED
#include "bug.c" /* NOLINT(bugprone-suspicious-include) */

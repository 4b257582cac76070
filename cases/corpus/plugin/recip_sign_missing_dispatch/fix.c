/* The same host code, with both entries in its table. */
#define FIXED
#include "bug.c" /* NOLINT(bugprone-suspicious-include) */

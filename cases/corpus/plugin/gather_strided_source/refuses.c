/* The other backend of the same library, which refuses a strided source: for --against. */
#define REFUSES
#include "bug.c" /* NOLINT(bugprone-suspicious-include) */

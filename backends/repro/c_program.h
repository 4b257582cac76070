/* The frame of a repro in C or CUDA: it fills the buffers, makes some calls, and checks them. */
#ifndef SD_C_PROGRAM_H
#define SD_C_PROGRAM_H

#include "backends/repro/repro.h"

/* Starts zeroed. A target adds its own part to each text. */
typedef struct sd_c_program {
    bool takes_cl_mem; /* on OpenCL; otherwise the buffers are shared virtual memory */
    sd_text flags;     /* for the compiler and linker */
    sd_text head;      /* includes and macros */
    sd_text setup, calls;
} sd_c_program;

void sd_c_add_string(sd_text *text, const char *string);
/* Whatever it holds, it stays inside the comment. */
void sd_c_add_comment_text(sd_text *text, const char *words);
/* Defines a macro as a path, unless the compiler is given another. */
void sd_c_add_path(sd_text *text, const char *macro, const char *path);
/* An expression for the start of an operand's buffer, or for its cl_mem. The caller frees it. */
char *sd_c_operand_buffer(const sd_repro *repro, const sd_c_program *program, int operand);
/* Writes the files, says how to build them, and frees the program's texts. */
sd_status sd_c_program_write(const sd_repro *repro, sd_c_program *program, sd_error *err);

#endif

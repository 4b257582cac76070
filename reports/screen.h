/* Printing for people, to a terminal or a pipe. */
#ifndef SD_SCREEN_H
#define SD_SCREEN_H

#include "ops/base/text.h"

#include <stdio.h>

typedef enum sd_style { SD_NORMAL, SD_BOLD, SD_DIM, SD_GOOD, SD_WARN, SD_BAD } sd_style;

typedef struct sd_screen {
    FILE *file;
    bool is_terminal, has_colour;
    int width;
} sd_screen;

/* Colour needs a terminal, and NO_COLOR unset or empty. */
sd_screen sd_screen_of(FILE *file);
/* Starts each further line of text that came as an argument. */
#define SD_QUOTE "  | "

/* Control characters other than newline and tab come out as "?", whoever supplied them. */
void sd_say(const sd_screen *screen, sd_style style, const char *format, ...) SD_PRINTF(3, 4);
/* For text of several lines that strideck itself wrote. */
void sd_say_lines(const sd_screen *screen, const char *text);

/* Redraws one line on a terminal; elsewhere prints a plain line now and then. `fraction` is of
 * the time that the run will take. */
void sd_show_progress(const sd_screen *screen, double fraction, double seconds, int64_t cases,
                      int64_t findings);
void sd_clear_progress(const sd_screen *screen);

#endif

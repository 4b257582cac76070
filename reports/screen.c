#include "reports/screen.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { PLAIN_LINE_SECONDS = 30 };

sd_screen sd_screen_of(FILE *file) {
    const char *no_colour = getenv("NO_COLOR"), *term = getenv("TERM");
    const bool is_terminal = isatty(fileno(file)) && !(term && strcmp(term, "dumb") == 0);
    struct winsize size = {0};
    if (is_terminal) ioctl(fileno(file), TIOCGWINSZ, &size);
    return (sd_screen){file, is_terminal, is_terminal && !(no_colour && *no_colour),
                       size.ws_col ? size.ws_col : 100};
}

/* `other` is the same text, but for the line ends that the format itself has. Any others came with
 * someone's text, which must not pass for a line of strideck's. */
static char *made_safe(const char *text, const char *other) {
    sd_text safe = {0};
    for (size_t i = 0; text[i]; i++) {
        const unsigned char c = (unsigned char)text[i], next = (unsigned char)text[i + 1];
        const bool high_control = c == 0xc2 && next >= 0x80 && next < 0xa0;
        if (c == '\n' && other[i] == '\n') {
            if (next != '\n' || other[i + 1] == '\n') sd_text_add(&safe, "\n" SD_QUOTE);
            continue;
        }
        const bool is_control = high_control || c == 0x7f || (c < ' ' && c != '\n' && c != '\t');
        sd_text_add_bytes(&safe, is_control ? "?" : &text[i], 1);
        i += high_control;
    }
    return sd_text_take(&safe);
}

void sd_say(const sd_screen *screen, sd_style style, const char *format, ...) {
    static const char *const codes[] = {"0", "1", "2", "32", "33", "1;31"};
    char *flat = sd_strdup(format), *texts[2];
    for (char *end = flat; (end = strchr(end, '\n'));) *end = ' ';
    for (int i = 0; i < 2; i++) {
        va_list args;
        va_start(args, format);
        if (vasprintf(&texts[i], i ? flat : format, args) < 0) texts[i] = NULL;
        va_end(args);
    }
    char *text = texts[0] && texts[1] ? made_safe(texts[0], texts[1]) : sd_strdup("");
    if (screen->has_colour && style != SD_NORMAL)
        fprintf(screen->file, "\033[%sm%s\033[0m", codes[style], text);
    else
        fputs(text, screen->file);
    free(text);
    free(texts[0]);
    free(texts[1]);
    free(flat);
}

void sd_say_lines(const sd_screen *screen, const char *text) {
    for (size_t length; *text; text += length + (text[length] == '\n')) {
        length = strcspn(text, "\n");
        sd_say(screen, SD_NORMAL, "%.*s\n", (int)length, text);
    }
}

static sd_word duration(double seconds) {
    sd_word word;
    const long whole = (long)SD_MIN(seconds + 0.5, 1e9);
    if (whole < 60)
        snprintf(word.text, sizeof word.text, "%lds", whole);
    else if (whole < 3600)
        snprintf(word.text, sizeof word.text, "%ldm%02lds", whole / 60, whole % 60);
    else
        snprintf(word.text, sizeof word.text, "%ldh%02ldm", whole / 3600, whole / 60 % 60);
    return word;
}

void sd_show_progress(const sd_screen *screen, double fraction, double seconds, int64_t cases,
                      int64_t findings) {
    static double next_plain_line = PLAIN_LINE_SECONDS;
    if (!screen->is_terminal && seconds < next_plain_line) return;
    next_plain_line = seconds + PLAIN_LINE_SECONDS;
    fraction = SD_MIN(fraction, 0.99);
    sd_text line = {0};
    sd_text_add(&line, "%2.0f%%  %s cases  %s/s", 100 * fraction, sd_grouped(cases).text,
                sd_grouped((int64_t)((double)cases / seconds)).text);
    if (fraction > 0 && cases > 0)
        sd_text_add(&line, "  %s left", duration(seconds / fraction - seconds).text);
    if (findings) sd_text_add(&line, "  %s found", sd_grouped(findings).text);
    if (screen->is_terminal) {
        const int bar = screen->width >= 90   ? 24
                        : screen->width >= 72 ? 10
                                              : 0,
                  filled = (int)(fraction * bar);
        fputs("\r\033[K", screen->file);
        if (bar)
            sd_say(screen, SD_GOOD, "[%.*s%.*s] ", filled, "########################", bar - filled,
                   "........................");
        sd_say(screen, SD_NORMAL, "%.*s", SD_MAX(screen->width - bar - 4, 0), line.chars);
    } else {
        sd_say(screen, SD_NORMAL, "%s\n", line.chars);
    }
    fflush(screen->file);
    free(line.chars);
}

void sd_clear_progress(const sd_screen *screen) {
    if (screen->is_terminal) fputs("\r\033[K", screen->file);
    fflush(screen->file);
}

#include "backends/compile/signature.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Just past a comment, a literal or a preprocessor line that starts here; else `c` itself. */
static const char *past_noise(const char *c) {
    if (c[0] == '/' && c[1] == '*')
        return strstr(c + 2, "*/") ? strstr(c + 2, "*/") + 2 : c + strlen(c);
    const bool to_line_end = (c[0] == '/' && c[1] == '/') || c[0] == '#';
    if (!to_line_end && *c != '"' && *c != '\'') return c;
    const char *end = c + 1;
    for (; *end && *end != '\n' && (to_line_end || *end != *c); end++)
        end += end[0] == '\\' && end[1] ? 1 + (end[1] == '\r' && end[2]) : 0;
    return end + (*end != '\0');
}

static char *without_noise(const char *text) {
    char *clean = sd_strdup(text);
    for (char *c = clean; *c;) {
        const size_t length = (size_t)(past_noise(c) - c);
        memset(c, ' ', length);
        c += SD_MAX(length, 1);
    }
    return clean;
}

static bool is_one_of(const char *word, size_t length, const char *list) {
    for (const char *at = list; *at; at += strcspn(at, " "), at += *at == ' ')
        if (strcspn(at, " ") == length && strncmp(at, word, length) == 0) return true;
    return false;
}

static void read_parameter(const char *c, const char *end, sd_declared *parameter) {
    *parameter = (sd_declared){0};
    for (int depth = 0; c < end && *c != '='; c++) {
        depth += (*c == '[' || *c == '(' || *c == '<') - (*c == ']' || *c == ')' || *c == '>');
        parameter->is_pointer |= *c == '*' || *c == '[';
        if (!sd_is_name_character(*c) || depth > 0) continue;
        const char *word = c;
        while (c + 1 < end && sd_is_name_character(c[1])) c++;
        const size_t length = (size_t)(c + 1 - word);
        parameter->is_const |=
            !parameter->is_pointer && is_one_of(word, length, "const constant __constant");
        parameter->is_local |= is_one_of(word, length, "local __local");
        if (is_one_of(
                word, length,
                "const constant __constant local __local global __global private __private "
                "volatile "
                "restrict __restrict __restrict__ __grid_constant__ __attribute__ struct std"))
            continue;
        /* The last word is the name, and those before it the type. */
        char *type =
            sd_format("%s%s%s", parameter->type,
                      parameter->type[0] && parameter->name[0] ? " " : "", parameter->name);
        sd_copy_text(parameter->type, sizeof parameter->type, type);
        sd_copy_text(parameter->name, SD_MIN(length + 1, sizeof parameter->name), word);
        free(type);
    }
}

static void read_template(const char *after_keyword, sd_signature *function) {
    const char *open = after_keyword + strspn(after_keyword, " \t\r\n");
    if (*open != '<') return;
    sd_copy_text(function->template_list, sizeof function->template_list, open + 1);
    function->template_list[strcspn(function->template_list, ">")] = '\0';
}

/* `start` is where the declaration begins, and `close` the bracket that ends its parameters. */
static bool read_function(const char *start, const char *close, sd_signature *function) {
    const char *open = close;
    for (int depth = 1; depth > 0 && open > start;) {
        open--;
        depth += (*open == ')') - (*open == '(');
    }
    const char *name_end = open, *name;
    while (name_end > start && isspace((unsigned char)name_end[-1])) name_end--;
    for (name = name_end; name > start && sd_is_name_character(name[-1]);) name--;
    if (name == name_end) return false;
    *function = (sd_signature){0};
    sd_copy_text(function->name, SD_MIN((size_t)(name_end - name) + 1, sizeof function->name),
                 name);
    for (const char *word = start, *end; word < name; word = end + 1) {
        for (end = word; sd_is_name_character(*end);) end++;
        function->is_kernel |= is_one_of(word, (size_t)(end - word), "kernel __kernel __global__");
        if (is_one_of(word, (size_t)(end - word), "template")) read_template(end, function);
    }
    int depth = 0;
    for (const char *c = open + 1, *from = c; c <= close && function->count < SD_MAX_ARGUMENTS;
         c++) {
        if (c < close && (depth > 0 || *c != ',')) {
            depth += (*c == '(' || *c == '<') - (*c == ')' || *c == '>');
            continue;
        }
        read_parameter(from, c, &function->parameter[function->count]);
        function->count += function->parameter[function->count].type[0] != '\0';
        from = c + 1;
    }
    return true;
}

sd_status sd_signatures_read(const char *text, sd_signature **functions, int *count,
                             sd_error *err) {
    char *clean = without_noise(text);
    const char *start = clean, *last = clean; /* the last character that is not a space */
    int body_depth = 0, room = 1;
    *functions = sd_alloc(1, sizeof **functions);
    *count = 0;
    for (const char *c = clean; *c && *count <= SD_MAX_FUNCTIONS; c++) {
        if (body_depth > 0) {
            body_depth += (*c == '{') - (*c == '}');
        } else if (*c == '{' && *last == ')') {
            body_depth = 1;
            *count += read_function(start, last, *functions + *count);
            if (*count == room) {
                room *= 2;
                *functions = sd_resize(*functions, (size_t)room, sizeof **functions);
            }
        }
        if (*c == ';' || *c == '{' || *c == '}') start = c + 1;
        if (!isspace((unsigned char)*c)) last = c;
    }
    free(clean);
    if (*count <= SD_MAX_FUNCTIONS) return SD_OK;
    return sd_fail(err, SD_BAD_INPUT, "it defines more than the limit of %d functions",
                   SD_MAX_FUNCTIONS);
}

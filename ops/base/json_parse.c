/* A pass over the text before cJSON's: it blanks what people add to JSON, and refuses what cJSON
 * would let through. Blanking keeps every position, so errors point into the user's own file. */
#include "ops/base/hash.h"
#include "ops/base/json.h"
#include "ops/base/text.h"

#include <iconv.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

static const char blanks[] = " \t\r\n";

static sd_status fail_here(const char *text, const char *at, const char *cause, sd_error *err) {
    int line = 1, column = 1;
    for (const char *c = text; c < at; c++) {
        column = *c == '\n' ? 1 : column + ((*c & 0xc0) != 0x80);
        line += *c == '\n';
    }
    return sd_fail(err, SD_BAD_INPUT, "line %d, column %d: %s", line, column, cause);
}

static sd_status to_utf8(const char *bytes, size_t length, char **text, sd_error *err) {
    const bool utf16 = sd_has_utf16_mark(bytes, length);
    const size_t mark = sd_utf8_mark_length(bytes, length);
    length -= mark;
    size_t room = utf16 ? 2 * length : length;
    char *in = (char *)bytes + mark, *out = *text = sd_alloc(room + 1, 1);
    iconv_t converter = iconv_open("UTF-8", utf16 ? "UTF-16" : "UTF-8");
    if ((intptr_t)converter == -1) return sd_fail(err, SD_UNAVAILABLE, "iconv cannot read this");
    const bool converted = iconv(converter, &in, &length, &out, &room) != (size_t)-1;
    iconv_close(converter);
    if (converted && *text + strlen(*text) == out) return SD_OK;
    return fail_here(*text, *text + strlen(*text), "this is not UTF-8 or UTF-16 text", err);
}

/* Just past the closing quote, or the end of the text. */
static char *past_string(char *c) {
    for (c++; *c && *c != '"'; c++) c += c[0] == '\\' && c[1];
    return c + (*c == '"');
}

static sd_status blank_comments(char *text, sd_error *err) {
    for (char *c = text; *c;) {
        if (*c == '"') {
            c = past_string(c);
        } else if (c[0] == '/' && (c[1] == '/' || c[1] == '*')) {
            char *end = c[1] == '/' ? c + strcspn(c, "\r\n") : strstr(c + 2, "*/");
            if (!end) return fail_here(text, c, "this comment is never closed", err);
            for (end += c[1] == '*' ? 2 : 0; c < end; c++) *c = *c == '\n' ? '\n' : ' ';
        } else {
            c++;
        }
    }
    return SD_OK;
}

static int compare_marks(const void *a, const void *b) {
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void keep_nothing(void *mark) {
    (void)mark;
}

/* `seen` is a search tree whose keys are hashes rather than pointers. */
static bool is_new_key(void **seen, const char *quoted, size_t length) {
    cJSON *plain = memchr(quoted, '\\', length) ? cJSON_ParseWithLength(quoted, length) : NULL;
    void *mark = (void *)(uintptr_t)(plain ? sd_hash_text(0, plain->valuestring)
                                           : sd_hash_bytes(0, quoted + 1, length - 2));
    cJSON_Delete(plain);
    return !tfind(mark, seen, compare_marks) && tsearch(mark, seen, compare_marks);
}

static sd_status check_structure(char *text, sd_error *err) {
    void *keys[SD_JSON_MAX_DEPTH + 1] = {0};
    int depth = 0, values = 0;
    char previous = ',';
    sd_status status = SD_OK;
    for (char *c = text + strspn(text, blanks); *c && status == SD_OK;) {
        char *end = *c == '"' ? past_string(c) : c + 1, *next = end + strspn(end, blanks);
        if (*c == '"' && *next == ':' && !is_new_key(&keys[depth], c, (size_t)(end - c))) {
            sd_error_set(err, "duplicate key %.*s", (int)SD_MIN(end - c, 200), c);
            status = fail_here(text, c, err->text, err);
        } else if (strchr("[{,", *c) && ++values > SD_JSON_MAX_VALUES) {
            status = fail_here(text, c, "more than the limit of 4,000,000 values", err);
        } else if (*c == '{' || *c == '[') {
            if (depth == SD_JSON_MAX_DEPTH)
                status = fail_here(text, c, "nested deeper than the limit of 64 levels", err);
            else
                depth++;
        } else if ((*c == '}' || *c == ']') && depth > 0) {
            tdestroy(keys[depth], keep_nothing);
            keys[depth--] = NULL;
        } else if (*c == ',' && (*next == '}' || *next == ']') && !strchr("[{,", previous)) {
            *c = ' ';
        }
        previous = *c;
        c = next;
        if (depth == 0) break; /* whatever follows is refused as a whole */
    }
    for (int level = 0; level <= depth; level++) tdestroy(keys[level], keep_nothing);
    if (status == SD_OK && depth > 0)
        status = fail_here(text, text + strlen(text),
                           "the file ends inside a list, object or string: is it cut off?", err);
    return status;
}

static sd_status parse_clean(const char *text, cJSON **json, sd_error *err) {
    const char *end = text;
    if (!text[strspn(text, blanks)]) return sd_fail(err, SD_BAD_INPUT, "the file is empty");
    *json = cJSON_ParseWithOpts(text, &end, false);
    if (!*json) return fail_here(text, end, "not valid JSON (a missing comma or quote?)", err);
    end += strspn(end, blanks);
    if (!*end) return SD_OK;
    cJSON_Delete(*json);
    *json = NULL;
    return fail_here(text, end, "unexpected text after the JSON value", err);
}

sd_status sd_json_parse(const char *bytes, size_t length, cJSON **json, sd_error *err) {
    char *text = NULL;
    *json = NULL;
    sd_status status = to_utf8(bytes, length, &text, err);
    if (status == SD_OK) status = blank_comments(text, err);
    if (status == SD_OK) status = check_structure(text, err);
    if (status == SD_OK) status = parse_clean(text, json, err);
    free(text);
    return status;
}

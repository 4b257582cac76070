#include "backends/compile/types.h"

#include "backends/compile/words.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_CHAIN = 8 };

static const char *past_spaces(const char *c) {
    return c + strspn(c, " \t\r\n");
}

static bool is_word(const char *at, const char *word) {
    return sd_name_length(at) == strlen(word) && sd_starts_with(at, word);
}

/* The next place from `at` where `word` stands alone, or NULL. */
static const char *find_word(const char *code, const char *at, const char *word) {
    for (; *word && (at = strstr(at, word)); at++)
        if (is_word(at, word) && (at == code || !sd_is_name_character(at[-1]))) return at;
    return NULL;
}

static const char *last_word(const char *type) {
    return strrchr(type, ' ') ? strrchr(type, ' ') + 1 : type;
}

const char *sd_number_type(const char *type, int *lanes) {
    /* The signed type and then the unsigned. "long" comes before "int", which may follow it. */
    static const char *const table[][3] = {
        {"float", "f32", "f32"},
        {"double", "f64", "f64"},
        {"half __half _Float16 __fp16", "f16", "f16"},
        {"__nv_bfloat16 nv_bfloat16", "bf16", "bf16"},
        {"__nv_fp8_e4m3", "f8e4m3", "f8e4m3"},
        {"__nv_fp8_e5m2", "f8e5m2", "f8e5m2"},
        {"bool _Bool", "bool", "bool"},
        {"size_t ulong uint64_t", "u64", "u64"},
        {"uchar uint8_t", "u8", "u8"},
        {"ushort uint16_t", "u16", "u16"},
        {"uint uint32_t", "u32", "u32"},
        {"long int64_t ptrdiff_t ssize_t", "i64", "u64"},
        {"char int8_t", "i8", "u8"},
        {"short int16_t", "i16", "u16"},
        {"int int32_t signed unsigned", "i32", "u32"}};
    const bool is_unsigned = find_word(type, type, "unsigned");
    *lanes = 1;
    for (int i = 0; i < SD_COUNT(table); i++)
        for (const char *name = table[i][0]; *name; name += strcspn(name, " "), name += *name == ' ')
            for (const char *word = type; *word; word += strcspn(word, " "), word += *word == ' ') {
                const size_t length = strcspn(name, " ");
                if (strncmp(word, name, length) != 0) continue;
                const size_t digits = strspn(word + length, "0123456789");
                if (digits > 2 || sd_is_name_character(word[length + digits])) continue;
                if (digits) *lanes = (int)strtol(word + length, NULL, 10);
                return table[i][1 + is_unsigned];
            }
    return NULL;
}

/* Where the declaration that holds `at` starts. */
static const char *start_of(const char *code, const char *at) {
    while (at > code && !strchr(";{}", at[-1])) at--;
    return past_spaces(at);
}

/* Reads what the name at `at` stands for, if it is being defined there as another type. */
static bool read_alias(const char *code, const char *at, sd_declared *other) {
    const char *after = past_spaces(at + sd_name_length(at));
    if (!*after || !strchr(";={:", *after) || after[1] == ':') return false;
    const char *start = start_of(code, at), *end = after + strcspn(after, ";{");
    if (is_word(start, "typedef") && *after == ';')
        sd_declared_read(start + strlen("typedef"), at, other);
    else if (is_word(start, "using") && *after == '=')
        sd_declared_read(after + 1, end, other);
    else if (is_word(start, "enum") && *after == ':')
        sd_declared_read(after + 1, end, other);
    else if (is_word(start, "enum") && *after == '{')
        *other = (sd_declared){.type = "int"};
    else
        return false;
    /* With no name in the text, the last word of its type was taken for one. */
    char *type = sd_format("%s%s%s", other->type, other->name[0] ? " " : "", other->name);
    sd_copy_text(other->type, sizeof other->type, type);
    free(type);
    return true;
}

/* Of "typedef struct { ... } name;", given its name: the opening brace, or NULL. */
static const char *body_before(const char *code, const char *name) {
    if (*past_spaces(name + sd_name_length(name)) != ';') return NULL;
    const char *c = name;
    while (c > code && isspace((unsigned char)c[-1])) c--;
    if (c == code || c[-1] != '}') return NULL;
    for (int depth = 0; c > code;) {
        c--;
        if ((depth += (*c == '}') - (*c == '{')) == 0)
            return is_word(start_of(code, c), "typedef") ? c : NULL;
    }
    return NULL;
}

static bool is_of_kind(const char *code, const char *body, const char *keyword) {
    const char *found = find_word(code, start_of(code, body), keyword);
    return found && found < body;
}

static bool find_alias(const char *code, const char *name, sd_declared *other) {
    for (const char *at = code; (at = find_word(code, at, name)); at++) {
        if (read_alias(code, at, other)) return true;
        const char *body = body_before(code, at);
        if (!body) continue;
        *other = (sd_declared){.type = "int"};
        return is_of_kind(code, body, "enum");
    }
    return false;
}

void sd_type_resolve(const char *code, sd_declared *declared) {
    int lanes;
    sd_declared other;
    for (int step = 0; step < LONGEST_CHAIN && !sd_number_type(declared->type, &lanes) &&
                       find_alias(code, last_word(declared->type), &other);
         step++) {
        memcpy(declared->type, other.type, sizeof other.type);
        declared->is_const |= other.is_const;
        declared->is_pointer |= other.is_pointer;
    }
}

static const char *find_body(const char *code, const char *name) {
    for (const char *at = code; (at = find_word(code, at, name)); at++) {
        const char *after = past_spaces(at + strlen(name));
        const char *body = *after == '{' ? after : body_before(code, at);
        if (body && is_of_kind(code, body, "struct")) return body;
    }
    return NULL;
}

/* The first of `stops` outside any bracket, or the end of the text. */
static const char *next_of(const char *c, const char *stops) {
    for (int depth = 0; *c && (depth > 0 || !strchr(stops, *c)); c++)
        depth += (strchr("([{<", *c) != NULL) - (strchr(")]}>", *c) != NULL);
    return c;
}

/* "int a, *b, c[4]", which ends at `end`. */
static bool add_members(const char *start, const char *end, sd_members *members) {
    const int first = members->count;
    for (const char *at = start; at < end; at++) {
        if (members->count == SD_MAX_MEMBERS) return false;
        const char *stop = next_of(at, ",;");
        const sd_declared *base = &members->member[first];
        char *text = sd_format("%s%s %.*s", at > start && base->is_const ? "const " : "",
                               at > start ? base->type : "", (int)(stop - at), at),
             *after = NULL;
        sd_declared_read(text, text + strlen(text), &members->member[members->count]);
        const char *bracket = strchr(text, '[');
        const long length = bracket ? strtol(bracket + 1, &after, 10) : 0;
        const bool is_plain = !bracket || (length > 0 && length < 4096 && *past_spaces(after) == ']');
        members->length[members->count++] = is_plain ? (int)length : -1;
        free(text);
        at = stop;
    }
    return true;
}

bool sd_type_members(const char *code, const char *type, sd_members *members) {
    const char *body = find_body(code, last_word(type));
    members->count = 0;
    for (const char *at = body ? past_spaces(body + 1) : ""; *at && *at != '}';) {
        const char *first = at + strcspn(at, "(=;{");
        const bool is_method = *first == '(';
        const char *end = is_method ? first + strcspn(first, ";{") : next_of(at, ";");
        if (*end == '{') end = next_of(end + 1, "}");
        if (!*end || is_word(at, "union") || is_word(at, "virtual")) return false;
        const bool is_data = !is_method && end > at && !is_word(at, "static") &&
                             !is_word(at, "using") && !is_word(at, "typedef");
        if (is_data && !add_members(at, end, members)) return false;
        at = past_spaces(end + 1);
    }
    return members->count > 0;
}

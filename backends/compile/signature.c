#include "backends/compile/signature.h"

#include "backends/compile/words.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { DEEPEST_NAMESPACE = 32 };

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

static bool is_one_of(const char *word, size_t length, const char *list) {
    for (const char *at = list; *at; at += strcspn(at, " "), at += *at == ' ')
        if (strcspn(at, " ") == length && strncmp(at, word, length) == 0) return true;
    return false;
}

/* Just past the bracket that closes the one at `c`, or the end of the text. */
static const char *past_brackets(const char *c, char open, char close) {
    for (int depth = 0; *c; c++)
        if ((depth += (*c == open) - (*c == close)) == 0) return c + 1;
    return c;
}

/* Attributes go too: their brackets would pass for a parameter list. */
static size_t attribute_length(const char *c) {
    if (c[0] == '[' && c[1] == '[') return (size_t)(past_brackets(c, '[', ']') - c);
    const size_t length = sd_name_length(c);
    if (!is_one_of(c, length,
                   "__attribute__ __launch_bounds__ __cluster_dims__ __maxnreg__ __declspec "
                   "__align__ alignas _Alignas __asm__ noexcept"))
        return 0;
    const char *after = c + length + strspn(c + length, " \t\r\n");
    return *after == '(' ? (size_t)(past_brackets(after, '(', ')') - c) : length;
}

char *sd_code_only(const char *text) {
    char *clean = sd_strdup(text);
    for (char *c = clean; *c;) {
        const size_t length = (size_t)(past_noise(c) - c);
        memset(c, ' ', length);
        size_t step = SD_MAX(length, 1);
        /* A number may have quotes between its digits. */
        for (const bool is_number = isdigit((unsigned char)*c);
             sd_is_name_character(*c) &&
             (sd_is_name_character(c[step]) || (is_number && c[step] == '\''));)
            step++;
        c += step;
    }
    for (char *c = clean; *c;) {
        const size_t length = attribute_length(c), word = sd_name_length(c);
        memset(c, ' ', length);
        c += SD_MAX(SD_MAX(length, word), 1);
    }
    return clean;
}

static void copy_span(char *to, size_t size, const char *start, const char *end) {
    size_t length = 0;
    for (const char *c = start; c < end && length + 1 < size; c++) {
        /* It goes into the strings and comments of a draft. */
        const bool is_space = isspace((unsigned char)*c),
                   is_plain = isgraph((unsigned char)*c) && !strchr("\"\\", *c);
        if (!is_space || (length > 0 && to[length - 1] != ' '))
            to[length++] = (char)(is_space ? ' ' : is_plain ? *c : '?');
    }
    length -= length > 0 && to[length - 1] == ' ';
    to[length] = '\0';
}

/* The last word is the name, and those before it the type. */
static void add_word(sd_declared *declared, const char *word, const char *end) {
    char *type = sd_format("%s%s%s", declared->type,
                           declared->type[0] && declared->name[0] ? " " : "", declared->name);
    sd_copy_text(declared->type, sizeof declared->type, type);
    copy_span(declared->name, sizeof declared->name, word, end);
    free(type);
}

void sd_declared_read(const char *start, const char *end, sd_declared *declared) {
    *declared = (sd_declared){0};
    const char *c = start, *name = NULL;
    bool is_array = false;
    for (int depth = 0; c < end && (depth > 0 || (*c != '=' && *c != '{')); c++) {
        is_array |= depth == 0 && (*c == '[' || *c == '(');
        declared->is_pointer |= depth == 0 && (*c == '*' || *c == '[' || *c == '(');
        depth += (*c == '[' || *c == '(' || *c == '<') - (*c == ']' || *c == ')' || *c == '>');
        if (depth == 0 && (*c == '*' || *c == '&' || *c == ':' || *c == '>')) name = NULL;
        if (!sd_is_name_character(*c) || depth > 0) continue;
        const char *word = c;
        while (c + 1 < end && sd_is_name_character(c[1])) c++;
        const size_t length = (size_t)(c + 1 - word);
        declared->is_const |=
            !declared->is_pointer && is_one_of(word, length, "const constant __constant");
        declared->is_local |= is_one_of(word, length, "local __local");
        if (is_one_of(word, length,
                      "const constant __constant local __local global __global private __private "
                      "volatile register restrict __restrict __restrict__ __grid_constant__ struct "
                      "enum union typename std"))
            continue;
        add_word(declared, word, c + 1);
        const bool is_type =
            is_one_of(word, length, "void char short int long float double unsigned");
        name = declared->type[0] && !is_type ? word : NULL;
    }
    declared->has_default = c < end;
    if (!name) add_word(declared, c, c);
    const char *type_end = name ? name : start + SD_MIN(strcspn(start, "[("), (size_t)(c - start));
    copy_span(declared->spelling, sizeof declared->spelling - 1, start, type_end);
    if (is_array) declared->spelling[strlen(declared->spelling)] = '*';
}

static void read_specifiers(const char *start, const char *end, sd_signature *function) {
    bool is_for_host = false;
    for (const char *word = start; word < end; word += SD_MAX(sd_name_length(word), 1)) {
        const size_t length = sd_name_length(word);
        function->is_kernel |= is_one_of(word, length, "kernel __kernel __global__");
        function->is_device_only |= is_one_of(word, length, "__device__");
        function->is_static |= is_one_of(word, length, "static");
        is_for_host |= is_one_of(word, length, "__host__");
        const char *open = word + length + strspn(word + length, " \t\r\n");
        if (is_one_of(word, length, "template") && *open == '<' && !function->template_list[0])
            copy_span(function->template_list, sizeof function->template_list, open + 1,
                      SD_MIN(past_brackets(open, '<', '>'), end) - 1);
    }
    function->is_device_only &= !is_for_host;
}

static void read_parameters(const char *open, const char *close, sd_signature *function) {
    int depth = 0;
    for (const char *c = open + 1, *from = c; c <= close && function->count < SD_MAX_ARGUMENTS;
         c++) {
        if (c < close && (depth > 0 || *c != ',')) {
            depth += (*c == '(' || *c == '<' || *c == '{') - (*c == ')' || *c == '>' || *c == '}');
            continue;
        }
        sd_declared *parameter = &function->parameter[function->count];
        sd_declared_read(from, c, parameter);
        function->count += parameter->type[0] && strcmp(parameter->spelling, "void") != 0;
        from = c + 1;
    }
}

typedef struct reader {
    const char *text, *clean;
    const char *marker; /* the next line marker in `text`, or NULL */
    int include_depth;
    sd_text scope; /* "a::b::" */
    int scope_count;
    size_t scope_length[DEEPEST_NAMESPACE]; /* before each was opened */
    /* Returns whether to go on. */
    bool (*visit)(void *context, const sd_signature *function, bool is_defined);
    void *context;
    sd_declared parameters[SD_MAX_ARGUMENTS];
} reader;

/* `# 12 "file" 1` enters a file, and a 2 in that place returns from one. */
static bool is_included(reader *r, const char *at) {
    for (; r->marker && r->marker - r->text < at - r->clean;
         r->marker = strstr(r->marker + 1, "\n# ")) {
        const char *line = r->marker + 1, *quote = memrchr(line, '"', strcspn(line, "\n"));
        if (quote && isdigit((unsigned char)line[2]))
            r->include_depth += sd_starts_with(quote, "\" 1") - sd_starts_with(quote, "\" 2");
    }
    return r->include_depth > 0;
}

/* `start` is where the declaration begins, `close` the bracket that ends its parameters, and `end`
 * where its body or the declaration ends. Returns whether to go on. */
static bool read_function(reader *r, const char *start, const char *close, const char *end) {
    const char *open = close;
    for (int depth = 1; depth > 0 && open > start;) {
        open--;
        depth += (*open == ')') - (*open == '(');
    }
    const char *name_end = open, *name;
    while (name_end > start && isspace((unsigned char)name_end[-1])) name_end--;
    for (name = name_end; name > start && (sd_is_name_character(name[-1]) || name[-1] == ':');)
        name--;
    if (name == name_end || open == close) return true;
    sd_signature *function = &(sd_signature){.parameter = r->parameters};
    char *whole = sd_format("%.*s%.*s", (int)r->scope.length, r->scope.chars ? r->scope.chars : "",
                            (int)(name_end - name), name);
    sd_copy_text(function->name, sizeof function->name, whole);
    free(whole);
    read_specifiers(start, name, function);
    read_parameters(open, close, function);
    function->is_included = is_included(r, name);
    const size_t length = (size_t)(end - close);
    function->launches =
        memmem(close, length, "<<<", 3) || memmem(close, length, "LaunchKernel", 12);
    return r->visit(r->context, function, end[-1] == '}');
}

/* Whether the brace after these words opens a namespace or an extern "C". */
static bool opens_scope(reader *r, const char *start, const char *brace) {
    char head[128];
    copy_span(head, sizeof head, start, brace);
    const char *words = head + (sd_starts_with(head, "inline ") ? strlen("inline ") : 0);
    const size_t length = sd_name_length(words);
    const bool is_namespace = is_one_of(words, length, "namespace");
    if ((!is_namespace && strcmp(words, "extern") != 0) || r->scope_count == DEEPEST_NAMESPACE)
        return false;
    r->scope_length[r->scope_count++] = r->scope.length;
    if (is_namespace && words[length]) sd_text_add(&r->scope, "%s::", words + length + 1);
    return true;
}

static void visit_functions(const char *text, bool (*visit)(void *, const sd_signature *, bool),
                            void *context) {
    char *clean = sd_code_only(text);
    reader *r = sd_alloc(1, sizeof *r);
    *r = (reader){text, clean, strstr(text, "\n# "), .visit = visit, context};
    const char *start = clean, *last = clean; /* the last character that is not a space */
    bool goes_on = true;
    int brackets = 0;
    for (const char *c = clean; *c && goes_on; c++) {
        const char *end = c + 1;
        brackets = *c == ';' ? 0 : brackets + (*c == '(') - (*c == ')');
        if (*c == '{' && (brackets > 0 || !opens_scope(r, start, c)))
            end = past_brackets(c, '{', '}');
        if (*c == '}' && r->scope_count > 0) r->scope.length = r->scope_length[--r->scope_count];
        const bool ends = brackets <= 0 && (*c == '{' || *c == ';' || *c == '}');
        if (ends && *c != '}' && *last == ')' && last >= start)
            goes_on = read_function(r, start, last, end);
        if (ends) start = end;
        c = end - 1;
        if (!isspace((unsigned char)*c)) last = c;
    }
    free(r->scope.chars);
    free(r);
    free(clean);
}

static void keep(sd_signature *kept, const sd_signature *function) {
    *kept = *function;
    kept->parameter = memcpy(sd_alloc((size_t)function->count + 1, sizeof(sd_declared)),
                             function->parameter, (size_t)function->count * sizeof(sd_declared));
}

void sd_signatures_free(sd_signature *functions, int count) {
    for (int i = 0; i < count; i++) free(functions[i].parameter);
    free(functions);
}

typedef struct collection {
    sd_signature *item;
    int count, room;
} collection;

static bool collect(void *context, const sd_signature *function, bool is_defined) {
    collection *all = context;
    if (!is_defined || (function->is_included && !function->is_kernel && !function->launches))
        return true;
    if (all->count == all->room)
        all->item = sd_resize(all->item, (size_t)(all->room = 2 * all->room + 1), sizeof *function);
    keep(&all->item[all->count++], function);
    return all->count <= SD_MAX_FUNCTIONS;
}

sd_status sd_signatures_read(const char *text, sd_signature **functions, int *count,
                             sd_error *err) {
    collection all = {sd_alloc(1, sizeof(sd_signature)), 0, 1};
    visit_functions(text, collect, &all);
    *functions = all.item;
    *count = all.count;
    if (*count <= SD_MAX_FUNCTIONS) return SD_OK;
    return sd_fail(err, SD_BAD_INPUT, "it defines more than the limit of %d functions",
                   SD_MAX_FUNCTIONS);
}

typedef struct search {
    const char *name;
    sd_signature *found;
    bool has_found;
    sd_words others; /* in the file itself */
} search;

/* A definition is best: a declaration may leave its parameters out. */
static bool compare_name(void *context, const sd_signature *function, bool is_defined) {
    search *s = context;
    if (strcmp(function->name, s->name) != 0) {
        if (!function->is_included && s->others.count < SD_MAX_FUNCTIONS)
            SD_WORDS_ADD(&s->others, function->name);
        return true;
    }
    free(s->found->parameter);
    keep(s->found, function);
    s->has_found = true;
    return !is_defined;
}

sd_status sd_signature_find(const char *text, const char *name, sd_signature **function,
                            sd_error *err) {
    search s = {name, *function = sd_alloc(1, sizeof **function)};
    visit_functions(text, compare_name, &s);
    if (!s.has_found)
        sd_fail_unknown(err, "function", name, (const char *const *)s.others.item, s.others.count);
    sd_words_free(&s.others);
    return s.has_found ? SD_OK : SD_BAD_INPUT;
}

#include "backends/devices/cuda/line_table.h"

#include <stdlib.h>
#include <string.h>

enum { EXTENDED, COPY, ADVANCE_PC, ADVANCE_LINE, SET_FILE, CONST_ADD_PC = 8, FIXED_ADVANCE_PC };
enum { END_SEQUENCE = 1, SET_ADDRESS, NVIDIA_INLINED_CALL = 0x90 };
enum { MOST_FOLDERS = 4096 };

/* Past its end it gives zeros. */
typedef struct reader {
    const char *at, *end;
} reader;

static reader take(reader *r, uint64_t bytes) {
    const char *start = r->at;
    r->at += SD_MIN(bytes, (uint64_t)(r->end - r->at));
    return (reader){start, r->at};
}

static uint64_t fixed(reader *r, int bytes) {
    const reader part = take(r, (uint64_t)bytes);
    uint64_t value = 0;
    memcpy(&value, part.at, (size_t)(part.end - part.at));
    return value;
}

static uint64_t leb128(reader *r, bool is_signed) {
    uint64_t value = 0, byte = 0x80;
    int shift = 0;
    for (; byte & 0x80 && shift < 64; shift += 7) value |= ((byte = fixed(r, 1)) & 0x7f) << shift;
    return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static const char *string(reader *r) {
    const char *start = r->at, *nul = memchr(start, 0, (size_t)(r->end - start));
    r->at = nul ? nul + 1 : r->end;
    return nul ? start : "";
}

typedef struct machine {
    sd_cubin *cubin;
    const char *section;
    const sd_line_anchor *anchors;
    size_t anchor_count;
    int first_file; /* of this unit, among the cubin's */
    uint64_t step, line_range, opcode_base;
    int8_t line_base;
    reader operand_counts;
    struct sequence {
        sd_kernel_code *kernel;
        int first_row;
        uint64_t offset, file, line;
        uint64_t caller; /* the row into which this code was inlined, from 1; or 0 */
    } now;
} machine;

static void add_row(machine *m) {
    sd_kernel_code *kernel = m->now.kernel;
    if (!kernel) return;
    const bool has_file = m->now.file - 1 < (uint64_t)(m->cubin->file_count - m->first_file);
    sd_line_row row = {(uint32_t)m->now.offset, (int)(m->now.line & INT32_MAX),
                       has_file ? m->cubin->file[m->first_file + (int)m->now.file - 1] : NULL};
    if (m->now.caller - 1 < (uint64_t)(kernel->row_count - m->now.first_row)) {
        const sd_line_row *call = &kernel->row[m->now.first_row + (int)m->now.caller - 1];
        if (call->file != row.file) row = (sd_line_row){row.offset, call->line, call->file};
    }
    if ((kernel->row_count & (kernel->row_count - 1)) == 0)
        kernel->row = sd_resize(kernel->row, 2 * (size_t)kernel->row_count + 1, sizeof row);
    kernel->row[kernel->row_count++] = row;
}

static void set_address(machine *m, reader *operands) {
    const uint64_t at = (uint64_t)(operands->at - m->section);
    const sd_kernel_code *before = m->now.kernel;
    m->now.kernel = NULL;
    for (const sd_line_anchor *a = m->anchors; a < m->anchors + m->anchor_count; a++) {
        if (a->at != at) continue;
        m->now.kernel = a->kernel;
        m->now.offset = a->offset + fixed(operands, 8);
        if (a->kernel != before) m->now.first_row = a->kernel->row_count;
        return;
    }
}

static void run_extended(machine *m, reader operands) {
    switch (fixed(&operands, 1)) {
    case END_SEQUENCE: m->now = (struct sequence){.file = 1, 1}; break;
    case SET_ADDRESS: set_address(m, &operands); break;
    case NVIDIA_INLINED_CALL: m->now.caller = leb128(&operands, false); break;
    }
}

static void run(machine *m, reader *program) {
    const uint64_t opcode = fixed(program, 1);
    if (opcode >= m->opcode_base) {
        const uint64_t special = opcode - m->opcode_base;
        m->now.offset += special / m->line_range * m->step;
        m->now.line += (uint64_t)m->line_base + special % m->line_range;
        add_row(m);
        return;
    }
    reader counts = m->operand_counts;
    switch (opcode) {
    case EXTENDED: run_extended(m, take(program, leb128(program, false))); break;
    case COPY: add_row(m); break;
    case ADVANCE_PC: m->now.offset += leb128(program, false) * m->step; break;
    case ADVANCE_LINE: m->now.line += leb128(program, true); break;
    case SET_FILE: m->now.file = leb128(program, false); break;
    case CONST_ADD_PC: m->now.offset += (255 - m->opcode_base) / m->line_range * m->step; break;
    case FIXED_ADVANCE_PC: m->now.offset += fixed(program, 2); break;
    default:
        take(&counts, opcode - 1);
        for (uint64_t left = fixed(&counts, 1); left > 0; left--) leb128(program, false);
    }
}

static void read_files(sd_cubin *cubin, reader *header) {
    const char *folders[MOST_FOLDERS] = {""};
    uint64_t folder_count = 1;
    for (const char *folder; *(folder = string(header));)
        if (folder_count < MOST_FOLDERS) folders[folder_count++] = folder;
    for (const char *name; *(name = string(header));) {
        const uint64_t number = leb128(header, false);
        const char *folder = number < folder_count && *name != '/' ? folders[number] : "";
        leb128(header, false); /* its time */
        leb128(header, false); /* and size */
        cubin->file = sd_resize(cubin->file, (size_t)cubin->file_count + 1, sizeof(char *));
        cubin->file[cubin->file_count++] = sd_format("%s%s%s", folder, *folder ? "/" : "", name);
    }
}

static void read_unit(machine *m, reader unit) {
    const uint64_t version = fixed(&unit, 2);
    if (version < 2 || version > 4) return;
    reader header = take(&unit, fixed(&unit, 4));
    m->step = fixed(&header, 1);
    take(&header, version == 4 ? 2 : 1);
    m->line_base = (int8_t)fixed(&header, 1);
    m->line_range = fixed(&header, 1);
    m->opcode_base = fixed(&header, 1);
    if (m->line_range == 0 || m->opcode_base == 0) return;
    m->operand_counts = take(&header, m->opcode_base - 1);
    m->first_file = m->cubin->file_count;
    read_files(m->cubin, &header);
    m->now = (struct sequence){.file = 1, 1};
    while (unit.at < unit.end) run(m, &unit);
}

void sd_line_table_read(const char *section, size_t size, const sd_line_anchor *anchors,
                        size_t anchor_count, sd_cubin *cubin) {
    machine m = {cubin, section, anchors, anchor_count};
    for (reader rest = {section, section + size}; rest.at < rest.end;)
        read_unit(&m, take(&rest, fixed(&rest, 4)));
}

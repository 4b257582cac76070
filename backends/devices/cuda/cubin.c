#include "backends/devices/cuda/cubin.h"

#include "backends/devices/cuda/line_table.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

#define CODE_PREFIX ".text."

typedef struct elf {
    const char *bytes;
    size_t size;
    Elf64_Ehdr header;
} elf;

static bool holds(const elf *file, uint64_t at, uint64_t bytes) {
    return at <= file->size && bytes <= file->size - at;
}

/* Empty if it is not all there. */
static Elf64_Shdr section_at(const elf *file, uint64_t number) {
    Elf64_Shdr section = {0};
    if (number < file->header.e_shnum)
        memcpy(&section, file->bytes + file->header.e_shoff + number * sizeof section,
               sizeof section);
    return holds(file, section.sh_offset, section.sh_size) ? section : (Elf64_Shdr){0};
}

static const char *name_of(const elf *file, const Elf64_Shdr *section) {
    const Elf64_Shdr names = section_at(file, file->header.e_shstrndx);
    if (section->sh_name >= names.sh_size) return "";
    const char *name = file->bytes + names.sh_offset + section->sh_name;
    return memchr(name, 0, names.sh_size - section->sh_name) ? name : "";
}

/* From sm_70 on an instruction has 16 bytes, and its opcode is the lowest 12 bits. NVIDIA does not
 * document them: a test holds these to what its compiler makes for each architecture. */
static void scan_code(const char *code, size_t size, sd_kernel_code *kernel) {
    enum { MEMBAR = 0x992, UTMALDG = 0x5b4, UTMASTG = 0x3b5, UTMAREDG = 0x3b6 };
    enum { UBLKCP = 0x3ba, UBLKRED = 0x3bb, SCOPE_BEYOND_BLOCK = 0x7000 };
    uint64_t words[2];
    for (size_t at = 0; at + sizeof words <= size; at += sizeof words) {
        memcpy(words, code + at, sizeof words);
        switch (words[0] & 0xfff) {
        case MEMBAR:
            kernel->has_fence = true;
            kernel->has_block_fence |= !(words[1] & SCOPE_BEYOND_BLOCK);
            break;
        case UTMALDG:
        case UTMASTG:
        case UTMAREDG:
        case UBLKCP:
        case UBLKRED: kernel->has_bulk_copy = true; break;
        }
    }
}

/* Each sequence of the line table is relocated against its function's symbol. */
static void read_lines(const elf *file, const Elf64_Shdr *relocations,
                       sd_kernel_code *const *kernel_of_section, sd_cubin *cubin) {
    const Elf64_Shdr table = section_at(file, relocations->sh_info),
                     symbols = section_at(file, relocations->sh_link);
    const size_t size = relocations->sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
    sd_line_anchor *anchors = sd_alloc(relocations->sh_size / size + 1, sizeof *anchors);
    size_t count = 0;
    for (size_t at = 0; at + size <= relocations->sh_size; at += size) {
        Elf64_Rela relocation = {0};
        Elf64_Sym symbol;
        memcpy(&relocation, file->bytes + relocations->sh_offset + at, size);
        const uint64_t number = ELF64_R_SYM(relocation.r_info);
        if (number >= symbols.sh_size / sizeof symbol) continue;
        memcpy(&symbol, file->bytes + symbols.sh_offset + number * sizeof symbol, sizeof symbol);
        if (symbol.st_shndx < file->header.e_shnum && kernel_of_section[symbol.st_shndx])
            anchors[count++] = (sd_line_anchor){relocation.r_offset,
                                                symbol.st_value + (uint64_t)relocation.r_addend,
                                                kernel_of_section[symbol.st_shndx]};
    }
    sd_line_table_read(file->bytes + table.sh_offset, table.sh_size, anchors, count, cubin);
    free(anchors);
}

sd_cubin sd_cubin_read(const char *bytes, size_t size) {
    elf file = {bytes, size};
    sd_cubin cubin = {0};
    if (!bytes || size < sizeof file.header) return cubin;
    memcpy(&file.header, bytes, sizeof file.header);
    const size_t sections = file.header.e_shnum;
    if (memcmp(bytes, ELFMAG, SELFMAG) != 0 || bytes[EI_CLASS] != ELFCLASS64 ||
        !holds(&file, file.header.e_shoff, sections * sizeof(Elf64_Shdr)))
        return cubin;
    sd_kernel_code **kernel_of_section = sd_alloc(sections + 1, sizeof(sd_kernel_code *));
    cubin.kernel = sd_alloc(sections + 1, sizeof *cubin.kernel);
    for (size_t i = 0; i < sections; i++) {
        const Elf64_Shdr section = section_at(&file, i);
        const char *name = name_of(&file, &section);
        if (strncmp(name, CODE_PREFIX, strlen(CODE_PREFIX)) != 0) continue;
        sd_kernel_code *kernel = kernel_of_section[i] = &cubin.kernel[cubin.kernel_count++];
        kernel->name = sd_strdup(name + strlen(CODE_PREFIX));
        scan_code(bytes + section.sh_offset, section.sh_size, kernel);
    }
    for (size_t i = 0; i < sections; i++) {
        const Elf64_Shdr section = section_at(&file, i), table = section_at(&file, section.sh_info);
        if ((section.sh_type == SHT_RELA || section.sh_type == SHT_REL) &&
            strcmp(name_of(&file, &table), ".debug_line") == 0)
            read_lines(&file, &section, kernel_of_section, &cubin);
    }
    free(kernel_of_section);
    return cubin;
}

const sd_kernel_code *sd_cubin_kernel(const sd_cubin *cubin, const char *name) {
    for (int i = 0; i < cubin->kernel_count; i++)
        if (strcmp(cubin->kernel[i].name, name) == 0) return &cubin->kernel[i];
    return NULL;
}

void sd_cubin_free(sd_cubin *cubin) {
    for (int i = 0; i < cubin->kernel_count; i++) {
        free(cubin->kernel[i].name);
        free(cubin->kernel[i].row);
    }
    for (int i = 0; i < cubin->file_count; i++) free(cubin->file[i]);
    free(cubin->kernel);
    free(cubin->file);
    *cubin = (sd_cubin){0};
}

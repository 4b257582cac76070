#include "backends/targets/spec/repro_module.h"

#include "backends/compile/includes.h"
#include "backends/compile/words.h"
#include "ops/base/file.h"

#include <stdlib.h>

/* Host code may need libraries, and the host's pass takes __CUDA_ARCH__ for 0. */
bool sd_repro_needs_module(const sd_source *source) {
    return sd_source_is_compiled(source->path) ||
           (source->on_disk && (source->use_nvcc || sd_source_mentions(source, "__CUDA_ARCH__")));
}

/* PTX is made for one architecture, and serves only to give the kernels' mangled names. */
static void add_command(const sd_source *source, bool makes_ptx, sd_text *commands) {
    sd_words options = {0};
    for (int i = 0; i < source->option_count; i++) {
        const char *option = source->option[i];
        if (makes_ptx &&
            (sd_starts_with(option, "-gencode") || sd_starts_with(option, "--generate-code")))
            i += !strchr(option, '=');
        else
            SD_WORDS_ADD(&options, option);
    }
    sd_text_add(commands, "nvcc -arch=native -w %s kernel.cu", makes_ptx ? "-ptx" : "-fatbin");
    sd_words_write(&options, commands);
    sd_text_add(commands, " && ");
    sd_words_free(&options);
}

sd_status sd_repro_module_begin(const sd_source *source, const char *path, const sd_repro *repro,
                                sd_c_program *program, sd_error *err) {
    const bool is_compiled = sd_source_is_compiled(source->path);
    if (is_compiled) sd_c_add_path(&program->head, "KERNEL_FILE", path);
    sd_text_add(&program->head, "%s", sd_embedded("backends/targets/spec/embedded/repro_module.h"));
    sd_text_add(&program->flags, " -lcuda");
    if (is_compiled) return SD_OK;
    sd_text unit = {0};
    sd_c_add_path(&unit, "KERNEL_FILE", path);
    sd_text_add(&unit, "#include KERNEL_FILE\n");
    for (int i = 0; i < source->entry_count; i++)
        sd_text_add(&unit, "__device__ void *repro_%d_kernel = (void *)&%s;\n", i,
                    source->entry[i]);
    add_command(source, true, repro->commands);
    add_command(source, false, repro->commands);
    const sd_status status = sd_repro_save(repro, "kernel.cu", unit.chars, err);
    free(unit.chars);
    return status;
}

void sd_repro_module_add_launch(const sd_source *source, int entry, sd_text *calls) {
    if (sd_source_is_compiled(source->path)) {
        sd_text_add(calls, "repro_launch_from(KERNEL_FILE, ");
        sd_c_add_string(calls, source->entry[entry]);
    } else {
        sd_text_add(calls,
                    "repro_launch_from(\"kernel.fatbin\", repro_name_in(\"repro_%d_kernel\")",
                    entry);
    }
}

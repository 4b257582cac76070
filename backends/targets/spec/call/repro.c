#include "backends/targets/spec/call/repro.h"

#include "backends/targets/spec/call/call.h"
#include "ops/base/file.h"

#include <stdlib.h>

static sd_status add_unit(const sd_repro *repro, const sd_unit *unit, int number,
                          sd_words *objects, sd_error *err) {
    char *stem = number ? sd_format("source%d", number) : sd_strdup("caller");
    char *name = sd_format("%s.%s", stem, sd_language_ending(unit->language));
    sd_words command = {0};
    sd_unit_command(unit, &command);
    SD_WORDS_ADD(&command, name);
    sd_text line = {0};
    sd_words_write(&command, &line);
    sd_text_add(repro->commands, "%s && ", line.chars + 1);
    sd_words_take(objects, sd_format("%s.o", stem));
    const sd_status status = sd_repro_save(repro, name, unit->text.chars, err);
    sd_words_free(&command);
    free(line.chars);
    free(name);
    free(stem);
    return status;
}

sd_status sd_call_repro_begin(const sd_spec *spec, const sd_repro *repro, sd_c_program *program,
                              sd_error *err) {
    sd_linkable *linkable = sd_alloc(1, sizeof *linkable);
    sd_words flags = {0};
    const bool wraps = repro->unoptimised && spec->language != SD_CUDA;
    sd_status status = sd_call_linkable(spec, repro->call, 0, wraps, linkable, err);
    for (int u = 0; u < linkable->unit_count && status == SD_OK; u++)
        status = add_unit(repro, &linkable->unit[u], u, &flags, err);
    if (status == SD_OK) {
        /* The program is C, whatever standard the user's files are in. */
        sd_words for_link = {0};
        sd_linkable_link_flags(linkable, &for_link);
        for (int i = 0; i < for_link.count; i++)
            if (!sd_starts_with(for_link.item[i], "-std=") && strcmp(for_link.item[i], "-arch=native") != 0)
                SD_WORDS_ADD(&flags, for_link.item[i]);
        sd_words_free(&for_link);
        sd_words_write(&flags, &program->flags);
        sd_text_add(&program->head, "%s",
                    sd_embedded("backends/targets/spec/call/embedded/repro_call.h"));
    }
    sd_words_free(&flags);
    sd_linkable_free(linkable);
    free(linkable);
    return status;
}

/* The man page. What it says of each command comes from the table that --help prints. */
#include "harness/cli/cli.h"
#include "ops/base/file.h"
#include "reports/report.h"

#include <stdlib.h>

/* Prints whole lines, with the characters that mean something to roff made plain. */
static void print_lines(const char *text) {
    for (const char *at = text; *at; at++) {
        if ((at == text || at[-1] == '\n') && *at == '.') fputs("\\&", stdout);
        const char *escape = *at == '-'    ? "\\-"
                             : *at == '\\' ? "\\e"
                             : *at == '\'' ? "\\(aq"
                             : *at == '`'  ? "\\(ga"
                                           : NULL;
        if (escape)
            fputs(escape, stdout);
        else
            putchar(*at);
    }
    if (!sd_path_ends_with(text, "\n")) putchar('\n');
}

static void print_command(const sd_command *command) {
    char *usage =
        sd_format("strideck %s%s%s", command->name, *command->usage ? " " : "", command->usage);
    puts(".SS");
    print_lines(usage);
    free(usage);
    print_lines(command->summary);
    for (int i = 0; i < sd_flag_total(command); i++) {
        char *form = sd_flag_form(&command->flag[i]);
        puts(".TP\n.B");
        print_lines(form);
        print_lines(command->flag[i].help);
        free(form);
    }
    puts(".PP\n.nf");
    print_lines(command->examples);
    puts(".fi");
}

void sd_print_manual(const sd_command *const *commands, int count) {
    static const char mark[] = "@COMMANDS@\n";
    const char *page = sd_embedded("harness/cli/embedded/strideck.1.in"), *gap = strstr(page, mark);
    printf(".TH STRIDECK 1 \"\" \"strideck " SD_VERSION "\"\n%.*s", (int)(gap - page), page);
    for (int i = 0; i < count; i++) print_command(commands[i]);
    fputs(gap + strlen(mark), stdout);
}

/* The man page and the shells' completion agree with --help. */
#include "harness/tests/support.h"

TestSuite(help, .init = enter_test_folder, .fini = leave_test_folder);

Test(help, every_line_of_help_is_in_the_man_page_and_every_flag_completes) {
    const outcome result =
        shell("\"$STRIDECK\" --man | sed 's/\\\\-/-/g; s/\\\\(aq/'\\''/g; s/\\\\(ga/`/g' | xargs "
              "-d '\\n' "
              "| tr -s ' ' > page\n"
              "for command in $(\"$STRIDECK\" --complete ''); do\n"
              "    \"$STRIDECK\" $command --help > help || exit\n"
              "    grep -vx -e Options: -e Examples: help | tr -s ' ' | while read -r line; do\n"
              "        grep -qF -- \"$line\" page || echo \"the page lacks: $line\"\n"
              "    done\n"
              "    \"$STRIDECK\" --complete $command - | grep -vx -e --help > offered\n"
              "    sed -nE 's/^  (-., )?(--[a-z-]+) .*/\\2/p' help | diff - offered\n"
              "    printf '%%s ' $command\ndone");
    cr_expect_str_eq(result.output, "run replay triage repro merge init list doctor ", "%s",
                     result.output);
}

Test(help, values_complete_from_the_catalogues) {
    static const char *const examples[][2] = {
        {"tri", "triage\n"},
        {"help doc", "doctor\n"},
        {"list d", "devices\n"},
        {"run --op gath", "gather\n"},
        {"run --op=gath", "--op=gather\n"},
        {"run k.json --scale small,w", "small,wide\n"},
        {"triage r.json --cause neg", "negative_stride\n"},
        {"run --json ''", ""}, /* so that the shell offers files */
        {"run ''", ""},
        {"nonsense --", ""},
        {"", ""},
    };
    for (int i = 0; i < SD_COUNT(examples); i++) {
        const outcome result = strideck("--complete %s", examples[i][0]);
        expect_status(result, 0);
        cr_expect_str_eq(result.output, examples[i][1], "%s gave %s", examples[i][0],
                         result.output);
    }
}

Test(help, the_script_for_bash_asks_the_program) {
    write_file("try.sh",
               "PATH=${STRIDECK%%/*}:$PATH; eval \"$(strideck --completion bash)\"\n"
               "try() { COMP_WORDS=(strideck \"${@:2}\"); COMP_CWORD=$(($# - 1))\n"
               "        _strideck strideck \"$1\"; echo \"${COMPREPLY[*]}\"; }\n"
               "try re re; try --sh run --sh; try bf run --dtype = bf; try '' run --preset =\n");
    const outcome result = shell("bash try.sh");
    cr_expect_str_eq(result.output, "replay repro\n--shard\nbf16\nquick nightly\n", "%s",
                     result.output);
    expect_status(strideck("--completion"), 2);
    expect_output(strideck("--completion bsh"), "did you mean \"bash\"");
}

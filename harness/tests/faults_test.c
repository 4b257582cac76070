/* Processes that misbehave or are killed give no false pass and no false finding. Each test runs on
 * a plugin and on a Python function, whose workers are started in different ways. */
#include "harness/tests/support.h"

#include <stdlib.h>

TestSuite(faults, .init = enter_test_folder, .fini = leave_test_folder);

enum { CASES = 200 };
static const char *const targets[] = {"t.so", "t.py"};

/* Writes both targets: a right fill of `n` elements, followed by a statement in each language.
 * first_time() is true once in a run, whichever worker asks. */
static void write_targets(const char *in_c, const char *in_python) {
    write_file("t.c",
               "#include <signal.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n"
               "#include <strideck_plugin.h>\n"
               "static int first_time(void) { return symlink(\"x\", \"once\") == 0; }\n"
               "static int32_t run(const strideck_call *call) {\n"
               "    const strideck_tensor *out = call->tensor[0];\n"
               "    const int64_t n = out->numel;\n    for (int64_t i = 0; i < n; i++)\n"
               "        ((float *)out->buffer)[strideck_place(out, i)] = call->param[0];\n"
               "    %s;\n    return STRIDECK_OK;\n}\n"
               "const strideck_plugin *strideck_plugin_v1(void) {\n"
               "    static strideck_target target = {sizeof target, STRIDECK_HOST,\n"
               "                                     \"{\\\"op\\\": \\\"fill\\\"}\", run};\n"
               "    static strideck_plugin plugin = {sizeof plugin, STRIDECK_ABI, 1, &target};\n"
               "    return &plugin;\n}\n",
               in_c);
    expect_status(shell("cc -shared -fPIC -I\"$ROOT\"/backends/targets/plugin t.c -o t.so"), 0);
    write_file("t.py",
               "import os, subprocess, sys, time\nimport strideck\n"
               "def first_time():\n"
               "    return not os.path.lexists('once') and not os.symlink('x', 'once')\n"
               "@strideck.target(op='fill', framework='numpy')\n"
               "def t(out, value):\n    out[...] = value\n    n = out.size\n    %s\n",
               in_python);
    setenv("STRIDECK_PYTHON", "/usr/bin/python3", false);
}

#define SWEEP "env --default-signal \"$STRIDECK\" run %s --scale small --cases %d"

static outcome sweep(const char *target) {
    return shell("rm -f once; " SWEEP, target, CASES);
}

static void expect_all_pass(outcome result) {
    expect_status(result, 0);
    cr_expect_eq(int_at(result.report, "summary.passed"), CASES, "%s", result.output);
}

/* Only empty cases fail, and the finding says how. */
static const cJSON *expect_empty_fails(outcome result, const char *how) {
    const cJSON *finding = expect_one_finding(result, "empty", "");
    cr_expect(strstr(text_at(finding, "error"), how), "%s", result.output);
    cr_expect_gt(int_at(result.report, "summary.passed"), CASES * 9 / 10);
    return finding;
}

Test(faults, megabytes_of_output_reach_neither_the_terminal_nor_the_report) {
    write_targets("fprintf(n % 2 ? stdout : stderr, \"%100000s\", \"noise\")",
                  "print('noise'.rjust(100000), file=sys.stdout if n % 2 else sys.stderr)");
    for (int i = 0; i < SD_COUNT(targets); i++) {
        const outcome result = shell(SWEEP " --json - >strideck-report.json", targets[i], CASES);
        expect_all_pass(result);
        cr_expect_not(strstr(result.output, "noise"));
    }
}

Test(faults, a_finding_keeps_the_last_words_after_megabytes_of_binary_output) {
    write_targets("if (n == 0) { for (int i = 0; i < 3000000; i++) putchar(i);\n"
                  "              puts(\"last words\"); fflush(stdout); abort(); }",
                  "if n == 0: sys.stdout.buffer.write(bytes(range(256)) * 12000 + b'last words');"
                  " os.abort()");
    for (int i = 0; i < SD_COUNT(targets); i++) {
        const char *said = text_at(expect_empty_fails(sweep(targets[i]), "signal 6"), "output");
        cr_expect(strstr(said, "last words") && strlen(said) < 4096, "%s: %s", targets[i], said);
    }
}

Test(faults, a_target_reads_nothing_from_stdin_and_takes_nothing_from_the_caller) {
    write_targets("if (getchar() != EOF) abort()", "assert sys.stdin.read() == ''");
    for (int i = 0; i < SD_COUNT(targets); i++) {
        const outcome result = shell("echo left over | { " SWEEP " && cat; }", targets[i], CASES);
        expect_all_pass(result);
        expect_output(result, "left over");
    }
}

Test(faults, exit_is_a_finding_whatever_its_status) {
    static const char *const ways[][3] = {
        {"if (n == 0) exit(0)", "if n == 0: os._exit(0)", "exited with status 0"},
        {"if (n == 0) exit(3)", "if n == 0: os._exit(3)", "exited with status 3"}};
    for (int way = 0; way < SD_COUNT(ways); way++) {
        write_targets(ways[way][0], ways[way][1]);
        for (int i = 0; i < SD_COUNT(targets); i++)
            expect_empty_fails(sweep(targets[i]), ways[way][2]);
    }
    write_targets("exit(0)", "if n == 0: sys.exit(0)");
    expect_empty_fails(sweep("t.py"), "SystemExit");
    const outcome always = sweep("t.so");
    expect_one_finding(always, "logic", "");
    cr_expect_eq(int_at(always.report, "summary.passed"), 0);
}

Test(faults, a_crash_is_no_hang_though_a_child_of_the_target_lives_on) {
    write_targets("if (n == 0) { if (fork() == 0) pause(); abort(); }",
                  "if n == 0: os.fork() or time.sleep(1000); os.abort()");
    for (int i = 0; i < SD_COUNT(targets); i++) expect_empty_fails(sweep(targets[i]), "signal 6");
}

Test(faults, a_signal_from_outside_costs_no_case) {
    write_targets("if (n == 0 && first_time()) system(\"kill -$SIGNAL $PPID\")",
                  "if n == 0 and first_time(): os.system('kill -$SIGNAL $PPID')");
    /* system() ignores SIGINT while it waits. */
    static const char *const names[] = {"KILL", "TERM", "HUP", "USR1"};
    for (int s = 0; s < SD_COUNT(names); s++) {
        setenv("SIGNAL", names[s], true);
        for (int i = 0; i < SD_COUNT(targets); i++) {
            expect_all_pass(sweep(targets[i]));
            expect_status(shell("test -L once"), 0);
        }
    }
    write_targets("if (n == 0 && first_time()) kill(getpid(), SIGINT)",
                  "if n == 0 and first_time(): os.kill(os.getpid(), 2)");
    for (int i = 0; i < SD_COUNT(targets); i++) expect_all_pass(sweep(targets[i]));
}

Test(faults, a_killed_keeper_costs_no_case) {
    write_targets("", "if n == 0 and first_time(): os.kill(os.getppid(), 9); time.sleep(1000)");
    expect_all_pass(sweep("t.py"));
}

Test(faults, a_worker_that_is_always_killed_is_no_pass) {
    write_targets("raise(SIGKILL)", "os.kill(os.getpid(), 9)");
    for (int i = 0; i < SD_COUNT(targets); i++) {
        const outcome result = shell(SWEEP, targets[i], 3);
        expect_status(result, 3);
        expect_output(result, "killed from outside");
    }
}

Test(faults, workers_are_called_strideck_and_die_with_the_supervisor_as_do_their_children) {
    write_targets("system(\"echo $PPID $$ > ids.new; mv ids.new ids; exec sleep 1000\")",
                  "subprocess.run('echo $PPID $$ > ids.new; mv ids.new ids; exec sleep 1000',"
                  " shell=True)");
    for (int i = 0; i < SD_COUNT(targets); i++) {
        const outcome result = shell(
            "rm -f ids; " SWEEP " --timeout 1h & run=$!\n"
            "until [ -e ids ]; do kill -0 $run || exit 2; sleep 0.02; done\n"
            "read worker child < ids; echo name: $(cat /proc/$worker/comm); kill -KILL $run\n"
            "for try in $(seq 300); do\n"
            "    grep -qs '^State:.[RSD]' /proc/$worker/status /proc/$child/status || exit 0\n"
            "    sleep 0.1\ndone\nkill -KILL $worker $child; exit 1",
            targets[i], CASES);
        expect_status(result, 0);
        expect_output(result, "name: strideck\n");
    }
}

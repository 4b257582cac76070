/* Files as people save and name them give the same result as clean ones. */
#include "harness/tests/night.h"

#include <stdlib.h>

TestSuite(saved, .init = enter_test_folder, .fini = leave_test_folder);

#define FEW " --scale small --cases 100"

/* Each is a filter from a clean file. */
static const char *const savings[] = {
    "printf '\\357\\273\\277'; cat",
    "printf '\\377\\376'; iconv -f UTF-8 -t UTF-16LE",
    "printf '\\376\\377'; sed 's/$/\\r/' | iconv -f UTF-8 -t UTF-16BE",
    "sed 's/$/\\r/'",
    "echo '/* mine */'; sed 's|$| // as it was|'",
    "sed '$s/}$/,}/'",
};

static void save(const char *filter, const char *from, const char *to) {
    expect_status(shell("(%s) < %s > %s && ! cmp -s %s %s", filter, from, to, from, to), 0);
}

#define SPEC "kernels/fill_flat_offsets/k.json"

static char *run_clean(void) {
    put_kernel("fill_flat_offsets", "bug");
    expect_status(shell("cp " SPEC " clean && \"$STRIDECK\" run kernels --json r.json" FEW), 1);
    return outline_of("r.json");
}

static void expect_same_run(const char *flags, const char *outline) {
    expect_status(strideck("run kernels %s" FEW, flags), 1);
    expect_outline("strideck-report.json", outline);
}

Test(saved, a_spec_gives_the_same_findings_however_it_is_saved_or_spelt) {
    char *outline = run_clean();
    for (int i = 0; i < SD_COUNT(savings); i++) {
        save(savings[i], "clean", SPEC);
        expect_same_run("", outline);
    }
    save("sed 's/\"fill\"/\"FILL\"/; s/.\"f32\"./\"float32\"/; s/\"i32 /\"Int32 /'", "clean", SPEC);
    expect_same_run("--op Fill --dtype F32", outline);
    save("sed -E 's/\"f32\"/\"F32\", \"half\"/; /grid|block/s/[][]//g'", "clean", SPEC);
    expect_same_run("--dtype float32", outline);
    const outcome half = strideck("run kernels --dtype half" FEW);
    expect_status(half, 2);
    expect_output(half, "out is f16 here");
    free(outline);
}

Test(saved, a_report_reads_the_same_however_it_is_saved) {
    free(run_clean());
    const char *clean = strideck("triage r.json ''").output;
    for (int i = 0; i < SD_COUNT(savings); i++) {
        save(savings[i], "r.json", "saved.json");
        cr_expect_str_eq(strideck("triage saved.json ''").output, clean);
        expect_status(strideck("merge saved.json --baseline saved.json"), 0);
    }
    save("sed 's/\"op\":.\"fill\"/\"op\": \"Fill\"/'", "r.json", "saved.json");
    put_kernel("fill_flat_offsets", "fix");
    expect_output(strideck("run kernels --baseline saved.json" FEW), "1 fixed");
    write_file("lone.json", "{\"strideck\": 1, \"findings\": {\"id\": \"a\", \"op\": \"fill\"}}");
    expect_output(strideck("triage lone.json --op FILL"), "1 finding in");
}

Test(saved, a_duplicate_key_or_trailing_junk_is_an_error_with_line_and_column) {
    static const char *const examples[][2] = {
        {"{\"strideck\": 1,\r\n \"strideck\": 1}", "line 2, column 2: duplicate key \"strideck\""},
        {"{\"op\": 1, /* é */ \"\\u006fp\": 1}", "line 1, column 20: duplicate key"},
        {"{\"strideck\": 1}\n{\"strideck\":", "line 2, column 1: unexpected text after"}};
    for (int i = 0; i < 2 * SD_COUNT(examples); i++) {
        write_file("f.json", "%s", examples[i / 2][0]);
        const outcome result = strideck("%s f.json", i % 2 ? "triage" : "run");
        expect_status(result, 2);
        expect_output(result, "f.json: line");
        expect_output(result, examples[i / 2][1]);
    }
}

Test(saved, a_kernel_may_have_a_bom_crlf_or_latin_1_and_is_told_when_it_is_utf_16) {
#define KERNEL "kernels/fill_flat_offsets/k.cl"
    char *outline = run_clean();
    expect_status(shell("cp " KERNEL " clean.cl"), 0);
    save("printf '\\357\\273\\277// caf\\351\\n'; sed 's/$/\\r/'", "clean.cl", KERNEL);
    expect_same_run("", outline);
    expect_output(strideck("init " KERNEL " -o -"), "\"entry\": \"fill_view\"");
    free(outline);
    for (int marked = 0; marked < 2; marked++) {
        save(marked ? savings[1] : "iconv -t UTF-16LE", "clean.cl", KERNEL);
        expect_output(strideck("run kernels"), "source: " KERNEL ": compilers do not read UTF-16");
        expect_output(strideck("init " KERNEL), KERNEL ": compilers do not read UTF-16");
    }
}

Test(saved, every_path_may_have_spaces_and_accents) {
#define FOLDER "Mes noyaux à l'essai"
    expect_status(shell("mkdir -p \"" FOLDER "/en têtes\""), 0);
    write_file(FOLDER "/à côté.h", "#define SIGN -\n");
    write_file(FOLDER "/en têtes/step.h", "#define STEP 1\n");
    write_file(FOLDER "/noyau é.cl",
               "#include \"à côté.h\"\n#include \"step.h\"\n"
               "kernel void k(global float *x, global float *out) {\n"
               "    out[get_global_id(0)] = SIGN x[STEP * get_global_id(0)]; }\n");
    write_file(FOLDER "/ma référence.c",
               "\xef\xbb\xbfvoid reference(const double *x, double *out, int64_t n) {\r\n"
               "    for (int64_t i = 0; i < n; i++) out[i] = -x[i]; }\r\n");
    write_file(
        FOLDER "/spéc 1.json",
        "{\"strideck\": 1, \"source\": \"noyau é.cl\", \"options\": \"-I en têtes\","
        "\"op\": {\"name\": \"f\", \"inputs\": {\"x\": \"n\"}, \"outputs\": {\"out\": \"n\"},"
        "\"reference\": \"ma référence.c\"}, \"entry\": \"k\", \"global\": \"n\","
        "\"requires\": \"out.contiguous && x.stride[0] > 0\", \"args\": [\"ptr x\", \"ptr out\"]}");
    expect_status(
        shell("export TMPDIR=\"$PWD/tmp é\" STRIDECK_CACHE=\"$PWD/cache é\"; mkdir \"$TMPDIR\"; "
              "\"$STRIDECK\" run \"" FOLDER "\" --json 'résultat 1.json'" FEW),
        1);
    expect_output(shell("eval \"$(\"$STRIDECK\" triage 'résultat 1.json' '' | "
                        "sed -n 's/^  strideck replay/\"$STRIDECK\" replay/p')\""),
                  "Failed: x is read as if dense");
    expect_output(shell("eval \"$(\"$STRIDECK\" repro 'résultat 1.json' '' -o 'à voir')\""),
                  "FAIL: ");
}

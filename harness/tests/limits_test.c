/* Input that is too large or crafted to be costly, under a cap on memory and processor time. */
#include "cases/case_id.h"
#include "cases/generate/generate.h"
#include "harness/tests/support.h"
#include "ops/catalogue/registry.h"

#include <stdlib.h>

TestSuite(limits, .init = enter_test_folder, .fini = leave_test_folder);

/* ASan reserves terabytes of address space, so it is given a cap of its own. */
#ifdef __SANITIZE_ADDRESS__
#define MEMORY_CAP "export ASAN_OPTIONS=$ASAN_OPTIONS:hard_rss_limit_mb=1024"
#else
#define MEMORY_CAP "ulimit -v 524288"
#endif
#define capped(...) shell(MEMORY_CAP "; ulimit -t 20; \"$STRIDECK\" " __VA_ARGS__)

static void expect_refusal(outcome result, const char *message) {
    expect_status(result, 2);
    expect_output(result, message);
}

/* `piece` may number itself with %d. */
static void write_repeated(const char *name, const char *before, const char *piece, int count,
                           const char *after) {
    const char *mark = strstr(piece, "%d");
    sd_text text = {0};
    for (int i = 0; i < count; i++) {
        sd_text_add_bytes(&text, piece, mark ? (size_t)(mark - piece) : strlen(piece));
        if (mark) sd_text_add(&text, "%d%s", i, mark + 2);
    }
    write_file(name, "%s%s%s", before, text.chars, after);
    free(text.chars);
}

#define SPEC "{\"strideck\": 1, \"source\": \"k.cl\", \"entry\": \"k\", \"global\": 1, "
#define NEG SPEC "\"op\": \"neg\", "
#define OWN SPEC "\"op\": {\"name\": \"f\", \"outputs\": {\"out\": ["
#define REPORT "{\"strideck\": 1, \"findings\": ["

Test(limits, a_spec_past_a_limit_is_refused_with_the_limit) {
    static const struct {
        const char *before, *piece;
        int count;
        const char *after, *message;
    } examples[] = {
        {NEG "\"args\": [", " ", 1 << 20, "]}", "k.json: larger than the limit of 1.0 MiB"},
        {NEG "\"args\": ", "[", 500000, "}", "nested deeper than the limit of 64 levels"},
        {NEG "\"requires\": \"", "1+", 2048, "1\"}", "longer than the limit of 4096 characters"},
        {NEG "\"requires\": \"", "(", 4000, "\"}", "deeper than the limit of 100 levels"},
        {NEG "\"requires\": \"", "1?1:", 1000, "1\"}", "deeper than the limit of 100 levels"},
        {NEG "\"requires\": \"", "1+", 1001, "1\"}", "the limit of 1,000 operations"},
        {NEG "\"let\": {\"a\": \"1+1+1+1+1+1+1+1+1+1\", \"b\": \"a+a+a+a+a+a+a+a+a+a\", \"c\": \"",
         "b+", 200, "1\"}}", "too much to evaluate"},
        {NEG "\"let\": {", "\"a%d\": 1,", 50000, "}}", "let: more than the limit of 64 names"},
        {NEG "\"requires\": [", "1,", 400000, "]}", "more than the limit of 128 clauses"},
        {NEG "\"args\": [", "null,", 257, "]}", "args: more than the limit of 256"},
        {NEG "\"args\": \"i8[] ", "1,", 256, "1\"}", "the limit of 256 expressions in a list"},
        {OWN, "\"n\",", 9, "]}}}", "out: more than the limit of 8 axes"},
        {OWN "1]}, \"inputs\": {", "\"x%d\": 1,", 24, "}}}",
         "outputs: out: more than the limit of 24 operands"},
        {OWN "1]}, \"params\": {", "\"p%d\": 1,", 25, "}}}",
         "params: p24: more than the limit of 24 parameters"},
        {OWN "\"", "n%d+", 25, "1\"]}}}", "out: axis 0: n24: more than the limit of 24 sizes"},
        {OWN "1]}, \"params\": {\"p\": [", "null,", 9, "]}}}",
         "params: p: more than the limit of 8 values"},
        {OWN "1]}, \"params\": {\"p\": \"", "a", 201, "\"}}}",
         "p: value 0: longer than the limit of 200 bytes"},
        {OWN "1", "0", 13, "]}}}", "out: axis 0: longer than the limit of 2^40"},
    };
    write_file("k.cl", "kernel void k(void) {}");
    for (int i = 0; i < SD_COUNT(examples); i++) {
        write_repeated("k.json", examples[i].before, examples[i].piece, examples[i].count,
                       examples[i].after);
        expect_refusal(capped("run k.json"), examples[i].message);
    }
}

Test(limits, a_file_that_is_vast_or_never_ends_is_refused) {
    write_file("k.json", NEG "\"args\": []}");
    expect_status(shell("truncate -s 16G r.json k.cl && ln -s /dev/zero zero.json"), 0);
    expect_refusal(capped("triage r.json"), "r.json: larger than the limit of 128.0 MiB");
    expect_refusal(capped("run k.json"), "source: k.cl: larger than the limit of 64.0 MiB");
    expect_refusal(capped("run zero.json"), "zero.json: larger than the limit of 1.0 MiB");
    expect_status(shell("rm k.cl && mkfifo k.cl"), 0);
    expect_refusal(capped("run k.json"), "source: k.cl: not a regular file");
}

Test(limits, init_reads_a_hostile_source_in_bounded_time_and_memory) {
    write_repeated("k.cl", "", "f(){}", 200000, "");
    expect_refusal(capped("init k.cl"), "k.cl: it defines more than the limit of 4096 functions");
    write_repeated("k.cl", "", "template ", 1000000, "f(){}");
    expect_refusal(capped("init k.cl"), "it defines no `__global__`");
}

Test(limits, a_report_past_a_limit_is_refused_with_the_limit) {
    write_repeated("r.json", REPORT, "0,", 8000000, "0]}");
    expect_refusal(capped("triage r.json"), "more than the limit of 4,000,000 values");
    write_repeated("r.json", REPORT "{\"id\": \"a\", \"values\": {", "\"x%d\": [],", 513, "}}]}");
    expect_refusal(capped("triage r.json"),
                   "r.json: findings: values: more than the limit of 512 keys");
}

Test(limits, a_report_of_many_distinct_names_takes_linear_time) {
    write_repeated("r.json", REPORT, "{\"id\": \"\", \"target\": \"t%d\"},", 100000, "]}");
    expect_output(capped("triage r.json --target t7"), "leave out 99,999 more");
    write_repeated("r.json", REPORT "], \"coverage\": [",
                   "{\"op\": \"\", \"skipped\": {\"%d\": 1}},", 50000, "]}");
    expect_output(capped("triage r.json"), "49,992 skipped for other reasons");
}

Test(limits, a_report_may_describe_any_number_of_targets) {
    write_repeated("r.json",
                   REPORT "], \"run\": {\"version\": \"0.1.0\", \"command\": \"strideck run\", "
                          "\"seed\": \"1\", \"descriptions\": {",
                   "\"t%d\": {},", 100000, "\"last\": {}}}}");
    expect_status(capped("triage r.json"), 0);
    const outcome merged = capped("merge --union r.json r.json");
    cr_expect_eq(cJSON_GetArraySize(json_at(merged.report, "run.descriptions")), 100001, "%s",
                 merged.output);
}

Test(limits, deep_values_are_compared_once_and_vast_counts_do_not_wrap) {
    sd_text deep = {0};
    for (int i = 0; i < 2 * 60; i++)
        sd_text_add(&deep, "%s", i < 60 ? "{\"a\": " : i > 60 ? "}" : "1}");
    for (int shard = 1; shard <= 2; shard++) {
        char *before =
            sd_format(REPORT "], \"run\": {\"complete\": true, \"plan\": %s, \"shards\": "
                             "{\"count\": 2, \"held\": %d}}, \"coverage\": [",
                      deep.chars, shard);
        write_repeated(shard == 1 ? "a.json" : "b.json", before,
                       "{\"op\": \"%d\", \"passed\": 2e18},", 5, "]}");
        free(before);
    }
    free(deep.chars);
    const outcome merged = capped("merge a.json b.json --json m.json");
    expect_status(merged, 0);
    expect_output(merged, "No findings in 1,152,921,504,606,8");
}

static sd_case f32_case(const char *name, int rank, int64_t rows, int64_t columns) {
    const sd_op *op;
    sd_case c = {0};
    sd_error err;
    cr_assert_eq(sd_op_find(name, &op, &err), SD_OK);
    sd_case_init(&c, op);
    c.problem = (sd_problem){rank, {rows, columns}};
    c.dtype = SD_F32;
    for (int o = 0; o < sd_operand_count(c.op); o++)
        c.operand[o].dtype = c.op->operand[o].typing == SD_INDEX_TYPED ? SD_I64 : SD_F32;
    return c;
}

/* `c` is sound until the gap or the extent is set to `value`. */
static void expect_id_refused(sd_case *c, int32_t *gap, int64_t *extent, int64_t value) {
    sd_call call;
    cr_assert(sd_case_call(c, &call));
    if (gap) *gap = (int32_t)value;
    if (extent) *extent = value;
    char *id = sd_case_id(c);
    expect_refusal(capped("replay %s --backend cpu", id), "is not a call that");
    free(id);
}

Test(limits, a_case_id_cannot_ask_for_gigabytes_on_the_host_or_endless_work) {
    sd_case c = f32_case("neg", 1, 2, 0);
    expect_id_refused(&c, NULL, &c.problem.extent[0], INT64_C(1) << 36);

    c = f32_case("sum", 2, 0, 2); /* no elements, but a loop over the other axis */
    expect_id_refused(&c, NULL, &c.problem.extent[1], INT64_C(1) << 39);

    c = f32_case("neg", 1, 1 << 18, 0); /* every element in a window of its own */
    c.operand[0].layout.lead = 1 << 21;
    expect_id_refused(&c, &c.operand[0].layout.gap, NULL, 1 << 16);

    c = f32_case("index_select", 2, 1 << 30, 2); /* a giant x, beside an index with vast gaps */
    c.problem.extent[SD_SIZE0] = 1 << 12;
    c.form = SD_INDEXED;
    expect_id_refused(&c, &c.operand[1].layout.gap, NULL, 1 << 20);
}

Test(limits, a_case_id_cannot_give_one_buffer_two_layouts) {
    sd_case c = f32_case("neg", 1, 3, 0), read;
    sd_error err;
    c.operand[0].alias = 2;
    c.operand[1].layout.repeated = 1;
    char *id = sd_case_id(&c);
    cr_assert_eq(sd_case_parse(id, c.op, &read, &err), SD_OK, "%s", err.text);
    cr_expect_arr_eq(&read.operand[0].layout, &read.operand[1].layout, sizeof(sd_layout));
    free(id);
}

Test(limits, a_case_id_cannot_hold_a_value_that_its_dtype_cannot) {
    sd_case c = f32_case("fill", 1, 3, 0);
    c.dtype = c.operand[0].dtype = SD_F16;
    c.problem.param[0] = 1e6;
    char *id = sd_case_id(&c);
    expect_refusal(capped("replay %s --backend cpu", id), "is not a call that fill defines");
    free(id);
}

/* Repairs of one case compound. UBSan sees it if they overflow. */
Test(limits, fitting_cases_to_a_clause_keeps_their_extents_in_range) {
    cJSON *json =
        cJSON_Parse("{\"op\": \"sum\", \"dtypes\": \"f16\", \"requires\": [\"x.rank == 2\","
                    "\"dim == 1\", \"x.contiguous\", \"x.shape[1] <= 70000\"]}");
    sd_contract contract = {0};
    sd_error err;
    cr_assert_eq(sd_contract_parse(json, "", &contract, &err), SD_OK, "%s", err.text);
    const sd_generator generator = {&contract, contract.dtypes, SD_ALL_FEATURES, 1};
    int made = 0;
    for (int number = 0; number < 300; number++) {
        sd_case c;
        sd_call call;
        if (!sd_generate(&generator, SD_HUGE, number, &c, &call)) continue;
        made++;
        cr_assert_leq(c.problem.extent[1], 70000);
    }
    cr_expect_gt(made, 0);
    sd_contract_free(&contract);
    cJSON_Delete(json);
}

Test(limits, the_repro_of_scattered_elements_takes_linear_time) {
    sd_case c = f32_case("fill", 1, 1 << 17, 0);
    c.operand[0].layout.gap = 250;
    char *id = sd_case_id(&c);
    write_file("r.json",
               REPORT "{\"id\": \"a\", \"origin\": \"builtin\", \"case\": {\"id\": \"%s\"}}]}", id);
    free(id);
    expect_status(capped("repro r.json a -o r"), 0);
    expect_output(shell("grep -c '^    {1, ' r/data.h"), "1024\n");
}

#include "backends/targets/collection.h"
#include "backends/targets/member.h"
#include "cases/case_id.h"
#include "harness/cli/cli.h"
#include "harness/diagnose/case_json.h"
#include "harness/diagnose/source.h"
#include "harness/supervisor/devices.h"
#include "ops/base/parallel.h"
#include "reports/terminal.h"

#include <stdlib.h>

/* A named case is a shape, and takes whatever dtypes the target has. */
static void adopt_dtypes(const sd_contract *contract, sd_case *c) {
    if (!(contract->dtypes & SD_BIT(c->dtype)))
        c->dtype = (uint8_t)(31 - __builtin_clz(contract->dtypes));
    for (int o = 0; o < sd_operand_count(c->op); o++)
        c->operand[o].dtype =
            (uint8_t)__builtin_ctz(sd_contract_operand_dtypes(contract, o, c->dtype));
}

static sd_status check_accepted(const sd_contract *contract, sd_case *c, sd_error *err) {
    sd_call call;
    if (!sd_contract_takes_dtypes(contract, c))
        return sd_fail(err, SD_BAD_INPUT, "%s does not take the dtypes of this case",
                       contract->name);
    const int progress = sd_contract_progress(contract, c, &call);
    if (progress == contract->clause_count) return SD_OK;
    if (progress == SD_NOT_A_CALL)
        return sd_fail(err, SD_BAD_INPUT, "%s does not work in place, as this case needs",
                       contract->name);
    return sd_fail(err, SD_BAD_INPUT, "this case breaks \"%s\", which %s requires",
                   sd_expr_text(contract->clause[progress]), contract->name);
}

sd_status sd_open_case(const char *id, const char *origin, const char *name, sd_targets *targets,
                       const sd_target **target, sd_case *c, sd_error *err) {
    SD_TRY(sd_targets_open(origin, targets, err));
    char *op = sd_case_id_op(id);
    sd_status status =
        sd_fail(err, SD_BAD_INPUT,
                "%s has no target for op \"%.60s\", with which this case id starts", origin, op);
    for (int i = 0; i < targets->count && status != SD_OK; i++) {
        const sd_contract *contract = &(*target = targets->item[i])->contract;
        if (strcmp(contract->op->name, op) != 0 || (name && strcmp(contract->name, name) != 0))
            continue;
        status = sd_case_parse(id, contract->op, c, err);
        if (status == SD_OK && !strchr(id, '-')) adopt_dtypes(contract, c);
        if (status == SD_OK) status = check_accepted(contract, c, err);
    }
    free(op);
    return status;
}

static void show(const sd_executor *executor, const sd_case *c, const sd_verdict *verdict,
                 const sd_detail *detail) {
    const sd_screen screen = sd_screen_of(stdout);
    cJSON *json = cJSON_CreateObject();
    sd_json_set(json, "case", sd_case_json(c));
    sd_add_detail(json, executor->target, c, detail);
    sd_add_source(json, sd_culprit_of_failure(verdict, detail));
    sd_json_set_text(json, "symptom", sd_symptom_names[verdict->symptom]);
    if (verdict->outcome == SD_FAIL && verdict->note[0])
        sd_json_set_text(json, "error", verdict->note);
    if (executor->worker->said[0]) sd_json_set_text(json, "output", executor->worker->said);
    sd_say(&screen, SD_BOLD, "%s: %s on %s:%d (%s), ", executor->target->contract.name, c->op->name,
           executor->device->backend, executor->device->index, executor->device->name);
    sd_print_case(&screen, sd_json_get(json, "case"));
    sd_say(&screen, SD_NORMAL, "\n");
    sd_draw_case(&screen, json);
    if (verdict->outcome == SD_PASS)
        sd_say(&screen, SD_GOOD, "\nPassed: %s output elements checked.\n",
               sd_grouped(verdict->checked).text);
    if (verdict->outcome == SD_PASS && verdict->note[0])
        sd_say(&screen, SD_WARN, "not watched: %s\n", verdict->note);
    if (verdict->outcome == SD_FAIL)
        sd_say(&screen, SD_BAD, "\nFailed: %s\n",
               sd_json_text(sd_json_get(json, "rule"), "text", sd_symptom_names[verdict->symptom]));
    sd_print_mismatches(&screen, json);
    cJSON_Delete(json);
}

static int compare_times(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Returns how many of the runs failed. */
static int repeat(sd_executor *executor, const sd_case *before, const sd_case *c, int count) {
    const sd_screen screen = sd_screen_of(stdout);
    double *times = sd_alloc((size_t)count, sizeof *times);
    int done = 0, failed = 0;
    for (; done < count && sd_executor_is_alive(executor); done++) {
        const double start = sd_now();
        sd_verdict verdict;
        if (before)
            sd_execute_afresh(executor, before, c, &verdict, NULL);
        else
            sd_execute_alone(executor, c, &verdict, NULL);
        times[done] = 1000 * (sd_now() - start);
        failed += verdict.outcome == SD_FAIL;
    }
    qsort(times, (size_t)done, sizeof *times, compare_times);
    if (done)
        sd_say(&screen, SD_NORMAL,
               "%d of %d more runs failed. Each took %.2f ms (%.2f to %.2f), with its data and "
               "checks.\n",
               failed, done, times[done / 2], times[0], times[done - 1]);
    free(times);
    return failed;
}

static int replay_on(sd_executor *executor, const sd_case *before, const sd_case *c, int repeats,
                     sd_error *err) {
    sd_verdict verdict;
    sd_detail *detail;
    sd_execute_afresh(executor, before, c, &verdict, &detail);
    if (!before) sd_retry_wider(executor, c, SD_WIDEST_MARGIN, &verdict, &detail);
    if (sd_executor_is_alive(executor)) show(executor, c, &verdict, detail);
    free(detail);
    if (verdict.outcome != SD_SKIPPED && repeat(executor, before, c, repeats) > 0)
        verdict.outcome = SD_FAIL;
    if (executor->status != SD_OK)
        return sd_fail(err, sd_exit_status(executor->status), "%s", executor->error.text);
    if (sd_stop_signal) return 128 + sd_stop_signal;
    if (verdict.outcome == SD_SKIPPED)
        return sd_fail(err, SD_EXIT_CANNOT_RUN, "the case was skipped: %s", verdict.note);
    err->text[0] = '\0';
    return verdict.outcome == SD_FAIL ? SD_EXIT_FINDINGS : SD_EXIT_CLEAN;
}

static sd_status read_call_before(const char *id, const sd_target *target, sd_case *c,
                                  sd_error *err) {
    if (sd_case_parse(id, target->contract.op, c, err) == SD_OK &&
        check_accepted(&target->contract, c, err) == SD_OK)
        return SD_OK;
    return sd_fail_at(err, SD_BAD_INPUT, "--after");
}

static int replay(const sd_arguments *arguments, sd_error *err) {
    const char *backend = sd_flag_text(arguments, "--backend");
    const char *builtin = backend && strncmp(backend, "cpu", 3) == 0 ? SD_REFERENCE : SD_BUILTIN;
    const char *origin = arguments->word_count > 1 ? arguments->word[1] : builtin;
    char *pair = sd_pair_origin(origin, sd_flag_text(arguments, "--against"));
    const char *against = pair ? NULL : sd_flag_text(arguments, "--against");
    const char *after = sd_flag_text(arguments, "--after");
    sd_targets targets = {0}, others = {0};
    sd_worker_process worker = {0};
    sd_device_info device;
    sd_executor executor = {&worker, .device = &device};
    sd_case c, before;
    sd_catch_stop_signals();
    sd_collection_place(backend);
    sd_status status = sd_read_limits(arguments, &executor.limits, err);
    uint64_t repeats = 0;
    if (status == SD_OK) status = sd_flag_count(arguments, "--repeat", 1, 1000000, &repeats, err);
    executor.limits.threads = sd_core_count();
    if (status == SD_OK)
        status =
            sd_open_case(arguments->word[0], pair ? pair : origin,
                         sd_flag_text(arguments, "--name"), &targets, &executor.target, &c, err);
    c.watch = SD_WATCH_ANYWHERE;
    if (status == SD_OK && after) status = read_call_before(after, executor.target, &before, err);
    if (status == SD_OK && against) status = sd_targets_open(against, &others, err);
    if (status == SD_OK && against) status = sd_check_counterpart(&others, executor.target, err);
    if (status == SD_OK) executor.against = sd_counterpart(&others, executor.target);
    if (status == SD_OK) status = sd_device_for(backend, executor.target, &device, err);
    const int exit_status =
        status == SD_OK ? replay_on(&executor, after ? &before : NULL, &c, (int)repeats, err)
                        : sd_exit_status(status);
    sd_worker_process_close(&worker);
    free(pair);
    sd_targets_free(&targets);
    sd_targets_free(&others);
    return exit_status;
}

const sd_command sd_replay_command = {
    "replay",
    "CASE_ID [TARGET] [options]",
    "Run one case again, and draw its tensors and buffers with the differences marked.\n"
    "Every finding prints its replay line. With no TARGET, the op's built-in kernel runs.",
    "  strideck replay fill-f32-1-... my_fill.json\n"
    "  strideck replay flashinfer_2642 my_moe_activation.json\n",
    1,
    2,
    replay,
    {{"--backend", "LIST", "the device, such as cuda:1; default: the first that suits"},
     {"--name", "NAME", "which target, where TARGET holds several for the op"},
     {"--repeat", "N", "run it N more times, and say how many failed and how long each took"},
     {"--after", "CASE_ID", "make this call first, in the same process"},
     {"--against", "TARGET", "compare with this, not the CPU reference"},
     {"--trace", "WHICH", "off, to leave its accesses unwatched"},
     SD_LIMIT_FLAGS}};

#include "harness/cli/dry_run.h"

#include "backends/compile/c_reference.h"
#include "backends/targets/spec/spec.h"
#include "harness/cli/precompile.h"
#include "reports/screen.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_DRAWN = 20000, SMALL_SHOWN = 2 };

static const sd_spec *users_spec(const sd_job *job) {
    return job->target->is_builtin ? NULL : sd_spec_of(job->target);
}

static sd_status build_on_device(const sd_variant *variant, sd_error *err) {
    static sd_device *device;
    const sd_job *job = variant->job;
    const sd_backend *backend;
    if (!device) {
        SD_TRY(sd_backend_find(job->device->backend, &backend, err));
        SD_TRY(backend->open(job->device->index, &device, err));
    }
    const sd_status status = sd_spec_prepare((sd_target *)job->target, device, &variant->call, false,
                                             &(sd_plan){0}, &(sd_answer){0}, err);
    return status == SD_SKIP ? SD_OK : status;
}

static sd_status load_and_build(const sd_job *job, const sd_variants *variants, sd_error *err) {
    sd_case c;
    sd_call call;
    void *reference = NULL;
    for (int number = 0; number < 64 && !reference && sd_has_c_reference(job->target->contract.op); number++)
        if (sd_generate(&job->generator, number % 2 ? SD_LONG : SD_SMALL, number, &c, &call))
            SD_TRY(sd_c_reference_load(&call, job->target->origin, &reference, err));
    for (const sd_variant *v = variants->item; v && v < variants->item + variants->count; v++)
        if (v->job == job && users_spec(job)->language == SD_OPENCL) SD_TRY(build_on_device(v, err));
    return SD_OK;
}

/* A driver, or a reference as it loads, may crash. */
static sd_status load_and_build_in_child(const sd_job *job, const sd_variants *variants,
                                         sd_error *err) {
    sd_error *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    fflush(NULL);
    const pid_t child = shared == MAP_FAILED ? -1 : fork();
    if (child < 0) return sd_fail(err, SD_UNAVAILABLE, "cannot start a process: %s", strerror(errno));
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGINT, SIG_DFL);
        signal(SIGTERM, SIG_DFL);
        close(STDERR_FILENO); /* a driver's compiler repeats its log there */
        dup2(memfd_create("strideck-output", 0), STDERR_FILENO);
        _exit((int)load_and_build(job, variants, shared));
    }
    int result = 0;
    while (waitpid(child, &result, 0) < 0 && errno == EINTR) continue;
    *err = *shared;
    munmap(shared, sizeof *shared);
    if (WIFEXITED(result)) return (sd_status)WEXITSTATUS(result);
    return sd_fail(err, SD_UNAVAILABLE, "%s: building it ended the process (%s)", job->target->origin,
                   strsignal(WTERMSIG(result)));
}

static void describe_call(const sd_spec *spec, const sd_call *call, const sd_plan *plan,
                          const sd_answer *answer, sd_scale scale, sd_text *text) {
    sd_text_add(text, "  %s, %s:", sd_scale_names[scale], sd_dtypes[call->dtype].name);
    for (int o = 0; o < sd_operand_count(call->op); o++) {
        const sd_tensor tensor = sd_tensor_in_records(&call->tensor[o]);
        sd_text_add(text, "%s %s %s", o ? "," : "", call->op->operand[o].name, tensor.absent ? "left out" : "");
        if (tensor.absent) continue;
        sd_text_add_list(text, tensor.shape, tensor.rank);
        if (sd_tensor_contiguous(&tensor)) continue;
        sd_text_add(text, " stride ");
        sd_text_add_list(text, tensor.stride, tensor.rank);
    }
    sd_text_add(text, "\n");
    if (answer->kind != SD_ACCEPTED) sd_text_add(text, "    a finding: %s\n", answer->why);
    SD_EACH_STEP(step, plan) {
        sd_text_add(text, "    ");
        sd_step_describe(spec, call, plan, step, text);
        sd_text_add(text, "\n");
    }
}

/* Every case is planned, so that an expression that fails for one shape shows now. */
static sd_status draw_scale(const sd_job *job, sd_scale scale, int64_t *count, sd_text *calls,
                            sd_error *err) {
    const sd_spec *spec = users_spec(job);
    const sd_device device = {.info = *job->device};
    const int64_t drawn = SD_MIN(job->quota[scale], MOST_DRAWN);
    sd_plan plan = {0};
    sd_status status = SD_OK;
    int shown = 0;
    *count = 0;
    for (int64_t number = 0; number < drawn && status == SD_OK && !sd_stop_signal; number++) {
        sd_case c;
        sd_call call;
        sd_answer answer = {0};
        if (!sd_generate(&job->generator, scale, number, &c, &call)) continue;
        ++*count;
        sd_plan_reset(&plan);
        if (spec) status = sd_spec_plan(job->target, &device, &call, &plan, &answer, err);
        /* Extents of 0 and 1 would hide arguments that are in the wrong order. */
        const bool is_telling = sd_call_largest(&call) > 12 && number >= (shown ? drawn / 2 : 0);
        if (status != SD_OK || shown == (scale == SD_SMALL ? SMALL_SHOWN : 1) ||
            !(is_telling || number == drawn - 1))
            continue;
        describe_call(spec, &call, &plan, &answer, scale, calls);
        shown++;
    }
    if (drawn < job->quota[scale]) *count = (int64_t)((double)*count / (double)drawn * (double)job->quota[scale]);
    sd_plan_free(&plan);
    return status;
}

static sd_status describe_job(const sd_job *job, const sd_variants *variants, int64_t *total,
                              sd_error *err) {
    const sd_screen screen = sd_screen_of(stdout);
    const sd_spec *spec = users_spec(job);
    sd_text counts = {0}, calls = {0};
    sd_status status = SD_OK;
    for (sd_scale scale = 0; scale < SD_SCALE_COUNT && status == SD_OK; scale++) {
        int64_t count;
        status = draw_scale(job, scale, &count, &calls, err);
        sd_text_add(&counts, "%s %s %s", scale ? "," : "", sd_grouped(count).text, sd_scale_names[scale]);
        *total += count;
    }
    int built = 0;
    for (int i = 0; i < variants->count; i++) built += variants->item[i].job == job && !variants->item[i].unoptimised;
    if (status == SD_OK) {
        sd_say(&screen, SD_BOLD, "%s", job->target->contract.name);
        sd_say(&screen, SD_NORMAL, ": %s on %s:%d, %s\n", job->target->contract.op->name,
               job->device->backend, job->device->index, job->device->name);
        if (spec && sd_source_is_compiled(spec->source_path))
            sd_say(&screen, SD_WARN, "  It comes compiled, so only a GPU can check its arguments.\n");
        else if (built)
            sd_say(&screen, SD_NORMAL, "  Compiled %d variant%s; the arguments fit.\n", built, built > 1 ? "s" : "");
        sd_say(&screen, SD_NORMAL, "  Cases:%s\n", counts.chars);
        if (calls.chars && !job->target->is_builtin) sd_say_lines(&screen, calls.chars);
    }
    free(calls.chars);
    free(counts.chars);
    return status;
}

sd_status sd_dry_run(const sd_sweep *sweep, sd_error *err) {
    const sd_job *end = sweep->job + sweep->job_count;
    sd_variants variants = {0};
    sd_status status = SD_OK;
    int64_t total = 0;
    if (sweep->stranded.count)
        return sd_fail(err, SD_UNAVAILABLE, "%s: %s", sweep->stranded.item[0]->origin,
                       sd_why_stranded(&sweep->devices, sweep->stranded.item[0]));
    for (const sd_job *job = sweep->job; job < end; job++)
        if (users_spec(job)) sd_variants_add(&variants, job);
    for (const sd_job *job = sweep->job; job < end && status == SD_OK; job++)
        if (sd_has_c_reference(job->target->contract.op) || (users_spec(job) && users_spec(job)->language == SD_OPENCL))
            status = load_and_build_in_child(job, &variants, err);
    if (status == SD_OK) status = sd_variants_build(&variants, err);
    for (const sd_job *job = sweep->job; job < end && status == SD_OK && !sd_stop_signal; job++)
        status = describe_job(job, &variants, &total, err);
    free(variants.item);
    if (status != SD_OK || sd_stop_signal) return status;
    if (total == 0 && !sweep->options.shards)
        return sd_fail(err, SD_BAD_INPUT, "the op and \"requires\" allow no case of this --layout and --scale");
    const sd_screen screen = sd_screen_of(stdout);
    sd_say(&screen, SD_DIM, "A dry run: nothing was launched, and no report was written.\n");
    err->text[0] = '\0';
    return SD_OK;
}

/* A journal, resumed by the run that wrote the seeds, up to where a device would be needed. */
#include "harness/bench/fuzz/fuzz.h"
#include "harness/supervisor/sweep/sweep.h"

#include <stdlib.h>

/* The linker puts this in the place of sd_devices_find, which starts workers. */
sd_status fuzz_devices_find(unsigned wanted, sd_devices *devices,
                            sd_error *err) __asm__("__wrap_sd_devices_find");

sd_status fuzz_devices_find(unsigned wanted, sd_devices *devices, sd_error *err) {
    (void)wanted, (void)err;
    devices->count = 1;
    devices->item[0] = (sd_device_info){"opencl", .is_cpu = true};
    return SD_OK;
}

static void go_on(const sd_job *job) {
    sd_case c;
    sd_call call;
    for (sd_scale scale = 0; scale < SD_SCALE_COUNT && sd_job_has_time_slice(job); scale++)
        if (sd_generate(&job->generator, scale, job->at.next[scale], &c, &call) &&
            job->faults.count)
            sd_faults_foresee(&job->faults, &c);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static char *const origins[] = {"fill_flat_offsets/bug.json",
                                    "abs_misaligned_vectors/bug.json"};
    sd_sweep *sweep = sd_alloc(1, sizeof *sweep);
    sd_error err;
    sweep->options =
        (sd_sweep_options){.seed = 1, .seconds = 3600, .journal = fuzz_file(bytes, size)};
    fuzz_require(sd_sweep_plan(sweep, origins, SD_COUNT(origins), &err) == SD_OK, err.text);
    if (sd_sweep_resume(sweep, &err) == SD_OK) {
        for (int i = 0; i < sweep->job_count; i++) go_on(&sweep->job[i]);
        cJSON_Delete(sd_sweep_journal(sweep));
        cJSON_Delete(sd_sweep_report(sweep));
    }
    sd_sweep_free(sweep);
    free(sweep);
    return 0;
}

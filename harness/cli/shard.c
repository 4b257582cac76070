/* --shard I/N, or the place that a launcher gives this process. */
#include "harness/cli/cli.h"
#include "reports/merge.h"

#include <ctype.h>
#include <stdlib.h>

typedef struct place {
    long index, count; /* from 0; a count of 0 if the launcher is not there */
} place;

/* Returns where the number ends, or NULL. */
static const char *read_number(const char *text, long *number) {
    char *end;
    *number = strtol(text, &end, 10);
    return isdigit((unsigned char)*text) && *number <= INT32_MAX ? end : NULL;
}

/* Leaves `*number` alone if the variable is not set. */
static sd_status read_variable(const char *name, long *number, sd_error *err) {
    const char *text = getenv(name), *end = text ? read_number(text, number) : "";
    if (end && !*end) return SD_OK;
    return sd_fail(err, SD_BAD_INPUT, "%s is \"%s\", which is not a whole number", name, text);
}

/* An sbatch script sees SLURM_NTASKS but runs once: only SLURM_STEP_NUM_TASKS means a step. MPI
 * comes first, since mpirun may itself have been started by srun. */
static sd_status read_rank(place *rank, sd_error *err) {
    static const char *const launchers[][2] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                               {"PMI_RANK", "PMI_SIZE"},
                                               {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
    for (int i = 0; i < SD_COUNT(launchers); i++) {
        if (!getenv(launchers[i][0]) || !getenv(launchers[i][1])) continue;
        SD_TRY(read_variable(launchers[i][0], &rank->index, err));
        SD_TRY(read_variable(launchers[i][1], &rank->count, err));
        if (rank->index < rank->count) return SD_OK;
        return sd_fail(err, SD_BAD_INPUT, "%s is not below %s", launchers[i][0], launchers[i][1]);
    }
    return SD_OK;
}

static sd_status read_array(place *array, sd_error *err) {
    long id = -1, first = 0, last = -1, step = 1;
    SD_TRY(read_variable("SLURM_ARRAY_TASK_ID", &id, err));
    if (id < 0) return SD_OK;
    SD_TRY(read_variable("SLURM_ARRAY_TASK_MIN", &first, err));
    SD_TRY(read_variable("SLURM_ARRAY_TASK_MAX", &last, err));
    SD_TRY(read_variable("SLURM_ARRAY_TASK_STEP", &step, err));
    SD_TRY(read_variable("SLURM_ARRAY_TASK_COUNT", &array->count, err));
    step = SD_MAX(step, 1);
    array->index = (id - first) / step;
    if (last >= 0 && array->count == 0) array->count = (last - first) / step + 1;
    if (id >= first && (id - first) % step == 0 && array->index < array->count &&
        (last < 0 || (last - first) / step + 1 == array->count))
        return SD_OK;
    return sd_fail(
        err, SD_BAD_INPUT,
        "this Slurm array is not one even range, such as 1-4 or 1-7:2: give I/N instead");
}

/* The ranks inside each task of an array divide that task's share. */
static sd_status ask_launcher(place *own, sd_error *err) {
    place rank = {0}, array = {0};
    SD_TRY(read_rank(&rank, err));
    SD_TRY(read_array(&array, err));
    if (rank.count == 0 && array.count == 0)
        return sd_fail(
            err, SD_BAD_INPUT,
            "this is no MPI rank, srun step or Slurm array task: start it with mpirun or "
            "srun, or give I/N");
    const long ranks = SD_MAX(rank.count, 1);
    *own = (place){array.index * ranks + rank.index, SD_MAX(array.count, 1) * ranks};
    return SD_OK;
}

sd_status sd_read_shard(const sd_arguments *arguments, int *shard, int *shards, sd_error *err) {
    const char *text = sd_flag_text(arguments, "--shard");
    place own = {0};
    if (!text) return SD_OK;
    if (strcmp(text, "auto") == 0) {
        if (ask_launcher(&own, err) != SD_OK) return sd_fail_at(err, SD_BAD_INPUT, "--shard auto");
    } else {
        const char *slash = read_number(text, &own.index),
                   *end = slash && *slash == '/' ? read_number(slash + 1, &own.count) : NULL;
        if (!end || *end || own.index < 1 || own.index > own.count)
            return sd_fail(err, SD_BAD_INPUT,
                           "--shard: expected auto, or I/N with I from 1 to N, not \"%s\"", text);
        own.index--;
    }
    if (own.count > SD_MOST_SHARDS)
        return sd_fail(err, SD_BAD_INPUT, "--shard: the limit is %d shards", SD_MOST_SHARDS);
    *shard = (int)own.index + 1;
    *shards = (int)own.count;
    return SD_OK;
}

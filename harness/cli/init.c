#include "backends/targets/spec/draft.h"
#include "backends/targets/spec/spec.h"
#include "harness/cli/cli.h"
#include "ops/base/file.h"
#include "ops/catalogue/registry.h"

#include <stdlib.h>
#include <unistd.h>

static sd_status choose_kernel(const sd_signature *functions, int count, const char *entry,
                               const sd_signature **kernel, sd_error *err) {
    const char *names[64];
    int kernels = 0;
    *kernel = NULL;
    for (int i = 0; i < count && kernels < SD_COUNT(names); i++) {
        if (!functions[i].is_kernel) continue;
        names[kernels++] = functions[i].name;
        if (!*kernel && (!entry || strcmp(entry, functions[i].name) == 0)) *kernel = &functions[i];
    }
    if (kernels == 0)
        return sd_fail(err, SD_BAD_INPUT, "it defines no `__global__` or `kernel` function");
    if (!*kernel) return sd_fail_unknown(err, "kernel", entry, names, kernels);
    const sd_screen screen = sd_screen_of(stderr);
    if (kernels > 1 && !entry)
        sd_say(&screen, SD_WARN,
               "This is for %s, the first of %d kernels; --entry picks another.\n", names[0],
               kernels);
    return SD_OK;
}

/* NVRTC has only the Toolkit's headers, and stdint.h. */
static bool includes_host_header(const char *text) {
    for (const char *at = text; (at = strstr(at, "#include")); at++) {
        const char *name = at + strlen("#include") + strspn(at + strlen("#include"), " \t");
        if (*name == '<' && strncmp(name, "<cuda_", 6) != 0 && strncmp(name, "<stdint.h>", 10) != 0)
            return true;
        if (strncmp(name, "<cuda_runtime", 13) == 0) return true;
    }
    return false;
}

static sd_status write_draft(const sd_arguments *arguments, const char *text,
                             const sd_signature *kernel, sd_error *err) {
    const char *path = arguments->word[0], *op_name = sd_flag_text(arguments, "--op"),
               *output = sd_flag_text(arguments, "--output");
    const char *file = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    const sd_op *op = sd_guess_op(kernel->name);
    if (!op) op = sd_guess_op(file);
    if (op_name) SD_TRY(sd_op_find(op_name, &op, err));
    char *beside = sd_format("%.*s.json", (int)(strrchr(path, '.') - path), path),
         *full = realpath(path, NULL);
    const bool to_file = !output || strcmp(output, "-") != 0;
    const char *to = output ? output : beside;
    char *near = sd_path_beside(to, file), *near_full = realpath(near, NULL);
    const bool is_beside = !to_file || !full || (near_full && strcmp(near_full, full) == 0);
    char *draft = sd_spec_draft(kernel, op, is_beside ? file : full,
                                !sd_path_ends_with(path, ".cl") && includes_host_header(text));
    const sd_status status =
        to_file && access(to, F_OK) == 0
            ? sd_fail(err, SD_BAD_INPUT,
                      "%s exists already: remove it, or name another file with -o", to)
            : sd_file_write(to, draft, strlen(draft), err);
    const sd_screen screen = sd_screen_of(stdout);
    if (status == SD_OK && to_file) {
        sd_say_lines(&screen, draft);
        sd_say(&screen, SD_NORMAL, "\nWrote %s. Settle each TODO, and then `strideck run` it.\n",
               to);
    }
    free(draft);
    free(near_full);
    free(near);
    free(full);
    free(beside);
    return status;
}

static int init(const sd_arguments *arguments, sd_error *err) {
    const char *path = arguments->word[0];
    if (!sd_path_ends_with(path, ".cl") && !sd_path_ends_with(path, ".cu") &&
        !sd_path_ends_with(path, ".cuh"))
        return sd_fail(err, SD_EXIT_BAD_INPUT, "%s: expected a kernel's source, .cu or .cl", path);
    char *text;
    if (sd_file_read_source(path, SD_LARGEST_SOURCE, &text, err) != SD_OK) return SD_EXIT_BAD_INPUT;
    int count;
    sd_signature *functions;
    const sd_signature *kernel;
    sd_status status = sd_signatures_read(text, &functions, &count, err);
    if (status == SD_OK)
        status = choose_kernel(functions, count, sd_flag_text(arguments, "--entry"), &kernel, err);
    status = status == SD_OK ? write_draft(arguments, text, kernel, err)
                             : sd_fail_at(err, status, "%s", path);
    free(functions);
    free(text);
    return sd_exit_status(status);
}

const sd_command sd_init_command = {
    "init",
    "KERNEL_FILE [options]",
    "Draft a spec from a kernel's signature, beside the kernel.\nWhat could not be guessed is "
    "marked TODO.",
    "  strideck init softmax.cu\n  strideck init kernels.cl --entry pick_rows --op index_select -o "
    "-\n",
    1,
    1,
    init,
    {{"--op", "NAME", "what the kernel computes; default: guessed from its name"},
     {"--entry", "NAME", "which kernel; default: the first"},
     {"--output", "FILE", "- is stdout; default: the kernel's name with .json", "-o"}}};

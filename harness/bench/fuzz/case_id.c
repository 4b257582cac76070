/* A case id as it stands, and with its checksum made right, as a stranger could. */
#include "cases/case_id.h"

#include "cases/generate/generate.h"
#include "harness/bench/fuzz/fuzz.h"
#include "ops/base/file.h"

#include <stdlib.h>

static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
enum { BASE = 31 };

/* The last number of an id is a hash of those before it. The caller frees the result. */
static char *with_checksum(const char *id) {
    const char *c = strrchr(id, '-') ? strrchr(id, '-') + 1 : id, *last = c;
    uint64_t check = 0, number = 0, weight = 1;
    for (const char *digit; *c && c[1] && (digit = strchr(digits, *c)); c++) {
        number += weight * (uint64_t)((digit - digits) % BASE);
        weight *= BASE;
        if (digit - digits >= BASE) continue;
        check = sd_hash(check, number);
        number = 0;
        weight = 1;
        last = c + 1;
    }
    return sd_format("%.*s%c%c%c", (int)(last - id), id, digits[BASE + check % BASE],
                     digits[BASE + check / BASE % BASE], digits[check / BASE / BASE % BASE]);
}

static sd_targets targets;

static void add_seed(const sd_contract *contract, sd_scale scale) {
    const sd_generator generator = {contract, contract->dtypes, SD_ALL_FEATURES, 1};
    sd_case c;
    sd_call call;
    sd_error err;
    if (!sd_generate(&generator, scale, 2004, &c, &call)) return;
    char *id = sd_case_id(&c), *path = sd_format("seeds/case_id/%s", id);
    sd_file_write(path, id, strlen(id), &err);
    free(path);
    free(id);
}

/* No command prints an id for every op and scale, so the seeds are made here. */
int LLVMFuzzerInitialize(int *count, char ***words) {
    (void)count, (void)words;
    sd_error err;
    fuzz_require(sd_targets_open(SD_BUILTIN, &targets, &err) == SD_OK, err.text);
    for (int i = 0; i < targets.count; i++)
        for (sd_scale scale = 0; scale < SD_SCALE_COUNT; scale++)
            add_seed(&targets.item[i]->contract, scale);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    sd_error err;
    char *id = fuzz_text(bytes, size), *mended = with_checksum(id), *op = sd_case_id_op(id);
    for (int i = 0; i < targets.count; i++) {
        const sd_contract *contract = &targets.item[i]->contract;
        sd_case c;
        if (strcmp(contract->op->name, op) == 0 &&
            (sd_case_parse(id, contract->op, &c, &err) == SD_OK ||
             sd_case_parse(mended, contract->op, &c, &err) == SD_OK))
            fuzz_case(targets.item[i], &c);
    }
    free(op);
    free(mended);
    free(id);
    return 0;
}

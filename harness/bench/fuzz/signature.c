/* A kernel's source, and the spec that `strideck init` drafts for each function in it. */
#include "backends/targets/spec/draft.h"
#include "harness/bench/fuzz/fuzz.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    char *text = fuzz_text(bytes, size);
    sd_signature *functions;
    sd_error err;
    int count;
    sd_signatures_read(text, &functions, &count, &err);
    for (int i = 0; i < SD_MIN(count, 4); i++) {
        char *draft = sd_spec_draft(&functions[i], sd_guess_op(functions[i].name), "k.cu", false);
        cJSON *json;
        fuzz_require(sd_json_parse(draft, strlen(draft), &json, &err) == SD_OK, err.text);
        cJSON_Delete(json);
        free(draft);
    }
    free(functions);
    free(text);
    return 0;
}

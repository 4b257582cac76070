/* A source file, and the spec that `strideck init` drafts for each function in it. */
#include "backends/targets/spec/draft/draft.h"
#include "harness/bench/fuzz/fuzz.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    char *text = fuzz_text(bytes, size), *code = sd_code_only(text);
    sd_signature *functions;
    sd_error err;
    int count;
    sd_signatures_read(text, &functions, &count, &err);
    for (const sd_signature *f = functions; f < functions + SD_MIN(count, 4); f++) {
        sd_can_draft(f, code);
        char *draft = sd_spec_draft(&(sd_draft_request){
            f, code, sd_guess_op(f->name), .source = "k.cu", .options = &(sd_words){0}});
        cJSON *json;
        fuzz_require(sd_json_parse(draft, strlen(draft), &json, &err) == SD_OK, err.text);
        cJSON_Delete(json);
        free(draft);
    }
    sd_signatures_free(functions, count);
    sd_signature_find(text, "reference", &functions, &err);
    sd_signatures_free(functions, 1);
    free(code);
    free(text);
    return 0;
}

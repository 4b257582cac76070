#include "backends/devices/helper_kernels.h"

#include "ops/base/file.h"

#include <stdlib.h>
#include <string.h>

sd_status sd_build_helper(sd_device *device, sd_source source, sd_kernel *kernels, sd_error *err) {
    char *path = sd_format("backends/devices/embedded/%s", source.path);
    char *text = sd_format("%s%s", sd_embedded("ops/catalogue/portable.cl"), sd_embedded(path));
    source.text = text;
    source.length = strlen(text);
    const sd_status status = device->backend->build(device, &source, kernels, err);
    free(text);
    free(path);
    return status;
}

sd_status sd_launch_helper(sd_device *device, const sd_launch *launch, sd_error *err) {
    sd_answer answer = {0};
    SD_TRY(device->backend->launch(device, launch, &answer, err));
    return answer.kind == SD_ACCEPTED ? SD_OK : sd_fail(err, SD_UNAVAILABLE, "%s", answer.why);
}

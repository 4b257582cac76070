#include "harness/tests/mock_gpu.h"

void build_on_mock_gpu(bool has_tracer) {
    expect_status(
        shell("mkdir -p lib && cc -w -shared -fPIC \"$ROOT\"/harness/tests/mock/libcuda.c -o "
              "libcuda.so.1 "
              "-Wl,-soname,libcuda.so.1 && cc -shared -fPIC -I\"$ROOT\" %s -o "
              "lib/libsanitizer-public.so && "
              "cc -shared -fPIC p.c ./libcuda.so.1 \"$PWD\"/lib/libsanitizer-public.so -o p.so "
              "-I\"$ROOT\" "
              "-I\"$ROOT\"/backends/targets/plugin",
              has_tracer ? "\"$ROOT\"/harness/tests/mock/libsanitizer.c" : "-x c /dev/null"),
        0);
}

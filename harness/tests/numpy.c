#include "harness/tests/numpy.h"

#include <stdlib.h>

void enter_test_folder_with_numpy(void) {
    enter_test_folder();
    const outcome found =
        shell("for p in \"$STRIDECK_PYTHON\" /usr/bin/python3 python3; do "
              "\"$p\" -c 'import numpy' 2>/dev/null && printf %%s \"$p\" && exit; "
              "done; exit 1");
    cr_assert_eq(found.status, 0, "no Python has NumPy: run `make setup test`");
    setenv("STRIDECK_PYTHON", found.output, true);
}

/* For the tests whose targets are NumPy functions. */
#ifndef SD_TEST_NUMPY_H
#define SD_TEST_NUMPY_H

#include "harness/tests/support.h"

/* Also sets STRIDECK_PYTHON to an interpreter that has NumPy. */
void enter_test_folder_with_numpy(void);

#define PYTHON "PYTHONPATH=\"${STRIDECK%%/*}/python\" \"$STRIDECK_PYTHON\" "
#define IMPORTS "import os, sys, time\nimport numpy as np\nimport strideck\n"

#endif

"""The baseline on OpenCL: a strided-kernel test loop in NumPy and PyOpenCL. Prints JSON."""

import importlib
import json
import random
import time
from typing import Any

np: Any = importlib.import_module("numpy")
cl: Any = importlib.import_module("pyopencl")

SOURCE = """
/* A view is an offset and four strides; `shape` has four extents. */
long place(long8 view, long4 shape, long i, int skipped) {
    const long c3 = i % shape.s3, c2 = i / shape.s3 % shape.s2;
    const long c1 = i / shape.s3 / shape.s2 % shape.s1, c0 = i / shape.s3 / shape.s2 / shape.s1;
    return view.s0 + c0 * view.s1 + c1 * view.s2 + c2 * view.s3 + (skipped ? 0 : c3 * view.s4);
}
#define EACH const long i = get_global_id(0); if (i < shape.s0 * shape.s1 * shape.s2 * shape.s3)
#define AT(t) t[place(t##_view, shape, i, 0)]
#define TENSOR(type, t) global type *t, long8 t##_view
kernel void add(long4 shape, TENSOR(float, a), TENSOR(float, b), TENSOR(float, out)) {
    EACH AT(out) = AT(a) + AT(b);
}
kernel void gather(long4 shape, TENSOR(float, a), TENSOR(long, b), TENSOR(float, out)) {
    EACH AT(out) = a[place(a_view, shape, i, 1) + AT(b) * a_view.s4];
}"""


def scattered(values: Any, rng: random.Random) -> tuple[Any, Any, Any]:
    """The values in a permuted, stepped and offset view: its buffer, itself, its description."""
    strides, length, offset = [0] * values.ndim, rng.randint(1, 3), rng.randrange(9)
    for axis in rng.sample(range(values.ndim), values.ndim):
        strides[axis] = length
        length *= values.shape[axis]
    buffer = np.zeros(offset + length, values.dtype)
    size = values.itemsize
    view = np.ndarray(
        values.shape, values.dtype, buffer, offset * size, [s * size for s in strides]
    )
    view[...] = values
    return buffer, view, np.array([offset, *[0] * (4 - values.ndim), *strides, 0, 0, 0], np.int64)


def cases_a_second(queue: Any, kernel: Any, count: int) -> float:
    rng, data = random.Random(1), np.random.default_rng(1)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    adds = kernel.function_name == "add"
    start = time.perf_counter()
    for _ in range(count):
        shape = [rng.randint(1, 8) for _ in range(rng.randint(1, 4))]
        a = data.random(shape, np.float32)
        b = data.random(shape, np.float32) if adds else data.integers(shape[-1], size=shape)
        arguments = [np.array([1] * (4 - len(shape)) + shape, np.int64)]
        for values in (a, b, np.full(shape, np.nan, np.float32)):
            buffer, view, description = scattered(values, rng)
            arguments += [cl.Buffer(queue.context, flags, hostbuf=buffer), description]
        kernel(queue, ((a.size + 63) // 64 * 64,), (64,), *arguments)
        cl.enqueue_copy(queue, buffer, arguments[-2])
        np.testing.assert_array_equal(view, a + b if adds else np.take_along_axis(a, b, -1))
    return count / (time.perf_counter() - start)


if __name__ == "__main__":
    commands = cl.CommandQueue(cl.create_some_context(interactive=False))
    kernels = cl.Program(commands.context, SOURCE).build().all_kernels()
    rates = {
        k.function_name: max(cases_a_second(commands, k, n) for n in (50, 4000)) for k in kernels
    }
    print(json.dumps(rates))

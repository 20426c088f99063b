"""What one network costs to store and to run."""

import time
from statistics import median
from typing import Any

import jax
import numpy as np

from ..layers import Layer
from .programs import Programs
from .step import mode

_TIMED_CALLS = 20


def costs(programs: Programs, image: tuple[int, ...]) -> dict[str, float]:
    """For one image: parameters, MiB of variables, GFLOPs, and the median latency here in ms.

    XLA counts the operations of the plain definition, with a multiply-add as two.
    """
    module, key = programs.module, jax.random.key(0)
    example = programs.example(image)
    testing = mode(module, train=False)
    shapes = jax.eval_shape(lambda: module.init(key, example, **testing))
    variables = jax.device_put(
        jax.tree.map(lambda like: np.full(like.shape, 0.01, like.dtype), shapes)
    )

    plain = module.clone(kernels=False) if isinstance(module, Layer) else module
    program = jax.jit(lambda *inputs: plain.apply(*inputs, **testing)).lower(variables, example)
    counted: Any = program.cost_analysis() or program.compile().cost_analysis()

    run = jax.jit(lambda *inputs: module.apply(*inputs, **testing))
    seconds = []
    for _ in range(1 + _TIMED_CALLS):
        start = time.perf_counter()
        jax.block_until_ready(run(variables, example))
        seconds.append(time.perf_counter() - start)
    return {
        "parameters": sum(leaf.size for leaf in jax.tree.leaves(variables["params"])),
        "size_mib": sum(leaf.nbytes for leaf in jax.tree.leaves(variables)) / 2**20,
        "gflops": counted["flops"] / 1e9,
        "latency_ms": 1e3 * median(seconds[1:]),
    }

"""Compile training for the devices at hand: how many folds at once, and where."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import psutil
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from radardsp.runtime import cores

from .jobs import stack
from .programs import Programs, Run

MOST_STEPS_PER_CALL = 96
_MEMORY_SHARE = 0.6


class Compiled(NamedTuple):
    start: Any
    advance: Any
    data: Any  # images and labels, on every device
    width: int  # of the fold axis
    threads: int  # how many programs to run side by side


def compile_for(
    programs: Programs,
    images: np.ndarray,
    labels: np.ndarray,
    example: Run,
    jobs: int,
    asked: int | None,
) -> Compiled:
    """Choose the length of the fold axis, unless one is ``asked`` for, and compile for it.

    One CPU device runs a program on each core, so that their serial parts overlap. Accelerators
    share one, with all the folds that fit. The choice ignores how many jobs are already finished,
    so that a resumed run rounds as the first did.
    """
    image, least = images.shape[2:], min(asked or jobs, jobs)
    devices = jax.local_devices()[:least]
    start, advance, everywhere = _sharded(programs, devices)
    data = jax.device_put((images, labels), everywhere)

    def for_share(share: int) -> Any:
        width = share * len(devices)
        runs = stack([example] * width)
        state = start.eval_shape(runs, jax.ShapeDtypeStruct((1, *image), np.float32))
        one = jax.tree.map(lambda a: jax.ShapeDtypeStruct(a.shape[1:], a.dtype), state.variables)
        programs.check_output(one, image)
        batches = np.zeros((width, MOST_STEPS_PER_CALL, programs.recipe.batch_size), np.int32)
        return advance.lower(state, runs, batches, 0, 0, *data).compile()

    share = -(-least // len(devices)) if asked else 1  # of the fold axis, on each device
    program, threads = for_share(share), 1
    memory = program.memory_analysis()
    needed = memory.temp_size_in_bytes + 2 * memory.output_size_in_bytes
    if needed > (free := min(map(_free_memory, devices))):
        raise ValueError(
            f"a training step needs {needed / 2**30:.1f} GiB, but {free / 2**30:.1f} GiB are free; "
            "use a smaller size, batch_size or folds_at_once"
        )
    fitting = max(1, int(_MEMORY_SHARE * free / needed))
    if jax.default_backend() == "cpu":
        threads = min(fitting, -(-cores() // share)) if len(devices) == 1 else 1
    elif not asked:
        rounds = -(-jobs // (fitting * len(devices)))
        share = -(-jobs // (rounds * len(devices)))
        program = for_share(share)
    return Compiled(start, program, data, share * len(devices), threads)


def _sharded(programs: Programs, devices: Sequence[Any]) -> tuple[Any, Any, Any]:
    """Return ``start`` and ``advance`` with the fold axis split, and where the data must lie.

    Folds never exchange anything, so each device runs the plain program on its own share.
    """
    if len(devices) == 1:
        return programs.start, programs.advance, None
    mesh, split, whole = Mesh(np.array(devices), "fold"), PartitionSpec("fold"), PartitionSpec()
    over = partial(jax.shard_map, mesh=mesh, out_specs=split, check_vma=False)
    return (
        jax.jit(over(programs.start, in_specs=(split, whole))),
        jax.jit(over(programs.advance, in_specs=(split,) * 3 + (whole,) * 4)),
        NamedSharding(mesh, whole),
    )


def _free_memory(device: Any) -> int:
    memory = device.memory_stats() or {}
    if "bytes_limit" in memory:
        return memory["bytes_limit"] - memory["bytes_in_use"]
    return psutil.virtual_memory().available

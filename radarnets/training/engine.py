"""Train many networks on one copy of the data, as many at a time as suits the device."""

import threading
import time
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any, NamedTuple

import jax
import numpy as np
import psutil

from radardsp.runtime import cores
from radardsp.terminal import progress_bar

from .augmentation import layout
from .programs import Programs, Run
from .recipes import Recipe

# Each call pays once for its working memory, so calls are long, but not too long to interrupt.
_MOST_STEPS_PER_CALL, _SECONDS_PER_CALL = 96, 15.0
_MEMORY_SHARE = 0.6


class Job(NamedTuple):
    """One network to train: one view of one fold."""

    fold: int
    view: int
    view_name: str
    samples: np.ndarray


class Trained(NamedTuple):
    variables: Any
    loss: np.ndarray  # the mean of each epoch


def train(
    programs: Programs,
    recipe: Recipe,
    images: np.ndarray,
    labels: np.ndarray,
    jobs: Sequence[Job],
    finish: Callable[[Job, Trained], Any],
    *,
    seed: int,
    folds_at_once: int | None = None,
    progress: bool = False,
) -> list[Any]:
    """Train each job on ``images`` (sample, view, y, x, channel) and return ``finish`` of each.

    Only what ``finish`` returns is kept, so memory does not grow with the number of jobs.
    """
    if folds_at_once is not None and folds_at_once < 1:
        raise ValueError(f"folds_at_once is {folds_at_once}, but must be at least 1")
    data = jax.device_put((images, labels))
    stop = threading.Event()

    def train_together(group: Sequence[Job]) -> list[Any]:
        filled = [*group, *[group[-1]] * (width - len(group))]  # one shape, so one compilation
        runs = _stack([_run(job, recipe, seed, images.shape[2:]) for job in filled])
        orders = [_order(job, recipe, seed) for job in filled]
        state = programs.start(runs, images[:1, 0])
        losses = np.empty((width, runs.steps.max()), np.float32)
        first, count = 0, 2
        while first < losses.shape[1]:
            if stop.is_set():
                return []
            count, began = min(count, losses.shape[1] - first), time.perf_counter()
            rows = np.arange(first, first + _MOST_STEPS_PER_CALL)
            batches = np.stack([order.take(rows, 0, mode="clip") for order in orders])
            state, new_losses = advance(state, runs, batches, first, count, *data)
            losses[:, first : first + count] = np.asarray(new_losses)[:, :count]
            show(int(np.clip(runs.steps[: len(group)] - first, 0, count).sum()))
            first += count
            pace = count / (time.perf_counter() - began)
            count = int(np.clip(pace * _SECONDS_PER_CALL, 1, _MOST_STEPS_PER_CALL))
        variables = jax.device_get(state.variables)
        return [
            finish(job, _trained(job, runs, variables, losses, i)) for i, job in enumerate(group)
        ]

    total = sum(int(_run(job, recipe, seed, images.shape[2:]).steps) for job in jobs)
    with progress_bar(f"Training {type(programs.module).__name__}", total, show=progress) as show:
        advance, width, threads = _compile(programs, jobs, data, folds_at_once)
        groups = [jobs[first : first + width] for first in range(0, len(jobs), width)]
        with ThreadPoolExecutor(threads) as pool:
            try:
                return list(chain.from_iterable(pool.map(train_together, groups)))
            finally:
                stop.set()


def _compile(
    programs: Programs, jobs: Sequence[Job], data: Any, folds_at_once: int | None
) -> tuple[Any, int, int]:
    """Return the training program, the length of its fold axis, and how many to run side by side.

    A CPU runs a program on each core, so that their serial parts overlap. An accelerator runs one,
    with all the folds that fit.
    """

    def for_width(width: int) -> Any:
        runs = _stack([_run(jobs[0], programs.recipe, 0, data[0].shape[2:])] * width)
        state = programs.start.eval_shape(
            runs, jax.ShapeDtypeStruct((1, *data[0].shape[2:]), np.float32)
        )
        one = jax.tree.map(lambda a: jax.ShapeDtypeStruct(a.shape[1:], a.dtype), state.variables)
        programs.check_output(one, data[0].shape[2:])
        batches = np.zeros((width, _MOST_STEPS_PER_CALL, programs.recipe.batch_size), np.int32)
        return programs.advance.lower(state, runs, batches, 0, 0, *data).compile()

    width = min(folds_at_once or 1, len(jobs))
    program = for_width(width)
    memory = program.memory_analysis()
    needed = memory.temp_size_in_bytes + 2 * memory.output_size_in_bytes
    if needed > (free := _free_memory()):
        raise ValueError(
            f"a training step needs {needed / 2**30:.1f} GiB, but {free / 2**30:.1f} GiB are free; "
            "use a smaller size, batch_size or folds_at_once"
        )
    fitting = max(1, int(_MEMORY_SHARE * free / needed))
    if jax.default_backend() == "cpu":
        return program, width, min(fitting, -(-cores() // width))
    if folds_at_once:
        return program, width, 1
    rounds = -(-len(jobs) // fitting)
    width = -(-len(jobs) // rounds)
    return for_width(width), width, 1


def _free_memory() -> int:
    device = jax.local_devices()[0].memory_stats() or {}
    if "bytes_limit" in device:
        return device["bytes_limit"] - device["bytes_in_use"]
    return psutil.virtual_memory().available


def _seeds(job: Job, seed: int) -> list[int]:
    """By the view's name, so that its network does not depend on which other views there are."""
    return [seed, job.fold, zlib.crc32(job.view_name.encode())]


def _run(job: Job, recipe: Recipe, seed: int, image: tuple[int, ...]) -> Run:
    key = np.random.SeedSequence(_seeds(job, seed)).generate_state(2)
    per_epoch = recipe.steps_per_epoch(len(job.samples))
    steps = per_epoch * recipe.epochs_for(len(job.samples))
    return Run(
        key,
        np.int32(job.view),
        layout(recipe, job.view_name, image),
        np.int32(per_epoch),
        np.int32(steps),
    )


def _order(job: Job, recipe: Recipe, seed: int) -> np.ndarray:
    """The samples of every step. An epoch's last batch is filled up with its first samples."""
    rng, count = np.random.default_rng(_seeds(job, seed)), len(job.samples)
    shape = recipe.steps_per_epoch(count), recipe.batch_size
    epochs = [
        np.resize(rng.permutation(job.samples), shape) for _ in range(recipe.epochs_for(count))
    ]
    return np.concatenate(epochs, dtype=np.int32)


def _stack(runs: list[Run]) -> Run:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *runs)


def _trained(job: Job, runs: Run, variables: Any, losses: np.ndarray, index: int) -> Trained:
    loss = losses[index, : runs.steps[index]].reshape(-1, runs.steps_per_epoch[index]).mean(1)
    if not np.isfinite(loss).all():
        raise ValueError(
            f"the loss of fold {job.fold}, view {job.view_name!r}, is not finite in epoch "
            f"{np.isfinite(loss).argmin() + 1}; try a lower learning_rate"
        )
    return Trained(jax.tree.map(lambda stacked: stacked[index], variables), loss)

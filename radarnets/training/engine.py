"""Train many networks on one copy of the data, as many at a time as suits the device."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, fields
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np

from radardsp.cache import Cache
from radardsp.terminal import progress_bar
from radardsp.workers import Scheduler, spread

from .devices import MOST_STEPS_PER_CALL, Compiled, compile_for
from .jobs import Job, stack
from .programs import RUNNING, Programs, Run
from .recipes import Recipe

# Each call pays once for its working memory, so calls are long, but not too long to interrupt.
_SECONDS_PER_CALL = 15.0


class Trained(NamedTuple):
    variables: Any
    loss: np.ndarray  # the mean of each epoch


class DivergedError(ValueError):
    """Training left nothing to use."""


def train(
    programs: Programs,
    recipe: Recipe,
    images: np.ndarray,
    labels: np.ndarray,
    jobs: Sequence[Job],
    finish: Callable[[Job, Trained], Any],
    *,
    seed: int,
    strict: bool = True,
    kept: Cache | None = None,
    scheduler: Scheduler = None,
    folds_at_once: int | None = None,
    progress: bool = False,
) -> list[Any]:
    """Train each job on ``images`` (sample, view, y, x, channel) and return ``finish`` of each.

    Only what ``finish`` returns is held, so memory does not grow with the number of jobs. That goes
    into ``kept`` at once, and jobs found there are not trained again. A loss that is not finite is
    an error if ``strict``, and otherwise left to ``finish``.
    """
    if folds_at_once is not None and folds_at_once < 1:
        raise ValueError(f"folds_at_once is {folds_at_once}, but must be at least 1")
    outcomes: list[Any] = [kept and kept.get(job) for job in jobs]
    missing = [number for number, outcome in enumerate(outcomes) if outcome is None]
    if not missing:
        return outcomes
    if scheduler is not None:  # the workers' devices are not known here
        folds_at_once = folds_at_once or 1
    trainer = _Trainer(programs, recipe, images, labels, jobs, finish, seed, strict, folds_at_once)
    steps = {number: jobs[number].steps(recipe) for number in missing}

    def groups(width: int) -> list[list[int]]:
        return [missing[first : first + width] for first in range(0, len(missing), width)]

    def done(group: list[int], finished: list[Any]) -> None:
        for number, outcome in zip(group, finished, strict=True):
            outcomes[number] = outcome
            if kept:
                kept.put(jobs[number], outcome)
            if scheduler is not None:
                show(steps[number])

    task = f"Training {type(programs.module).__name__}"
    if len(missing) < len(jobs):
        task += f" ({len(jobs) - len(missing)} of {len(jobs)} kept)"
    with progress_bar(task, sum(steps.values()), show=progress) as show:
        if scheduler is not None:
            spread(trainer, groups(folds_at_once or 1), done, scheduler, "radarnets")
            return outcomes
        compiled, stop = trainer.compiled(), threading.Event()

        def report(taken: int) -> None:
            if stop.is_set():
                raise CancelledError
            show(taken)

        with ThreadPoolExecutor(compiled.threads) as pool:
            try:
                list(pool.map(lambda g: done(g, trainer(g, report)), groups(compiled.width)))
            finally:
                stop.set()
    return outcomes


@dataclass(eq=False)
class _Trainer:
    """Trains groups of jobs. It compiles once in each process, this one or a Dask worker."""

    programs: Programs
    recipe: Recipe
    images: np.ndarray
    labels: np.ndarray
    jobs: Sequence[Job]
    finish: Callable[[Job, Trained], Any]
    seed: int
    strict: bool
    folds_at_once: int | None

    def __post_init__(self) -> None:
        self._lock = threading.Lock()
        self._compiled: Compiled | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Trainer, tuple(getattr(self, field.name) for field in fields(self))

    def compiled(self) -> Compiled:
        with self._lock:
            self._compiled = self._compiled or compile_for(
                self.programs,
                self.images,
                self.labels,
                self.run(self.jobs[0]),
                len(self.jobs),
                self.folds_at_once,
            )
            return self._compiled

    def run(self, job: Job) -> Run:
        return job.run(self.recipe, self.seed, self.images.shape[2:])

    def __call__(self, numbers: list[int], report: Callable[[int], Any] = int) -> list[Any]:
        start, advance, data, width, _ = self.compiled()
        group = [self.jobs[number] for number in numbers]
        filled = [*group, *[group[-1]] * (width - len(group))]  # one shape, so one compilation
        runs = stack([self.run(job) for job in filled])
        orders = [job.order(self.recipe, self.seed) for job in filled]
        state = start(runs, self.images[:1, 0])
        untrained = state.variables.get(RUNNING)
        losses = np.full((width, runs.steps.max()), np.nan, np.float32)
        first, count = 0, 2
        while first < losses.shape[1] and np.isfinite(losses[:, :first]).all(1).any():
            count, began = min(count, losses.shape[1] - first), time.perf_counter()
            rows = np.arange(first, first + MOST_STEPS_PER_CALL)
            batches = np.stack([order.take(rows, 0, mode="clip") for order in orders])
            state, new_losses = advance(state, runs, batches, first, count, *data)
            losses[:, first : first + count] = np.asarray(new_losses)[:, :count]
            pace = count / (time.perf_counter() - began)
            report(int(np.clip(runs.steps[: len(group)] - first, 0, count).sum()))
            first += count
            count = int(np.clip(pace * _SECONDS_PER_CALL, 1, MOST_STEPS_PER_CALL))
        both, finished = jax.device_get((state.variables, untrained)), []
        for index, job in enumerate(group):
            steps = int(runs.steps[index])
            loss = losses[index, :steps].reshape(-1, runs.steps_per_epoch[index]).mean(1)
            if self.strict and not np.isfinite(loss).all():
                raise DivergedError(divergence(job, loss))
            own, initial = jax.tree.map(itemgetter(index), both)
            variables = self.programs.settled(own, initial, steps, self.images.shape[2:])
            finished.append(self.finish(job, Trained(variables, loss)))
        return finished


def divergence(job: Job, loss: np.ndarray) -> str:
    """Describe a network whose loss, or else whose output, is not finite."""
    bad = np.flatnonzero(~np.isfinite(loss))
    what, when = ("loss", f" in epoch {bad[0] + 1}") if bad.size else ("output", "")
    return (
        f"the {what} of fold {job.fold}, view {job.view_name!r}, is not finite{when}; "
        "try a lower learning_rate"
    )

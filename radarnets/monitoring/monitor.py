"""Raw frames in, events out."""

from collections.abc import Callable, Collection, Iterable, Iterator
from copy import deepcopy
from functools import cache, partial
from math import inf
from numbers import Real
from os import PathLike
from time import monotonic

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from radardsp.files import FilePath
from radardsp.radars import Radar
from radardsp.stream import motion
from radardsp.stream.health import Change
from radardsp.stream.sources import Labeller
from radardsp.stream.windows import Window, Windows
from radardsp.study.grid import draw
from radardsp.study.manifest import MAPS

from ..deploy.loading import load_model
from ..deploy.model import Model
from ..results.falls import is_fall
from ..results.fusion import combine
from .events import Actions, Event, Postures, Sight

_LONGEST_ACTION = 15.0  # s


class Monitor:
    """Watches a stream of raw frames with a trained model, and tells events.

    Memory does not grow, and the events do not depend on how the frames are cut into chunks.

    Parameters
    ----------
    model
        From `fit` or `load_model`, or the path of a model file.
    hop
        Seconds between decisions. Each is about a window as long as the model's samples.
    threshold
        The probability, averaged over the views and over 2 s of windows, that makes an event.
    falls
        The classes that are falls. By default, those with a word such as "fall" in their name.
    postures
        Whether the classes are postures that a still person holds, and not actions. By default
        they are if the model's maps keep a still body, and its recordings were long.
    radar
        The settings for bare arrays, which are (time, range), (time, fast_time), or (frame, chirp,
        fast_time), with any antennas before the last axis. Labelled frames need none.
    timeout
        Seconds by the wall clock without a frame, after which `push` reports a fault.
    scores
        Also give every window's probabilities, as a ``scores`` event.

    Examples
    --------
    >>> import radardsp as rd, radarnets as rn
    >>> study = rd.simulate.study(subjects=3, takes=1, size=16, progress=False).isel(view=[0])
    >>> monitor = Monitor(rn.fit(study, epochs=1, progress=False))
    >>> empty_room = rd.simulate.point_targets(4.0, duration=6.0, noise=0.01)
    >>> [(event.event, event.label) for event in monitor.push(empty_room)]
    [('started', 'actions'), ('idle', 'empty')]
    """

    def __init__(
        self,
        model: Model | FilePath,
        *,
        hop: float = 0.5,
        threshold: float = 0.6,
        falls: Collection[str] | None = None,
        postures: bool | None = None,
        radar: Radar | None = None,
        timeout: float = 3.0,
        scores: bool = False,
    ) -> None:
        self.model = model = load_model(model) if isinstance(model, str | PathLike) else model
        self._settings = model.study_settings
        if not self._settings.get("grid"):
            model.check(xr.DataArray())  # which says why images will not do
        duration = self._settings["grid"].duration
        _check_number("hop", hop, 0.01, max(0.5, duration / 4))
        _check_number("threshold", threshold, 0.01, 1)
        _check_number("timeout", timeout, 0.01, 3600)
        self.classes = tuple(map(str, model.classes))
        self.falls = _falls(self.classes, falls)
        self.postures = _shows_postures(model) if postures is None else postures
        kind = Postures if self.postures else Actions
        self._tracker = kind(self.classes, self.falls, duration, hop, threshold)
        self._windows = Windows(duration, hop, model.views, model.map_options, model.check)
        self._labeller = Labeller(radar, hop)
        self._timeout, self._scores = timeout, scores
        self._heard, self._started, self._faulty = monotonic(), False, False
        self._told_early: list[Event] = []

    def push(self, frames: xr.DataArray | ArrayLike | None) -> list[Event]:
        """Take the next frames, and return the events that they complete.

        While no frames come, keep calling this with ``None``: that is how silence is noticed.
        """
        return list(self._push(frames))

    def finish(self) -> list[Event]:
        """Decide what the last frames leave open, and return that with the ``ended`` event."""
        return [*self._take(self._labeller.flush()), *self._remainder(), Event(self._now, "ended")]

    def run(self, chunks: Iterable[xr.DataArray | ArrayLike | None]) -> Iterator[Event]:
        """Push each chunk, or one whole recording, and finish. Yield each event when it comes."""
        for chunk in [chunks] if isinstance(chunks, xr.DataArray | np.ndarray) else chunks:
            yield from self._push(chunk)
        yield from self.finish()

    @property
    def _now(self) -> float:
        latest, step = self._windows.latest, self._windows.step
        return 0.0 if latest == -inf else latest + (step if step < inf else 0)

    def _push(self, frames: xr.DataArray | ArrayLike | None) -> Iterator[Event]:
        if frames is None or not np.size(frames):
            yield from self._take(self._labeller.flush())
            yield from self._silence()
        else:
            yield from self._take(self._labeller.add(frames))
            self._heard = monotonic()

    def _take(self, frames: xr.DataArray | None) -> Iterator[Event]:
        for found in () if frames is None else self._windows.push(frames):
            yield from self._begin()
            yield from self._fault(found) if isinstance(found, Change) else self._see(found)
        yield from self._begin()

    def _begin(self) -> Iterator[Event]:
        if not self._started and self._windows.latest > -inf:
            self._started = True
            yield Event(self._windows.origin, "started", "postures" if self.postures else "actions")

    def _fault(self, change: Change) -> Iterator[Event]:
        kind, start = "fault" if change.fault else "recovered", np.nan_to_num(change.start)
        yield Event(change.time, kind, change.fault or None, float(start))
        self._faulty = bool(change.fault)
        self._tracker.state = None  # to be told afresh

    def _silence(self) -> Iterator[Event]:
        if monotonic() - self._heard < self._timeout:
            return
        for change in self._windows.health.fail(self._now, "stopped"):
            yield from self._remainder()  # the last thing seen may have been a fall
            yield from self._fault(change)

    def _remainder(self) -> list[Event]:
        """On a copy of the tracker, since late frames may yet complete these windows."""
        tracker, events = deepcopy(self._tracker), list[Event]()
        for window in self._windows.remainder():
            events += tracker.see(self._sight(window, partial(self._by_view, window)))
        events = list(self._news([*events, *tracker.close(self._now)]))
        self._told_early = [*self._told_early[-8:], *events]
        return events

    def _news(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            starts = [told.start or 0 for told in self._told_early if told.event == event.event]
            if not np.isclose(starts, event.start or 0, 0, 1.0).any():
                yield event

    def _see(self, window: Window) -> Iterator[Event]:
        by_view = cache(partial(self._by_view, window))
        if self._scores:
            fused = self.model.fused(by_view())[0]
            scores = dict(zip(self.classes, fused.tolist(), strict=True))
            yield Event(window.time, "scores", start=window.start, scores=scores)
        yield from self._news(self._tracker.see(self._sight(window, by_view)))

    def _by_view(self, window: Window) -> np.ndarray:
        grid, size = self._settings["grid"], self._settings["size"]
        images = draw(window.maps(), self.model.views, grid, size, window.start)
        return self.model.by_view(np.stack(images)[None])

    def _sight(self, window: Window, by_view: Callable[[], np.ndarray]) -> Sight:
        # Fusion multiplies the views' confidence, which is only earned on what they were trained
        # on. Their geometric mean stays low for an unknown movement, on which they disagree.
        accuracy, weight = self.model.trust
        return Sight(
            window.start,
            window.time,
            window.complete and not self._faulty,
            lambda: motion.moving(window.moving_maps()),
            lambda: motion.present(window.moving_maps()),
            lambda: combine(by_view(), accuracy, weight / weight.sum(), "product")[0],
        )


def _check_number(name: str, value: object, low: float, high: float) -> None:
    if not (isinstance(value, Real) and low <= float(value) <= high):
        raise ValueError(f"{name} is {value!r}, but must be a number from {low:g} to {high:g}")


def _falls(classes: tuple[str, ...], given: Collection[str] | None) -> tuple[str, ...]:
    if given is None:
        return tuple(filter(is_fall, classes))
    names = [given] if isinstance(given, str) else list(map(str, given))
    if unknown := [name for name in names if name not in classes]:
        raise ValueError(f"falls has {unknown[0]!r}, but the classes are {', '.join(classes)}")
    return tuple(names)


def _shows_postures(model: Model) -> bool:
    settings, options = model.study_settings, model.map_options
    clutter = options.get("clutter", "auto")
    unfiltered = not isinstance(clutter, str) or (clutter, options.get("chain")) == (
        "auto",
        "mdscnet",
    )
    long = settings["window"] is not None or settings["grid"].duration > _LONGEST_ACTION
    return long and (unfiltered or not set(model.views) <= set(MAPS))

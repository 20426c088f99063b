"""From chunks of raw frames to sliding windows, each as a study would have made it."""

import heapq
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from math import floor, inf
from typing import Any

import numpy as np
import xarray as xr

from ..axes import require
from ..dsp.blocks import Blocks
from ..dsp.labels import axis, labelled
from ..dsp.micro_motion import micro_motion
from ..dsp.profiles import Profiles, range_profiles
from .health import Change, Health
from .sliding import BurstMaps, Maps, PulseMaps, Tape

_TOLERANCE = 1e-6  # s, as in a study
_COMPLETE = 0.7


@dataclass(frozen=True)
class Window:
    """A stretch of sound frames. Ask for its maps before the next window."""

    start: float
    time: float  # its end, or that of the frames if they stop before
    complete: bool  # sound frames fill it, all but a few
    maps: Callable[[], Maps]  # with the stream's options
    moving_maps: Callable[[], Maps]  # with the default ones, which leave only what moves


class Windows:
    """Keeps the range profiles of the last ``duration`` seconds, and slides on by ``hop``.

    ``options`` are those of ``rd.maps``. ``check`` is shown the first sound frames, to refuse them.
    """

    def __init__(
        self,
        duration: float,
        hop: float,
        views: Collection[str],
        options: Mapping[str, Any],
        check: Callable[[xr.DataArray], None] = lambda raw: None,
    ) -> None:
        self.duration, self.hop, self.health = duration, hop, Health()
        self.origin, self.latest, self.step = np.nan, -inf, inf
        self._views, self._options, self._check = views, dict(options), check
        self._tape, self._index = Tape(), 0
        self._layout: dict[Any, int] = {}
        self._ranged: Profiles | None = None

    def push(self, frames: xr.DataArray) -> Iterator[Window | Change]:
        """Yield the windows that these frames complete, and changes of health, in order of time."""
        blocks = Blocks(frames)
        times = self._times(blocks)
        for first, last in blocks.spans(0, blocks.rows):
            block, own = blocks.read((0,) * len(blocks.kept), first, last), times[first:last]
            if "damaged" in frames.coords:  # a reader's mark on frames that it filled with zeros
                marks = frames["damaged"].variable.isel({blocks.slow: slice(first, last)})
                kept = ~marks.transpose(blocks.slow, ...).values.reshape(len(own), -1).any(axis=1)
                block, own = block[kept], own[kept]
            if not own.size:
                continue
            sound, changes = self.health.sound(own, block, self.step, beat=blocks.fast != "range")
            if sound.any():
                if self._ranged is None:
                    self._plan(frames, blocks, float(own[sound][0]))
                self._store(*((own, block) if sound.all() else (own[sound], block[sound])))
            self.latest = float(own[-1])
            yield from _in_order(changes, self._completed())

    def remainder(self) -> Iterator[Window]:
        """Yield the windows that have begun, as far as they reach. They stay open."""
        if not self._tape.times.size:
            return
        times, rows = self._tape.until(inf)
        for index in range(self._index, floor((times[-1] - self.origin) / self.hop) + 1):
            start = self.origin + index * self.hop
            first = times.searchsorted(start - _TOLERANCE)
            # Fresh makers, as those that keep state only go forwards.
            window = self._window(start, times[first:], rows[first:], self._new_makers())
            yield from filter(None, [window])

    def _times(self, blocks: Blocks) -> np.ndarray:
        if extra := [dim for dim in blocks.kept if blocks.sizes[dim] > 1]:
            raise ValueError(f"the frames hold several recordings, along {extra}")
        layout = {dim: size for dim, size in blocks.sizes.items() if dim != blocks.slow}
        if layout != (self._layout or layout):
            raise ValueError(f"a frame has sizes {layout}, but the earlier ones had {self._layout}")
        times = np.asarray(require(blocks.array, blocks.slow), float).reshape(-1)
        steps = np.diff(times, prepend=self.latest)
        if not (steps > 0).all():
            at = int((steps > 0).argmin())
            raise ValueError(
                f"{blocks.slow} must keep rising, but {times[at]:g} s follows "
                f"{times[at] - steps[at]:g} s; give slices of one recording, or bare arrays "
                "and radar="
            )
        if np.isnan(self.origin):
            self.origin = float(times[0])
        self._layout, self.step = layout, min(self.step, float(steps.min()))
        return times

    def _plan(self, frames: xr.DataArray, blocks: Blocks, time: float) -> None:
        """Settle the way to range profiles, on a sound frame."""
        row = int(require(frames, blocks.slow).reshape(-1).searchsorted(time))
        one = frames.isel({blocks.slow: [row], **dict.fromkeys(blocks.kept, 0)})
        one = one.drop_vars("damaged", errors="ignore")
        gate, clutter = self._options.pop("gate", None), self._options.get("clutter")
        empty_room = clutter if isinstance(clutter, xr.DataArray) else None
        self._ranged, self._sample = Profiles(one, empty_room, gate), one
        profiles = range_profiles(one, gate=gate)
        spare = [*blocks.antennas, *([] if blocks.bursts else ["chirp"])]
        self._like = profiles.isel(dict.fromkeys(spare, 0), drop=True, missing_dims="ignore")
        self._slow = "frame" if blocks.bursts else "time"
        if empty_room is not None:
            mean, dims = self._ranged.background[None], ("time", "antenna", "range")
            self._options["clutter"] = labelled(
                mean, dims, self._like, {"time": axis("time", np.zeros(1))}, {}
            )
        self._makers = self._new_makers()

    def _new_makers(self) -> list[Callable[[xr.DataArray], Maps]]:
        default = {"clutter": "auto"}
        own = any(repr(default.get(name)) != repr(value) for name, value in self._options.items())
        return [
            BurstMaps(options) if self._slow == "frame" else PulseMaps(options, self.hop)
            for options in [{}, self._options][: 1 + own]
        ]

    def _store(self, times: np.ndarray, block: np.ndarray) -> None:
        assert self._ranged is not None
        ranging = self._ranged.ranging
        out = np.empty((*block.shape[:-1], ranging.bins), np.complex64)
        ranging.transform(block.reshape(-1, block.shape[-1]), out.reshape(-1, ranging.bins))
        self._tape.append(times, out if self._slow == "frame" else out[:, 0])

    def _completed(self) -> Iterator[Window]:
        if self._ranged is not None and self._sample.size and self.step < inf:
            slow = self._ranged.blocks.slow
            pair = self._sample.isel({slow: [0, 0]}).assign_coords({slow: [0, self.step]})
            self._check(pair)
            self._sample = self._sample.isel({slow: []})
        while self._tape.times.size and self.step < inf:
            # Across a long gap, go straight to the first window that holds a frame.
            reached = floor((self._tape.times[0] - self.duration - self.origin) / self.hop)
            self._index = max(self._index, reached)
            start = self.origin + self._index * self.hop
            self._tape.forget(start - _TOLERANCE)
            if self.latest + self.step < start + self.duration - _TOLERANCE:
                return
            self._index += 1
            held = self._tape.until(start + self.duration - _TOLERANCE)
            yield from filter(None, [self._window(start, *held, self._makers)])

    def _window(
        self, start: float, times: np.ndarray, rows: np.ndarray, makers: list[Any]
    ) -> Window | None:
        if times.size < 2:
            return None
        dims = ("frame", "chirp")[: rows.ndim - 2] if self._slow == "frame" else ("time",)
        axes = {self._slow: axis(self._slow, times)}
        profiles = labelled(rows, (*dims, "antenna", "range"), self._like, axes, {})
        end = start + self.duration
        complete = (
            times[-1] > end - 0.25 - self.step
            and times.size * self.step > _COMPLETE * self.duration
        )

        moving = cache(lambda: makers[0](profiles))

        @cache
        def own() -> Maps:
            found = makers[1](profiles) if len(makers) > 1 else moving()
            if "micro_motion" in self._views:
                return found | {"micro_motion": micro_motion(profiles)}
            return found

        if times.size < self.duration / self.step - 1.5:
            try:
                moving(), own()
            except ValueError:  # too few frames are left for a map, which the health has reported
                return None
        return Window(start, min(end, self.latest + self.step), complete, own, moving)


def _in_order(changes: list[Change], windows: Iterator[Window]) -> Iterator[Window | Change]:
    return heapq.merge(changes, windows, key=lambda item: item.time) if changes else windows

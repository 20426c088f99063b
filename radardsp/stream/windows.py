"""From chunks of raw frames to sliding windows, each as a study would have made it."""

import heapq
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from math import floor, inf
from typing import Any

import numpy as np
import xarray as xr

from ..axes import require
from ..dsp.blocks import Blocks
from ..dsp.labels import labelled
from ..dsp.profiles import Profiles, range_profiles
from ..vitals.micro_motion import micro_motion
from .health import Change, Health
from .sliding import BurstMaps, Maps, PulseMaps, Tape, along

_TOLERANCE = 1e-6  # s, as in a study
# A complete window has this share of its frames, and they reach this near its end, in seconds.
_COMPLETE, _LATE = 0.7, 0.25

_Maker = Callable[[xr.DataArray], Maps]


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
        check: Callable[[xr.DataArray], None],
    ) -> None:
        self.duration, self.hop, self.health = duration, hop, Health()
        self.origin, self.latest, self.step = np.nan, -inf, inf
        self._views, self._options, self._check = views, options, check
        self._tape, self._index, self._checked = Tape(), 0, False
        self._layout: dict[Any, int] = {}
        self._chain: _Chain | None = None

    def push(self, frames: xr.DataArray) -> Iterator[Window | Change]:
        """Yield the windows that these frames complete, and changes of health, in order of time."""
        blocks = Blocks(frames)
        times = self._times(blocks)
        for first, last in blocks.spans(0, blocks.rows):
            block, own = _read(blocks, first, last), times[first:last]
            sound, changes = self.health.sound(own, block, self.step, beat=blocks.fast != "range")
            self.latest = float(own[-1])
            if sound.any():
                if self._chain is None:
                    where = {blocks.slow: [first + sound.argmax()], **dict.fromkeys(blocks.kept, 0)}
                    self._chain = _Chain(frames.isel(where), self._options, self.hop)
                kept = slice(None) if sound.all() else sound
                self._tape.append(own[kept], self._chain.profiles(block[kept]))
            windows = self._completed(self._chain) if self._chain and self.step < inf else ()
            both: tuple[Iterable[Window | Change], ...] = changes, windows
            yield from heapq.merge(*both, key=lambda found: found.time)

    def remainder(self) -> Iterator[Window]:
        """Yield the windows that have begun, as far as they reach. They stay open."""
        if not (self._chain and self._tape.times.size):
            return
        times, rows = self._tape.until(inf)
        makers = self._chain.new_makers()  # as each only goes forwards
        for index in range(self._index, floor((times[-1] - self.origin) / self.hop) + 1):
            start = self.origin + index * self.hop
            first = times.searchsorted(start - _TOLERANCE)
            yield from self._window(start, times[first:], rows[first:], makers)

    def _times(self, blocks: Blocks) -> np.ndarray:
        if extra := [dim for dim in blocks.kept if blocks.sizes[dim] > 1]:
            raise ValueError(f"the frames hold several recordings, along {extra}")
        layout = {dim: size for dim, size in blocks.sizes.items() if dim != blocks.slow}
        if layout != (self._layout or layout):
            raise ValueError(f"a frame has sizes {layout}, but the earlier ones had {self._layout}")
        times = np.asarray(require(blocks.array, blocks.slow), float)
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

    def _completed(self, chain: "_Chain") -> Iterator[Window]:
        if not self._checked:
            self._check(chain.repeated(self.step))
            self._checked = True
        while self._tape.times.size:
            # Across a long gap, go straight to the first window that holds a frame.
            reached = floor((self._tape.times[0] - self.duration - self.origin) / self.hop)
            self._index = max(self._index, reached)
            start = self.origin + self._index * self.hop
            end = start + self.duration - _TOLERANCE
            self._tape.forget(start - _TOLERANCE)
            if self.latest + self.step < end:
                return
            self._index += 1
            yield from self._window(start, *self._tape.until(end), chain.makers)

    def _window(
        self, start: float, times: np.ndarray, rows: np.ndarray, makers: list[_Maker]
    ) -> Iterator[Window]:
        """Yield it, unless too few frames are left for a map."""
        if times.size < 2 or not (chain := self._chain):
            return
        profiles = cache(lambda: chain.labelled(times, rows))
        moving = cache(lambda: makers[0](profiles()))

        @cache
        def own() -> Maps:
            found = makers[1](profiles()) if len(makers) > 1 else moving()
            if "micro_motion" in self._views:
                return found | {"micro_motion": micro_motion(profiles())}
            return found

        end, expected = start + self.duration, self.duration / self.step
        if times.size < expected - 1.5:
            try:
                moving(), own()
            except ValueError:
                return
        complete = times[-1] + self.step > end - _LATE and times.size > _COMPLETE * expected
        yield Window(start, min(end, self.latest + self.step), complete, own, moving)


class _Chain:
    """The way from one radar's frames to profiles, and from a window of those to maps."""

    def __init__(self, frame: xr.DataArray, options: Mapping[str, Any], hop: float) -> None:
        self._frame = frame = frame.drop_vars("damaged", errors="ignore")
        self._options = {name: value for name, value in options.items() if name != "gate"}
        gate, clutter = options.get("gate"), options.get("clutter")
        empty_room = clutter if isinstance(clutter, xr.DataArray) else None
        planned = Profiles(frame, empty_room, gate)
        self._blocks, self._ranging, self._hop = planned.blocks, planned.ranging, hop
        # All antennas become one dimension, with the chirps of bursts too short for Doppler.
        merged = [*self._blocks.antennas, *([] if self._blocks.bursts else ["chirp"])]
        self._like = range_profiles(frame, gate=gate).isel(
            dict.fromkeys(merged, 0), drop=True, missing_dims="ignore"
        )
        if empty_room is not None:
            time = along("time", np.zeros(1))
            mean, dims = planned.background[None], ("time", "antenna", "range")
            self._options["clutter"] = labelled(mean, dims, self._like, time, {})
        self.makers = self.new_makers()

    def new_makers(self) -> list[_Maker]:
        """One for the default maps, and another if the stream has options of its own."""
        return [
            BurstMaps(options) if self._blocks.bursts else PulseMaps(options, self._hop)
            for options in ([{}, self._options] if self._options else [{}])
        ]

    def repeated(self, step: float) -> xr.DataArray:
        """Return two frames, which are enough to show the radar's settings."""
        slow = self._blocks.slow
        return self._frame.isel({slow: [0, 0]}).assign_coords({slow: [0, step]})

    def profiles(self, block: np.ndarray) -> np.ndarray:
        bins = self._ranging.bins
        out = np.empty((*block.shape[:-1], bins), np.complex64)
        self._ranging.transform(block.reshape(-1, block.shape[-1]), out.reshape(-1, bins))
        return out if self._blocks.bursts else out[:, 0]

    def labelled(self, times: np.ndarray, rows: np.ndarray) -> xr.DataArray:
        slow = ("frame", "chirp") if self._blocks.bursts else ("time",)
        axes = along(slow[0], times)
        return labelled(rows, (*slow, "antenna", "range"), self._like, axes, self._like.attrs)


def _read(blocks: Blocks, first: int, last: int) -> np.ndarray:
    """A frame that its reader has marked as damaged comes out blank."""
    block = blocks.read((0,) * len(blocks.kept), first, last)
    if "damaged" not in blocks.array.coords:
        return block
    marks = blocks.array["damaged"].variable.transpose(blocks.slow, ...)[first:last].values
    return block * ~marks.reshape(len(block), 1, 1, -1).any(axis=-1, keepdims=True)

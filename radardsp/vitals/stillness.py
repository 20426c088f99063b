"""Echoes at the pace of breathing, and the stretches in which nothing larger moves."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import xarray as xr
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from ..axes import SPEED_OF_LIGHT
from ..dsp.blocks import Blocks, Series, undamaged
from ..dsp.ranging import Gate, carrier, plan_ranging
from ..dsp.slow_time import Timing, timing
from ..runtime import kernel, parallel_map

LONGEST_PART = 128.0  # s. Over longer, a breathing rate wanders
_CHEST_SPEED = 0.03  # m/s, in deep and quick breathing
_HEART = 2.0  # Hz, at most
_ROWS_A_SECOND = 1.5, 10.0  # the fewest that a radar may give, and the fewest that are kept
_LONGEST_BRIDGE = 1.0  # s of lost frames
_SHORTEST_STRETCH = 5.0  # s
_RAMP = 20.0  # s over which a stretch fades in and out
_MOVEMENT = 6.0  # times the power with which calm breaths change an echo


@dataclass(frozen=True)
class Echoes:
    """Range profiles on an even grid of slow time, each the mean of several pulses."""

    values: np.ndarray  # (row, antenna, range); lost rows are interpolated
    pulses: np.ndarray  # (row,) how many were averaged
    flutter: np.ndarray  # (row, range) the power of one pulse's departure from the mean
    step: float  # s

    def __getitem__(self, rows: slice) -> "Echoes":
        return Echoes(self.values[rows], self.pulses[rows], self.flutter[rows], self.step)

    @property
    def duration(self) -> float:
        return len(self.pulses) * self.step


class SlowRecording:
    """A recording, read in parts of at most ``LONGEST_PART`` so that memory stays bounded."""

    def __init__(self, raw: xr.DataArray, gate: Gate, shortest: float) -> None:
        self.blocks = blocks = Blocks(raw := undamaged(raw))
        self.ranging = plan_ranging(blocks, gate)
        self.ranges = self.ranging.axis().variable.values
        frames = timing(raw, blocks.slow) if blocks.rows > 1 else None
        recorded = _unbroken_seconds(frames) if frames else 0
        if not frames or recorded < shortest * (1 - 1e-3):
            raise ValueError(
                f"the recording is too short to tell breathing: it holds {recorded:.3g} s of "
                f"unbroken frames, but at least {shortest:g} s are needed"
            )
        if 1 / frames.step < _ROWS_A_SECOND[0]:
            raise ValueError(
                f"the recording has {1 / frames.step:.3g} frames a second, but breathing needs "
                f"at least {_ROWS_A_SECOND[0]:g}"
            )
        self.chest_doppler = max(_HEART, 2 * _CHEST_SPEED * carrier(raw) / SPEED_OF_LIGHT)
        rate = max(_ROWS_A_SECOND[1], 2 * self.chest_doppler)
        group = max(1, int(1 / (rate * frames.step) + 1e-6))
        self.step, self._rows = group * frames.step, frames.slots // group
        rows = int(self._rows[-1]) + 1
        self._length = math.ceil(rows / math.ceil(rows * self.step / LONGEST_PART))
        self.count = np.unique(self._rows // self._length).size

    def parts(self, series: Series) -> Iterator[Echoes]:
        edges = np.flatnonzero(np.diff(self._rows // self._length, prepend=-1, append=-1))
        for start, stop in pairwise(edges):
            if (self._rows[stop - 1] - self._rows[start]) * self.step >= _SHORTEST_STRETCH / 2:
                yield self._read(series, int(start), int(stop))

    def _read(self, series: Series, start: int, stop: int) -> Echoes:
        """Ranging is linear, so only each mean and one pulse beside it go through it."""
        blocks = self.blocks
        rows = self._rows[start:stop] - self._rows[start]
        shape = (rows[-1] + 1, blocks.channels, self.ranging.bins)
        values, departures = np.zeros(shape, np.complex64), np.zeros(shape, np.complex64)
        pulses = np.zeros(len(values), np.int64)

        def average(span: np.ndarray) -> None:
            first, last = rows.searchsorted(span)
            if first == last:
                return
            block = blocks.read(series, start + first, start + last)
            pair = np.zeros((2, span[1] - span[0], *block.shape[2:]), block.dtype)
            _average(
                block.reshape(*block.shape[:2], -1).view(np.float32),
                rows[first:last] - span[0],
                *pair.reshape(*pair.shape[:2], -1).view(np.float32),
                pulses[slice(*span)],
            )
            blocks.check_finite(pair, series, start + first, start + last)
            for source, out in zip(pair, (values, departures), strict=True):
                if source.any():
                    flat = out[slice(*span)].reshape(-1, shape[2])
                    self.ranging.transform(source.reshape(len(flat), -1), flat)

        each = max(1, 2 * blocks.step * len(values) // len(rows))
        edges = np.r_[0 : len(values) : each, len(values)]
        parallel_map(average, np.c_[edges[:-1], edges[1:]])
        known, lost = np.flatnonzero(pulses), np.flatnonzero(pulses == 0)
        if known.size and lost.size:
            place = np.interp(lost, known, np.arange(known.size))
            before, share = place.astype(int), (place % 1)[:, None, None]
            after = np.minimum(before + 1, known.size - 1)
            values[lost] = (1 - share) * values[known[before]] + share * values[known[after]]
        # The chirps of a burst may differ from each other in a fixed way.
        departures -= departures.sum(axis=0) / np.float32(max(1, known.size))
        departures[lost] = 0
        return Echoes(values, pulses, power(departures), self.step)


def _unbroken_seconds(frames: Timing) -> float:
    """Leave out long gaps, and the scraps between them."""
    gaps = np.flatnonzero((np.diff(frames.slots) - 1) * frames.step > _LONGEST_BRIDGE)
    runs = frames.step * (1 + frames.slots[np.r_[gaps, -1]] - frames.slots[np.r_[0, gaps + 1]])
    return float(runs.sum(where=(runs >= _SHORTEST_STRETCH) | (not gaps.size)))


@dataclass(frozen=True)
class Stillness:
    """What is left of echoes without their movements and their static part.

    Powers are summed over the antennas, and all but ``residue`` and ``taper`` run along range.
    """

    residue: np.ndarray  # (row, antenna, range)
    taper: np.ndarray  # (row, range), zero in a movement or a long gap
    stretch: np.ndarray  # s, the typical length of a still stretch
    static: np.ndarray  # the power of what does not move
    noise: np.ndarray  # the power of white noise that would look like the noise at low frequency
    flutter: np.ndarray  # the power of what moved too quickly to survive the averaging


def stillness(echoes: Echoes) -> Stillness:
    """Cut each range bin at its own movements: a passer-by does not hide a sleeper."""
    values, step, known = echoes.values, echoes.step, echoes.pulses > 0

    def rows(seconds: float) -> int:
        return max(1, round(seconds / step))

    lag = rows(0.3)
    change = np.pad(power(values[lag:] - values[:-lag]), [(0, lag), (0, 0)], "edge")
    change = uniform_filter1d(change, rows(1.0), 0)
    gaps = ~maximum_filter1d(known, rows(_LONGEST_BRIDGE) + 1)
    gaps = maximum_filter1d(gaps, rows(_LONGEST_BRIDGE) + 1) & ~known
    # Any 6 s hold the quickest part of a breath, so a calm fifth of them sets the scale.
    peaks = maximum_filter1d(change, rows(6.0), 0)[~gaps | gaps.all()][:: rows(0.5)]
    moving = change > _MOVEMENT * np.quantile(peaks, 0.2, axis=0, method="lower")
    still = ~maximum_filter1d(moving, rows(1.5), 0) & ~gaps[:, None]

    residue, taper = np.zeros_like(values), np.zeros(still.shape, np.float32)
    stretch, static = np.zeros((2, still.shape[1]))
    _detrend(values, still, rows(_SHORTEST_STRETCH), rows(_RAMP), residue, taper, stretch, static)

    def mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return (values * weights).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-9)

    weights = taper[known] ** 2
    white = mean(power(np.diff(residue[known], axis=0)), np.minimum(weights[1:], weights[:-1])) / 2
    # Noise varies a little with range, but a bin far above the others holds a signal.
    white = white.clip(None, 10 * np.quantile(white[white > 0], 0.25) if white.any() else 0)
    # A row beside a bridged gap stands for more than its own time.
    shares = np.gradient(np.flatnonzero(known)) if known.sum() > 1 else np.ones(1)
    shares = shares[shares <= rows(_LONGEST_BRIDGE) / 2 + 1]
    noise = np.maximum(white * (shares @ shares) / max(1, shares.sum()), 1e-12 * static.max())
    flutter = mean(echoes.flutter[known], weights) - 1.5 * echoes.pulses.max() * white
    return Stillness(residue, taper, stretch * step, static, noise, flutter)


def power(values: np.ndarray) -> np.ndarray:
    """Sum (row, antenna, range) over its antennas."""
    return (values.real**2 + values.imag**2).sum(axis=1)


@kernel
def _average(
    block: np.ndarray,
    rows: np.ndarray,
    means: np.ndarray,
    departures: np.ndarray,
    pulses: np.ndarray,
) -> None:
    """Average (frame, chirp, sample) into each frame's row. A frame of zeros counts as lost."""
    chirps, width = block.shape[1:]
    kept = np.empty(len(block), np.int64)
    frame = 0
    while frame < len(block):
        row, count = rows[frame], 0
        while frame < len(block) and rows[frame] == row:
            if block[frame].any():
                kept[count] = frame
                count += 1
            frame += 1
        if not count:
            continue
        middle, departure = block[kept[count // 2], chirps // 2], departures[row]
        # Summing departures rather than pulses keeps a weak echo's digits beside a strong one.
        for index in kept[:count]:
            for chirp in range(chirps):
                pulse = block[index, chirp]
                for k in range(width):
                    departure[k] += middle[k] - pulse[k]
        pulses[row] = count * chirps
        share = np.float32(1 / pulses[row])
        for k in range(width):
            departure[k] *= share
            means[row, k] = middle[k] - departure[k]


@kernel
def _detrend(
    values: np.ndarray,
    still: np.ndarray,
    shortest: int,
    ramp: int,
    residue: np.ndarray,
    taper: np.ndarray,
    stretch: np.ndarray,
    static: np.ndarray,
) -> None:
    """Take a line out of each still stretch of each range bin, as a body settles somewhere new."""
    rows, antennas, bins = values.shape
    for r in range(bins):
        start = total = 0
        for stop in range(rows + 1):
            if stop < rows and still[stop, r]:
                continue
            length, centre = stop - start, (start + stop - 1) / 2
            if length >= shortest:
                total += length
                stretch[r] += length**2
                for t in range(start, stop):
                    rise = min(1.0, (length / 2 - abs(t - centre)) / min(ramp, length / 2))
                    taper[t, r] = rise * rise * (3 - 2 * rise)
                for a in range(antennas):
                    level = slope = 0j
                    for t in range(start, stop):
                        level += values[t, a, r]
                        slope += values[t, a, r] * (t - centre)
                    level *= 1 / length
                    slope *= 12 / (length * (length**2 - 1.0))
                    static[r] += length * abs(level) ** 2
                    for t in range(start, stop):
                        residue[t, a, r] = values[t, a, r] - level - slope * (t - centre)
            start = stop + 1
        stretch[r] /= max(total, 1)
        static[r] /= max(total, 1)

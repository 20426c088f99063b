"""The maps of a sliding window, equal to ``rd.maps`` of that window, reusing what overlaps.

The high-pass looks both ways, so the pulses near either end of a window come out differently in
each window, and have to be filtered again. Everything between is computed once.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from ..axes import coordinate
from ..dsp import kernels
from ..dsp.labels import Axis, labelled
from ..dsp.power import _summed_spectra
from ..dsp.profiles import Profiles
from ..dsp.ranging import hann
from ..dsp.views import maps

Maps = dict[str, xr.DataArray]
_Tile = tuple[np.ndarray, np.ndarray, np.ndarray]  # power by pulse, spectra, summed range-Doppler


def along(name: str, times: np.ndarray) -> dict[str, Axis]:
    """Return a time axis without an index, which takes as long to build as a map to draw."""
    return {name: Axis(coordinate(name, times))}


class Tape:
    """Rows with rising times, which join at one end and leave at the other."""

    def __init__(self) -> None:
        self._times, self._rows = np.empty(0), np.empty(0)
        self._first = self._stop = 0

    @property
    def times(self) -> np.ndarray:
        return self._times[self._first : self._stop]

    def append(self, times: np.ndarray, rows: np.ndarray) -> None:
        if self._stop + len(rows) > len(self._times):
            held, count = slice(self._first, self._stop), self._stop - self._first
            old_times, old_rows = self._times[held], self._rows[held]
            if (room := 2 * (count + len(rows))) > len(self._times):
                self._times = np.empty(2 * room)
                self._rows = np.empty((2 * room, *rows.shape[1:]), rows.dtype)
            if count:
                self._times[:count], self._rows[:count] = old_times, old_rows
            self._first, self._stop = 0, count
        added = slice(self._stop, self._stop + len(rows))
        self._times[added], self._rows[added], self._stop = times, rows, added.stop

    def forget(self, before: float) -> None:
        self._first += int(self.times.searchsorted(before))

    def until(self, end: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the times and the rows before ``end``. The rows last until the next append."""
        part = slice(self._first, self._first + int(self.times.searchsorted(end)))
        return self._times[part].copy(), self._rows[part]


class BurstMaps:
    """A burst is its own Doppler window, so its maps serve every window that holds it."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = options
        self._tapes: dict[str, Tape] = {}
        self._latest: Maps = {}

    def __call__(self, profiles: xr.DataArray) -> Maps:
        times = profiles.coords.variables["frame"].values
        known = self._tapes["range_time"].times if self._tapes else times[:0]
        new = int(times.searchsorted(known[-1], "right")) if known.size else 0
        if new < times.size:
            self._latest = maps(profiles[new:], **self._options)
            for name, power in self._latest.items():
                tape = self._tapes.setdefault(name, Tape())
                tape.append(times[new:], power.values.T)
        found = {}
        for name, power in self._latest.items():
            self._tapes[name].forget(times[0])
            _, rows = self._tapes[name].until(np.nextafter(times[-1], np.inf))
            slow = str(power.dims[-1])
            found[name] = labelled(rows.T, power.dims, power, along(slow, times), {})
        return found


class PulseMaps:
    """Cuts each window into tiles one ``hop`` long, and keeps those that neither end reaches."""

    def __init__(self, options: Mapping[str, Any], hop: float) -> None:
        self._options, self._hop = options, hop
        self._tiles: dict[float, _Tile] = {}  # by the time of the first pulse
        self._model: Maps = {}  # of an earlier window as long, from which the axes are taken
        # The mean differs for each window, and the canceller and the chains shift the pulses.
        clutter = self._clutter = options.get("clutter", "auto")
        whole = isinstance(clutter, str) and clutter in ("mean", "mti")
        self._tiled = not (whole or options.get("chain"))

    def __call__(self, profiles: xr.DataArray) -> Maps:
        times = profiles.coords.variables["time"].values
        steps = np.diff(times)
        if not (self._tiled and steps.size and steps.max() < 1.5 * steps.min()):
            return maps(profiles, **self._options)
        if not self._model or self._model["range_time"].sizes["time"] != times.size:
            self._model, self._tiles = maps(profiles, **self._options), {}
            return self._model
        first, centres = (
            self._model[name]["time"].values for name in ("range_time", "doppler_time")
        )
        offsets, step = centres - first[0], (times[-1] - times[0]) / steps.size
        length = round(2 * offsets[0] / step)
        starts = np.rint((offsets - offsets[0]) / step).astype(np.int64)
        tiles = self._all_tiles(profiles, times, starts, length, max(1, round(self._hop / step)))
        by_pulse, spectra, totals = zip(*tiles, strict=True)
        parts = {
            "range_time": (np.concatenate(by_pulse), along("time", times)),
            "doppler_time": (np.concatenate(spectra), along("time", times[0] + offsets)),
            "range_doppler": (sum(totals[1:], totals[0]) / np.float32(starts.size), {}),
        }
        return {
            name: labelled(values.T, self._model[name].dims, self._model[name], axes, {})
            for name, (values, axes) in parts.items()
        }

    def _all_tiles(
        self, window: xr.DataArray, times: np.ndarray, starts: np.ndarray, length: int, size: int
    ) -> list[_Tile]:
        profiles, rows = Profiles(window, self._clutter, None), times.size
        stride = int(starts[1]) if starts.size > 1 else rows
        size = min(rows, stride * -(-size // stride))
        margin, span = 2 * profiles.reach, size - stride + max(length, stride)
        firsts = range(0, rows, size)
        settled = [row for row in firsts if margin <= row <= rows - span - margin]
        tiles = {row: self._tiles[times[row]] for row in settled if times[row] in self._tiles}
        missing = np.array([row for row in firsts if row not in tiles])
        speeds = self._model["doppler_time"].sizes["velocity"]
        for run in np.split(missing, np.flatnonzero(np.diff(missing) > size) + 1):
            if not run.size:
                continue
            pulses = profiles.read((), int(run[0]), min(rows, int(run[-1]) + span))[:, 0]
            for row in run.tolist():
                block = pulses[row - run[0] :]
                power = np.empty((min(size, len(block)), block.shape[-1]), np.float32)
                kernels.pulse_power(block[:size], power)
                own = starts[row // stride : (row + size) // stride] - row
                spectra = np.empty((own.size, speeds), np.float32)
                tiles[row] = power, spectra, _summed_spectra(block, own, hann(length), spectra)
        self._tiles = {times[row]: tiles[row] for row in settled}
        return [tiles[row] for row in firsts]

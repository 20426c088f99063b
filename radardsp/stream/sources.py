"""Where chunks come from: a file that may still be growing, or a driver's bare arrays."""

import warnings
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from time import monotonic, sleep
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..axes import coordinate, require
from ..dsp.blocks import Blocks
from ..dsp.labels import labelled
from ..dsp.slow_time import timing
from ..files import FilePath
from ..frames import label
from ..radars import UWB, Radar
from ..readers.dispatch import read
from ..readers.settings import nearest_toml
from .sliding import along

_POLL = 0.1  # s
_FEWEST = 32  # frames, from which a growing file's frame rate is taken
_RESTART = 1.0  # s of gap between a recording and one that replaces it


class Labeller:
    """Labels bare arrays as consecutive frames of one radar. Labelled frames pass through.

    Labelling costs more than a few frames' processing, so they wait for the end of each ``hop``.
    """

    def __init__(self, radar: Radar | None, hop: float) -> None:
        self._radar: Any = radar
        self._hop, self._waiting = hop, list[np.ndarray]()
        self._given = self._taken = 0
        self._like: xr.DataArray | None = None

    def add(self, frames: xr.DataArray | ArrayLike) -> xr.DataArray | None:
        if isinstance(frames, xr.DataArray):
            single = [dim for dim in ("frame", "time") if dim in frames.coords.keys() - frames.dims]
            return frames.expand_dims(single[0]) if single else frames
        if self._radar is None:
            raise TypeError("bare arrays need radar=rd.UWB(...) or radar=rd.FMCW(...)")
        samples = np.array(frames)  # a copy, as drivers reuse their buffers
        self._dims(samples)
        self._waiting.append(samples)
        self._taken += len(samples)
        hops = [count * self._period / self._hop + 1e-6 for count in (self._given, self._taken)]
        return self.flush() if int(hops[0]) < int(hops[1]) else None

    def flush(self) -> xr.DataArray | None:
        """Return the frames that are waiting."""
        if not self._waiting:
            return None
        waiting, times = self._waiting, self._period * np.arange(self._given, self._taken)
        self._waiting, self._given = [], self._taken
        dims = self._dims(waiting[0])
        samples, like = np.concatenate(waiting), self._like
        if like is None or like.shape[1:] != samples.shape[1:]:
            like = self._like = label(xr.Variable(dims, samples), self._radar)
        return labelled(samples, dims, like, along(dims[0], times), like.attrs)

    @cached_property
    def _period(self) -> float:
        radar = self._radar
        pulsed = isinstance(radar, UWB)
        if (
            period := (radar.prf and 1 / radar.prf)
            if pulsed
            else radar.frame_period or radar.chirp_period
        ):
            return period
        raise ValueError(f"radar needs its {'prf' if pulsed else 'chirp_period'}")

    def _dims(self, samples: np.ndarray) -> tuple[str, ...]:
        pulsed = isinstance(self._radar, UWB)
        slow = ("time",) if pulsed or self._radar.frame_period is None else ("frame", "chirp")
        fast, antennas = "range" if pulsed else "fast_time", samples.ndim - len(slow) - 1
        if not 0 <= antennas <= 2:
            raise ValueError(
                f"the array has shape {samples.shape}, but must be {(*slow, fast)}, with any "
                "antennas before the last axis; for one frame, give frame[None]"
            )
        return (*slow, *("tx", "rx")[2 - antennas :], fast)


def follow(
    path: FilePath, *, patience: float, wait: bool, config: FilePath | None = None
) -> Iterator[xr.DataArray | None]:
    """Yield a recording's frames, then any that are added to it, and ``None`` while none come.

    Without ``wait``, it ends at once if the file has not changed since it was opened, and
    otherwise once it has been still for ``patience`` seconds. With ``wait`` it never ends, and the
    file need not exist yet. A file that gets shorter is taken for a new recording.
    """
    path, cursor = Path(path), _Cursor()
    config = config or nearest_toml(path)
    state: object = None
    changed, live, complaint = monotonic(), wait, ""
    while True:
        began = monotonic()
        if (now := _state(path)) != state:
            live, state, frames = live or state is not None, now, None
            try:
                with warnings.catch_warnings(action="ignore" if live else "default"):
                    frames = cursor.new(
                        read(path, config=config, live=True), _FEWEST if live else 1
                    )
            except (OSError, ValueError) as error:  # perhaps only caught in the middle of a write
                if not live:
                    raise
                if not complaint:
                    warnings.warn(complaint := f"waiting for frames: {error}", stacklevel=2)
            reading = monotonic() - began
            if frames is not None:
                yield frames
                changed, complaint = monotonic(), ""
            if live:  # some formats are read whole each time, which must not take the whole core
                sleep(min(2 * reading, patience / 3))
        elif not live:
            return
        late = monotonic() - changed > patience
        if live:
            yield None
            sleep(_POLL)
        if late and not wait:
            return


class _Cursor:
    """Counts frames, since a frame rate that is fitted to a file's clock changes as it grows."""

    def __init__(self) -> None:
        self._count, self._time, self._step = 0, 0.0, 0.0

    def new(self, raw: xr.DataArray, fewest: int) -> xr.DataArray | None:
        slow = Blocks(raw).slow
        times = require(raw, slow)
        if times.size == self._count or times.size < fewest:
            return None
        if self._step:
            first = self._count if times.size > self._count else 0
            steps = np.diff(
                times[first:], prepend=times[first - 1] if first else times[0] - _RESTART
            )
            own = self._time + self._step * np.rint(steps / self._step).clip(1).cumsum()
            # Read now, before the file can change again.
            raw = raw.isel({slow: slice(first, None)}).load()
            raw = raw.assign_coords({slow: coordinate(slow, own)})
        else:
            own = times
            self._step = timing(raw[{slow: slice(1024)}], slow).step
        self._count, self._time = times.size, float(own[-1])
        return raw


def _state(path: Path) -> list[tuple[int, int]]:
    """What changes when a recording is written to. A capture may go on in a file beside it."""
    parts = path.parent.glob("*.bin") if path.suffix == ".bin" else path.rglob("*")
    try:
        files = path, *sorted(parts)
        return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]
    except OSError:
        return []

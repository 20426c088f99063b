"""What has to be known of each recording before a grid can be chosen for them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path

import numpy as np
import xarray as xr

from ..axes import SPEED_OF_LIGHT, require
from ..dsp.profiles import Profiles
from ..dsp.ranging import carrier
from ..dsp.slow_time import grid
from ..readers.dispatch import read
from .grid import Grid

# The default grid stops here, however much further the radar reaches: across a large room, and
# at the speed of a swinging foot or a falling head.
_ROOM = 10.0  # m
_FASTEST = 6.0  # m/s

_HASHED_SAMPLES = 2**18


@dataclass(frozen=True, eq=False)
class Recording:
    name: str
    load: Callable[[], xr.DataArray]
    fingerprint: str
    simulated: bool
    health: tuple[str, ...]
    start: float  # s
    end: float
    step: float
    near: float  # m
    far: float
    speed: float  # m/s, unambiguous


def open_recording(path: Path, folder: Path, keep_bytes: float) -> Recording:
    """Survey a file, keeping its frames if they are small enough to save reading it again."""
    config = folder / "radar.toml"
    has_its_own = path.with_name(config.name).is_file() or (path / config.name).is_file()
    load = partial(read, path, config=config if config.is_file() and not has_its_own else None)
    raw = load()
    if raw.nbytes > keep_bytes:
        return survey(str(path), raw, load)
    return survey(str(path), raw.load(), lambda: raw)


def survey(name: str, raw: xr.DataArray, load: Callable[[], xr.DataArray]) -> Recording:
    profiles = Profiles(raw, None, None)
    slow = profiles.blocks.slow
    if extra := [dim for dim in profiles.blocks.kept if raw.sizes[dim] > 1]:
        raise ValueError(f"it holds several recordings, along {extra}; name antennas 'rx' or 'tx'")
    times, ranges = require(raw, slow), profiles.ranging.axis().variable.values
    one_burst = profiles.blocks.bursts and times.size == 1
    step = profiles.grid.step * profiles.chirps if one_burst else grid(raw, slow).step
    # Noise makes a few frames as telling as all, so a large capture need not be read whole.
    spread = raw.variable.isel({slow: slice(None, None, -(-raw.size // _HASHED_SAMPLES))})
    content = spread.transpose(*sorted(map(str, raw.dims))).values
    return Recording(
        name,
        load,
        sha256(content.tobytes()).hexdigest() if content.any() else str(Path(name).resolve()),
        bool(raw.attrs.get("simulated")),
        tuple(note for topic, note in raw.attrs.items() if topic.startswith("health_")),
        float(times[0]),
        float(times[-1] + step),
        step,
        float(ranges[0]),
        float(ranges[-1] + np.ptp(ranges) / ranges.size / 2),
        SPEED_OF_LIGHT / (4 * carrier(raw) * profiles.grid.step),
    )


def default_grid(
    recordings: Sequence[Recording], duration: float, gate: tuple[float, float] | None
) -> Grid:
    """Span what any of the radars can see of a person. No sample's value has a say in it."""
    near = max(min(recording.near for recording in recordings), gate[0] if gate else 0)
    far = min(max(recording.far for recording in recordings), gate[1] if gate else near + _ROOM)
    if gate and far <= near:
        raise ValueError(f"gate is {gate!r}, but holds no range that the radars reach")
    speed = min(max(recording.speed for recording in recordings), _FASTEST)
    return Grid(near=near, far=far, speed=speed, duration=round(duration, 9))

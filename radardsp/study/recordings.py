"""What has to be known of each recording before a grid can be chosen for them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from pathlib import Path

import numpy as np
import xarray as xr

from ..axes import require
from ..cache import digest
from ..dsp.profiles import Profiles
from ..dsp.ranging import top_speed
from ..dsp.slow_time import timing
from ..files import absolute
from ..readers.dispatch import read
from ..readers.settings import nearest_toml
from .grid import Grid

# The default grid stops here, however much further the radar reaches: across a large room, and
# at the speed of a swinging foot or a falling head.
_ROOM = 10.0  # m
_FASTEST = 6.0  # m/s

_SNAPSHOT = 1.0  # s, for a lone frame that has no duration. It fills its image whatever this is
_HASHED_SAMPLES = 2**18


@dataclass(frozen=True, eq=False)
class Survey:
    """A recording's extent and identity, and the way to its frames."""

    name: str
    load: Callable[[], xr.DataArray]
    fingerprint: str  # the same for copies in any format
    stamp: str  # changes with anything else that its maps depend on
    simulated: bool
    health: tuple[str, ...]
    start: float  # s
    end: float
    step: float
    near: float  # m
    far: float
    speed: float  # m/s, unambiguous


def open_recording(path: Path, folder: Path, keep_bytes: float, *, doppler: bool) -> Survey:
    """Survey a file, keeping its frames if they are small enough to save reading it again."""
    load = partial(read, path, config=_toml_of(path, folder))
    raw = load()
    kept = raw.load() if raw.nbytes <= keep_bytes else None
    found = survey(str(path), raw, load if kept is None else lambda: kept, doppler=doppler)
    if raw.size <= _HASHED_SAMPLES:
        return found
    return replace(found, stamp=digest(found.stamp, _last_changes(path)))


def _toml_of(path: Path, folder: Path) -> Path | None:
    """The nearest up to the manifest's folder. A recording elsewhere has its own, or that one."""
    nearest, shared = nearest_toml(path), folder / "radar.toml"
    if nearest and any(nearest.is_relative_to(absolute(top)) for top in (folder, path.parent)):
        return nearest
    return shared if shared.is_file() else None


def _last_changes(path: Path) -> list[tuple[int, int, int]]:
    """What shows an edit between the frames that were hashed."""
    from ..readers.ti.folder import numbered_parts

    numbered = numbered_parts(path).values() if path.suffix.lower() == ".bin" else ()
    states = (file.stat() for file in (path, *numbered, *sorted(path.rglob("*"))) if file.is_file())
    return [(state.st_size, state.st_mtime_ns, state.st_ctime_ns) for state in states]


def survey(
    name: str, raw: xr.DataArray, load: Callable[[], xr.DataArray], *, doppler: bool = True
) -> Survey:
    """Without ``doppler``, ask for no setting that only velocity needs."""
    profiles = Profiles(raw, None, None)
    slow = profiles.blocks.slow
    if extra := [dim for dim in profiles.blocks.kept if raw.sizes[dim] > 1]:
        raise ValueError(f"it holds several recordings, along {extra}; name antennas 'rx' or 'tx'")
    times, ranges = require(raw, slow), profiles.ranging.axis().variable.values
    if times.size > 1:
        step = timing(raw, slow).step
    elif profiles.blocks.bursts and "chirp" in raw.coords:
        step = profiles.timing.step * profiles.chirps
    else:
        step = _SNAPSHOT
    try:
        speed = top_speed(raw, profiles.timing.step) if doppler else _FASTEST
    except ValueError as error:
        raise ValueError(f'{error}. Without Doppler, views=["range_time"] can be made') from None
    # Noise makes a few frames as telling as all, so a large capture need not be read whole.
    spread = raw.variable.isel({slow: slice(None, None, -(-raw.size // _HASHED_SAMPLES))})
    content = spread.transpose(*sorted(map(str, raw.dims))).values
    return Survey(
        name,
        load,
        sha256(content.tobytes()).hexdigest() if content.any() else str(Path(name).resolve()),
        digest(raw.sizes, raw.attrs, raw.coords.variables),
        bool(raw.attrs.get("simulated")),
        tuple(note for topic, note in raw.attrs.items() if topic.startswith("health_")),
        float(times[0]),
        float(times[-1] + step),
        step,
        float(ranges[0]),
        float(ranges[-1] + np.ptp(ranges) / ranges.size / 2),
        speed,
    )


def default_grid(
    recordings: Sequence[Survey], duration: float, gate: tuple[float, float] | None
) -> Grid:
    """Span what any of the radars can see of a person. No sample's value has a say in it."""
    near = max(min(recording.near for recording in recordings), gate[0] if gate else 0)
    far = min(max(recording.far for recording in recordings), gate[1] if gate else near + _ROOM)
    if gate and far <= near:
        raise ValueError(f"gate is {gate!r}, but holds no range that the radars reach")
    speed = min(max(recording.speed for recording in recordings), _FASTEST)
    return Grid(near=near, far=far, speed=speed, duration=round(duration, 9))

"""A person in a furnished room, as a radar at one end of it sees them."""

import zlib
from collections.abc import Sequence

import numpy as np
import xarray as xr
from scipy.interpolate import CubicSpline

from .actions import ACTIONS, Action
from .body import RATE, Person, perform
from .sensors import Sensor, as_sensor

_RADAR = np.array([0.0, 0.0, 1.0])  # metres along, left and up
_MIRRORED_RADAR = np.array([0.0, 6.0, 1.0])  # in a wall 3 m to its left
_WALL_ECHO = 0.12  # there and back by either route, weakened by the wall and the antenna's beam


def recording(
    action: str | Action,
    *,
    radar: str | Sensor = "uwb",
    subject: int = 0,
    take: int = 0,
    duration: float = 5.0,
    noise: float = 2e-4,
    seed: int = 0,
) -> xr.DataArray:
    """Simulate the raw frames of one person performing one action, with clutter and noise.

    Parameters
    ----------
    action
        A name in ``ACTIONS``, or an :class:`Action`. It begins within about the first second.
    radar
        ``"uwb"`` (the SE-RCNet paper's), ``"fmcw"`` (60 GHz, in bursts) or a :class:`Sensor`.
    subject, take, seed
        ``seed`` fixes the room, ``subject`` the person's build, pace and habits, and ``take``
        where they stand, which way they face and when they start.
    noise
        Standard deviation of each sample. A person 3 m away gives an amplitude of about 0.1.

    Examples
    --------
    >>> raw = recording("fall_backwards", subject=2)
    >>> dict(raw.sizes), raw.attrs["simulated"]
    ({'time': 1200, 'range': 864}, 1)
    """
    sensor = as_sensor(radar)
    if not isinstance(action, Action):
        if action not in ACTIONS:
            raise ValueError(f"action is {action!r}, but must be one of {', '.join(ACTIONS)}")
        action = ACTIONS[action]
    times = sensor.times(duration)
    person = Person.draw(np.random.default_rng([seed, 1, subject]))
    rng = np.random.default_rng([seed, 2, subject, take, zlib.crc32(repr(action).encode())])
    paths = np.stack(_paths(*perform(action, person, times[-1] + 1 / RATE, rng)), axis=1)
    ranges, amplitudes = CubicSpline(np.arange(len(paths)) / RATE, paths)(times).swapaxes(0, 1)
    echoes = sensor.echoes(ranges, amplitudes)
    echoes += sensor.echoes(*_clutter(np.random.default_rng([seed, 0])))
    return sensor.frames(echoes, noise, rng)


def _paths(
    points: np.ndarray,
    bones: np.ndarray,
    strengths: np.ndarray,
    radar: np.ndarray = _RADAR,
    mirrored_radars: Sequence[np.ndarray] = (_MIRRORED_RADAR,),
) -> tuple[np.ndarray, np.ndarray]:
    """Return the range and amplitude of each direct echo, then of each that meets a wall."""
    rays = points - radar[:, None, None]
    direct = np.linalg.norm(rays, axis=0)
    mirrored = [np.linalg.norm(points - at[:, None, None], axis=0) for at in mirrored_radars]
    # A limb reflects most from the side, and least from its end.
    strengths = strengths * (1 - 0.7 * ((rays * bones).sum(axis=0) / direct) ** 2)
    return (
        np.hstack([direct, *((direct + back) / 2 for back in mirrored)]),
        np.hstack(
            [
                strengths / direct**2,
                *(_WALL_ECHO * strengths / (direct * back) for back in mirrored),
            ]
        ),
    )


def _clutter(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Leakage between the antennas, the far wall, and furniture."""
    furniture = rng.uniform(1.5, 7.0, 12)
    ranges = np.array([[0.1, 7.2, *furniture]])
    return ranges, np.array([3.0, 0.6, *(rng.uniform(0.5, 3.0, 12) / furniture**2)])

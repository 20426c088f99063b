"""People who keep still and breathe: the bedside scene of the MDSCNet paper, and a lone chest."""

import zlib
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.interpolate import CubicSpline
from scipy.ndimage import convolve1d
from scipy.special import expit

from .actions import SEATED, STANDING, Pose
from .body import ENDS, Person, _turn, scatterers
from .room import _paths
from .sensors import Sensor, as_sensor

FLOOR_RETURN = -15.0  # dB
CLASSES = "lying", "long_sitting", "standing", "exited", "fallen"

# On the wall above the head of the bed, and its images in a side wall, the ceiling and the floor.
_RADAR = np.array([0.0, 0.0, 1.6])
_MIRRORED_RADARS = [np.array(at) for at in ([0, -3.0, 1.6], [0, 0, 3.4], [0, 0, -1.6])]
_BED = (0.4, -0.45, 0.3), (2.5, 0.45, 0.55)  # opposite corners of its frame and mattress


class Posture(NamedTuple):
    """A pose, with the feet somewhere between two corners (along, left, up) in metres."""

    pose: Pose
    feet: tuple[tuple[float, float, float], tuple[float, float, float]]
    heading: tuple[float, float]  # degrees from facing away from the radar
    sway: float  # m, root mean square


_SUPINE = Pose(pitch=-90, spread=10)
_LONG_SITTING = Pose(trunk=-8, thigh=88, shank=88, left_arm=15, right_arm=15, elbow=45)
_COLLAPSED = Pose(roll=-88, trunk=25, thigh=50, shank=-25, left_arm=60, right_arm=35)
_IN_BED = (2.2, -0.1, 0.55), (2.45, 0.1, 0.55)
_BY_THE_BED = (2.0, 0.9, 0), (2.8, 1.4, 0)
_ELSEWHERE = (2.8, -1.0, 0), (4.8, 2.0, 0)

POSTURES = {
    "lying": Posture(_SUPINE, _IN_BED, (-5, 5), 1e-4),
    "long_sitting": Posture(_LONG_SITTING, _IN_BED, (-5, 5), 5e-4),
    "standing": Posture(STANDING, ((0.9, 0.7, 0), (2.0, 1.1, 0)), (-180, 180), 2e-3),
    "exited_standing": Posture(STANDING, _ELSEWHERE, (-180, 180), 2e-3),
    "exited_seated": Posture(SEATED, _ELSEWHERE, (-180, 180), 5e-4),
    "exited_nobody": None,
    "fallen_parallel": Posture(_SUPINE, _BY_THE_BED, (-10, 10), 1e-4),
    "fallen_sitting": Posture(_LONG_SITTING, _BY_THE_BED, (-30, 30), 5e-4),
    "fallen_diagonal": Posture(_COLLAPSED, _BY_THE_BED, (-145, -120), 1e-4),
}
_IN_TURN = {
    "exited": ("exited_standing", "exited_seated") * 2 + ("exited_nobody",),
    "fallen": ("fallen_parallel", "fallen_sitting", "fallen_diagonal"),
}


def bedside(
    posture: str,
    *,
    floor_return: float = FLOOR_RETURN,
    radar: str | Sensor = "bedside",
    subject: int = 0,
    take: int = 0,
    duration: float = 20.0,
    noise: float = 2e-3,
    seed: int = 0,
) -> xr.DataArray:
    """Simulate the raw frames of a bedroom in which one person holds a posture and breathes.

    Parameters
    ----------
    posture
        A name in ``POSTURES``, or ``"exited"`` or ``"fallen"``, whose kinds take turns.
    floor_return
        How many dB a body on the floor returns, against the same body in the open: the bed shadows
        it, and it lies at the edge of the beam.
    subject, take, seed
        ``seed`` fixes the room, ``subject`` the person's build and breathing, and ``take`` where
        they are, and how the bedding and loose furniture lie.
    noise
        Standard deviation of each sample. A person in bed gives an amplitude of about 0.3.

    Returns
    -------
    Frames whose ``attrs`` hold the truth: ``breathing_rate`` in Hz and ``chest_range`` in metres,
    which are NaN in an empty room.

    Examples
    --------
    >>> raw = bedside("fallen_diagonal", floor_return=-30.0)
    >>> dict(raw.sizes), raw.attrs["simulated"]
    ({'frame': 400, 'chirp': 4, 'fast_time': 96}, 1)
    """
    if posture not in (names := [*POSTURES, *_IN_TURN]):
        raise ValueError(f"posture is {posture!r}, but must be one of {', '.join(names)}")
    if not -200 <= floor_return <= 0:
        raise ValueError(f"floor_return is {floor_return!r}, but must be from -200 to 0 dB")
    if kinds := _IN_TURN.get(posture):
        posture = kinds[(subject + take) % len(kinds)]
    sensor = as_sensor(radar)
    times = sensor.times(duration)
    rng = np.random.default_rng([seed, 3, subject, take, zlib.crc32(posture.encode())])
    echoes = sensor.echoes(*_furniture(np.random.default_rng([seed, 4]), rng))
    truth = {"breathing_rate": np.nan, "chest_range": np.nan}
    if held := POSTURES[posture]:
        own = np.random.default_rng([seed, 1, subject])
        person = Person.draw(own)
        rate, depth = own.uniform((11 / 60, 0.003), (22 / 60, 0.008)) * rng.uniform(0.85, 1.15, 2)
        ranges, amplitudes = _hold(held, person, rng)
        moves = _small_moves(held, depth * _breaths(times, rate, 0.05, rng), times, rng)
        if posture in _IN_TURN["fallen"]:
            amplitudes *= 10 ** (floor_return / 20)
        echoes = echoes + sensor.echoes(
            ranges + np.tile(moves, ranges.size // ENDS.size), amplitudes
        )
        truth = {"breathing_rate": float(rate), "chest_range": float(ranges[0, 0])}
    echoes = np.broadcast_to(echoes, (times.size, sensor.samples)).copy()
    return sensor.frames(echoes, noise, rng).assign_attrs(truth)


def breather(
    distance: float,
    *,
    rate: float = 0.25,
    depth: float = 0.005,
    irregularity: float = 0.0,
    amplitude: float = 1.0,
    radar: str | Sensor = "uwb",
    duration: float = 60.0,
    noise: float = 0.01,
    seed: int = 0,
) -> xr.DataArray:
    """Simulate the raw frames of one breathing point, in an otherwise empty space.

    Parameters
    ----------
    distance, rate, depth
        Metres from the radar, breaths a second, and metres from breathed out to breathed in.
    irregularity
        The standard deviation of the rate, as a share of it. The depth varies twice as much.
    amplitude, noise
        As in :func:`point_targets`.

    Examples
    --------
    >>> breather(1.5, rate=12 / 60, radar="bedside", duration=30.0).sizes["frame"]
    600
    """
    given = {"distance": distance, "rate": rate, "depth": depth, "irregularity": irregularity}
    for name, value in (given | {"amplitude": amplitude}).items():
        if not 0 <= value <= (most := 2 if name == "rate" else 1e9):
            raise ValueError(f"{name} is {value!r}, but must be from 0 to {most:g}, in SI units")
    sensor, rng = as_sensor(radar), np.random.default_rng(seed)
    track = distance - depth * _breaths(sensor.times(duration), rate, irregularity, rng)
    return sensor.frames(sensor.echoes(track[:, None], amplitude), noise, rng)


def _breaths(
    times: np.ndarray, rate: float, irregularity: float, rng: np.random.Generator
) -> np.ndarray:
    """Return the chest's rise, from 0 to about 1: a quick breath in, a slower one out, a pause."""
    pace, depth = 1 + irregularity * _wander(times, 0.03, 2, rng).T * [[1], [2]]
    phase = (
        2
        * np.pi
        * (rng.uniform() + rate * np.cumsum(pace / pace.mean() * np.diff(times, prepend=0)))
    )
    return depth * ((1 - np.cos(phase - 0.3 * np.cos(phase))) / 2) ** 1.4


def _wander(times: np.ndarray, corner: float, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return (time, count) noise of unit variance, whose power falls off above ``corner`` Hz."""
    coarse = np.arange(-2 / corner, times[-1] + 2 / corner, 0.02 / corner)
    response = np.arange(100) * np.exp(-0.04 * np.pi * np.arange(100))  # of two poles
    noise = convolve1d(rng.normal(size=(count, coarse.size)), response / np.linalg.norm(response))
    return CubicSpline(coarse, noise.T)(times)


def _hold(
    posture: Posture, person: Person, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (1, echo) ranges and amplitudes of a body at rest."""
    slack = Pose(4, 4, 4, 10, 10, 10, 4)
    angles = np.radians(posture.pose + rng.normal(0, slack))
    pose = dict(zip(Pose._fields, np.tile(angles, (2, 1)).T, strict=True))
    points, bones, strengths = scatterers(pose, person, rng)
    heading = np.radians(rng.uniform(*posture.heading))
    points = _turn(points[:, :1], 0, 1, heading) + rng.uniform(*posture.feet)[:, None, None]
    return _paths(points, _turn(bones[:, :1], 0, 1, heading), strengths, _RADAR, _MIRRORED_RADARS)


def _small_moves(
    posture: Posture, breaths: np.ndarray, times: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return each scatterer's change of range: breathing, sway, and an arm moved once a minute."""
    shares = rng.uniform(0.3, 1, ENDS.size) * np.where(ENDS == "neck", 1, 0.1)
    moves = posture.sway * _wander(times, 0.08, 1, rng) - np.outer(breaths, shares)
    for moment in rng.uniform(0, times[-1], rng.poisson(times[-1] / 60)):
        side = rng.choice(["left", "right"])
        arm = np.isin(ENDS, [f"{side} elbow", f"{side} hand"])
        moves[:, arm] += np.outer(expit((times - moment) / 0.3), rng.normal(0, 0.04, arm.sum()))
    return moves


def _furniture(
    room: np.random.Generator, take: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Leakage, the far wall, the bed and cupboards stay put. Bedding and chairs do not."""
    bed = np.linalg.norm(
        np.vstack([room.uniform(*_BED, (12, 3)), take.uniform(*_BED, (6, 3))]) - _RADAR, axis=1
    )
    ranges = np.r_[bed, room.uniform(1.8, 5.4, 10), take.uniform(1.8, 5.0, 3)]
    sizes = np.r_[room.uniform(0.1, 0.6, 12), take.uniform(0.05, 0.2, 6)]
    sizes = np.r_[sizes, room.uniform(0.3, 1.5, 10), take.uniform(0.1, 0.5, 3)]
    return np.r_[0.1, 5.5, ranges][None], np.r_[1.0, 0.3, sizes / ranges**2]

"""Hours of one person's day in the room, simulated a few seconds at a time."""

from dataclasses import dataclass
from functools import lru_cache
from math import ceil, floor

import numpy as np
import pandas as pd
import xarray as xr
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from ..frames import label
from ..lazy import lazy_variable
from .actions import ACTIONS, CROUCHED, ON_SEAT_BONES, STANDING, Move, Pose
from .body import _STYLES, RATE, Person, _turn, scatterers
from .room import _clutter, _paths
from .sensors import Sensor, as_sensor

_BLOCK = 10.0  # s that are simulated at once
_LONGEST = 48 * 3600.0
_SWAY = np.array(Pose(0.8, 0.3, 0.2, 3, 3, 4, 1.5, 0.15, 0.15))
_DOOR = np.array([6.0, -1.8])
_FALLS = [name for name in ACTIONS if name.startswith("fall")]

# A state is a Pose, and then the heading, the position, and 1 in the room or 0 beyond its door.
_TRAVEL, _HEADING, _PLACE, _INSIDE = 9, 10, slice(11, 13), 13


def sequence(
    duration: float,
    *,
    radar: str | Sensor = "uwb",
    subject: int = 0,
    falls_per_hour: float = 6.0,
    noise: float = 2e-4,
    seed: int = 0,
) -> tuple[xr.DataArray, pd.DataFrame]:
    """Simulate ``duration`` seconds of daily life, and return the raw frames and their labels.

    The person walks about, turns, stands, picks things up, sits, gestures, and leaves the room.
    Falls come anywhere and in any direction, one in four straight from a walk; the person lies
    for a while and gets up. The frames are simulated when they are asked for, and are the same
    however they are sliced. The other arguments are those of `recording`.

    Returns
    -------
    The frames, and a table with ``start``, ``end`` and ``label`` for each movement and absence:
    the names in ``ACTIONS``, ``turn``, ``gesture``, ``get_up`` and ``absent``.

    Examples
    --------
    >>> raw, labels = sequence(3600.0, subject=3)
    >>> dict(raw.sizes), list(labels.columns)
    ({'time': 864000, 'range': 864}, ['start', 'end', 'label'])
    >>> raw.sel(time=slice(600, 601)).values.shape
    (241, 864)
    """
    sensor = as_sensor(radar)
    if not 1 <= duration <= _LONGEST:
        raise ValueError(f"duration is {duration!r}, but must be from 1 to {_LONGEST:g} s")
    if not 0 <= falls_per_hour <= 60:
        raise ValueError(f"falls_per_hour is {falls_per_hour!r}, but must be from 0 to 60")
    person = Person.draw(np.random.default_rng([seed, 1, subject]))
    day = _Day(person, np.random.default_rng([seed, 3, subject]))
    while day.now < duration + _BLOCK:
        day.live(falls_per_hour)
    offsets = sensor.times(_BLOCK)
    starts = offsets[:: sensor.chirps or 1]
    rows, period = starts.size, starts[1]
    scene = _Scene(day.moves(), person, sensor, offsets, rows * period, noise, (seed, subject))
    block = lru_cache(4)(scene.frames)

    def decode(start: int, stop: int) -> np.ndarray:
        parts = range(start // rows, (stop - 1) // rows + 1)
        return np.concatenate(
            [block(i).values[max(0, start - i * rows) : stop - i * rows] for i in parts]
        )

    first = block(0)
    shape = round(duration / period), *first.shape[1:]
    frames = label(
        lazy_variable(list(map(str, first.dims)), shape, first.dtype, decode), sensor.radar
    )
    labels = pd.DataFrame(day.labels, columns=["start", "end", "label"]).round(2)
    labels = labels[labels["start"] < duration - 1].assign(end=labels["end"].clip(upper=duration))
    return frames.assign_attrs(simulated=1), labels


@dataclass(frozen=True)
class _Moves:
    """The changes of a state, in the order in which they begin."""

    starts: np.ndarray
    seconds: np.ndarray
    styles: tuple[str, ...]
    states: np.ndarray  # before each change, and after the last

    def tracks(self, time: np.ndarray) -> np.ndarray:
        """Return the state as (field, time)."""
        first, stop = self.starts.searchsorted([time[0] - self.seconds.max(), time[-1]])
        tracks = np.repeat(self.states[first][:, None], time.size, axis=1)
        for i in range(first, stop):
            progress = _STYLES[self.styles[i]](
                ((time - self.starts[i]) / self.seconds[i]).clip(0, 1)
            )
            tracks += np.outer(self.states[i + 1] - self.states[i], progress)
        return tracks


class _Day:
    """Decides what the person does next, and keeps the moves and their labels."""

    def __init__(self, person: Person, rng: np.random.Generator) -> None:
        self.person, self.rng, self.now = person, rng, rng.uniform(3, 8)
        self.labels: list[tuple[float, float, str]] = []
        self._changes: list[tuple[float, float, str]] = []
        self._states = [np.array([*STANDING, rng.uniform(-180, 180), *self._spot(), 1.0])]
        self._risk, self._reckoned = rng.uniform(0, 1), 0.0

    def moves(self) -> _Moves:
        starts, seconds, styles = zip(*self._changes, strict=True)
        return _Moves(np.array(starts), np.array(seconds), styles, np.array(self._states))

    def live(self, falls_per_hour: float) -> None:
        """Walk somewhere, and do one thing there."""
        rng = self.rng
        self._risk += (self.now - self._reckoned) * falls_per_hour / 3600
        self._reckoned, falls = self.now, self._risk >= 1
        self._walk(self._spot())
        if not (falls and rng.random() < 0.25):
            self._rest(0.5, 4)
            self._face(rng.uniform(-180, 180))
            self._rest(0.5, 8)
        errand = "fall" if falls else rng.choice(["stand", "pick", "sit", "leave"], p=_ERRANDS)
        if errand == "fall":
            self._risk -= rng.uniform(0.5, 1.5)
            self._act(name := str(rng.choice(_FALLS)), ACTIONS[name].moves)
            self._rest(10, 40)
            self._act(
                "get_up", (Move(2.5, ON_SEAT_BONES), Move(2.0, CROUCHED), Move(1.4, STANDING))
            )
        elif errand == "pick":
            self._act("pick_up", ACTIONS["pick_up"].moves)
        elif errand == "leave":
            self._leave()
        elif errand == "sit":
            self._act("sit_down", ACTIONS["sit_down"].moves)
            self._linger(ACTIONS["stand_up"].start, int(rng.integers(1, 5)))
            self._act("stand_up", ACTIONS["stand_up"].moves)
        else:
            self._linger(STANDING, int(rng.integers(1, 3)))
        self._rest(0.5, 10)

    def _spot(self) -> np.ndarray:
        return self.rng.uniform((2.2, -1.5), (5.2, 1.5))

    def _rest(self, least: float, most: float) -> None:
        self.now += self.rng.uniform(least, most)

    def _linger(self, pose: Pose, gestures: int) -> None:
        for _ in range(gestures):
            self._rest(4, 40)
            arm = {str(self.rng.choice(["left_arm", "right_arm"])): self.rng.uniform(30, 130)}
            raised = pose._replace(elbow=self.rng.uniform(20, 110), **arm)
            self._act("gesture", (Move(1.1, raised), Move(0.6, raised), Move(1.1, pose)))
        self._rest(4, 40)

    def _leave(self) -> None:
        self._walk(_DOOR, inside=0)
        start = self.now
        self._rest(20, 180)
        self.labels.append((start, self.now, "absent"))
        self._walk(self._spot())

    def _face(self, heading: float) -> None:
        state, start = self._states[-1].copy(), self.now
        turn = (heading - state[_HEADING] + 180) % 360 - 180
        state[_HEADING] += turn
        self._change(state, (0.8 + abs(turn) / 120) / self.person.pace, "smooth", 1)
        if state[_INSIDE]:
            self.labels.append((start, self.now, "turn"))

    def _walk(self, place: np.ndarray, inside: float = 1) -> None:
        here = self._states[-1][_PLACE]
        if (distance := float(np.hypot(*(place - here)))) < 1 and inside:
            return
        self._face(np.degrees(np.arctan2(*(place - here)[::-1])) - 180)
        state, start = self._states[-1].copy(), self.now
        if state[_INSIDE] < inside:
            state[_INSIDE] = inside
            self._change(state.copy(), 0.8, "smooth", 0)
        state[_PLACE], state[_TRAVEL] = place, state[_TRAVEL] + distance
        seconds = 0.4 + distance / (self.person.pace * self.rng.uniform(0.75, 1.05))
        self._change(state, seconds, "steady", 1 - 0.4 / seconds)
        if not inside:
            self._change(np.append(state[:_INSIDE], 0), 0.4, "smooth", 1)
        closer = np.hypot(*place) < np.hypot(*here)
        self.labels.append((start, self.now, "walk_towards" if closer else "walk_away"))

    def _act(self, name: str, moves: tuple[Move, ...]) -> None:
        """Perform moves with the timing and the variety of one take in `recording`."""
        person, rng, start = self.person, self.rng, self.now
        habits = 1 + (person.habits - 1) * rng.uniform(0.5, 1.5, len(person.habits))
        for seconds, pose, style in moves:
            seconds *= np.sqrt(person.height / 1.7) if style == "drop" else 1 / person.pace
            state = self._states[-1].copy()
            state[:_TRAVEL] = (habits * pose)[:_TRAVEL]
            seconds *= 1.15 * rng.uniform(0.9, 1.1)
            end = self.now + seconds
            self._change(state, seconds, style, 1 if style == "drop" else 0.74)
        self.now = end
        self.labels.append((start, end, name))

    def _change(self, state: np.ndarray, seconds: float, style: str, wait: float) -> None:
        """Reach a state; the next change begins after the share ``wait`` of this one."""
        self._changes.append((self.now, seconds, style))
        self._states.append(state)
        self.now += wait * seconds


_ERRANDS = 0.25, 0.3, 0.35, 0.1


@dataclass(frozen=True)
class _Scene:
    """Any block of frames, from random numbers that belong to that block alone."""

    moves: _Moves
    person: Person
    sensor: Sensor
    offsets: np.ndarray  # of each pulse in a block, in seconds
    seconds: float
    noise: float
    seeds: tuple[int, int]

    def frames(self, block: int) -> xr.DataArray:
        seed, subject = self.seeds
        times = block * self.seconds + self.offsets
        echoes = self.sensor.echoes(*_clutter(np.random.default_rng([seed, 0])))
        # The margins hide the ends of the filters and of the spline.
        ticks = np.arange(floor((times[0] - 0.25) * RATE), ceil((times[-1] + 0.25) * RATE))
        tracks = gaussian_filter1d(self.moves.tracks(ticks / RATE), 0.04 * RATE, mode="nearest")
        if tracks[_INSIDE].max() > 1e-9:
            ranges, amplitudes = CubicSpline(ticks / RATE, self._paths(ticks, tracks))(
                times
            ).swapaxes(0, 1)
            echoes = echoes + self.sensor.echoes(ranges, amplitudes)
        else:
            echoes = echoes.repeat(times.size, axis=0)
        rng = np.random.default_rng([seed, 4, subject, block])
        return self.sensor.frames(echoes, self.noise, rng)

    def _paths(self, ticks: np.ndarray, tracks: np.ndarray) -> np.ndarray:
        """Return the echoes' ranges and amplitudes as (time, 2, echo)."""
        angles = np.radians(tracks[:_TRAVEL] + self._sway(ticks))
        pose = dict(zip(Pose._fields, [*angles, tracks[_TRAVEL]], strict=True))
        body = np.random.default_rng([self.seeds[0], 5, self.seeds[1]])
        points, bones, strengths = scatterers(pose, self.person, body)
        points[0] -= tracks[_TRAVEL, :, None]  # here it only drives the gait
        heading = np.radians(180 + tracks[_HEADING, :, None])
        points = _turn(points, 0, 1, heading)
        points[:2] += tracks[_PLACE, :, None]
        strengths = strengths * tracks[_INSIDE, :, None]
        return np.stack(_paths(points, _turn(bones, 0, 1, heading), strengths), axis=1)

    def _sway(self, ticks: np.ndarray) -> np.ndarray:
        """Smoothed noise, which is drawn in pieces so that neighbouring blocks agree on it."""
        piece, (seed, subject) = int(2 * RATE), self.seeds
        numbers = range(ticks[0] // piece - 1, ticks[-1] // piece + 2)
        draws = [np.random.default_rng([seed, 6, subject, number + 2]) for number in numbers]
        white = np.hstack([rng.standard_normal((_TRAVEL, piece)) for rng in draws])
        smooth = gaussian_filter1d(white, 0.25 * RATE)[:, ticks - numbers[0] * piece]
        return smooth * np.sqrt(RATE) * _SWAY[:_TRAVEL, None]

"""Whether someone breathes in front of the radar, where, and how fast."""

from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.ndimage import maximum_filter1d
from scipy.special import fdtri

from .blocks import Series
from .labels import labelled
from .micro_motion import BAND, Spectrum, ripple
from .ranging import Gate
from .stillness import Echoes, SlowRecording, power, stillness

_SHORTEST = 15.0  # s
_CONCLUSIVE = 30.0  # s, which hold three of the slowest breaths
_FEWEST_BREATHS = 3
_RATES = np.geomspace(*BAND, 111)  # 2% apart
_WANDER = 0.08  # how far a rate strays to either side within a window, as a share of it
_BODY = 0.2  # m to either side of a chest
_GHOST = 0.03  # the share of a machine's power that sidelobes and walls may put at other ranges
_NOISE_CHANCE = 1e-5  # that white noise passes anywhere in a recording
_SLOPE_CHANCE = 1e-4  # that a smooth spectrum shows such a peak at one range and rate


class _Finding(NamedTuple):
    rate: float
    range: float
    power: float
    seconds: float


def breathing(raw: xr.DataArray, *, gate: Gate = None) -> xr.Dataset:
    """Find the strongest breather, from 6 to 40 breaths a minute.

    ``raw`` is at least 15 s of raw frames or range profiles, and ``gate`` is ``(near, far)`` in
    metres. Stretches of body movement and lost frames are left out. Antennas are combined, and any
    other dimension is kept. A recording that is too short to tell raises a ``ValueError``.

    Returns
    -------
    present
        Whether a rhythm stands out from the noise, from drift and from faster machinery.
    rate, range
        In Hz and metres; NaN if nobody is present.
    motion
        Whether anything moves at all. Without ``present`` this may be a curtain or a fan, but also
        a person who never keeps still: only when both are false is the room known to be empty.

    Examples
    --------
    >>> import radardsp as rd
    >>> found = rd.breathing(rd.simulate.breather(2.0, rate=0.25, duration=30.0))
    >>> bool(found.present), round(60 * float(found.rate)), round(float(found.range), 1)
    (True, 15, 2.0)
    """
    recording = SlowRecording(raw, gate, _SHORTEST)
    blocks = recording.blocks

    def search(series: Series, _: None) -> tuple[float, float, bool]:
        findings, motion, seconds = [], False, 0.0
        for part in recording.parts(series):
            windows = _windows(part)
            seconds += part.duration
            for window in windows:
                finding, moves = _examine(window, recording, len(windows))
                findings += [finding] if finding else []
                motion |= moves
        if motion and not findings and seconds < _CONCLUSIVE - recording.step:
            raise ValueError(
                f"the recording is too short to tell breathing: something moves in its "
                f"{seconds:.3g} s, and slow breaths take at least {_CONCLUSIVE:g} s to show"
            )
        return *_consensus(findings), motion or bool(findings)

    rate, distance, motion = np.array(blocks.map(search, [None])).T
    variables = {
        "rate": (rate, {"units": "Hz"}),
        "range": (distance, {"units": "m"}),
        "present": (np.isfinite(rate), {}),
        "motion": (motion > 0, {}),
    }
    return xr.Dataset(
        {
            name: labelled(values.reshape(blocks.kept_shape), blocks.kept, blocks.array, {}, attrs)
            for name, (values, attrs) in variables.items()
        },
        attrs={"simulated": 1} if raw.attrs.get("simulated") else {},
    )


def _windows(part: Echoes) -> list[Echoes]:
    """A weak or slow breather needs all of a part; one who comes and goes needs a piece of it."""
    rows = len(part.pulses)
    windows = [part] * (part.duration >= _SHORTEST * 0.99)
    for pieces in (2, 4):
        if part.duration / pieces >= 0.8 * _CONCLUSIVE:
            edges = np.linspace(0, rows, 2 * pieces + 1).astype(int)
            windows += [part[a:b] for a, b in zip(edges[:-2], edges[2:], strict=True)]
    return windows


def _examine(
    echoes: Echoes, recording: SlowRecording, windows: int
) -> tuple[_Finding | None, bool]:
    """Return a window's strongest breather, and whether anything moves in it."""
    still, parts, ranges = stillness(echoes), recording.count, recording.ranges
    chance = _NOISE_CHANCE / (parts * windows * ranges.size * _RATES.size / 4)
    body = 1 + 2 * int(_BODY / np.ptp(ranges) * (ranges.size - 1)) if ranges.size > 1 else 1

    # A chest turns its echo about a fixed centre. The echo swings at the breathing rate while the
    # turn is small. The area that it sweeps swings at that rate however many turns it makes.
    residue = still.residue
    swept = (residue[:-1].conj() * residue[1:]).imag.sum(axis=1, keepdims=True)
    taper = np.minimum(still.taper[:-1], still.taper[1:])
    swept -= (swept[:, 0] * taper).sum(axis=0) / np.maximum(taper.sum(axis=0), 1e-9)
    swing, sweep = (
        Spectrum.of(residue, still.taper, echoes.step),
        Spectrum.of(swept, taper, echoes.step),
    )
    swings = _Peaks(swing, echoes.duration, still.noise, 2 * residue.shape[1], chance, parts)
    sweeps = _Peaks(sweep, echoes.duration, sweep.values.mean(axis=0), 1, chance / 100, parts)

    beyond_ripple = swings.height > 4 * ripple(swings.height, swing, still)
    # A fan aliases into the band, but gives itself away by also moving faster than a chest can.
    too_fast = swing.values[swing.frequencies > recording.chest_doppler].max(axis=0, initial=0)
    too_fast = (too_fast - 20 * still.noise) / swing.gain
    machinery = maximum_filter1d(np.maximum(still.flutter, 4 * too_fast), body)
    machine = machinery > 0.2 * swing.values[swing.frequencies < recording.chest_doppler].sum(
        axis=0
    ) / len(swing.values)
    possible = (np.outer(_RATES, still.stretch) >= _FEWEST_BREATHS) & beyond_ripple & ~machine
    possible &= swings.height > _GHOST * swings.height[:, machine].max(1, initial=0, keepdims=True)
    by_swing, by_sweep = swings.clear & possible, sweeps.clear & possible
    cut_out = ((still.taper == 0) & (echoes.pulses > 0)[:, None]).mean(axis=0) > 0.02
    motion = bool((swings.loud & beyond_ripple).any() or machine.any() or cut_out.any())
    if not (found := (by_swing | by_sweep).any(axis=0)).any():
        return None, motion

    # Strength counts from the breathing band up: below it lie drift and sway.
    strength = swing.values[swing.frequencies > BAND[0]].sum(axis=0) / len(swing.values)
    nearby = abs(np.arange(ranges.size) - np.argmax(strength * found)) <= body // 2
    peaks, clear = (sweeps, by_sweep) if by_sweep[:, nearby].any() else (swings, by_swing)
    chest = np.argmax(strength * nearby)
    rate = peaks.fundamental(clear & nearby, possible)
    return _Finding(rate, ranges[chest], strength[chest], swing.seconds[chest]), motion


class _Peaks:
    """Tests of a spectrum at each (rate, range), with thresholds from the F distribution."""

    def __init__(
        self,
        spectrum: Spectrum,
        duration: float,
        noise: np.ndarray,
        channels: int,
        chance: float,
        parts: int,
    ) -> None:
        self.spectrum, cell = spectrum, 1 / duration
        # The valleys lie below the rate, and between it and its second harmonic.
        guard = np.maximum(0.25 * _RATES, 2 * cell)
        bands = [
            (_RATES * (1 - _WANDER), _RATES * (1 + _WANDER)),
            (np.minimum(0.4 * _RATES, _RATES - guard), _RATES - guard),
            (_RATES + guard, np.maximum(2 * _RATES - guard, _RATES + guard)),
        ]
        self.height, below, above = (spectrum.mean(*band) for band in bands)

        # Bins differ in how much of them is still, but few of the values differ by a second.
        seconds, index = np.unique(spectrum.seconds.round(), return_inverse=True)
        own, *sides = (2 * np.hypot(1, np.outer(high - low, seconds)) for low, high in bands)
        rows = 2 * spectrum.frequencies[-1] * seconds + 1
        over_noise = fdtri(channels * own, channels * rows / 2, 1 - chance)[:, index]
        over_slope = fdtri(own, sum(sides), 1 - _SLOPE_CHANCE / parts)[:, index]

        # The geometric mean suits a power law, but is too low where a spectrum ends abruptly.
        valley = np.maximum(np.sqrt(below) * np.sqrt(above), np.maximum(below, above) / 2)
        self.loud = self.height > over_noise * noise
        self.raised = self.loud & (self.height > 3 * np.maximum(below, above))
        # A fan's weaker lines alias into the band, but its strongest seldom does.
        faster = spectrum.values[spectrum.frequencies > 1.1 * BAND[1]].max(axis=0, initial=0)
        self.clear = (
            self.raised
            & (self.height > over_slope * valley)
            & (self.height * own[:, index] > faster)
        )

    def fundamental(self, clear: np.ndarray, possible: np.ndarray) -> float:
        """Return the rate of the highest clear peak, or of the peak that it is a harmonic of."""
        bins = clear.any(axis=0)
        height, raised = self.height[:, bins].sum(axis=1), (self.raised & possible)[:, bins]
        values, frequencies = self.spectrum.values[:, bins].sum(axis=1), self.spectrum.frequencies

        def centre(rate: float) -> float:
            width = max(1.5 * _WANDER * rate, 3 * frequencies[1])
            for _ in range(8):
                weights = values * (1 - ((frequencies - rate) / (1.5 * width)) ** 2).clip(0)
                rate = weights @ frequencies / weights.sum()
            return float(rate)

        best = np.argmax(height * clear.any(axis=1))
        rate = centre(_RATES[best])
        likely = clear.any(axis=1) | (raised.any(axis=1) & (height > height[best] / 2))
        for order in (4, 3, 2):
            if likely[abs(_RATES * order / rate - 1) < 0.03].any():
                return centre(rate / order)
        return rate


def _consensus(findings: list[_Finding]) -> tuple[float, float]:
    """Return the median rate and range of the windows that saw the strongest breather."""
    if not findings:
        return np.nan, np.nan
    rates, ranges, powers, seconds = np.array(findings).T
    same = abs(ranges[:, None] - ranges) <= _BODY
    # The variance of a rate falls with the cube of the time that it is measured over.
    weights = seconds**3 * same[np.argmax(same @ (powers * seconds))]
    rate, distance = (
        np.quantile(values, 0.5, weights=weights, method="inverted_cdf")
        for values in (rates, ranges)
    )
    return float(rate), float(distance)

"""Whether someone breathes in front of the radar, where, and how fast."""

from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.ndimage import maximum_filter1d

from ..dsp.blocks import Series
from ..dsp.labels import labelled
from ..dsp.ranging import Gate
from ..dsp.tasks import each_series
from ..runtime import parallel_map
from .micro_motion import Spectrum, ripple
from .rhythms import RATES, WIDTHS, find_peaks, fundamental
from .stillness import Echoes, SlowRecording, Stillness, stillness

_SHORTEST = 15.0  # s
_SHORTEST_PIECE = 24.0  # s
_CONCLUSIVE = 40.0  # s, which hold four of the slowest breaths
_FEWEST_BREATHS = 3
_BODY = 0.2  # m to either side of a chest
_GHOST = 0.03  # the share of a machine's power that sidelobes and walls may put at other ranges
# The most of a chest's power that averaging may remove, and that one spectral line may hold beyond
# a multiple of its Doppler limit.
_FLUTTER = 0.2
_FAST_LINES = (1.0, 0.05), (1.5, 0.003)
_ONE_WAY = 0.9  # which is 19 times the power in one direction as in the other
_NOISE_CHANCE = 1e-5  # that white noise passes anywhere in a recording
_SLOPE_CHANCE = 1e-4  # that a smooth spectrum shows such a peak at one range and rate


class _Finding(NamedTuple):
    rate: float
    range: float
    power: float
    seconds: float


class _Verdict(NamedTuple):
    finding: _Finding | None
    motion: bool
    slow: bool = False  # something moves too slowly for the window to show a rhythm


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
        a person who never keeps still, so do not take the room for empty.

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
        verdicts, seconds = [], 0.0
        for part in recording.parts(series):
            windows = _windows(part)
            verdicts += parallel_map(
                partial(_examine, recording=recording, windows=len(windows)), windows
            )
            seconds += part.duration
        findings = [verdict.finding for verdict in verdicts if verdict.finding]
        if not findings and seconds < _CONCLUSIVE - recording.step and verdicts[0].slow:
            raise ValueError(
                f"the recording is too short to tell breathing: something moves in its "
                f"{seconds:.3g} s, and slow breaths take {_CONCLUSIVE:g} s to show"
            )
        return *_consensus(findings), any(verdict.motion for verdict in verdicts)

    if blocks.lazy:
        found = each_series(blocks, partial(_as_numbers, gate=gate), (3,), float)
    else:
        found = np.reshape(blocks.map(search, [None]), (*blocks.kept_shape, 3))
    rate, distance, motion = (found[..., column] for column in range(3))
    variables = {
        "rate": (rate, {"units": "Hz"}),
        "range": (distance, {"units": "m"}),
        "present": (np.isfinite(rate), {}),
        "motion": (motion > 0, {}),
    }
    return xr.Dataset(
        {
            name: labelled(values[...], blocks.kept, blocks.array, {}, attrs)
            for name, (values, attrs) in variables.items()
        },
        attrs={"simulated": 1} if raw.attrs.get("simulated") else {},
    )


def _as_numbers(raw: xr.DataArray, gate: Gate) -> xr.DataArray:
    return breathing(raw, gate=gate)[["rate", "range", "motion"]].to_dataarray()


def _windows(part: Echoes) -> list[Echoes]:
    """A weak or slow breather needs all of a part; one who comes and goes needs a piece of it."""
    windows = [part]
    for pieces in (2, 4):
        if part.duration / pieces >= _SHORTEST_PIECE:
            edges = np.linspace(0, len(part.pulses), 2 * pieces + 1).astype(int)
            windows += [part[a:b] for a, b in zip(edges[:-2], edges[2:], strict=True)]
    return windows


def _examine(echoes: Echoes, recording: SlowRecording, windows: int) -> _Verdict:
    """Look for one window's strongest breather. Tests are arrays of (rate, range).

    A chest turns its echo about a fixed centre. The echo swings at the breathing rate while the
    turn is small. The area that it sweeps follows that rate however many turns it makes.
    """
    still, ranges = stillness(echoes), recording.ranges
    swing, sweep = Spectrum.of(still.residue, still.taper, echoes.step), _sweep(still, echoes.step)
    peaks = partial(
        find_peaks,
        duration=echoes.duration,
        noise_chance=_NOISE_CHANCE / (recording.count * windows * ranges.size),
    )
    chance = _SLOPE_CHANCE / recording.count
    swings = peaks(swing, still.noise, channels=2 * still.residue.shape[1], slope_chance=chance)
    # A product of echoes has heavier tails than the F distribution allows for.
    sweeps = peaks(sweep, sweep.total(), channels=1, slope_chance=chance / 30)

    body = int(np.count_nonzero(abs(ranges - ranges[0]) <= _BODY)) - 1
    machine = _machines(swing, still, recording.chest_doppler, body)
    own = swings.height > 4 * ripple(swings.height, WIDTHS, swing, still)
    own &= swings.height > _GHOST * swings.height[:, machine].max(1, initial=0, keepdims=True)
    own &= ~machine
    cut_out = ((still.taper == 0) & (echoes.pulses > 0)[:, None]).mean(axis=0) > 0.02
    stirring = swings.loud & own
    motion = bool(stirring.any() or machine.any() or cut_out.any())

    possible = own & (np.outer(RATES, still.stretch) >= _FEWEST_BREATHS)
    by_swing = swings.clear & possible & ~_one_way(swings.one_way, swings.height - still.noise)
    by_sweep = sweeps.clear & possible
    if not (found := (by_swing | by_sweep).any(axis=0)).any():
        return _Verdict(None, motion, bool(stirring[RATES * echoes.duration < 5].any()))

    strength = swing.total(RATES[0])  # without drift and sway

    def around_strongest(bins: np.ndarray) -> np.ndarray:
        return abs(np.arange(ranges.size) - np.argmax(strength * bins)) <= body

    nearby = around_strongest(found)
    if (by_sweep & nearby).any():
        rate = fundamental(sweep, sweeps, by_sweep & nearby, possible)
    else:
        rate = fundamental(swing, swings, by_swing & nearby, possible)
    # The rhythm may be clearest in an echo from a wall, while the body itself is stronger.
    in_step = ((swings.raised | sweeps.raised) & own)[np.argmin(abs(RATES - rate))]
    chest = np.argmax(strength * around_strongest(found | in_step))
    return _Verdict(_Finding(rate, ranges[chest], strength[chest], swing.seconds[chest]), True)


def _one_way(excess: np.ndarray, power: np.ndarray) -> np.ndarray:
    """A chest goes back and forth, unlike something that creeps or an oscillator off its tune."""
    return abs(excess) > _ONE_WAY * power


def _sweep(still: Stillness, step: float) -> Spectrum:
    """Return the spectrum of the area that each echo sweeps, whose sign is that of the velocity."""
    swept = (still.residue[:-1].conj() * still.residue[1:]).imag.sum(axis=1, keepdims=True)
    swept /= abs(swept).max(initial=1e-30)  # its power is the fourth of the samples
    taper = np.minimum(still.taper[:-1], still.taper[1:])
    swept -= (swept[:, 0] * taper).sum(axis=0) / np.maximum(taper.sum(axis=0), 1e-9)
    return Spectrum.of(swept, taper, step)


def _machines(swing: Spectrum, still: Stillness, chest_doppler: float, body: int) -> np.ndarray:
    """A fan can alias to any rate, but gives itself away by also moving faster than a chest can."""
    fast = still.flutter / _FLUTTER
    for margin, share in _FAST_LINES:
        line = (swing.highest(margin * chest_doppler) - 20 * still.noise) / swing.gain
        fast = np.maximum(fast, line / share)
    fast = maximum_filter1d(fast, 2 * body + 1)
    signal = swing.total() - still.noise
    creeping = (signal > still.noise) & _one_way(swing.one_way.mean(axis=0), signal)
    return (fast > swing.total(high=chest_doppler)) | creeping


def _consensus(findings: list[_Finding]) -> tuple[float, float]:
    """Return the median rate and range of the windows that saw the strongest breather."""
    if not findings:
        return np.nan, np.nan
    rates, ranges, powers, seconds = np.array(findings).T

    def median(values: np.ndarray, weights: np.ndarray) -> float:
        return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))

    distance = median(ranges, powers * seconds)
    # The variance of a rate falls with the cube of the time that it is measured over.
    return median(rates, seconds**3 * (abs(ranges - distance) <= _BODY)), distance

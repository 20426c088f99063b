"""Simulated radars: what they sample, and the frames that they make of point scatterers."""

from dataclasses import asdict, dataclass
from numbers import Integral
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..axes import SPEED_OF_LIGHT
from ..frames import from_array
from ..radars import FMCW, UWB, Radar
from .echoes import beat_tones, pulse_echoes

_MAX_SAMPLES = 2**28
_BANDWIDTH = 1.7e9  # Hz between a pulse's -10 dB points, as on the PulsON P440


@dataclass(frozen=True)
class Sensor:
    """A radar, and the shape of the frames that it delivers.

    Parameters
    ----------
    samples
        Range bins of a UWB frame, or ADC samples of a chirp.
    real
        RF rather than baseband (UWB), or a single ADC rather than I and Q (FMCW).
    chirps
        Chirps in a burst, for an FMCW radar with a ``frame_period``.

    Examples
    --------
    >>> x4 = UWB(carrier_frequency=7.29e9, sample_rate=2.916e9, prf=100.0)
    >>> Sensor(x4, samples=128).times(2.0).shape
    (200,)
    """

    radar: Radar
    samples: int
    real: bool = False
    chirps: int | None = None

    def __post_init__(self) -> None:
        settings = asdict(self.radar)
        bursts = settings.pop("frame_period", None) is not None
        if unknown := [name for name, value in settings.items() if value is None]:
            raise ValueError(f"a simulated radar needs {' and '.join(unknown)}")
        if bursts != (self.chirps is not None):
            raise ValueError("bursts need both chirps and an FMCW radar with a frame_period")
        for name in ("samples", "chirps") if bursts else ("samples",):
            if not isinstance(count := getattr(self, name), Integral) or count < 2:
                raise ValueError(f"{name} is {count!r}, but must be a whole number from 2 up")
        carrier = settings.get("carrier_frequency", 0)
        if self.real and settings["sample_rate"] < 2.5 * carrier:
            raise ValueError(
                f"sample_rate is {settings['sample_rate']:g} Hz, but RF frames need at least 2.5 "
                f"times the carrier_frequency of {carrier:g} Hz; real=False gives baseband"
            )

    def times(self, duration: float) -> np.ndarray:
        """Return when each pulse or chirp starts, in seconds."""
        radar: Any = self.radar
        if isinstance(self.radar, UWB):
            period = 1 / radar.prf
        else:
            period = radar.frame_period or radar.chirp_period
        longest = _MAX_SAMPLES // (self.samples * (self.chirps or 1)) * period
        if not period <= duration <= longest:
            raise ValueError(
                f"duration is {duration!r}, but must be from {period:g} to {longest:g} s "
                "for this sensor"
            )
        starts = period * np.arange(round(duration / period))
        if self.chirps:
            return np.add.outer(starts, radar.chirp_period * np.arange(self.chirps)).ravel()
        return starts

    def echoes(self, ranges: np.ndarray, amplitudes: ArrayLike) -> np.ndarray:
        """Return complex (pulse, sample) frames of scatterers at (pulse, scatterer) ranges."""
        radar: Any = self.radar
        out = np.zeros((len(ranges), self.samples), np.complex64)
        delays = np.ascontiguousarray(ranges, float) * (2 / SPEED_OF_LIGHT)
        strengths = np.empty_like(delays)
        strengths[:] = amplitudes
        if isinstance(self.radar, FMCW):
            turns = (2 * np.pi * radar.slope / radar.sample_rate) * delays
            strengths[turns >= (np.pi if self.real else 2 * np.pi)] = 0  # the anti-alias filter
            beat_tones(2 * np.pi * radar.start_frequency * delays, turns, strengths, out)
            return out
        bandwidth = min(_BANDWIDTH, radar.sample_rate / 2, radar.carrier_frequency / 2.5)
        width = radar.sample_rate * np.sqrt(np.log(10)) / (np.pi * bandwidth)
        turn = 2 * np.pi * radar.carrier_frequency / radar.sample_rate
        first_bin = radar.range_start * 2 / SPEED_OF_LIGHT * radar.sample_rate
        pulse_echoes(delays * radar.sample_rate - first_bin, strengths, width, turn, out)
        if not self.real:
            out *= np.exp(-1j * turn * (first_bin + np.arange(self.samples))).astype(np.complex64)
        return out

    def frames(self, echoes: np.ndarray, noise: float, rng: np.random.Generator) -> xr.DataArray:
        """Add noise of standard deviation ``noise`` to each channel, and label the result."""
        if not 0 <= noise < np.inf:
            raise ValueError(f"noise is {noise!r}, but must be a number from 0 up")
        samples = echoes.real.copy() if self.real else echoes
        if noise:
            channels = samples.view(np.float32)
            channels += np.float32(noise) * rng.standard_normal(channels.shape, np.float32)
        dims: tuple[str, ...] = ("time", "range" if isinstance(self.radar, UWB) else "fast_time")
        if self.chirps:
            samples = samples.reshape(-1, self.chirps, self.samples)
            dims = ("frame", "chirp", "fast_time")
        return from_array(samples, self.radar, dims=dims).assign_attrs(simulated=1)


SENSORS = {
    # The SE-RCNet paper's PulsON P440: out to 7.9 m and 4.2 m/s.
    "uwb": Sensor(UWB(carrier_frequency=4.3e9, sample_rate=16.387e9, prf=240.0), 864, real=True),
    # A 1.2 GHz sweep at 60 GHz: out to 8 m and 4.1 m/s.
    "fmcw": Sensor(
        FMCW(
            start_frequency=60e9,
            slope=18.75e12,
            sample_rate=1e6,
            chirp_period=3e-4,
            frame_period=0.04,
        ),
        samples=64,
        chirps=64,
    ),
    # A 2.4 GHz sweep at 60 GHz, in the short bursts that still people need: out to 6 m.
    "bedside": Sensor(
        FMCW(
            start_frequency=60e9,
            slope=25e12,
            sample_rate=1e6,
            chirp_period=1e-3,
            frame_period=0.05,
        ),
        samples=96,
        chirps=4,
    ),
}


def as_sensor(radar: str | Sensor) -> Sensor:
    if isinstance(radar, Sensor):
        return radar
    if radar not in SENSORS:
        raise ValueError(
            f"radar is {radar!r}, but must be one of {list(SENSORS)} or an "
            "rd.simulate.Sensor(radar, samples=...)"
        )
    return SENSORS[radar]


def point_targets(
    ranges: ArrayLike,
    *,
    velocities: ArrayLike = 0.0,
    amplitudes: ArrayLike = 1.0,
    radar: str | Sensor = "uwb",
    duration: float = 1.0,
    noise: float = 0.0,
    seed: int = 0,
) -> xr.DataArray:
    """Simulate raw frames of points that move at constant speed, in an otherwise empty space.

    Parameters
    ----------
    ranges, velocities, amplitudes
        One number or one for each target: metres at time 0, m/s (approaching is negative), and
        the echo's amplitude in the samples, which does not fall with range.
    radar
        ``"uwb"``, ``"fmcw"`` or a :class:`Sensor`.
    noise
        Standard deviation of each sample, or of each of I and Q.

    Examples
    --------
    >>> raw = point_targets(3.0, velocities=-1.0)
    >>> abs(raw.sel(time=0.5)).idxmax().round(1).item()
    2.5
    """
    sensor = as_sensor(radar)
    targets = np.array(np.broadcast_arrays(ranges, velocities, amplitudes), float).reshape(3, -1)
    if not np.isfinite(targets).all() or (targets[0] < 0).any():
        raise ValueError("ranges, velocities and amplitudes must be finite, and no range negative")
    tracks = np.abs(targets[0] + np.outer(sensor.times(duration), targets[1]))
    return sensor.frames(sensor.echoes(tracks, targets[2]), noise, np.random.default_rng(seed))

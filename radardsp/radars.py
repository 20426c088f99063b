"""The settings of a radar, in SI units. ``None`` stands for a setting that is not known."""

from dataclasses import dataclass, fields
from numbers import Real

# Wide enough for any radar that watches people, narrow enough to catch GHz or us typed for Hz or s.
_LIMITS = {
    "carrier_frequency": (1e8, 1e12, "Hz"),
    "start_frequency": (1e8, 1e12, "Hz"),
    "slope": (1e8, 1e16, "Hz/s"),
    "prf": (0.1, 1e6, "Hz"),
    "range_start": (-10.0, 100.0, "m"),
    "chirp_period": (1e-6, 2.0, "s"),
    "frame_period": (1e-5, 5.0, "s"),
}


@dataclass(frozen=True, kw_only=True)
class UWB:
    """An impulse radar, whose frames are real RF or complex baseband.

    Parameters
    ----------
    carrier_frequency
        Centre of the pulse in Hz; for baseband, the frequency it was mixed down with.
    sample_rate
        Rate along range in Hz: bins are ``c / (2 * sample_rate)`` apart.
    prf
        Frames per second.
    range_start
        Range of the first bin in metres.

    Examples
    --------
    >>> UWB(carrier_frequency=4.3e9, sample_rate=16.387e9, prf=240.0).range_start
    0.0
    """

    carrier_frequency: float | None
    sample_rate: float | None
    prf: float | None
    range_start: float | None = 0.0

    def __post_init__(self) -> None:
        _check_limits(self, sample_rate=(5e7, 1e12, "Hz"))


@dataclass(frozen=True, kw_only=True)
class FMCW:
    """A radar of linear up-chirps, whose frames are a real or complex beat signal.

    Parameters
    ----------
    start_frequency
        Transmitted frequency at the first ADC sample, in Hz.
    slope
        Sweep rate in Hz/s.
    sample_rate
        ADC rate in Hz.
    chirp_period
        Seconds between two chirps of the same transmitter.
    frame_period
        Seconds between the starts of two bursts. Continuous chirps have none.

    Examples
    --------
    >>> FMCW(start_frequency=60e9, slope=60e12, sample_rate=5e6, chirp_period=2e-4).frame_period
    """

    start_frequency: float | None
    slope: float | None
    sample_rate: float | None
    chirp_period: float | None
    frame_period: float | None = None

    def __post_init__(self) -> None:
        _check_limits(self, sample_rate=(1e3, 1e10, "Hz"))


KINDS = {"uwb": UWB, "fmcw": FMCW}
Radar = UWB | FMCW


def _check_limits(radar: Radar, **own_limits: tuple[float, float, str]) -> None:
    limits = _LIMITS | own_limits
    for field in fields(radar):
        value = getattr(radar, field.name)
        low, high, unit = limits[field.name]
        if value is not None and not (isinstance(value, Real) and low <= float(value) <= high):
            raise ValueError(
                f"{field.name} is {value!r}, but must be a number of {unit} "
                f"from {low:g} to {high:g}"
            )

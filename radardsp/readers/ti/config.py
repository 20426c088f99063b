"""What a TI device was told to do, whichever kind of side file says so."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isfinite

_MOST_CHIRPS = 512  # the device's table of chirp definitions


@dataclass(frozen=True)
class Profile:
    """One kind of chirp, in SI units. A log may leave the band, and so the first two, unknown."""

    start: float | None
    slope: float | None
    idle: float
    adc_start: float
    ramp_end: float
    samples: int
    sample_rate: float


@dataclass(frozen=True)
class Chirps:
    """The definition of chirps ``first`` to ``last``. ``varied`` if it departs from its profile."""

    first: int
    last: int
    profile: int
    varied: bool
    tx_mask: int


@dataclass(frozen=True)
class Config:
    profile: Profile
    tx_masks: tuple[int, ...]  # of one loop, in firing order
    loops: int
    frames: int  # 0 if endless
    frame_period: float
    rx_mask: int
    depth: int  # 0, 1, 2 for 12, 14, 16 bits
    adc_format: int  # 0 real; 1, 2 complex
    iq_swap: int
    by_receiver: int  # 1: a block for each receiver; 0: receivers interleaved
    lanes: int | None = None

    def __post_init__(self) -> None:
        profile = self.profile
        limits = {
            "the number of samples": (profile.samples, 2, 2**16),
            "the number of loops": (self.loops, 1, 2**16),
            "the number of frames": (self.frames, 0, 2**32),
            "the RX mask": (self.rx_mask, 1, 15),
            "the ADC depth code": (self.depth, 0, 2),
            "the ADC format code": (self.adc_format, 0, 2),
            "the IQ swap flag": (self.iq_swap, 0, 1),
            "the interleave flag": (self.by_receiver, 0, 1),
            "the idle time in us": (profile.idle * 1e6, 0, 1e5),
            "the ADC start time in us": (profile.adc_start * 1e6, 0, 1e5),
            "the ramp end time in us": (profile.ramp_end * 1e6, 1, 1e5),
            "the sample rate in ksps": (profile.sample_rate / 1e3, 100, 1e5),
            "the frame period in ms": (self.frame_period * 1e3, 0.01, 5e3),
        }
        if profile.start is not None and profile.slope is not None:
            limits["the start frequency in GHz"] = (profile.start / 1e9, 20, 150)
            limits["the slope in MHz/us"] = (profile.slope / 1e12, 0.01, 1e3)
        for name, (value, low, high) in limits.items():
            if not low <= value <= high:
                raise ValueError(f"{name} is {value:g}, but must be from {low:g} to {high:g}")
        window = profile.adc_start + profile.samples / profile.sample_rate
        if window > profile.ramp_end * (1 + 1e-3):
            raise ValueError(
                f"the sampling window ends at {window * 1e6:g} us (ADC start time, then "
                f"{profile.samples} samples at sample_rate {profile.sample_rate:g} Hz), after the "
                f"ramp end time of {profile.ramp_end * 1e6:g} us"
            )

    @property
    def bits(self) -> int:
        return 12 + 2 * self.depth

    @property
    def receivers(self) -> list[int]:
        return [rx for rx in range(4) if self.rx_mask >> rx & 1]

    @property
    def slots(self) -> tuple[int, ...]:
        """The shortest pattern of TX masks that repeats; chirps that fire alike are not TDM."""
        masks = self.tx_masks
        return next(
            masks[:n] for n in range(1, len(masks) + 1) if masks[:n] * (len(masks) // n) == masks
        )

    @property
    def chirps(self) -> int:
        """How many times a frame fires each slot."""
        return self.loops * len(self.tx_masks) // len(self.slots)


def one_loop(
    profiles: Mapping[int, Profile], definitions: Sequence[Chirps], first: int, last: int
) -> tuple[Profile, tuple[int, ...]]:
    """Return the profile and TX masks of chirps ``first`` to ``last``, each as last defined."""
    if not 0 <= first <= last < _MOST_CHIRPS:
        raise ValueError(
            f"the frame runs from chirp {first} to {last}, but chirps are numbered upwards from "
            f"0 to {_MOST_CHIRPS - 1}"
        )
    chirps = []
    for index in range(first, last + 1):
        found = next((c for c in reversed(definitions) if c.first <= index <= c.last), None)
        if found is None:
            raise ValueError(f"the frame uses chirp {index}, which is not defined")
        if found.profile not in profiles:
            raise ValueError(f"chirp {index} uses profile {found.profile}, which is not defined")
        if not 0 <= found.tx_mask < 16:
            raise ValueError(
                f"the TX mask of chirp {index} is {found.tx_mask}, but must be 0 to 15"
            )
        chirps.append(found)
    used = {profiles[chirp.profile] for chirp in chirps}
    if len(used) > 1 or any(chirp.varied for chirp in chirps):
        raise ValueError(
            "the chirps of a frame differ in profile, frequency, slope or timing, so they have no "
            "common axes; only frames of like chirps can be read"
        )
    return used.pop(), tuple(chirp.tx_mask for chirp in chirps)


def whole(value: float) -> int:
    if not isfinite(value) or value != int(value):
        raise ValueError(f"{value:g} stands where a whole number belongs")
    return int(value)

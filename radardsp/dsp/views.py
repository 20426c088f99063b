"""The three views of a recording: range-time, Doppler-time and range-Doppler."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import xarray as xr

from .blocks import undamaged
from .power import burst_maps, continuous_maps, range_time_map
from .profiles import Clutter, Profiles
from .ranging import Gate
from .slow_time import Windows, default_length, plan_windows, pulses_in

ChainName = Literal["sercnet", "mdscnet"] | None


@dataclass(frozen=True)
class _Chain:
    """What a named chain changes. The papers count windows in pulses, whatever the pulse rate."""

    clutter: Literal["auto", "mti"] | None = "auto"
    window: int | None = None
    hop: int | None = None
    whole_recording_fft: bool = False


_CHAINS = {
    None: _Chain(),
    "sercnet": _Chain("mti", window=128, hop=128 - 110, whole_recording_fft=True),
    "mdscnet": _Chain(None),
}


def maps(
    raw: xr.DataArray,
    *,
    clutter: Clutter = "auto",
    gate: Gate = None,
    window: float | None = None,
    hop: float | None = None,
    chain: ChainName = None,
) -> dict[str, xr.DataArray]:
    """Return ``range_time``, ``doppler_time`` and ``range_doppler`` from one pass over the data.

    ``raw`` is raw frames or range profiles. The maps are linear power, summed over the antennas
    (``tx``, ``rx``); any other dimension is kept. Approaching is negative velocity.

    Parameters
    ----------
    clutter
        ``"highpass"`` removes what has been still for about a second, ``"mean"`` what is still
        throughout the recording or burst, and ``"mti"`` is the three-pulse canceller. A recording
        of the empty room is subtracted, which keeps a still person; ``None`` keeps everything.
        ``"auto"`` is the high-pass for continuous pulses and the mean for bursts.
    gate
        ``(near, far)`` in metres. Other ranges are left out of every map.
    window, hop
        Length and step of the Doppler windows, in seconds. By default 0.2 s, over which a limb's
        speed is nearly steady, but from 16 to 1,024 pulses; and a quarter of that. A burst is its
        own window.
    chain
        ``"sercnet"``: the canceller, windows of 128 pulses that overlap by 110, and range-Doppler
        from one FFT over the whole recording. ``"mdscnet"``: no clutter removal, so that a still
        body stays in. Other arguments override the chain's.

    Examples
    --------
    >>> import numpy as np, radardsp as rd
    >>> radar = rd.UWB(carrier_frequency=7.5e9, sample_rate=3e9, prf=200.0)
    >>> track = 2.0 - 0.5 * np.arange(200)[:, None] / 200  # approaching at 0.5 m/s
    >>> echo = np.exp(-(((0.05 * np.arange(60) - track) / 0.1) ** 2) - 4j * np.pi * track / 0.04)
    >>> maps = rd.maps(rd.from_array(echo, radar, dims=("time", "range")))
    >>> round(float(maps["doppler_time"].sum("time").idxmax()), 1)
    -0.5
    """
    names = "range_time", "doppler_time", "range_doppler"
    return _compute(raw, names, clutter, gate, window, hop, chain)


def range_time(
    raw: xr.DataArray, *, clutter: Clutter = "auto", gate: Gate = None, chain: ChainName = None
) -> xr.DataArray:
    """Return power against range for each pulse, or each burst. The arguments are those of `maps`.

    Examples
    --------
    >>> import numpy as np, radardsp as rd
    >>> radar = rd.UWB(carrier_frequency=7.5e9, sample_rate=3e9, prf=200.0)
    >>> raw = rd.from_array(np.full((100, 60), 1j), radar, dims=("time", "range"))
    >>> dict(rd.range_time(raw, gate=(0.98, 2.0)).sizes)
    {'range': 21, 'time': 100}
    """
    return _compute(raw, ["range_time"], clutter, gate, None, None, chain)["range_time"]


def doppler_time(
    raw: xr.DataArray,
    *,
    clutter: Clutter = "auto",
    gate: Gate = None,
    window: float | None = None,
    hop: float | None = None,
    chain: ChainName = None,
) -> xr.DataArray:
    """Return the micro-Doppler spectrogram: each range bin's STFT, with the powers summed.

    The arguments are those of `maps`.

    Examples
    --------
    >>> import numpy as np, radardsp as rd
    >>> radar = rd.UWB(carrier_frequency=7.5e9, sample_rate=3e9, prf=200.0)
    >>> raw = rd.from_array(np.full((400, 60), 1j), radar, dims=("time", "range"))
    >>> rd.doppler_time(raw, window=1.0, hop=0.5).time.values
    array([0.5, 1. , 1.5])
    """
    return _compute(raw, ["doppler_time"], clutter, gate, window, hop, chain)["doppler_time"]


def range_doppler(
    raw: xr.DataArray,
    *,
    clutter: Clutter = "auto",
    gate: Gate = None,
    window: float | None = None,
    hop: float | None = None,
    chain: ChainName = None,
) -> xr.DataArray:
    """Return power against range and velocity: for each burst, or averaged over the windows.

    The arguments are those of `maps`.

    Examples
    --------
    >>> import numpy as np, radardsp as rd
    >>> radar = rd.FMCW(start_frequency=60e9, slope=60e12, sample_rate=5e6, chirp_period=2e-4)
    >>> dims = "frame", "chirp", "rx", "fast_time"
    >>> raw = rd.from_array(np.ones((3, 32, 4, 64)), radar, dims=dims)
    >>> dict(rd.range_doppler(raw).sizes)
    {'range': 32, 'velocity': 32, 'frame': 3}
    """
    return _compute(raw, ["range_doppler"], clutter, gate, window, hop, chain)["range_doppler"]


def _compute(
    raw: xr.DataArray,
    names: Collection[str],
    clutter: Clutter,
    gate: Gate,
    window: float | None,
    hop: float | None,
    chain_name: ChainName,
) -> dict[str, xr.DataArray]:
    if chain_name not in _CHAINS:
        raise ValueError(f"chain is {chain_name!r}, but must be 'sercnet', 'mdscnet' or None")
    chain = _CHAINS[chain_name]
    automatic = isinstance(clutter, str) and clutter == "auto"
    profiles = Profiles(undamaged(raw), chain.clutter if automatic else clutter, gate)
    if profiles.blocks.bursts:
        if window is not None or hop is not None:
            raise ValueError("window and hop are for continuous pulses; a burst is its own window")
        return burst_maps(profiles, names)
    if list(names) == ["range_time"]:
        return {"range_time": range_time_map(profiles)}
    windows = stft_windows(profiles, window, hop, chain)
    return continuous_maps(profiles, names, windows, whole=chain.whole_recording_fft)


def stft_windows(
    profiles: Profiles, window: float | None, hop: float | None, chain: _Chain = _CHAINS[None]
) -> Windows:
    step, slots = profiles.timing.step, profiles.of_rows(profiles.timing.slots)
    if window is None:
        length = min(chain.window or default_length(step), int(slots[-1] - slots[0]) + 1)
    else:
        length = pulses_in(window, step, "window", fewest=2)
    stride = chain.hop or max(1, length // 4) if hop is None else pulses_in(hop, step, "hop", 1)
    return plan_windows(slots, length, stride)

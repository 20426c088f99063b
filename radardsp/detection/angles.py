"""Power against range and angle, for radars with several antennas."""

from collections.abc import Callable
from numbers import Real
from typing import Literal, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..antennas import Antennas
from ..dsp.blocks import Series, undamaged
from ..dsp.labels import axis, labelled
from ..dsp.power import range_axes, segments
from ..dsp.profiles import Clutter, Profiles
from ..dsp.ranging import Gate, hann
from ..dsp.tasks import Output, edges, run
from ..dsp.views import stft_windows
from . import covariance
from .steering import ANGLES, Beams, VirtualArray, virtual_array

_LOBE = np.arange(-2, 3)  # the bins of a Hann window's main lobe
_LIKE_A_TARGET = 3  # times the mean over Doppler


def range_angle(
    raw: xr.DataArray,
    *,
    antennas: Antennas | str,
    method: Literal["fft", "capon"] = "fft",
    angles: ArrayLike | None = None,
    clutter: Clutter = None,
    gate: Gate = None,
    loading: float = 0.01,
) -> xr.DataArray:
    """Return power against range and angle in degrees: for each burst, or over the recording.

    Transmitters that take turns are corrected for each Doppler bin's movement in between.
    A lone target of amplitude 1 has a power of 1 at its angle.

    Parameters
    ----------
    antennas
        An `Antennas`, or a board such as ``"IWR6843ISK"``, ``"AWR1843BOOST"`` or ``"BGT60TR13C"``.
    method
        ``"fft"`` is the Fourier transform across the antennas. ``"capon"`` has narrower peaks
        and lower sidelobes, but needs a calibrated board for their heights to be right.
    angles
        By default every degree from -90 to 90. Positive is to the radar's right.
    clutter, gate
        As in `maps`, but nothing is removed unless asked.
    loading
        Noise that Capon's method adds, as a share of each range's power. Less gives sharper
        peaks, which can then fall between two angles.

    Examples
    --------
    >>> import radardsp as rd
    >>> radar = rd.FMCW(start_frequency=60e9, slope=60e12, sample_rate=5e6, chirp_period=2e-4)
    >>> across = np.exp(1j * np.pi * np.arange(4) * np.sin(np.radians(20)))[:, None]
    >>> beat = np.ones((1, 16, 1, 1)) * across * np.exp(1j * np.arange(64))
    >>> raw = rd.from_array(beat, radar, dims=("frame", "chirp", "rx", "fast_time"))
    >>> power = rd.range_angle(raw, antennas=rd.Antennas(rx=[0, 1, 2, 3]))
    >>> float(power.max(["range", "frame"]).idxmax())
    20.0
    """
    if method not in ("fft", "capon"):
        raise ValueError(f"method is {method!r}, but must be 'fft' or 'capon'")
    if not (isinstance(loading, Real) and 1e-6 <= loading <= 1):
        raise ValueError(f"loading is {loading!r}, but must be a share from 1e-6 to 1")
    degrees = ANGLES if angles is None else _checked_angles(angles)
    profiles = Profiles(undamaged(raw), clutter, gate)
    blocks, bins = profiles.blocks, profiles.ranging.bins
    array = virtual_array(blocks, antennas, profiles.timing.step)
    beams, coarse, size = Beams(array.row, degrees), Beams(array.row, ANGLES[::2]), array.row.size
    passes, bursts = Passes.of(profiles), blocks.bursts
    mirrored = bool(np.ptp(array.row + array.row[::-1]) < 1e-3)

    def spectrum(sums: np.ndarray) -> np.ndarray:
        if method == "fft":
            power = beams.power(sums).clip(0)
        else:
            power = _capon(sums, beams, float(loading), mirrored)
        return power.astype(np.float32).reshape(*sums.shape[:-2], -1)

    def work(profiles: Profiles, series: Series, i: int, out: np.ndarray) -> None:
        pulses, starts = passes.read(profiles, series, i)
        each = (_covariance(pulses[s : s + passes.length], array, coarse) for s in starts)
        if bursts:
            for row, sums in zip(out, each, strict=True):
                profiles.check_finite(sums, series, *passes.spans[i])
                row[:] = spectrum(sums)
        else:
            out[0] = sum(each) / passes.windows
            profiles.check_finite(out, series, *passes.spans[i])

    if bursts:
        output = Output(edges(passes.spans), (bins, degrees.size))
        (power,) = run(profiles, work, passes.spans, [output])
    else:
        output = Output(range(len(passes.spans) + 1), (bins, size, size), complex)
        sums = run(profiles, work, passes.spans, [output])[0].sum(axis=-4, keepdims=True)
        if blocks.lazy:
            chunks = (*sums.chunks[:-2], (degrees.size,))
            meta = np.empty(0, np.float32)
            power = sums.map_blocks(spectrum, chunks=chunks, drop_axis=sums.ndim - 1, meta=meta)
        else:
            power = spectrum(sums)
    power, dims = np.moveaxis(power, -3, -1), [*blocks.kept, "range", "angle", "frame"]
    if not (bursts and "frame" in blocks.sizes):
        power, dims = power[..., 0], dims[:-1]
    axes = range_axes(profiles) | {"angle": axis("angle", degrees)}
    return labelled(power, dims, blocks.array, axes, profiles.attrs).rename("range_angle")


class Passes(NamedTuple):
    """The Doppler windows of `range_doppler`, in the parts that tasks take.

    ``read(profiles, series, i)`` gives a part as (pulse, channel, range), and where windows start.
    """

    spans: list[tuple[int, int]]
    length: int
    windows: int
    read: Callable[[Profiles, Series, int], tuple[np.ndarray, np.ndarray]]

    @classmethod
    def of(cls, profiles: Profiles) -> "Passes":
        if profiles.blocks.bursts:
            spans, chirps = profiles.spans(), profiles.chirps

            def bursts(profiles: Profiles, series: Series, i: int) -> tuple[np.ndarray, np.ndarray]:
                block = profiles.read(series, *spans[i])
                return block.reshape(-1, *block.shape[2:]), chirps * np.arange(len(block))

            return cls(spans, chirps, profiles.rows, bursts)
        windows = stft_windows(profiles, None, None)
        parts, slots = segments(profiles, windows), profiles.of_rows(profiles.timing.slots)

        def pulses(profiles: Profiles, series: Series, i: int) -> tuple[np.ndarray, np.ndarray]:
            return parts[i].on_grid(profiles.read(series, *parts[i].read)[:, 0], slots, windows)

        return cls([part.read for part in parts], windows.length, windows.starts.size, pulses)


def _covariance(pulses: np.ndarray, array: VirtualArray, beams: Beams) -> np.ndarray:
    """Return (range, m, m) for the m channels of a row, summed over one window's Doppler bins."""
    length, channels = len(pulses), array.x.size
    taper = hann(length)
    # The chirps of a burst that is too short for Doppler are further looks.
    spectra = covariance.spectra(pulses, taper / np.sqrt(length * taper @ taper))
    looks = spectra.reshape(length, -1, channels, pulses.shape[-1])
    cycles = covariance.cycles(length)
    if np.ptp(array.delay[array.rows]):
        _unfold(looks, spectra, cycles, array, beams)
    return covariance.of_rows(looks, array.corrections(cycles), array.rows)


def _unfold(
    looks: np.ndarray,
    spectra: np.ndarray,
    cycles: np.ndarray,
    array: VirtualArray,
    beams: Beams,
) -> None:
    """Turn the main lobe of each range's strongest mover for the speed that it really has."""
    length = len(cycles)
    peaks, ratios = covariance.peaks(spectra)
    (ranges,) = np.nonzero((ratios > _LIKE_A_TARGET) & (cycles[peaks] != 0))
    if not ranges.size:
        return
    centres = cycles[peaks[ranges]]
    cells = looks[peaks[ranges], 0, :, ranges] * array.corrections(centres)
    whole = array.aliases(cells[:, :, None] * cells[:, None].conj(), centres, beams)
    lobes = centres[:, None] + _LOBE[abs(_LOBE) < length / 2] / length
    rows = covariance.rows_of(lobes, length)
    missed = (lobes + whole[:, None] - cycles[rows])[..., None, None] * array.delay
    looks[rows, :, :, ranges[:, None]] *= np.exp(2j * np.pi * missed)


def _capon(sums: np.ndarray, beams: Beams, loading: float, mirrored: bool) -> np.ndarray:
    size = sums.shape[-1]
    sums = sums.reshape(-1, size, size)
    if mirrored:  # seen backwards as well, two still targets are no longer one coherent echo
        sums = (sums + sums[:, ::-1, ::-1].conj()) / 2
    level = np.einsum("pii->p", sums).real[:, None] / size
    inverse = np.linalg.inv(sums / (level[..., None] + 1e-300) + loading * np.eye(size))
    return level / (size**2 * beams.power(inverse))


def _checked_angles(angles: ArrayLike) -> np.ndarray:
    degrees = np.atleast_1d(angles)
    if (
        degrees.ndim > 1
        or degrees.dtype.kind not in "iuf"
        or not 0 < (abs(degrees) <= 90).sum() == degrees.size
    ):
        raise ValueError(f"angles is {angles!r}, but must list degrees from -90 to 90")
    return degrees.astype(float)

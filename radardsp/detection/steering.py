"""The virtual array of a recording's channels, and the beams that it forms."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import xarray as xr

from ..antennas import Antennas, board
from ..axes import SPEED_OF_LIGHT
from ..dsp.blocks import Blocks
from ..dsp.ranging import carrier
from .covariance import beam_power

ANGLES = np.arange(-90.0, 91.0)
# An alias of the velocity has to explain this share of a cell's power, and this much more of it.
_ALIAS_FIT, _ALIAS_GAIN = 0.9, 0.1


class Beams:
    """Beams that pass a target unchanged, for channels at ``x`` wavelengths along a line.

    Pairs of channels that lie equally far apart share one term.
    """

    def __init__(self, x: np.ndarray, angles: np.ndarray = ANGLES) -> None:
        lags, self._terms = np.unique(np.subtract.outer(x, x).round(9), return_inverse=True)
        # The opposite lags are the conjugates, so only those from zero up are kept, doubled.
        self._terms, lags = self._terms - lags.size // 2, lags[lags.size // 2 :, None]
        phases, weights = (
            2 * np.pi * lags * np.sin(np.radians(angles)),
            (1 + (lags > 0)) / x.size**2,
        )
        self._cosines, self._sines = weights * np.cos(phases), -weights * np.sin(phases)

    def power(self, matrices: np.ndarray) -> np.ndarray:
        """Return ``a^H R a`` for each Hermitian matrix and beam."""
        flat = np.ascontiguousarray(matrices, complex).reshape(-1, *self._terms.shape)
        return beam_power(flat, self._terms, self._cosines, self._sines)


@dataclass(frozen=True)
class VirtualArray:
    """One value for each channel: ``x`` and ``y`` in wavelengths, ``delay`` in pulse periods.

    Azimuth comes from ``rows``, the channels of each of the longest rows at one height. They all
    have one pattern, so a target's elevation cannot bend it.
    """

    x: np.ndarray
    y: np.ndarray
    delay: np.ndarray
    gain: np.ndarray
    rows: np.ndarray

    @property
    def row(self) -> np.ndarray:
        return self.x[self.rows[0]]

    def corrections(self, cycles: np.ndarray) -> np.ndarray:
        """Return what undoes each channel's gain, and a Doppler of ``cycles`` for each pulse."""
        return np.exp(2j * np.pi * np.multiply.outer(cycles, self.delay)) / self.gain

    def of_rows(self, covariance: np.ndarray) -> np.ndarray:
        """Average the covariances within each row, out of those of all channels."""
        return covariance[:, self.rows[:, :, None], self.rows[:, None]].mean(axis=1)

    def aliases(self, covariance: np.ndarray, cycles: np.ndarray, beams: Beams) -> np.ndarray:
        """Return how many whole cycles a pulse each cell's Doppler is beyond the one it shows.

        The wrong number leaves a step in phase between transmitters, which no single beam fits.
        ``covariance`` is corrected for ``cycles`` already.
        """
        if not np.ptp(self.delay[self.rows], axis=1).any():
            return np.zeros(len(cycles))
        ladder = np.array([0, -1, 1, -2, 2])[: np.unique(self.delay).size]
        whole = ladder[:, None] * np.where(cycles < 0, -1, 1)  # the slowest first
        total = np.einsum("pii->p", self.of_rows(covariance)).real / self.rows.shape[1] + 1e-300
        steps = np.exp(2j * np.pi * whole[..., None] * self.delay)
        fits = [beams.power(self.of_rows(turned(covariance, s))).max(axis=1) for s in steps]
        fit = np.array(fits) / total
        best = (fit >= fit.max(axis=0) - 1e-3).argmax(axis=0)
        sure = (fit.max(axis=0) > _ALIAS_FIT) & (fit.max(axis=0) > fit[0] + _ALIAS_GAIN)
        return np.where(sure, whole[best, np.arange(len(best))], 0)


def turned(covariance: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Return the covariance of channels that are multiplied by ``factors``."""
    return covariance * factors[:, :, None] * factors[:, None].conj()


def vertex(before: np.ndarray, peak: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return how far beyond the middle one the top of a parabola through three values lies."""
    bend = 2 * peak - before - after
    return np.divide(after - before, 2 * bend, np.zeros(bend.shape), where=bend > 0).clip(-0.5, 0.5)


def strongest(power: np.ndarray) -> np.ndarray:
    """Return the angle of each row's peak over `ANGLES`, between the steps."""
    best, each = power.argmax(axis=1), np.arange(len(power))
    inner = best.clip(1, ANGLES.size - 2)
    return ANGLES[best] + (best == inner) * vertex(*(power[each, inner + k] for k in (-1, 0, 1)))


def virtual_array(blocks: Blocks, antennas: Antennas | str, pulse_period: float) -> VirtualArray:
    """Place the channels in the order in which ``blocks`` reads them."""
    array, antennas = blocks.array, board(antennas)
    if {"rx", "antenna"} <= {*blocks.antennas}:
        raise ValueError(f"dims is {array.dims}, but angles need only one of 'rx' and 'antenna'")
    tx = _chosen(array, "tx", antennas, "tx")
    rx = _chosen(array, "antenna" if "antenna" in array.dims else "rx", antennas, "rx")
    unit = antennas.spacing * carrier(array) / SPEED_OF_LIGHT if antennas.spacing else 0.5
    places = unit * (antennas.positions("tx")[tx, None] + antennas.positions("rx")[rx])
    delay = np.zeros(len(tx))
    if "tx_delay" in array.coords and len(tx) > 1:
        if array["tx_delay"].dims != ("tx",):
            raise ValueError("tx_delay varies within the array; process each radar separately")
        delay = array["tx_delay"].values / pulse_period
    gain = antennas.channel_gains()[np.ix_(tx, rx)].reshape(-1)
    x, y = places.reshape(-1, 2).T
    rows = _longest_rows(x, y)
    return VirtualArray(x, y, delay.repeat(len(rx)), gain / abs(gain).mean(), rows)


def _chosen(array: xr.DataArray, dim: str, antennas: Antennas, name: str) -> list[int]:
    """Return which of the listed antennas each of the array's is."""
    listed, size = getattr(antennas, name), array.sizes.get(dim, 1)
    if isinstance(listed, Mapping) and dim in array.coords:
        labels, known = array[dim].values.reshape(-1).tolist(), list(listed)
        if {*labels} <= {*known}:
            return [known.index(label) for label in labels]
        if size > 1:
            raise ValueError(f"{dim} is labelled {labels}, but these antennas have {known}")
    if size not in (1, len(listed)):
        labels = f"; say which with raw.assign_coords({dim}=[...]), out of {list(listed)}"
        raise ValueError(
            f"the array has {size} along {dim}, but these antennas have {len(listed)}"
            + labels * isinstance(listed, Mapping)
        )
    return list(range(size))


def _longest_rows(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    heights = y.round(3)
    rows = [np.flatnonzero(heights == height) for height in np.unique(heights)]
    rows = [row[np.argsort(x[row], kind="stable")] for row in rows]
    patterns = [(x[row] - x[row[0]]).round(3).tolist() for row in rows]
    longest = max(patterns, key=lambda pattern: len({*pattern}))
    if longest[-1] == 0:
        raise ValueError(
            f"an angle needs two channels side by side, but none of the {x.size} here are; "
            "the array must keep its tx and rx dimensions"
        )
    return np.array([row for row, found in zip(rows, patterns, strict=True) if found == longest])

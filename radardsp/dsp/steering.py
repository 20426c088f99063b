"""The virtual array of a recording's channels, and the beams that it forms."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import xarray as xr

from ..antennas import Antennas, board
from ..axes import SPEED_OF_LIGHT
from .blocks import Blocks
from .ranging import carrier

ANGLES = np.arange(-90.0, 91.0)
# An alias of the velocity has to explain this share of a cell's power, and this much more of it.
_ALIAS_FIT, _ALIAS_GAIN = 0.9, 0.1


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

    def corrections(self, cycles: np.ndarray) -> np.ndarray:
        """Return what undoes each channel's gain, and a Doppler of ``cycles`` for each pulse."""
        return np.exp(2j * np.pi * np.multiply.outer(cycles, self.delay)) / self.gain

    def beams(self, angles: np.ndarray) -> np.ndarray:
        """Return the matrix for `beam_power`, whose beams pass a target unchanged."""
        x = self.x[self.rows[0]]
        lags = np.subtract.outer(x, x).reshape(-1, 1)
        products = np.exp(-2j * np.pi * lags * np.sin(np.radians(angles))) / x.size**2
        return np.stack([products.real, products.imag], axis=1).reshape(-1, angles.size)

    def of_rows(self, covariance: np.ndarray) -> np.ndarray:
        """Average the covariances within each row, out of those of all channels."""
        return covariance[:, self.rows[:, :, None], self.rows[:, None]].mean(axis=1)

    def aliases(self, covariance: np.ndarray, cycles: np.ndarray, beams: np.ndarray) -> np.ndarray:
        """Return how many whole cycles a pulse each cell's Doppler is beyond the one it shows.

        The wrong number leaves a step in phase between transmitters, which no single beam fits.
        ``covariance`` is corrected for ``cycles`` already.
        """
        turns = np.unique(self.delay[self.rows]).size
        if turns == 1:
            return np.zeros(len(cycles))
        ladder = np.array([0, -1, 1, -2, 2])[: min(turns + (turns > 1), 5)]
        ladder = ladder[: np.unique(self.delay).size]
        whole = ladder[:, None] * np.where(cycles < 0, -1, 1)  # the slowest first
        total = np.einsum("pii->p", self.of_rows(covariance)).real / self.rows.shape[1] + 1e-300
        steps = np.exp(2j * np.pi * whole[..., None] * self.delay)
        fits = [beam_power(self.of_rows(turned(covariance, s)), beams).max(axis=1) for s in steps]
        fit = np.array(fits) / total
        best = (fit >= fit.max(axis=0) - 1e-3).argmax(axis=0)
        sure = (fit.max(axis=0) > _ALIAS_FIT) & (fit.max(axis=0) > fit[0] + _ALIAS_GAIN)
        return np.where(sure, whole[best, np.arange(len(best))], 0)


def turned(covariance: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Return the covariance of channels that are multiplied by ``factors``."""
    return covariance * factors[:, :, None] * factors[:, None].conj()


def beam_power(covariance: np.ndarray, beams: np.ndarray) -> np.ndarray:
    """Return ``a^H R a`` for each matrix and beam, as one real product."""
    flat = np.ascontiguousarray(covariance, complex).reshape(-1, len(beams) // 2)
    return flat.view(float) @ beams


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

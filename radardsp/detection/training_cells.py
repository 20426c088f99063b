"""Which cells a CFAR trains on, and the threshold that then gives a false-alarm probability.

Training cells stand one resolution cell apart, so they are all but independent whatever the
window, and every cell has as many of them, even at an edge. One exact threshold serves the map.
"""

from math import ceil
from typing import NamedTuple

import numpy as np
from scipy import special

from ..dsp.noise import HANN_WIDTH, Looks, hann_correlation


class Side(NamedTuple):
    """Along one axis: ``number`` cells on each side, from ``first`` bins away, ``stride`` apart."""

    number: int
    first: int
    stride: int
    overlap: float  # the summed correlation of a training cell's power with all the others'

    @property
    def span(self) -> int:
        """A cell that would lie beyond an end moves this far, to the outside of the other side."""
        return 2 * (self.first + (self.number - 1) * self.stride) + self.stride

    def cells(self, centres: np.ndarray, size: int) -> np.ndarray:
        """Return each centre's lower cells, itself, and its upper cells."""
        away = self.first + self.stride * np.arange(self.number)
        cells = centres[:, None] + np.r_[-away, 0, away]
        return cells + self.span * (cells < 0) - self.span * (cells >= size)


def side(size: int, width: float, guard: int, train: int) -> Side:
    """Fit up to ``train`` cells a side into an axis whose noise is correlated over ``width``."""
    stride, first = max(1, ceil(0.95 * width)), max(guard + 1, ceil(1.45 * width))
    count = max(0, min(train, (size - 2 * first + stride) // (2 * stride)))
    lags = np.arange(1, count)
    correlation = hann_correlation(lags * stride * HANN_WIDTH / width) ** 2 if width else 0 * lags
    return Side(count, first, stride, 1 + 2 * float(correlation @ (1 - lags / max(count, 1))))


def rank(cells: int, quantile: float) -> int:
    return max(1, round(quantile * cells))


def factor(
    method: str, pfa: float, looks: Looks, cells: int, overlap: float, quantile: float
) -> float:
    """Return what the training cells' statistic, as a power of one cell, is multiplied by.

    A cell of noise is a gamma variable with a mean of 1, shifted to have the right third moment.
    The chance that it beats the statistic is integrated over the cell's own tail probability.
    """
    shape, shift = looks.number / looks.skew**2, 1 - 1 / looks.skew
    independent = cells / overlap

    def below(level: np.ndarray, averaged: float) -> np.ndarray:
        return special.gammainc(shape * averaged, shape * averaged * np.maximum(level, 0))

    def statistic_below(power: np.ndarray) -> np.ndarray:
        level = (power - shift) / (1 - shift)
        if method == "ca":
            return below(level, independent)
        if method == "os":
            order = rank(cells, quantile) / (cells + 1)
            # Being below a level is less correlated than the power itself.
            total = cells / (1 + 0.6 * (overlap - 1)) + 1
            return special.betainc(order * total, (1 - order) * total, below(level, 1))
        half = below(level, independent / 2)
        return half**2 if method == "go" else half * (2 - half)

    tails = special.expit(np.linspace(12, special.logit(pfa * 1e-4), 601))
    powers = (
        shift + (1 - shift) * special.gammainccinv(shape, np.sqrt(tails[1:] * tails[:-1])) / shape
    )
    low, high = -20.0, 80.0
    for _ in range(26):
        middle = (low + high) / 2
        chance = statistic_below(powers / np.exp(middle)) @ -np.diff(tails)
        low, high = (middle, high) if chance > pfa else (low, middle)
    return float(np.exp(high))


def measured_looks(power: np.ndarray, level: np.ndarray, apart: int) -> float:
    """Judge the looks from the median ratio of cells ``apart`` along the last axis.

    Neither targets nor a sloping floor move that median much. ``level`` is the floor's known shape.
    """
    with np.errstate(all="ignore"):
        logs = np.log(power / level)
        ratios = abs(logs[..., apart:] - logs[..., :-apart])
    ratios = ratios[np.isfinite(ratios)]
    looks = np.geomspace(1, 1e5, 600)
    medians = special.logit(special.betaincinv(looks, looks, 0.75))
    return float(looks[abs(medians - np.median(ratios)).argmin()]) if ratios.size else 1.0

"""Kernels that sum the echoes of point scatterers, whose ranges are (pulse, scatterer) arrays.

A scatterer stands still for the length of one pulse or chirp.
"""

import cmath
import math

import numpy as np

from ..runtime import kernel

_PULSE_EXTENT = 5.0  # standard deviations; the envelope is below -108 dB beyond


@kernel
def pulse_echoes(
    bins: np.ndarray,
    amplitudes: np.ndarray,
    width: float,
    turn: float,
    out: np.ndarray,
) -> None:
    """Add ``a * exp(-d**2 / (2 * width**2) + 1j * turn * d)``, with ``d = k - bin``, to each row.

    The result is the analytic RF signal: ``turn`` is the carrier's phase across one bin.
    """
    curve = math.exp(-1 / width**2)
    step = cmath.exp(1j * turn)
    for pulse in range(bins.shape[0]):
        row = out[pulse]
        for scatterer in range(bins.shape[1]):
            centre = bins[pulse, scatterer]
            first = max(0, math.ceil(centre - _PULSE_EXTENT * width))
            last = min(row.size, math.floor(centre + _PULSE_EXTENT * width) + 1)
            if first >= last:
                continue
            d = first - centre
            # Neighbouring samples of a Gaussian differ by a ratio that is itself geometric.
            echo = amplitudes[pulse, scatterer] * cmath.exp(-0.5 * (d / width) ** 2 + 1j * turn * d)
            ratio = math.exp(-(d + 0.5) / width**2) * step
            for k in range(first, last):
                row[k] += echo
                echo *= ratio
                ratio *= curve


@kernel
def beat_tones(
    phases: np.ndarray, turns: np.ndarray, amplitudes: np.ndarray, out: np.ndarray
) -> None:
    """Add ``a * exp(1j * (phase + turn * k))`` to each row."""
    count = phases.shape[1]
    # Separate real arrays let the loop over scatterers vectorise.
    real, imag, cos, sin = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    for chirp in range(phases.shape[0]):
        for s in range(count):
            real[s] = amplitudes[chirp, s] * math.cos(phases[chirp, s])
            imag[s] = amplitudes[chirp, s] * math.sin(phases[chirp, s])
            cos[s] = math.cos(turns[chirp, s])
            sin[s] = math.sin(turns[chirp, s])
        for k in range(out.shape[1]):
            sum_real = sum_imag = 0.0
            for s in range(count):
                x, y = real[s], imag[s]
                sum_real += x
                sum_imag += y
                real[s] = x * cos[s] - y * sin[s]
                imag[s] = x * sin[s] + y * cos[s]
            out[chirp, k] += complex(sum_real, sum_imag)

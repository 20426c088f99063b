"""The loops behind angles: every channel's Doppler spectrum, and the channels' covariances."""

import numpy as np
import scipy.fft

from ..dsp import kernels
from ..runtime import kernel


def spectra(pulses: np.ndarray, taper: np.ndarray) -> np.ndarray:
    """Return the Doppler spectra of (pulse, channel, range), with the rows of `cycles`."""
    tapered = (pulses.view(np.float32) * taper.astype(np.float32)[:, None, None]).view(np.complex64)
    return scipy.fft.ifft(tapered, axis=0, norm="forward", overwrite_x=True)


def cycles(length: int) -> np.ndarray:
    """Return each row's Doppler in cycles a pulse, which is positive if the target recedes."""
    return np.fft.fftfreq(length)


def rows_of(cycles: np.ndarray, length: int) -> np.ndarray:
    return np.rint(cycles * length).astype(int) % length


def peaks(spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each range's strongest row, and how many times the mean its power is."""
    power = np.empty((len(spectra), spectra.shape[-1]), np.float32)
    kernels.pulse_power(spectra, power)
    with np.errstate(invalid="ignore"):
        return power.argmax(axis=0), power.max(axis=0) / power.mean(axis=0)


def of_rows(looks: np.ndarray, corrections: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return (range, m, m) from (speed, look, channel, range), as a mean over looks and rows."""
    size = rows.shape[1]
    sums = np.zeros((size, size, 2, looks.shape[-1]), np.float32)
    _add_products(looks, corrections.astype(np.complex64), rows, sums)
    out = np.empty((looks.shape[-1], size, size), complex)
    _hermitian(sums, 1 / (len(rows) * looks.shape[1]), out)
    return out


@kernel
def _add_products(
    looks: np.ndarray, corrections: np.ndarray, rows: np.ndarray, sums: np.ndarray
) -> None:
    speeds, count, _, bins = looks.shape
    size, parts = rows.shape[1], looks.view(np.float32)
    row = np.empty((size, 2, bins), np.float32)
    for speed in range(speeds):
        for look in range(count):
            for channels in rows:
                for i in range(size):
                    turn, source = corrections[speed, channels[i]], parts[speed, look, channels[i]]
                    for k in range(bins):
                        re, im = source[2 * k], source[2 * k + 1]
                        row[i, 0, k] = re * turn.real - im * turn.imag
                        row[i, 1, k] = re * turn.imag + im * turn.real
                for i in range(size):
                    for j in range(i + 1):
                        for k in range(bins):
                            a, b, c, d = row[i, 0, k], row[i, 1, k], row[j, 0, k], row[j, 1, k]
                            sums[i, j, 0, k] += a * c + b * d
                            sums[i, j, 1, k] += b * c - a * d


@kernel
def _hermitian(sums: np.ndarray, scale: float, out: np.ndarray) -> None:
    for k in range(len(out)):
        for i in range(len(sums)):
            for j in range(i + 1):
                out[k, i, j] = complex(sums[i, j, 0, k], sums[i, j, 1, k]) * scale
                out[k, j, i] = out[k, i, j].conjugate()


@kernel
def beam_power(
    matrices: np.ndarray, terms: np.ndarray, cosines: np.ndarray, sines: np.ndarray
) -> np.ndarray:
    """Sum the entries of each term, and weight their real and imaginary parts for each beam."""
    out = np.zeros((len(matrices), cosines.shape[1]))
    sums = np.empty(len(cosines), np.complex128)
    for n in range(len(matrices)):
        sums[:] = 0
        for i, j in np.ndindex(terms.shape):
            if terms[i, j] >= 0:
                sums[terms[i, j]] += matrices[n, i, j]
        for term in range(len(sums)):
            real, imag = sums[term].real, sums[term].imag
            for k in range(out.shape[1]):
                out[n, k] += real * cosines[term, k] + imag * sines[term, k]
    return out


@kernel
def at_cells(
    pulses: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    columns: np.ndarray,
    out: np.ndarray,
) -> None:
    """Sum, over each cell's ``starts``, the covariance of ``weights @ pulses`` in its column."""
    channels = out.shape[1]
    values = np.empty(pulses.shape[1], np.complex128)
    for cell in range(len(columns)):
        out[cell] = 0
        for start in starts[cell]:
            values[:] = 0
            for pulse in range(weights.shape[1]):
                for k in range(len(values)):
                    values[k] += weights[cell, pulse] * pulses[start + pulse, k, columns[cell]]
            for first in range(0, len(values), channels):
                for i in range(channels):
                    for j in range(channels):
                        out[cell, i, j] += values[first + i] * values[first + j].conjugate()

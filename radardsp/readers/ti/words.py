"""From the card's 16-bit words to samples."""

from dataclasses import dataclass

import numpy as np

from ...runtime import kernel
from ...simd import LANES, address, load_signed, shuffle, store
from .config import Config

_i_first = shuffle(four + lane for four in range(0, LANES, 4) for lane in (0, 2, 1, 3))
_q_first = shuffle(four + lane for four in range(0, LANES, 4) for lane in (2, 0, 3, 1))


@dataclass(frozen=True)
class Layout:
    """How one chirp's words are arranged.

    ``places`` is None for a block of words for each receiver. With receivers interleaved, it holds
    each one's place among the ``stride`` words of a sample: of its I and its Q, if complex.
    """

    receivers: int
    samples: int
    is_complex: bool
    bits: int
    iq_swap: bool
    stride: int
    places: np.ndarray | None = None

    @property
    def chirp_bytes(self) -> int:
        return 2 * self.stride * self.samples

    def decode(self, data: np.ndarray) -> np.ndarray:
        """Return the whole chirps in these bytes as (chirp, rx, sample)."""
        chirps = data.size // self.chirp_bytes
        words = data[: chirps * self.chirp_bytes].view("<i2")
        dtype = np.complex64 if self.is_complex else np.float32
        out = np.empty((chirps, self.receivers, self.samples), dtype)
        parts, unused = out.view(np.float32), 16 - self.bits
        if self.places is not None:
            places = self.places[:, ::-1].copy() if self.iq_swap else self.places
            _interleaved(words.reshape(chirps, self.samples, self.stride), places, unused, parts)
        elif self.is_complex:
            _pairs(words, self.iq_swap, unused, parts.reshape(-1))
        else:
            parts.reshape(-1)[:] = words << unused >> unused
        return out


def layout(config: Config, head: np.ndarray, iq_swap: bool) -> Layout:
    """Work out the layout. Only the first words tell whether unused lanes were stored as zeros."""
    receivers, parts = len(config.receivers), 2 if config.adc_format else 1
    common = receivers, config.profile.samples, parts == 2, config.bits, iq_swap
    if config.by_receiver:
        if config.lanes not in (None, 2):
            raise ValueError(
                f"a block for each receiver can be read from 2 lanes, not {config.lanes}"
            )
        if parts == 2 and receivers * config.profile.samples % 2:
            raise ValueError("two lanes carry samples in pairs, but a chirp has an odd number")
        return Layout(*common, stride=parts * receivers)
    busy = np.flatnonzero(head[: head.size // 8 * 8].view("<i2").reshape(-1, 4).any(axis=0))
    if receivers < 4 and busy.size <= receivers:
        in_place = set(busy.tolist()) <= set(config.receivers)
        lanes = (
            config.receivers if in_place else busy if busy.size == receivers else range(receivers)
        )
        width, firsts, stride = 4, np.array(lanes), 4 * parts
    else:
        width = 2 if config.lanes == 2 and receivers == 4 else receivers
        group, lane = np.divmod(np.arange(receivers), width)
        firsts, stride = group * width * parts + lane, receivers * parts
    places = (firsts[:, None] + width * np.arange(parts)).astype(np.uint64)
    return Layout(*common, stride=stride, places=places)


@kernel
def _signed(word: np.int16, unused: int) -> np.float32:
    """Extend the sign of a 12- or 14-bit word, which the card does not."""
    shift = np.int32(unused & 15)
    return np.float32(np.int32(np.int16(np.int32(word) << shift) >> shift))


@kernel
def _pairs(words: np.ndarray, swap: bool, unused: int, out: np.ndarray) -> None:
    """I0 I1 Q0 Q1, or Q0 Q1 I0 I1 if swapped, to I0 Q0 I1 Q1."""
    vectors = len(words) // LANES
    for k in range(vectors):
        values = load_signed(address(words), k * LANES, unused)
        values = _q_first(values, values) if swap else _i_first(values, values)
        store(address(out), k * LANES, values)
    for k in range(vectors * LANES // 4, len(words) // 4):
        a, b, c, d = words[4 * k], words[4 * k + 1], words[4 * k + 2], words[4 * k + 3]
        if swap:
            a, b, c, d = c, d, a, b
        out[4 * k], out[4 * k + 1] = _signed(a, unused), _signed(c, unused)
        out[4 * k + 2], out[4 * k + 3] = _signed(b, unused), _signed(d, unused)


@kernel
def _interleaved(words: np.ndarray, places: np.ndarray, unused: int, out: np.ndarray) -> None:
    chirps, samples, _ = words.shape
    for chirp in range(chirps):
        for rx in range(len(places)):
            i, q = places[rx, 0], places[rx, -1]
            if places.shape[1] == 1:
                for k in range(samples):
                    out[chirp, rx, k] = _signed(words[chirp, k, i], unused)
            else:
                for k in range(samples):
                    out[chirp, rx, 2 * k] = _signed(words[chirp, k, i], unused)
                    out[chirp, rx, 2 * k + 1] = _signed(words[chirp, k, q], unused)

"""A capture has no header, so its first samples and its size must show what it is."""

import struct

import numpy as np

from .config import Config
from .stream import PAYLOAD

_SIGNATURES = {
    b"\xdc\x0a\xdc\x0a": "an LVDS stream with header blocks; turn the header off in lvdsStreamCfg",
    b"\xdc\x0a\xda\x0c": "an LVDS stream with header blocks; turn the header off in lvdsStreamCfg",
    b"\x93NUMPY": "a NumPy .npy file, such as an Infineon recording",
    b"MATLAB ": "a MATLAB .mat file",
    b"\x89HDF": "an HDF5 or netCDF file",
    b"PK\x03\x04": "a zip or .npz archive",
    b"\xd3\xc2\xb1\xa0": "a XeThru recording's meta file",
}
_UART = bytes([2, 1, 4, 3, 6, 5, 8, 7])
_PRINTABLE = bytes([9, 10, 13, *range(32, 127)])


def refuse_foreign(head: np.ndarray) -> None:
    """Say what the file is, if it is not plain ADC words."""
    if kind := _foreign(head.tobytes()):
        raise ValueError(f"it is not a raw DCA1000 ADC capture, but {kind}")
    words = head[: head.size // 32 * 32].view("<i2").reshape(-1, 16)
    if len(words) >= 8 and 8 <= (words == -1).all(axis=0).sum() < 16:
        raise ValueError(
            "half of its words are -1: a lane mismatch, from a 2-lane chip captured in 4-lane "
            "mode; set the DCA1000 to 2 lanes (lvdsMode 2) and capture again"
        )


def _foreign(head: bytes) -> str | None:
    if not head:
        return "an empty file"
    for signature, kind in _SIGNATURES.items():
        if head.startswith(signature):
            return kind
    if _UART in head:
        return "the demo's UART output, which holds detections and no samples"
    if len(head) >= 64 and not head[3:1024].translate(None, _PRINTABLE):
        return "text, such as a PulsON, Ancortek or SC1220 log"
    return "a XeThru recording" if len(head) >= 24 and _is_xethru(head) else None


def _is_xethru(head: bytes) -> bool:
    bin_length, _, carrier = struct.unpack_from("<3f", head, 8)
    bins = struct.unpack_from("<I", head, 4)[0]
    if 0 < bins < 4096 and 1e-3 < bin_length < 1 and 1e9 < carrier < 2e10:
        return True
    kind, counter, length = struct.unpack_from("<3I", head)
    following = struct.pack("<3I", kind, (counter + 1) % 2**32, length)
    return length > 8 and head.startswith(following, 12 + 4 * length)


def check_depth(head: np.ndarray, bits: int) -> None:
    words = head[: head.size // 2 * 2].view("<i2")
    if words.size and not -(2 ** (bits - 1)) <= int(words.min()) <= int(words.max()) < 2**bits:
        raise ValueError(
            f"the configuration says {bits}-bit samples, but the words run from {words.min()} "
            f"to {words.max()}"
        )


def check_size(size: int, frame_bytes: int, frames: int, config: Config) -> None:
    """A last frame may be cut short. Any other difference could be another configuration's."""
    expected = max(frames, 1) * frame_bytes
    if size < frame_bytes or (
        frames and not expected - frame_bytes <= size < expected + min(PAYLOAD, frame_bytes)
    ):
        stopped = size > frame_bytes
        raise ValueError(
            f"the configuration does not fit the capture: expected {expected} bytes "
            f"({max(frames, 1)} frame(s) of {config.loops * len(config.tx_masks)} chirps, "
            f"{len(config.receivers)} RX and {config.profile.samples} samples), but found {size}"
            + "; if only the number of frames differs, give frames=0"
            * stopped
        )


def other_period(stream: np.ndarray, expected: int) -> int | None:
    """Return the lag at which the samples repeat, if they clearly do so but not at ``expected``."""
    lags = stream.size // 2
    if not 16 < expected < lags:
        return None
    spectrum = np.abs(np.fft.fft(stream - stream.mean(), 2 * stream.size)) ** 2
    if np.isrealobj(stream):
        spectrum[stream.size :] = 0  # so that a Doppler shift turns the correlation, not shrinks it
    likeness = np.abs(np.fft.ifft(spectrum)[:lags]) / (stream.size - np.arange(lags))
    best = 16 + int(likeness[16:].argmax())
    clear = likeness[best] > 0.7 * likeness[0] and likeness[expected] < 0.7 * likeness[best]
    return best if clear else None


def mirrored_shares(chirps: np.ndarray) -> tuple[float, float]:
    """Return the shares of the power in the far half and the far quarter of the range bins.

    Swapping I and Q moves the near echoes, which are the strong ones, to the far end.
    """
    samples = chirps.shape[-1]
    centred = (chirps - chirps.mean(axis=-1, keepdims=True)).reshape(-1, samples)
    power = (np.abs(np.fft.fft(centred * np.hanning(samples))) ** 2).sum(axis=0)
    total = power.sum() or 1.0
    return power[samples // 2 + 1 :].sum() / total, power[3 * samples // 4 :].sum() / total

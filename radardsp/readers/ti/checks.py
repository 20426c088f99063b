"""A capture has no header, so its first samples and its size must show what it is."""

import numpy as np

from .. import xethru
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
    if kind := identify(head.tobytes()):
        raise ValueError(f"it is not a raw DCA1000 ADC capture, but {kind}")
    words = head[: head.size // 32 * 32].view("<i2").reshape(-1, 16)
    if len(words) >= 8 and 8 <= (words == -1).all(axis=0).sum() < 16:
        raise ValueError(
            "half of its words are -1: a lane mismatch, from a 2-lane chip captured in 4-lane "
            "mode; set the DCA1000 to 2 lanes (lvdsMode 2) and capture again"
        )


def identify(head: bytes) -> str | None:
    """Name the kinds of file that get taken for a capture."""
    if not head:
        return "an empty file"
    for signature, kind in _SIGNATURES.items():
        if head.startswith(signature):
            return kind
    if _UART in head:
        return "the demo's UART output, which holds detections and no samples"
    if len(head) >= 64 and not head[3:1024].translate(None, _PRINTABLE):
        return "text, such as a PulsON, Ancortek or SC1220 log"
    return "a XeThru recording" if xethru.kind_in(head) else None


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

"""Ancortek's text files, as in the Glasgow data set: four header lines, then a sample a line."""

import re
from pathlib import Path

import numpy as np
import xarray as xr

from .numbers import line_number, read_complex_lines, read_log
from .recording import Recording, short_tail

NAME = "Ancortek text"
_REAL = rb"\+?\d+\.?\d*(?:[eE][-+]?\d+)?"
_LINE = rb'[\s",;]*?(' + _REAL + rb')(?:[-+]0\.?0*[ij])?[ \t",;]*[\r\n]'
_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?" + 4 * _LINE)


def matches(head: bytes) -> bool:
    """Tell whether a file starts with four lines of one number each, then a complex sample."""
    header = _HEADER.match(head)
    return bool(header and (float(header[1]) >= 1e8 or re.search(rb"\d[ij]", head)))


def parse(path: Path) -> Recording:
    """Return the whole sweeps in a file."""
    text = read_log(path)
    header = _HEADER.match(text)
    assert header, "only files that match come here"
    carrier, sweep_ms, points, bandwidth = map(float, header.groups())
    if not (sweep_ms > 0 and bandwidth > 0 and points.is_integer() and 2 <= points <= len(text)):
        raise ValueError(
            f"the header gives sweeps of {sweep_ms:g} ms, {points:g} samples and {bandwidth:g} Hz, "
            f"which is no FMCW recording of {len(text):,} bytes"
        )
    samples, per_sweep = _samples(text, header.end()), int(points)
    sweeps, rest = divmod(len(samples), per_sweep)
    if not sweeps:
        raise ValueError(f"a sweep has {per_sweep} samples, but the file holds only {rest}")
    period = sweep_ms / 1e3
    return Recording(
        NAME,
        "fmcw",
        xr.Variable(("time", "fast_time"), samples[: sweeps * per_sweep].reshape(sweeps, -1)),
        stated={
            "start_frequency": carrier - bandwidth / 2,
            "slope": bandwidth / period,
            "sample_rate": points / period,
            "chirp_period": period,
        },
        losses=short_tail(rest, per_sweep, "samples"),
    )


def _samples(text: bytes, start: int) -> np.ndarray:
    # A last line with no line end is whole only if it reaches its "i".
    stop = len(text)
    if not text.endswith((b"i", b"j", b"\n", b"\r")):
        stop = max(text.rfind(b"\n"), text.rfind(b"i\r") + 1, start)
    body = np.frombuffer(text, np.uint8)[start:stop]
    samples = np.empty(len(body) // 2 + 1, np.complex64)  # pages never written cost nothing
    count, end = read_complex_lines(body, samples)
    if end < len(body):
        line = text[start + end : start + end + 40].splitlines()[0].decode(errors="replace")
        raise ValueError(
            f"line {line_number(text, start + end)} is {line!r}, but must be a sample such as 12-7i"
        )
    samples.resize(count, refcheck=False)
    if not np.isfinite(samples.view(np.float32)).all():
        raise ValueError(f"sample {np.isfinite(samples).argmin() + 1} is not finite")
    return samples if b"i" in text or samples.imag.any() else samples.real.copy()

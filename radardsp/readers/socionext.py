"""Serial logs of a Socionext SC1220: settings as ``key: value``, then blocks of ``I,Q`` lines."""

import re
from pathlib import Path

import numpy as np
import xarray as xr

from ..axes import coordinate
from .clocks import slots_from
from .numbers import line_number, read_log
from .recording import Recording

NAME = "SC1220 serial log"
CENTRE_FREQUENCY = 60.5e9  # the middle of the 57 to 64 GHz band; the log does not hold it
_KEYS = (
    "Rx channel",
    "Chirp number",
    "Chirp points",
    "Bandwidth_MHz",
    "Chirp time_us",
    "FS_IQ_KHz",
)
_VALUE = re.compile(rb":[ \t]*(\S*)")
_INTERVAL = re.compile(rb"Frame Interval=(\d{1,9})ms")
_BLOCK = re.compile(rb"RX(\d)=*\s((?:\s*+-?\d{1,9} *, *-?\d{1,9}(?=\s))*+)")
_START, _END = b"IQ_DATA_START", b"IQ_DATA_END"
_LONGEST_PERIOD = 5.0  # seconds; slower frames were triggered by hand


def matches(head: bytes) -> bool:
    """Tell whether a file starts like one of these logs."""
    return _START in head or b"FS_IQ_KHz" in head


def parse(path: Path) -> Recording:
    """Return the whole frames in a log."""
    text = read_log(path)
    # Every frame is printed after its own settings, and ends with a marker.
    *parts, tail = text.split(_END)
    if not parts:
        raise ValueError("it holds no whole frame between IQ_DATA_START and IQ_DATA_END")
    mask, chirps, points, bandwidth, ramp, sample_rate = _settings(text[: len(text) - len(tail)])
    receivers = [bit + 1 for bit in range(4) if int(mask) >> bit & 1]
    frames = [_frame(part, receivers, int(chirps), int(points)) for part in parts]
    whole = np.array([frame is not None for frame in frames])
    if not whole.any():
        raise ValueError(
            f"no frame holds the {chirps:g} chirps of {points:g} samples on RX {receivers} "
            "that its settings announce"
        )
    losses = {}
    if _START in tail:
        losses["short_tail"] = f"the log ends inside a frame; {whole.sum()} whole ones are kept"
    if not whole.all():
        losses["damaged_frames"] = (
            f"{(~whole).sum()} frame(s) lack samples and are left out; "
            f"the first is frame {whole.argmin() + 1}"
        )
    period, slots, times = _timing(parts, whole)
    coords = {"rx": receivers} | ({"chirp": coordinate("chirp", [0])} if chirps == 1 else {})
    samples = np.array([frame for frame in frames if frame is not None])
    return Recording(
        NAME,
        "fmcw",
        xr.Variable(("frame", "chirp", "rx", "fast_time"), samples),
        stated={
            "slope": bandwidth * 1e12 / ramp,
            "sample_rate": sample_rate * 1e3,
            "frame_period": period,
        },
        defaults={"start_frequency": CENTRE_FREQUENCY - bandwidth * 1e6 / 2},
        slots=slots,
        coords=coords | ({} if times is None else {"frame": coordinate("frame", times)}),
        losses=losses,
    )


def _settings(text: bytes) -> list[float]:
    """Return the value of each key, which must be the same wherever it is printed."""
    found: dict[str, float] = {}
    for match in _VALUE.finditer(text):
        before = text[max(0, match.start() - 20) : match.start()].decode(errors="replace")
        key = next((key for key in _KEYS if before.rstrip().lower().endswith(key.lower())), None)
        if key is None:
            continue
        word = match[1].decode(errors="replace")
        try:
            value = int(word, 16) if word.lower().startswith("0x") else float(word)
        except ValueError:
            value = 0
        if not 0 < value < 1e9 or found.setdefault(key, value) != value:
            expected = f"stay {found[key]:g}" if key in found else "be a positive number"
            raise ValueError(
                f"line {line_number(text, match.start())}: {key} is {word!r}, but must {expected}"
            )
    if missing := [key for key in _KEYS if key not in found]:
        raise ValueError(f"it has no line for {', '.join(missing)}")
    values = [found[key] for key in _KEYS]
    *_, points, _, ramp, sample_rate = values
    if points / sample_rate * 1e3 > ramp * (1 + 1e-6):
        raise ValueError(
            f"{points:g} Chirp points at {sample_rate:g} kHz outlast the Chirp time of {ramp:g} us"
        )
    return values


def _frame(part: bytes, receivers: list[int], chirps: int, points: int) -> np.ndarray | None:
    """Return one frame as (chirp, rx, fast_time), or None if the serial line garbled it."""
    blocks = _BLOCK.findall(part.partition(_START)[2])
    if not blocks or len(blocks) != chirps * len(receivers):
        return None
    if [int(rx) for rx, _ in blocks] != receivers * chirps:
        return None
    if any(lines.count(b",") != points for _, lines in blocks):
        return None
    words = b" ".join(lines for _, lines in blocks).replace(b",", b" ")
    values = np.fromstring(words, np.int32, sep=" ").astype(np.float32)
    # With I + jQ, targets fall at negative beat frequency.
    return values.view(np.complex64).conj().reshape(chirps, -1, points)


def _timing(
    parts: list[bytes], whole: np.ndarray
) -> tuple[float | None, np.ndarray | None, np.ndarray | None]:
    """Return a period and slots if the frames are evenly timed, and else their times."""
    kept = np.flatnonzero(whole)
    printed = [_INTERVAL.findall(part) for part in parts]
    if len(kept) == 1:
        return None, None, np.zeros(1)
    if not all(printed[1:]):
        return None, kept - kept[0], None
    # Each interval is the time since the frame before.
    intervals = np.array([sum(map(int, found)) for found in printed[1:]]) / 1e3
    usual = max(np.sort(intervals)[(len(intervals) - 1) // 2], 1e-3)
    steps = np.rint(intervals / usual)
    if usual > _LONGEST_PERIOD or np.abs(intervals / usual - np.maximum(steps, 1)).max() > 0.2:
        times = np.r_[0, np.cumsum(intervals)][kept]
        return None, None, times - times[0]
    slots = slots_from(steps, "frame interval")[kept]
    return float(intervals.sum() / steps.sum()), slots - slots[0], None

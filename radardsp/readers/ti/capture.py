"""Put a capture's files, configuration and checks together as lazily decoded frames."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod
from numbers import Integral
from pathlib import Path

import numpy as np
import xarray as xr

from ...dsp.ranging import mirrored_shares
from ...lazy import lazy_variable
from ..recording import Recording
from ..settings import Settings
from . import checks, folder, formats
from .config import Config
from .stream import Files, Packets, has_packet_headers, nearly_whole
from .words import Layout, layout

_HEAD = 2**15  # bytes that the checks look at


def read(path: Path, config: Path | None, settings: Settings) -> xr.DataArray:
    """Open a ``.bin`` file, or a folder with one capture, as (frame, chirp, tx, rx, fast_time)."""
    _check_settings(settings)
    file = folder.only_capture(path) if path.is_dir() else path
    numbered = folder.numbered_parts(file)
    if len(numbered) < 2:
        checks.refuse_foreign(_first_bytes(file))  # before a missing side file is blamed
    setup = formats.parse(config) if config else folder.find_config(file)
    frames = settings.get("frames", setup.frames)
    swap = bool(settings.get("iq_swap", setup.iq_swap))
    chirps = setup.loops * len(setup.tx_masks)

    first = _first_bytes(numbered.get(0, file))
    parts = folder.parts(
        file, chirps * layout(setup, first, swap).chirp_bytes, frames, settings.get("split")
    )
    if path.is_dir() and len(parts) < len(numbered):
        raise folder.several_captures(path, list(numbered.values()))
    files = Files(parts)
    stream = Packets(files) if has_packet_headers(files.read(0, _HEAD)) else files
    head = stream.read(0, _HEAD)
    checks.refuse_foreign(head)
    checks.check_depth(head, setup.bits)
    words = layout(setup, head, swap)
    frame_bytes = chirps * words.chirp_bytes
    checks.check_size(stream.size, frame_bytes, frames, setup)

    notes = {}
    whole = stream.size // frame_bytes
    if stream.size % frame_bytes or whole < frames:
        if not nearly_whole(stream.size, frame_bytes) and "frames" not in settings:
            _check_period(stream, words, setup)
        expected = (frames or whole + 1) * frame_bytes
        notes["short_tail"] = (
            f"the capture has {stream.size} bytes where {expected} would be whole frames of "
            f"{frame_bytes}; its {whole} whole frame(s) are kept"
        )
    if words.is_complex and "iq_swap" not in settings:
        words = _checked_iq_order(stream, words, notes)
    slots, damaged = _losses(stream, file, frame_bytes, whole, notes)
    source = _Frames(stream, words, slots, (setup.chirps, len(setup.slots)))
    return _labelled(source, setup, damaged, notes, settings)


@dataclass(frozen=True)
class _Frames:
    stream: Files | Packets
    words: Layout
    slots: np.ndarray  # the frames that arrived, at least in part
    chirps: tuple[int, ...]

    def decode(self, start: int, stop: int) -> np.ndarray:
        words, slots = self.words, self.slots[start:stop]
        size = words.chirp_bytes * prod(self.chirps)
        if slots[-1] - slots[0] < slots.size:
            data = self.stream.read(int(slots[0]) * size, (int(slots[-1]) + 1) * size)
        else:
            data = np.concatenate(
                [self.stream.read(s * size, (s + 1) * size) for s in slots.tolist()]
            )
        return words.decode(data).reshape(-1, *self.chirps, words.receivers, words.samples)


def _labelled(
    source: _Frames,
    setup: Config,
    damaged: np.ndarray,
    notes: Mapping[str, str],
    settings: Settings,
) -> xr.DataArray:
    profile, words = setup.profile, source.words
    slot_time = profile.idle + profile.ramp_end
    stated = {
        "start_frequency": profile.start
        and profile.start + (profile.slope or 0) * profile.adc_start,
        "slope": profile.slope,
        "sample_rate": profile.sample_rate,
        "chirp_period": slot_time * len(setup.slots),
        "frame_period": setup.frame_period,
    }
    dims = ["frame", "chirp", "tx", "rx", "fast_time"]
    shape = source.slots.size, *source.chirps, words.receivers, words.samples
    coords = {
        "tx": list(setup.slots),
        "rx": setup.receivers,
        "tx_delay": ("tx", slot_time * np.arange(len(setup.slots)), {"units": "s"}),
    }
    frames = Recording(
        format="TI DCA1000",
        kind="fmcw",
        samples=lazy_variable(dims, shape, "c8" if words.is_complex else "f4", source.decode),
        stated=stated,
        slots=source.slots if source.slots.size > 1 else None,
        coords=coords,
        attrs={"full_scale": 2.0 ** (setup.bits - 1) - 1},
        losses=notes,
    ).labelled(settings)
    return frames.assign_coords(damaged=(frames.dims[0], damaged)) if damaged.any() else frames


def _check_settings(settings: Settings) -> None:
    for name in "iq_swap", "split":
        if settings.get(name, False) not in (False, True):
            raise ValueError(f"{name} is {settings[name]!r}, but must be true or false")
    frames = settings.get("frames", 0)
    if not isinstance(frames, Integral) or int(frames) < 0:
        raise ValueError(f"frames is {frames!r}, but must be their number, or 0 for all there are")


def _first_bytes(file: Path) -> np.ndarray:
    """Return the start of the samples: if they are in packets, the first payload."""
    head = Files([file]).read(0, _HEAD)
    return head[14:][: int(head[4:8].view("<u4")[0])] if has_packet_headers(head) else head


def _check_period(stream: Files | Packets, words: Layout, setup: Config) -> None:
    """An odd size may be a capture cut short or the wrong configuration; the echoes tell which."""
    loop = len(setup.slots)
    chirps = words.decode(stream.read(0, 8 * loop * words.chirp_bytes))
    # Back in the order sent, where chirps of any other length repeat too.
    sent = chirps if words.places is None else chirps.swapaxes(1, 2)
    expected = loop * words.receivers * words.samples
    if checks.other_period(sent.reshape(-1), expected):
        frame_bytes = setup.chirps * loop * words.chirp_bytes
        raise ValueError(
            f"the configuration does not fit the capture: expected "
            f"{setup.frames * frame_bytes or f'a multiple of {frame_bytes}'} bytes but found "
            f"{stream.size}, and the chirps do not repeat every {words.samples} samples of "
            f"{words.receivers} RX; if the configuration is right, give frames=0"
        )


def _checked_iq_order(stream: Files | Packets, words: Layout, notes: dict[str, str]) -> Layout:
    half, quarter = mirrored_shares(words.decode(stream.read(0, 6 * words.chirp_bytes)))
    if half < 0.8:
        return words
    note = (
        f"{half:.0%} of the power lies at negative beat frequency, which contradicts the "
        f"configuration's IQ order (swap flag {words.iq_swap:d})"
    )
    if quarter < 0.8:
        notes["iq_order"] = (
            f"{note}: the scene is mirrored unless its strongest echoes lie beyond half the "
            f"maximum range; give iq_swap={not words.iq_swap} to swap I and Q, or "
            f"iq_swap={words.iq_swap} to confirm"
        )
        return words
    notes["iq_order"] = f"{note}, so I and Q were swapped; iq_swap={words.iq_swap} keeps the flag"
    return replace(words, iq_swap=not words.iq_swap)


def _losses(
    stream: Files | Packets, file: Path, frame_bytes: int, whole: int, notes: dict[str, str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the frames of which anything arrived, and which of those have bytes missing."""
    if isinstance(stream, Packets):
        holes, events = stream.holes, f"{stream.lost} packet(s) were lost"
        if stream.repeated or stream.reordered:
            events += f", {stream.repeated} repeated and {stream.reordered} out of order"
            notes["packets"] = f"{events}; each was placed by its byte count"
    else:
        holes = stream.zero_filled() if _logs_zero_fill(file) else np.zeros((0, 2), np.int64)
        events = f"{len(holes)} packet(s) were lost"
    arrived = np.r_[0, holes.reshape(-1), whole * frame_bytes].clip(0, whole * frame_bytes)
    slots = _frames_touching(arrived.reshape(-1, 2), frame_bytes)
    if not slots.size:
        raise ValueError(f"{events}, and no whole frame is left")
    before = holes[:, 0].searchsorted((slots + 1) * frame_bytes)
    damaged = before > holes[:, 1].searchsorted(slots * frame_bytes, "right")
    if damaged.any():
        listed = ", ".join(map(str, slots[damaged][:10])) + ", ..." * int(damaged.sum() > 10)
        notes["packets"] = (
            f"{events}; {damaged.sum()} frame(s) hold zeros in their place (frame {listed}), "
            "are marked in the 'damaged' coordinate and are left out of the maps"
        )
    return slots, damaged


def _frames_touching(spans: np.ndarray, frame_bytes: int) -> np.ndarray:
    runs = [np.arange(a // frame_bytes, -(-b // frame_bytes)) for a, b in spans.tolist() if a < b]
    return np.unique(np.concatenate([np.zeros(0, np.int64), *runs]))


def _logs_zero_fill(file: Path) -> bool:
    """Does the card's own log say that it put zeros in place of lost packets?"""
    name = re.sub(r"(?i)(_Raw)?_\d+$", "", file.stem)
    logs = (file.with_name(f"{stem}_Raw_LogFile.csv") for stem in (file.stem, name))
    texts = (log.read_text(errors="replace") for log in logs if log.is_file())
    return any(re.search(r"zero filled packets[ -]*[1-9]", text) for text in texts)

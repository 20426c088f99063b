"""Novelda XeThru X4 recordings: files of one record a frame, and a meta file with their times."""

import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..axes import SPEED_OF_LIGHT
from .clocks import counter_steps, fitted_period, slots_from
from .limits import EAGER
from .recording import Recording, frames_on_disk, short_tail
from .settings import Settings

RF_RATE = 23.328e9
BASEBAND_RATE = RF_RATE / 8

_BASEBAND = [("counter", "<u4"), ("length", "<u4")] + [
    (name, "<f4") for name in ("bin_length", "sample_rate", "carrier", "range_start")
]
_FLOAT = [("content", "<u4"), ("counter", "<u4"), ("length", "<u4")]
# In order of preference, for a recording that holds the same frames in several kinds.
_HEADERS = {"baseband_iq": _BASEBAND, "baseband_ap": _BASEBAND, "datafloat": _FLOAT}
_META_MAGIC, _META_NAME = 0xA0B1C2D3, 85
_FRAME_ENTRY, _END_ENTRY, _FILE_ENTRY = 1, 2, 3


def kind_of(path: Path) -> str | None:
    """Return the kind of record that a file's name gives."""
    name = path.name.lower()
    return next(
        (kind for kind in _HEADERS if kind in name and name.endswith(".dat") and name[0] != "."),
        None,
    )


def kind_in(head: bytes) -> str | None:
    """Return the kind of record that a file starts with, for one that has been renamed."""
    if len(head) < 24:
        return None
    _, bins, bin_length, _, carrier = struct.unpack_from("<2I3f", head)
    if 0 < bins < 4096 and 1e-3 < bin_length < 1 and 1e9 < carrier < 2e10:
        record = np.dtype([*_BASEBAND, ("one", "<f4", bins), ("other", "<f4", bins)])
        records = np.frombuffer(head, record, len(head) // record.itemsize)
        polar = (records["one"] >= 0).all() and (np.abs(records["other"]) < 6.284).all()
        return "baseband_ap" if polar else "baseband_iq"
    content, counter, length = struct.unpack_from("<3I", head)
    following = struct.pack("<3I", content, (counter + 1) % 2**32, length)
    return "datafloat" if length > 8 and head.startswith(following, 12 + 4 * length) else None


def find(folder: Path) -> dict[str, list[Path]]:
    """Return a recording's files in order of time, by kind in order of preference."""
    files = sorted(folder.iterdir(), key=lambda path: (len(path.name), path.name))
    by_kind = {kind: [file for file in files if kind_of(file) == kind] for kind in _HEADERS}
    return {kind: files for kind, files in by_kind.items() if files}


def parse(paths: Sequence[Path], kind: str, settings: Settings) -> Recording:
    """Return the frames of one or more files of a kind, as one stream."""
    records, live = _Records([path.absolute() for path in paths], kind), "live" in settings
    first = records[0 : min(len(records), 64)]
    slots = slots_from(counter_steps(records.checked_counters(live), 32), "frame counter")
    attrs, defaults = {}, {}
    try:
        stated = {"prf": _frame_rate(paths[0], records, slots)}
    except ValueError:
        if "prf" not in settings:
            raise
        stated = {}
    if kind == "datafloat":
        own = settings.maps[0] if "dims" in settings else settings  # not the rate of bare matrices
        rf = _is_rf(first["values"], own.get("sample_rate"))
        defaults["sample_rate"] = RF_RATE if rf else BASEBAND_RATE
        attrs["content"] = "RF" if rf else "baseband"
    else:
        rf, head = False, first[0]
        if not head["bin_length"] > 0:
            raise ValueError(f"its bin length is {head['bin_length']} m")
        # The bin length is what the vendor's range axis uses, whatever rate stands beside it.
        stated["sample_rate"] = SPEED_OF_LIGHT / (2 * float(head["bin_length"]))
        stated["carrier_frequency"] = float(head["carrier"])
        stated["range_start"] = float(head["range_start"])

    def decode(start: int, stop: int) -> np.ndarray:
        values = records[start:stop]["values"]
        if rf:
            return np.array(values, np.float32)
        one, other = np.split(values, 2, axis=1)
        if kind == "baseband_ap":  # power, not amplitude, and phase
            return (np.sqrt(one) * np.exp(1j * other)).astype(np.complex64)
        return (one + 1j * other).astype(np.complex64, copy=False)

    shape = len(records), first["values"].shape[1] // (1 if rf else 2)
    return Recording(
        f"XeThru {kind}",
        "uwb",
        frames_on_disk(("time", "range"), shape, decode, live=live),
        stated,
        defaults,
        slots,
        attrs=attrs,
        losses=short_tail(records.rest, records.dtype.itemsize, "bytes"),
    )


class _Records:
    """The whole records of several files, read a slice at a time."""

    def __init__(self, paths: Sequence[Path], kind: str) -> None:
        self.paths, self.kind = paths, kind
        header = np.dtype(_HEADERS[kind])
        sizes = np.array([path.stat().st_size for path in paths])
        if sizes[0] < header.itemsize:
            raise ValueError(f"it has {sizes[0]} bytes, which is less than one record")
        length = int(np.fromfile(paths[0], header, 1)["length"][0])
        floats = length if kind == "datafloat" else 2 * length
        if not 0 < 4 * floats <= sizes[0] - header.itemsize:
            raise ValueError(
                f"its first record claims {4 * floats:,} bytes of samples, "
                f"but the file has {sizes[0]:,}"
            )
        self.dtype = np.dtype([*_HEADERS[kind], ("values", "<f4", (floats,))])
        counts, rests = np.divmod(sizes, self.dtype.itemsize)
        self.edges, self.rest = np.r_[0, np.cumsum(counts)], int(rests.max())

    def __len__(self) -> int:
        return int(self.edges[-1])

    def __getitem__(self, rows: slice) -> np.ndarray:
        parts = [
            np.fromfile(path, self.dtype, stop - start, offset=(start - low) * self.dtype.itemsize)
            for path, low, high in zip(self.paths, self.edges, self.edges[1:], strict=False)
            if (start := max(rows.start, low)) < (stop := min(rows.stop, high))
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def checked_counters(self, live: bool) -> np.ndarray:
        """Return the frame counters, having checked in blocks that all records are alike."""
        first, counters = self[0:1], []
        fixed = [name for name, _ in _HEADERS[self.kind] if name not in ("counter", "content")]
        step = 1 + EAGER // self.dtype.itemsize
        for start in range(0, len(self), step):
            block = self[start : start + step]
            faults = {f"has another {name}": block[name] != first[name] for name in fixed}
            if not live:
                faults["is not finite"] = ~np.isfinite(block["values"]).all(axis=1)
            if self.kind == "baseband_ap":
                faults["has negative power"] = (block["values"][:, : first["length"][0]] < 0).any(1)
            for fault, where in faults.items():
                if where.any():
                    raise ValueError(
                        f"record {start + where.argmax() + 1} {fault}: the file is damaged, "
                        "or the radar's settings changed"
                    )
            counters.append(block["counter"].copy())
        return np.concatenate(counters)


def _is_rf(values: np.ndarray, sample_rate: float | None) -> bool:
    """Tell RF from I and Q halves: by the rate if it is given, else by where the energy lies."""
    if sample_rate is not None:
        rf = sample_rate > 3 * BASEBAND_RATE
    else:
        finite = values[np.isfinite(values).all(axis=1)].astype(float)
        power = (np.abs(np.fft.rfft(finite)) ** 2).sum(axis=0)[1:]
        frequency = np.fft.rfftfreq(values.shape[1], 1 / RF_RATE)[1:]
        in_band = power[(frequency > 5.8e9) & (frequency < 10.3e9)].sum()  # both of the X4's bands
        rf = values.shape[1] % 2 or in_band > 0.7 * power.sum()
        if not (rf or in_band < 0.25 * power.sum()):
            raise ValueError(
                "a datafloat file does not say whether it holds RF or baseband, and this one's "
                f"spectrum does not show it; give sample_rate={RF_RATE:g} for RF or "
                f"sample_rate={BASEBAND_RATE:g} for baseband"
            )
    if not rf and values.shape[1] % 2:
        raise ValueError(
            f"sample_rate is a baseband rate, but {values.shape[1]} floats are not I, Q"
        )
    return bool(rf)


def _frame_rate(first_file: Path, records: _Records, slots: np.ndarray) -> float | None:
    """Fit the rate to the times in the meta file beside the records, if there is one."""
    metas = sorted(first_file.parent.glob("xethru_recording_meta*.dat"))
    if len(metas) != 1:
        return None
    times, names = _read_meta(metas[0], records.dtype.itemsize)
    files = find(first_file.parent).get(records.kind, [])
    if first_file not in files:  # renamed, so only its length shows that the times are its own
        if len(times) != len(records):
            return None
        files = [first_file]
    if len(files) > 1 and names and first_file.name not in names and files[0].name in names:
        return None  # it was copied here from another recording
    earlier = sum(file.stat().st_size for file in files[: files.index(first_file)])
    times = times[earlier // records.dtype.itemsize :]
    if len(times) == slots[-1] + 1:  # the lost frames were lost after they were logged
        times = times[slots]
    slots, times = slots[: len(times)], times[: len(slots)]
    if len(times) < 2:
        return None
    period = fitted_period(slots, times)
    # A host that stalls makes a gap look longer, never much shorter.
    steps = np.diff(slots)
    if not period > 0 or ((steps > 1) & (np.diff(times) < (steps - 3) * period / 2)).any():
        raise ValueError(f"the times in {metas[0].name} do not follow the frame counter; give prf")
    return 1e3 / period


def _read_meta(path: Path, record_size: int) -> tuple[np.ndarray, list[str]]:
    """Return the milliseconds at which records of this size arrived, and the files' names."""
    data = path.read_bytes()
    if len(data) < _META_NAME + 4 or struct.unpack_from("<I", data)[0] != _META_MAGIC:
        raise ValueError(f"{path.name} is not a XeThru meta file, or is damaged; give prf")
    at = _META_NAME + 4 + struct.unpack_from("<I", data, _META_NAME)[0]
    frames, names = [], []
    while at + 33 <= len(data):
        time, entry, content, size = struct.unpack_from("<IBIQ", data, at)
        if entry == _FILE_ENTRY:
            start, at = at + 13, at + 13 + (size & 0xFFFFFFFF)
            names.append(data[start:at].rstrip(b"\0").decode(errors="replace"))
        elif entry in (_FRAME_ENTRY, _END_ENTRY):
            frames += [(time, content, size == record_size)] * (entry == _FRAME_ENTRY)
            at += 33
        else:
            break  # what follows an entry of unknown length cannot be placed
    times, contents, fits = np.array(frames, float).reshape(-1, 3).T
    kinds, counts = np.unique(contents[fits == 1] if fits.any() else contents, return_counts=True)
    if not kinds.size:
        return times, names
    # A type that occurs once, with the size of ours, is one of ours that was damaged.
    ours = (contents == kinds[counts.argmax()]) | np.isin(contents, kinds[counts == 1])
    return times[ours], names

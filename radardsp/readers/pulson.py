"""Time Domain PulsON P410 and P440 radars: MRM logs, and the structs their MATLAB reader makes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..axes import SPEED_OF_LIGHT
from ..runtime import parallel_map
from .clocks import counter_steps, fitted_period, slots_from
from .numbers import line_number, read_log, read_rows
from .recording import Recording

NAME = "PulsON MRM log"
CARRIER = 4.3e9
ANTENNA_DELAY = 10e-9  # of the kit's antennas and cables; the log does not hold it
_BIN = 1e-6 / 2**19  # 1.90735 ps
_FULL_SCALE = 127 * 2**12  # where the real logs saturate

# Each field's name in the MATLAB structs, and its place after the row type in a log.
_FIELDS = {"msgID": 0, "srcID": 1, "Tstmp": 2, "Tstrt": 7, "Nbin": 9, "Nfilt": 10, "Nscn": 13}
_FIXED = {"srcID": "radar", "Tstrt": "scan start", "Nbin": "scan step", "Nscn": "sample count"}
_FILTERS = {2: "band-passed", 4: "motion-filtered"}
_SCAN = b"MrmFullScanInfo"
_NUMBER_NEXT = re.compile(rb'[ \t",;]+\d')  # as against the titles of the columns
_ROWS_A_TASK = 256

Columns = dict[str, np.ndarray]


def matches(head: bytes) -> bool:
    """Tell whether a file starts like an MRM log."""
    return _SCAN in head or b"ScanStartPs" in head


def parse_log(path: Path, settings: Mapping[str, Any]) -> Recording:
    """Return the least filtered scans of a log."""
    text = read_log(path)
    octets = np.frombuffer(text, np.uint8)
    starts = np.fromiter(_scan_rows(text), np.int64)
    heads = np.zeros((len(starts), _FIELDS["Nscn"] + 1))
    lines = starts.copy()
    whole = (read_rows(octets, starts, heads) == heads.shape[1]) & (starts < len(text))
    damaged = lines[~whole]
    keep = _least_filtered(heads[:, _FIELDS["Nfilt"]], whole)
    scans = {name: heads[keep, place] for name, place in _FIELDS.items()}
    starts, lines = starts[keep], lines[keep]
    length = _scan_length(scans, len(text))

    samples = np.zeros((len(starts), length + 1), np.float32)  # one more shows a row too long
    tasks = [slice(row, row + _ROWS_A_TASK) for row in range(0, len(starts), _ROWS_A_TASK)]
    counts = parallel_map(lambda rows: read_rows(octets, starts[rows], samples[rows]), tasks)
    whole = np.concatenate(counts) == length
    samples = samples[:, :length]
    if starts[-1] == len(text) and _looks_cut(samples[:, -1]):
        whole[-1] = False
    damaged = np.sort(np.concatenate([damaged, lines[~whole]]))
    losses = {}
    if damaged.size:
        first = line_number(text, damaged[0])
        at_end = damaged.size == 1 and damaged[0] >= lines[-1]
        losses["short_tail" if at_end else "damaged_scans"] = (
            f"{damaged.size} scan(s) do not hold their {length} samples and are left out; "
            f"the first is on line {first}"
        )
        if not whole.any():
            raise ValueError(f"no scan holds the {length} samples that line {first} announces")
    scans = {name: column[whole] for name, column in scans.items()}
    return _recording(NAME, scans, samples[whole], losses, settings)


def _scan_rows(text: bytes) -> Iterator[int]:
    """Yield where the numbers of each scan start; ``find`` is far quicker than a pattern."""
    at = 0
    while (at := text.find(_SCAN, at)) >= 0:
        at += len(_SCAN)
        if _NUMBER_NEXT.match(text, at):
            yield at


def holds_scans(fields: Mapping[str, Any]) -> bool:
    """Tell whether a MATLAB struct has the fields of the vendor's ``scn``."""
    return {*_FIELDS, "scn"} <= fields.keys()


def parse_structs(fields: Mapping[str, Sequence], settings: Mapping[str, Any]) -> Recording:
    """Return the least filtered scans of a struct array, given as one list per field."""
    try:
        scans = {name: np.array([v.item() for v in fields[name]], float) for name in _FIELDS}
    except (ValueError, TypeError) as error:
        raise ValueError(f"each scan's {', '.join(_FIELDS)} must be one number") from error
    keep = _least_filtered(scans["Nfilt"], np.isfinite(np.sum(list(scans.values()), axis=0)))
    scans = {name: column[keep] for name, column in scans.items()}
    rows = [fields["scn"][index].ravel() for index in keep]
    length = _scan_length(scans, 2 * sum(row.size for row in rows))
    if any(row.size != length or row.dtype.kind not in "iuf" for row in rows):
        raise ValueError(f"Nscn is {length}, but not every scn holds that many samples")
    return _recording("PulsON MATLAB structs", scans, np.array(rows, np.float32), {}, settings)


def _least_filtered(filters: np.ndarray, usable: np.ndarray) -> np.ndarray:
    for wanted in (1, *_FILTERS):
        if (keep := np.flatnonzero(usable & (filters == wanted))).size:
            return keep
    raise ValueError("it holds no whole MrmFullScanInfo scan; was the radar logging scans?")


def _scan_length(scans: Columns, size: int) -> int:
    """Return the samples in a scan, having checked that all scans share one range axis."""
    for name, meaning in _FIXED.items():
        column = scans[name]
        if (other := np.flatnonzero(column != column[0])).size:
            raise ValueError(
                f"the {meaning} changes from {column[0]:.0f} to {column[other[0]]:.0f} at scan "
                f"{other[0] + 1}; split the log there, since its parts share no range axis"
            )
    length, step, count = scans["Nscn"][0], scans["Nbin"][0], len(scans["Nscn"])
    if not (length >= 1 and length * count <= size and step >= 1):
        raise ValueError(
            f"{count} scans of {length:.0f} samples in steps of {step:.0f} do not fit the file"
        )
    return int(length)


def _looks_cut(last_bin: np.ndarray) -> bool:
    """Judge a number at the very end of a file by the digits it had in earlier scans."""
    digits = np.char.str_len(np.char.mod("%.0f", np.abs(last_bin)))
    return len(digits) > 1 and digits[-1] < digits[:-1].min()


def _recording(
    name: str, scans: Columns, samples: np.ndarray, losses: dict, settings: Mapping[str, Any]
) -> Recording:
    if not np.isfinite(samples).all():
        raise ValueError(f"scan {np.isfinite(samples).all(axis=1).argmin() + 1} is not finite")
    ids, ticks = counter_steps(scans["msgID"], 16), counter_steps(scans["Tstmp"], 32)
    if (repeated := (ids == 0) & (ticks == 0)).any():
        samples, ids, ticks = samples[np.r_[True, ~repeated]], ids[~repeated], ticks[~repeated]
        losses["repeated_scans"] = f"{repeated.sum()} scan(s) were logged twice and are kept once"
    slots, prf = _timing(ids, ticks, trust_ids="prf" in settings)
    attrs: dict[str, Any] = {"full_scale": _FULL_SCALE}
    if filtered := _FILTERS.get(scans["Nfilt"][0]):
        attrs = {"health_filter": f"there are no raw scans, so these are the {filtered} ones"}
    return Recording(
        name,
        "uwb",
        xr.Variable(("time", "range"), samples),
        stated={
            "prf": prf,
            "sample_rate": 1 / (scans["Nbin"][0] * _BIN),
        },
        defaults={
            "carrier_frequency": CARRIER,
            "range_start": SPEED_OF_LIGHT * (scans["Tstrt"][0] * 1e-12 - ANTENNA_DELAY) / 2,
        },
        slots=slots,
        attrs=attrs,
        losses=losses,
    )


def _timing(
    ids: np.ndarray, ticks: np.ndarray, *, trust_ids: bool
) -> tuple[np.ndarray | None, float | None]:
    """Return the slots and the scan rate, from the steps of the message id and the ms clock."""
    if not len(ids):
        return None, None
    usual = np.sort(ticks)[(len(ticks) - 1) // 2]
    regular = np.abs(ticks - usual) <= max(1, usual / 4)
    period = ticks[regular].mean()
    if period > 0:
        # The clock decides where it is fine enough to: the ids also count other messages.
        steps = np.rint(ticks / period)
        agree = np.abs(ticks - ids * period) <= 1 + 0.01 * ticks
        steps[agree] = ids[agree]
        # At either end, a lone disagreement could as well be a damaged time stamp.
        ends = (steps[[0, -1]] == 1) | agree[[0, -1]] | (ids[[0, -1]] > 1)
        if steps.min() >= 1 and ends.all():
            slots, times = slots_from(steps, "radar's clock"), np.r_[0, np.cumsum(ticks)]
            period = fitted_period(slots, times)
            if np.ptp(times - slots * period) <= 1 + period:
                return slots, 1e3 / period
    if trust_ids:
        return slots_from(ids, "message id"), None
    odd = np.abs(ticks - usual).argmax()
    raise ValueError(
        f"the scans are not evenly timed: the radar's clock steps by {usual} ms, but by "
        f"{ticks[odd]} ms after scan {odd + 1}; split the log, or give prf to go by message id"
    )
